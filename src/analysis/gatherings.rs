//! The instructions at which items wait for each other, here called gatherings: barriers and group operations.

use spirv::Op;

use super::{Among, Analysis, marked};
use crate::ir::{Function, GroupScope, Inst, Module, Ordering, Sync};

/// A barrier, or a group operation that touches no memory of the program's.
#[derive(Clone, Copy)]
pub struct Gathering {
    pub scope: GroupScope,
    /// What a barrier orders, or `None` for an operation that exchanges values.
    pub barrier: Option<Ordering>,
}

impl Gathering {
    pub fn at(module: &Module, inst: Inst<'_>) -> Option<Self> {
        let scope = module.group_scope(inst)?;
        if let Some(Sync::Barrier(_, ordering)) = module.as_sync(inst) {
            return Some(Self { scope, barrier: Some(ordering) });
        }
        let is_number = |id| module.shape_of(id).is_some() || module.function(id).is_some();
        let exchanges = module.uses(inst).iter().map(|operand| operand.id).chain(inst.result()).all(is_number);
        exchanges.then_some(Self { scope, barrier: None })
    }
}

impl<'m> Analysis<'m> {
    /// For each function, whether it reaches a subgroup operation that only some lanes may take part in, or a barrier
    /// that could be for a subgroup or a group. Which items wait there cannot be told.
    pub fn gathers_loosely(&self) -> Vec<bool> {
        let module = self.module;
        let any_inst = |test: &dyn Fn(Inst<'m>) -> bool| {
            let has = |function: &&Function| module.insts(function.range.clone()).any(test);
            module.functions().iter().filter(has).map(|function| function.index).collect::<Vec<_>>()
        };
        let is_for_any_lanes = |inst| Gathering::at(module, inst).is_some() && !module.needs_all_items(inst);
        let mut loose = any_inst(&|inst| match inst.op() {
            Op::ControlBarrier => module.uses(inst).first().is_none_or(|scope| module.constant(scope.id).is_none()),
            op => op == Op::ControlBarrierArriveINTEL,
        });
        let for_any_lanes = self.calls.with_callers(any_inst(&is_for_any_lanes));
        if for_any_lanes.contains(&true) {
            let varying = self.varying(Among::Items(GroupScope::Subgroup));
            let reaches_one =
                |inst| is_for_any_lanes(inst) || module.defined_callee(inst).is_some_and(|it| for_any_lanes[it.index]);
            for function in marked(&for_any_lanes).map(|index| &module.functions()[index]) {
                let mut apart = (0..function.blocks.len()).filter(|&block| varying.decides(function, block));
                if apart.any(|block| module.insts(function.blocks[block].range.clone()).any(reaches_one)) {
                    loose.push(function.index);
                }
            }
        }
        self.calls.with_callers(loose)
    }
}
