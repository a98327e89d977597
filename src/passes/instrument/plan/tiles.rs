//! Finds the accesses to local arrays that only an oversized work-group can take out of bounds.
//!
//! A module that runs by itself does not know its launch, but a group is seldom larger than the tiles that it fills.
//! Such an access keeps its test, behind a gate that is the same for all items: whether the group is that large.

use spirv::StorageClass;

use crate::analysis::{Analysis, Fact, KnownLaunch, LaunchInput, Ranges};
use crate::checks::{FunctionFacts, Gate, GroupLimit, Hazard, Inspection};
use crate::ir::{Function, Id, Inst, Module, Type};

/// Each guess interprets the kernel once more, at a cost that grows with the module.
const MOST_GUESSES: usize = 3;
const MOST_WORDS_TIMES_KERNELS: usize = 1 << 24;

/// What holds in one kernel for each guess at its groups, the largest first.
#[derive(Default)]
pub struct Tiles(Vec<(GroupLimit, Ranges)>);

impl Tiles {
    /// `kernel` must be the only one that reaches the function.
    pub fn new(analysis: &Analysis<'_>, function: &Function, kernel: &str, faults_halt: bool) -> Self {
        let module = analysis.module;
        if module.words().len() * module.entry_points().len() > MOST_WORDS_TIMES_KERNELS {
            return Self::default();
        }
        let mut limits = Vec::new();
        for inst in module.insts(function.range.clone()) {
            for operand in module.uses(inst) {
                if let Some(limit) = limit_for(module, operand.id).filter(|limit| !limits.contains(limit)) {
                    limits.push(limit);
                }
            }
        }
        limits.sort_by_cached_key(|&limit| std::cmp::Reverse(limit));
        limits.truncate(MOST_GUESSES);
        let within = |limit: GroupLimit| {
            let ask = |input| match input {
                LaunchInput::LocalSize(dimension) => match limit.get(dimension) {
                    Some(&Some(most)) => Fact::between(1, most.into(), 64),
                    _ => Fact::Unknown,
                },
                _ => Fact::Unknown,
            };
            (limit, Ranges::new(analysis, Some(&KnownLaunch { kernel, ask: &ask }), faults_halt))
        };
        Self(limits.into_iter().map(within).collect())
    }

    /// The gate for a test of bounds, of an instruction in `block`.
    pub fn gate_for<'m>(
        &self,
        analysis: &Analysis<'m>,
        facts: FunctionFacts,
        (function, block): (&Function, usize),
        inst: Inst<'m>,
        hazard: &Hazard<'m>,
    ) -> Option<Gate> {
        for (limit, ranges) in &self.0 {
            let mut found = Inspection::default();
            found.inspect(analysis, facts, ranges.in_block(analysis.module, function, block), inst);
            if found.hazards.iter().all(|left| left.bounded != hazard.bounded) {
                return Some(Gate::GroupOver(*limit));
            }
        }
        None
    }
}

/// The largest usual group that has an element of this local array for each item. A tile with a border is a little
/// larger than its group, so the lengths are rounded down to powers of two.
fn limit_for(module: &Module, variable: Id) -> Option<GroupLimit> {
    if module.storage_class(variable) != Some(StorageClass::Workgroup) {
        return None;
    }
    let array = |ty: Id| match *module.ty(ty) {
        Type::Array { element, length } => {
            Some((element, 1u32.checked_shl(module.constant(length)?.checked_ilog2()?)?))
        }
        _ => None,
    };
    let (element, length) = array(module.as_variable(module.def(variable)?)?)?;
    Some(match array(element) {
        Some((_, row)) => [Some(row), Some(length)],
        None => [Some(length), None],
    })
}
