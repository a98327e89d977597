//! The values that are the same for an item wherever in a kernel it computes them.

use rustc_hash::FxHashSet;
use spirv::StorageClass;

use super::Analysis;
use crate::ir::{Effect, Function, Id, Inst, Module};

pub struct Invariant<'m> {
    pub inst: Inst<'m>,
    /// For a load from a private variable, the value that it finds there.
    pub forwarded: Option<Id>,
}

impl<'m> Analysis<'m> {
    /// A kernel's invariants, in an order in which they can run at its start. `is_fixed` says whether a function's
    /// result depends on its arguments alone.
    pub fn invariants(&self, kernel: &Function, is_fixed: impl Fn(&Function) -> bool) -> Vec<Invariant<'m>> {
        let module = self.module;
        let mut known: FxHashSet<Id> = kernel.params.iter().copied().collect();
        let mut invariants = Vec::new();
        for &block in &self.cfg(kernel).order {
            for inst in module.insts(kernel.blocks[block].range.clone()) {
                let Some(result) = inst.result() else { continue };
                let is_known = |id| module.is_global(id) || module.function(id).is_some() || known.contains(&id);
                let forwarded = inst.as_load().filter(|load| !load.volatile).and(self.variables.forwarded(result));
                let is_invariant = match forwarded {
                    Some(stored) => is_known(stored),
                    None => {
                        may_run_early(module, inst, &is_fixed) && module.uses(inst).iter().all(|used| is_known(used.id))
                    }
                };
                if is_invariant {
                    known.insert(result);
                    invariants.push(Invariant { inst, forwarded });
                }
            }
        }
        invariants
    }
}

fn may_run_early(module: &Module, inst: Inst<'_>, is_fixed: impl Fn(&Function) -> bool) -> bool {
    if let Some(load) = inst.as_load() {
        return module.storage_class(load.pointer) == Some(StorageClass::Input);
    }
    match module.defined_callee(inst) {
        Some(callee) => is_fixed(callee),
        None => module.effect(inst) == Effect::Pure && inst.as_int_division().is_none(),
    }
}
