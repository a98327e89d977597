//! What the items of one scope do together at the end of a stage, whichever of its gatherings they came to.
//!
//! An operation that no item came to runs on its last operands, and its result is not read.

use smallvec::SmallVec;
use spirv::{MemoryAccess, MemorySemantics, Op, Scope};

use super::Builder;
use super::spill::SpillSlot;
use crate::ir::{GroupScope, Id, Inst, Operand, Ordering, Word};

/// How operands and results pass through their variables. PoCL would repeat a plain load behind the barriers that it
/// has inside each group operation.
pub(super) const HANDED_OVER: MemoryAccess = MemoryAccess::VOLATILE;

#[derive(Default)]
pub(super) struct Meeting<'m> {
    pub barriers: Vec<Ordering>,
    operations: Vec<GroupOperation<'m>>,
}

/// One group operation, which stands for all that differ from it only in the values of their operands.
struct GroupOperation<'m> {
    inst: Inst<'m>,
    /// The instruction's words, with types in the place of its result and of the operands that are not constants.
    likeness: SmallVec<[u32; 8]>,
    /// Those operands, each with the variable that brings it.
    operands: Vec<(Operand, SpillSlot)>,
    result: SpillSlot,
}

impl<'m> Meeting<'m> {
    /// Stores the operands of a group operation, as `value_of` names them. Returns the variable that gets its result.
    pub fn hand_in(
        &mut self,
        b: &mut Builder<'_, 'm>,
        variables: &mut Vec<u32>,
        inst: Inst<'m>,
        value_of: impl Fn(Id) -> Id,
    ) -> Option<SpillSlot> {
        let module = b.module;
        let mut values = module.uses(inst);
        values.retain(|operand| module.function(operand.id).is_none() && !module.is_global(operand.id));
        let typed = values.iter().copied().chain(inst.result_operand());
        let likeness = inst.with(typed.map(|operand| (operand, b.type_of(operand.id))));
        if self.operations.iter().all(|known| known.likeness != likeness) {
            let mut declare = |like: Id| {
                SpillSlot::new(b, b.type_of(like), true, |b, contents| {
                    let zero = b.zero(contents);
                    b.declare(variables, contents, Some(zero))
                })
            };
            let operands = values.iter().map(|&operand| (operand, declare(operand.id))).collect();
            let result = declare(inst.result()?);
            self.operations.push(GroupOperation { inst, likeness: likeness.clone(), operands, result });
        }
        let operation = self.operations.iter().find(|known| known.likeness == likeness)?;
        for (value, &(_, slot)) in values.iter().zip(&operation.operands) {
            slot.store(b, value_of(value.id), HANDED_OVER);
        }
        Some(operation.result)
    }

    pub fn write(&self, b: &mut Builder<'_, 'm>, scope: GroupScope) {
        if !self.barriers.is_empty() {
            let scope = if scope == GroupScope::Subgroup { Scope::Subgroup } else { Scope::Workgroup };
            let (reach, semantics) = strongest(&self.barriers, scope);
            let operands = [scope as u32, reach, semantics.bits()].map(|word| b.uint(word).0);
            b.raw(Op::ControlBarrier, operands);
        }
        for operation in &self.operations {
            let mut loaded = Vec::new();
            for &(operand, slot) in &operation.operands {
                loaded.push((operand, slot.load(b, b.type_of(operand.id), HANDED_OVER)));
            }
            if let Some(value) = b.duplicate(operation.inst, &operation.inst.with(loaded)) {
                operation.result.store(b, value, HANDED_OVER);
            }
        }
    }
}

/// The memory scope and the semantics of a barrier that orders all that any of these does.
fn strongest(barriers: &[Ordering], execution: Scope) -> (u32, MemorySemantics) {
    let spaces = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
    let orders = MemorySemantics::ACQUIRE | MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE;
    let known_or = |word, default: u32| if let Word::Known(known) = word { known } else { default };
    // Wider scopes have lower numbers.
    let scopes = barriers.iter().map(|barrier| known_or(barrier.scope, Scope::Device as u32));
    let bits = barriers.iter().fold(0, |all, barrier| all | known_or(barrier.semantics, spaces.bits()));
    let mut semantics = MemorySemantics::from_bits_retain(bits).difference(orders);
    if !semantics.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT) {
        semantics |= MemorySemantics::ACQUIRE_RELEASE;
    }
    (scopes.fold(execution as u32, u32::min), semantics)
}
