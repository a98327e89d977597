//! Finds the checks that clang compiled in: calls to UBSan's minimal runtime, and traps with a check code.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::Op;

use crate::abi::{Kind, OnError, PLAIN_TRAP};
use crate::analysis::{Analysis, Cfg};
use crate::ir::{Exit, Function, Id, Inst, Module, Scalar};

/// How many of clang's checks to remember for one value: the latest.
const MOST_GUARDS: usize = 8;

/// Where one of clang's checks has failed.
pub enum ClangFailure {
    Handler {
        kind: Kind,
        fatal: bool,
    },
    /// `kinds` are those that `code` may name; an optimiser may have merged several traps.
    Trap {
        code: Id,
        kinds: Vec<Kind>,
    },
}

pub fn has_checks(module: &Module, on_error: OnError) -> bool {
    module.functions().iter().any(|function| {
        let has_trap =
            || function.blocks.iter().any(|block| failure(module, module.inst(block.terminator), on_error).is_some());
        Kind::from_handler(&function.symbol).is_some() || has_trap()
    })
}

pub fn failure(module: &Module, inst: Inst<'_>, on_error: OnError) -> Option<ClangFailure> {
    if let Some(call) = inst.as_call() {
        let (kind, fatal) = Kind::from_handler(&module.function(call.callee.id)?.symbol)?;
        return Some(ClangFailure::Handler { kind, fatal });
    }
    // In trap mode, a trap is already what we would make of it.
    let code = inst.as_abort().filter(|_| on_error != OnError::Trap)?;
    (module.shape_of(code) == Some(Scalar::Int(32).into()))
        .then(|| ClangFailure::Trap { code, kinds: kinds_of(module, code) })
}

/// The kinds that a trap's code may name. The last stands for any other code.
fn kinds_of(module: &Module, code: Id) -> Vec<Kind> {
    let mut codes = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![code];
    while let Some(value) = pending.pop() {
        let def = module.def(value);
        if !seen.insert(value) {
            continue;
        } else if let Some(constant) = module.constant(value) {
            codes.push(Kind::from_trap_code(constant as u32).trap_code());
        } else if let Some(incoming) = def.and_then(Inst::as_phi) {
            pending.extend(incoming.map(|(value, _)| value));
        } else if let Some(select) = def.and_then(Inst::as_select) {
            pending.extend([select.if_true, select.if_false]);
        } else {
            return Kind::with_trap_codes().chain([Kind::from_trap_code(PLAIN_TRAP)]).collect();
        }
    }
    codes.sort_unstable();
    codes.dedup();
    if codes.is_empty() {
        codes.push(PLAIN_TRAP);
    }
    codes.into_iter().map(Kind::from_trap_code).collect()
}

/// The branch of one of clang's checks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ClangGuard {
    pub condition: Id,
    pub fails_if: bool,
    block: usize,
    trap_code: u32,
}

/// Clang's checks in one function, by the values that they test.
#[derive(Default)]
pub struct ClangGuards(FxHashMap<Id, SmallVec<[ClangGuard; 2]>>);

/// What clang's checks mean for one of ours.
pub enum Overlap {
    /// Stay silent where one of these has just reported the same fault.
    SilentAfter(SmallVec<[ClangGuard; 2]>),
    /// Clang tests the result afterwards.
    Covered,
}

impl ClangGuards {
    pub fn of(analysis: &Analysis<'_>, function: &Function, on_error: OnError) -> Self {
        let module = analysis.module;
        let mut guards = Self::default();
        for (index, block) in function.blocks.iter().enumerate() {
            for failure in module.insts(block.range.clone()).filter_map(|inst| failure(module, inst, on_error)) {
                let kinds = match failure {
                    ClangFailure::Handler { kind, .. } => vec![kind],
                    ClangFailure::Trap { kinds, .. } => kinds,
                };
                for kind in &kinds {
                    guards.add(analysis, function, index, kind);
                }
            }
        }
        for guards in guards.0.values_mut() {
            guards.sort_by_cached_key(|guard| guard.block);
        }
        guards
    }

    /// Notes that `block` reports a failure of this kind.
    fn add(&mut self, analysis: &Analysis<'_>, function: &Function, block: usize, kind: &Kind) {
        let module = analysis.module;
        for &before in &analysis.cfg(function).predecessors[block] {
            let branch = &function.blocks[before];
            let Exit::Branch { selector: Some(condition), targets } = module.exit(branch) else { continue };
            let is_failure = |target: Id| target == function.blocks[block].label;
            if module.inst(branch.terminator).op() != Op::BranchConditional
                || targets.iter().all(|target| is_failure(target.id))
            {
                continue;
            }
            let guard = ClangGuard {
                condition,
                fails_if: is_failure(targets[0].id),
                block: before,
                trap_code: kind.trap_code(),
            };
            for value in analysis.inputs_of([condition]) {
                self.0.entry(value).or_default().push(guard);
            }
        }
    }

    pub fn overlap(&self, analysis: &Analysis<'_>, function: &Function, inst: Inst<'_>, kind: &Kind) -> Overlap {
        let mut silent_after = SmallVec::new();
        let Some(block) = Cfg::block_at(function, inst.at()).filter(|_| !self.0.is_empty()) else {
            return Overlap::SilentAfter(silent_after);
        };
        let code = kind.trap_code();
        let guards_of = |value: Id| self.0.get(&value).into_iter().flatten();
        if *kind == Kind::POINTER_OVERFLOW {
            // Clang tests the address, or adds up the same indices as integers, right after the arithmetic.
            let related = analysis.inputs_of(inst.result());
            if related.into_iter().flat_map(guards_of).any(|guard| guard.trap_code == code && guard.block == block) {
                return Overlap::Covered;
            }
        }
        // Clang's `object-size` check calls an overrun a type mismatch.
        let is_same_fault = |guard: &ClangGuard| {
            guard.trap_code == code
                || (code == Kind::OUT_OF_BOUNDS.trap_code() && guard.trap_code == Kind::TYPE_MISMATCH.trap_code())
        };
        let dominators = &analysis.cfg(function).dominators;
        for value in analysis.inputs_of(analysis.module.uses(inst).iter().map(|operand| operand.id)) {
            let all = self.0.get(&value).map_or(&[][..], SmallVec::as_slice);
            let earlier = all[..all.partition_point(|guard| guard.block < block)].iter().rev().take(MOST_GUARDS);
            for guard in earlier.filter(|guard| is_same_fault(guard) && dominators.dominates(guard.block, block)) {
                if !silent_after.contains(guard) && silent_after.len() < MOST_GUARDS {
                    silent_after.push(*guard);
                }
            }
        }
        Overlap::SilentAfter(silent_after)
    }
}
