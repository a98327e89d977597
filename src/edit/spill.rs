//! Keeps a function's phis and some of its values in variables, so that its blocks can be copied and joined anew.

use rustc_hash::FxHashMap;
use spirv::{MemoryAccess, Op};

use super::Builder;
use super::Editor;
use super::reshape::renamed;
use crate::analysis::Cfg;
use crate::ir::{Function, GroupScope, Id, Inst, Scalar};
use crate::target::Quirk;

/// Maps each original id to the one that stands for it in the block being written.
pub(super) type Substitutes = FxHashMap<Id, Id>;

/// A variable that holds a value for a while.
#[derive(Clone, Copy)]
pub(super) struct SpillSlot {
    pub variable: Id,
    /// The value's type, or the integer type that stands for a Boolean one.
    contents: Id,
}

impl SpillSlot {
    /// Declares a slot for values of type `ty`. With `widens`, a Boolean is kept as an integer.
    pub fn new<'m>(
        b: &mut Builder<'_, 'm>,
        ty: Id,
        widens: bool,
        declare: impl FnOnce(&mut Builder<'_, 'm>, Id) -> Id,
    ) -> Self {
        let boolean = b.module.shape(ty).filter(|shape| widens && shape.scalar == Scalar::Bool);
        let contents = boolean.map_or(ty, |shape| b.ty(shape.of(Scalar::Int(32))));
        Self { variable: declare(b, contents), contents }
    }

    pub fn store(self, b: &mut Builder<'_, '_>, mut value: Id, access: MemoryAccess) {
        if b.type_of(value) != self.contents {
            let [one, zero] = [1, 0].map(|number| b.constant(self.contents, number));
            value = b.select(value, one, zero);
        }
        b.store(self.variable, value, access);
    }

    /// Loads the value, which has the type `ty`, under a new id.
    pub fn load(self, b: &mut Builder<'_, '_>, ty: Id, access: MemoryAccess) -> Id {
        let result = b.value(ty);
        self.load_as(b, result, access);
        result
    }

    fn load_as(self, b: &mut Builder<'_, '_>, result: Id, access: MemoryAccess) {
        let ty = b.type_of(result);
        if ty == self.contents {
            return b.raw(Op::Load, [ty.0, result.0, self.variable.0, access.bits()]);
        }
        let number = b.load(self.contents, self.variable, access);
        let zero = b.constant(self.contents, 0);
        b.raw(Op::INotEqual, [ty.0, result.0, number.0, zero.0]);
    }
}

pub(super) struct Spills<'m> {
    function: &'m Function,
    values: FxHashMap<Id, SpillSlot>,
    /// The variables that the edges into a phi fill.
    phis: FxHashMap<Id, SpillSlot>,
}

impl<'m> Spills<'m> {
    /// Declares the slots of a function. `is_needed` says whether a value must reach one of its users through a
    /// variable, and `declare` makes a slot for a type.
    pub fn new(
        b: &mut Builder<'_, 'm>,
        function: &'m Function,
        is_needed: impl Fn(Id, Inst<'m>) -> bool,
        mut declare: impl FnMut(&mut Builder<'_, 'm>, Id) -> SpillSlot,
    ) -> Self {
        let module = b.module;
        let mut spills = Self { function, values: FxHashMap::default(), phis: FxHashMap::default() };
        for inst in function.blocks.iter().flat_map(|block| module.insts(block.range.clone())) {
            if let (Op::Phi, Some(phi), Some(ty)) = (inst.op(), inst.result(), inst.result_type()) {
                spills.phis.insert(phi, declare(b, ty));
            }
            for operand in module.uses(inst) {
                if let Some(ty) = module.type_of(operand.id)
                    && is_needed(operand.id, inst)
                {
                    spills.values.entry(operand.id).or_insert_with(|| declare(b, ty));
                }
            }
        }
        spills
    }

    /// Writes an instruction, or with `is_copy` a copy of it under a new id.
    pub fn write(&self, b: &mut Builder<'_, 'm>, inst: Inst<'m>, is_copy: bool, names: &mut Substitutes) {
        let module = b.module;
        let phi = inst.result().and_then(|result| self.phis.get(&result));
        if phi.is_none() {
            self.load_operands(b, inst, names);
        }
        let Some((result, ty)) = inst.result().zip(inst.result_type()) else {
            return b.code.extend(renamed(module, inst, names));
        };
        let own = if is_copy { b.value(ty) } else { result };
        names.insert(result, own);
        match phi {
            Some(slot) => {
                b.drop_decorations(result, |_| true);
                slot.load_as(b, own, MemoryAccess::NONE);
            }
            None => {
                if is_copy {
                    b.copy_decorations(module, result, own);
                }
                b.code.extend(renamed(module, inst, names));
            }
        }
        self.define(b, result, own, names);
    }

    /// Makes `own` the value of an original id from here on.
    pub fn define(&self, b: &mut Builder<'_, 'm>, original: Id, own: Id, names: &mut Substitutes) {
        names.insert(original, own);
        if let Some(slot) = self.values.get(&original) {
            slot.store(b, own, MemoryAccess::NONE);
        }
    }

    pub fn load_operands(&self, b: &mut Builder<'_, 'm>, inst: Inst<'m>, names: &mut Substitutes) {
        for operand in b.module.uses(inst) {
            self.available(b, operand.id, names);
        }
    }

    /// A value's id in the block being written.
    pub fn available(&self, b: &mut Builder<'_, 'm>, value: Id, names: &mut Substitutes) -> Id {
        let Some(slot) = self.values.get(&value) else { return names.get(&value).copied().unwrap_or(value) };
        *names.entry(value).or_insert_with(|| slot.load(b, b.type_of(value), MemoryAccess::NONE))
    }

    /// Stores what the phis of the block `to` take from the block `from`.
    pub fn fill_phis(&self, b: &mut Builder<'_, 'm>, from: Id, to: Id, names: &mut Substitutes) {
        let module = b.module;
        let Some(target) = Cfg::block_of(module, self.function, to) else { return };
        let target = &self.function.blocks[target];
        for phi in module.insts(target.range.start..target.body) {
            let incoming = phi.as_phi().into_iter().flatten().find(|&(_, label)| label == from);
            if let Some((value, _)) = incoming
                && let Some(slot) = phi.result().and_then(|result| self.phis.get(&result))
            {
                let value = self.available(b, value, names);
                slot.store(b, value, MemoryAccess::NONE);
            }
        }
    }
}

/// Whether the function's spilled Booleans must be kept as integers.
pub(super) fn widens_booleans(editor: &Editor<'_>, function: &Function) -> bool {
    let module = editor.module;
    editor.quirks.has(Quirk::WidenBooleans)
        && module.insts(function.range.clone()).any(|inst| module.group_scope(inst) == Some(GroupScope::Subgroup))
}
