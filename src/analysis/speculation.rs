//! Finds the loads that an optimiser may have moved ahead of their guard. Such a load races only if its value is used.
//!
//! LLVM moves only those that cannot trap: at a fixed place in a variable, or behind a reference.

use rustc_hash::FxHashSet;
use spirv::{Decoration, Op};

use super::{Analysis, Cfg, Spread};
use crate::ir::{Function, Id, Inst};

/// How far ahead to look for a use.
const MOST_FOLLOWING: usize = 2048;

impl Analysis<'_> {
    pub fn may_be_speculated(&self, function: &Function, inst: Inst<'_>) -> bool {
        let Some((load, result)) = inst.as_load().filter(|load| !load.volatile).zip(inst.result()) else {
            return false;
        };
        let module = self.module;
        let derivation = self.derivation(load.pointer);
        let is_fixed =
            derivation.steps().filter_map(|step| step.scaled()).all(|(index, _)| module.constant(index).is_some());
        let root = derivation.root;
        is_fixed
            && (module.is_global(root) || module.has_decoration(root, Decoration::MaxByteOffset))
            && !self.is_surely_used(function, inst, result)
    }

    /// Whether the load's own block uses its value, or adds it to what a loop accumulates.
    fn is_surely_used(&self, function: &Function, load: Inst<'_>, result: Id) -> bool {
        let module = self.module;
        let Some(block) = Cfg::block_at(function, load.at()) else { return false };
        let mut derived = FxHashSet::from_iter([result]);
        let mut accumulators = Vec::new();
        for inst in module.insts(load.end()..function.blocks[block].range.end).take(MOST_FOLLOWING) {
            let spread = self.spread(inst);
            let operands = module.uses(inst);
            let takes_it = operands.iter().any(|operand| derived.contains(&operand.id));
            match spread {
                Spread::Use if takes_it => return true,
                Spread::Select(select) if !derived.contains(&select.condition) => {}
                Spread::Unless { .. } if inst.op() != Op::IMul => {}
                _ if takes_it => {
                    if let Some(result) = inst.result() {
                        derived.insert(result);
                    }
                    accumulators.extend(operands.iter().filter_map(|operand| module.def(operand.id)?.as_phi()));
                }
                _ => {}
            }
        }
        let own = function.blocks[block].label;
        accumulators.into_iter().flatten().any(|(value, from)| from == own && derived.contains(&value))
    }
}
