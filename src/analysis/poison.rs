//! Decides which faults of an optimised function are reported in place, and which follow their value to its use.
//!
//! An optimiser computes values ahead of the guards that make them safe, so a bad value counts only once it is stored,
//! branched on, dereferenced, passed or returned. This is LLVM's rule for poison:
//!
//! ```text
//! a = x + y;            // The store is sure to use it, so an overflow is reported here.
//! out[0] = a;
//! b = x << n;           // The select may drop it, so `b` gets a fault tag.
//! c = n < 32 ? b : 0;   // `c` has the tag of the side that is chosen.
//! out[1] = c;           // The tag is tested here, and a report names the shift.
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use spirv::{Op, OpenclStd100Op as Cl};

use super::Analysis;
use crate::ir::{DynamicLane, Effect, Function, Id, Inst, Select};

/// How a bad operand affects an instruction.
pub enum Spread {
    /// Every operand is used.
    Use,
    /// Nothing is used and the result is good: hints, and instructions that the grammar lacks.
    Stops,
    /// Any bad operand makes the result bad.
    Always,
    /// As `Always`, except where the other operand is good and has the value that decides the result.
    /// Producers drop LLVM's `freeze`, so `0 * bad` may stand for a guard.
    Unless {
        operands: [Id; 2],
        decisive: Decisive,
    },
    /// The divisor is used, and a bad dividend makes the result bad.
    Division {
        dividend: Id,
        divisor: Id,
    },
    Select(Select),
    Phi,
    /// Each lane of the result is as good as the lane that it came from.
    Lanes,
    DynamicLane(DynamicLane),
}

/// The value of one operand that fixes the result, whatever the other is.
#[derive(Clone, Copy)]
pub enum Decisive {
    Zero,
    AllOnes,
}

/// The values of one function that carry a fault tag.
#[derive(Default)]
pub struct Poison {
    /// Each tagged value, with the operation that can spoil it if there is only one and no phi lies between. That
    /// operation then dominates the value.
    tagged: FxHashMap<Id, Option<Id>>,
    /// The positions of the branches that do not count as a use of their condition.
    unswitched: FxHashSet<usize>,
}

impl Poison {
    /// Finds the values that need a tag. `sources` are the results of the operations whose fault only spoils the
    /// result.
    pub fn new(analysis: &Analysis<'_>, function: &Function, sources: &FxHashSet<Id>) -> Self {
        if sources.is_empty() {
            return Self::default();
        }
        let module = analysis.module;
        let unswitched: FxHashSet<_> = analysis.unswitched_branches(function).iter().map(|&(at, _)| at).collect();
        let mut flows = Vec::new();
        let mut pending = Vec::new();
        for &block in &analysis.cfg(function).order {
            // Certainty is sought within the block: beyond it, a loop may compute many values and use one.
            let mut certain = FxHashSet::default();
            let insts: Vec<_> = module.insts(function.blocks[block].range.clone()).collect();
            for &inst in insts.iter().rev().filter(|inst| !unswitched.contains(&inst.at())) {
                let spread = analysis.spread(inst);
                certain.extend(analysis.used_by(inst, &spread));
                let Some(result) = inst.result() else { continue };
                if certain.contains(&result) {
                    certain.extend(analysis.surely_spoiling(inst, &spread));
                } else if sources.contains(&result) {
                    pending.push((result, Some(result)));
                }
                flows.extend(analysis.spoiling(inst, &spread).into_iter().map(|operand| (operand, result)));
            }
        }
        flows.sort_unstable();

        let mut tagged = FxHashMap::default();
        while let Some((value, culprit)) = pending.pop() {
            // A source with a tagged operand waits for the use too, or it would be blamed for that operand.
            let own = sources.contains(&value).then_some(value);
            let known = tagged.get(&value).copied().or(own.map(Some));
            let merged = if known.is_none_or(|known| known == culprit) { culprit } else { None };
            if tagged.insert(value, merged) != Some(merged) {
                let start = flows.partition_point(|&(from, _)| from < value);
                let next = flows[start..].iter().take_while(|&&(from, _)| from == value).map(|&(_, to)| to);
                let is_phi = |id| module.def(id).is_some_and(|def| def.op() == Op::Phi);
                pending.extend(next.map(|to| (to, if is_phi(to) { None } else { merged })));
            }
        }
        Self { tagged, unswitched }
    }

    pub fn is_tagged(&self, value: Id) -> bool {
        self.tagged.contains_key(&value)
    }

    /// The operands whose tags must be tested at this instruction.
    #[inline]
    pub fn uses(&self, analysis: &Analysis<'_>, inst: Inst<'_>) -> SmallVec<[Id; 4]> {
        if self.tagged.is_empty() || self.unswitched.contains(&inst.at()) {
            return SmallVec::new();
        }
        analysis.used_by(inst, &analysis.spread(inst))
    }

    pub fn only_culprit(&self, value: Id) -> Option<Id> {
        *self.tagged.get(&value)?
    }
}

impl Analysis<'_> {
    pub fn spread(&self, inst: Inst<'_>) -> Spread {
        let module = self.module;
        let unless = |left, right, decisive| Spread::Unless { operands: [left, right], decisive };
        let operands = inst.binary();
        let is_register = |id: Id| module.shape_of(id).is_some();
        match inst.op() {
            Op::Phi => return Spread::Phi,
            Op::LogicalAnd | Op::BitwiseAnd | Op::IMul => return unless(operands.left, operands.right, Decisive::Zero),
            Op::LogicalOr | Op::BitwiseOr => return unless(operands.left, operands.right, Decisive::AllOnes),
            _ => {}
        }
        if let Some(select) = inst.as_select() {
            return Spread::Select(select);
        }
        // LLVM's backend may have hoisted a division like any other arithmetic, so there its divisor is no use.
        if let Some(division) = inst.as_int_division()
            && !module.is_from_llvm_backend()
        {
            return Spread::Division { dividend: division.dividend, divisor: division.divisor.id };
        }
        if let Some(lane) = inst.as_dynamic_lane() {
            return Spread::DynamicLane(lane);
        }
        if let Some(moved) = inst.as_lane_move()
            && inst.result().is_some_and(is_register)
            && moved.sources.iter().all(|&source| is_register(Id(source)))
        {
            return Spread::Lanes;
        }
        if let Some(call) = inst.as_call() {
            let is_intrinsic = self.is_helper(call.callee.id) && !call.args().any(|arg| module.is_pointer(arg));
            return if is_intrinsic { Spread::Always } else { Spread::Use };
        }
        match (module.effect(inst), module.as_builtin(inst)) {
            (Effect::Pure, Some(builtin)) => match (builtin.function, builtin.args.as_slice()) {
                (Cl::select, &[if_false, if_true, condition]) => {
                    Spread::Select(Select { condition, if_true, if_false })
                }
                (Cl::u_min, &[left, right]) => unless(left, right, Decisive::Zero),
                (Cl::u_max, &[left, right]) => unless(left, right, Decisive::AllOnes),
                _ => Spread::Always,
            },
            (Effect::Pure, None) => Spread::Always,
            (Effect::Inert, _) => Spread::Stops,
            _ if inst.is_known() => Spread::Use,
            _ => Spread::Stops,
        }
    }

    fn operand_ids(&self, inst: Inst<'_>) -> SmallVec<[Id; 4]> {
        self.module.uses(inst).iter().map(|operand| operand.id).collect()
    }

    /// The operands whose faults count here.
    fn used_by(&self, inst: Inst<'_>, spread: &Spread) -> SmallVec<[Id; 4]> {
        match *spread {
            Spread::Use => self.operand_ids(inst),
            Spread::Division { divisor, .. } => smallvec![divisor],
            _ => SmallVec::new(),
        }
    }

    /// The operands that can spoil the result.
    pub fn spoiling(&self, inst: Inst<'_>, spread: &Spread) -> SmallVec<[Id; 4]> {
        match *spread {
            Spread::Use | Spread::Stops => SmallVec::new(),
            Spread::Division { dividend, .. } => smallvec![dividend],
            _ => self.operand_ids(inst),
        }
    }

    /// The operands that spoil the result whenever any of their lanes is bad.
    fn surely_spoiling(&self, inst: Inst<'_>, spread: &Spread) -> SmallVec<[Id; 4]> {
        match *spread {
            Spread::Always | Spread::Division { .. } => self.spoiling(inst, spread),
            Spread::Select(select) => smallvec![select.condition],
            Spread::DynamicLane(lane) => smallvec![lane.index],
            Spread::Unless { operands: [left, right], decisive } => {
                let mut operands = SmallVec::new();
                if self.never_decides(right, decisive) {
                    operands.push(left);
                }
                if self.never_decides(left, decisive) {
                    operands.push(right);
                }
                operands
            }
            Spread::Use | Spread::Stops | Spread::Phi | Spread::Lanes => SmallVec::new(),
        }
    }

    /// Whether an operand is a constant that has the decisive value in no lane.
    pub fn never_decides(&self, operand: Id, decisive: Decisive) -> bool {
        let bits = self.module.shape_of(operand).map_or(64, |shape| shape.bits().clamp(1, 64));
        let value = match decisive {
            Decisive::Zero => 0,
            Decisive::AllOnes => u64::MAX >> (64 - bits),
        };
        self.module.is_constant_where(operand, |lane| lane != value)
    }
}
