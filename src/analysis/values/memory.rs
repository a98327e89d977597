//! Where objects lie, and what is in those that never change: constant tables, built-ins and by-value arguments.

use rustc_hash::FxHashSet;
use spirv::{Decoration, Op, StorageClass};

use super::fact::{Fact, FixedContents, Placement};
use super::interval::Interval;
use super::launch::LaunchInput;
use super::registers::blank;
use super::walk::{FixedMemory, Walk};
use crate::analysis::Range;
use crate::ir::{Function, Id, Inst, Length, Module, Type};

impl Walk<'_, '_> {
    /// The start of an object, whose address is `pointer`.
    pub fn object(&mut self, pointer: Id, ty: Id, memory: Option<FixedMemory>) -> Option<Placement> {
        let layout = self.module.layout(ty)?;
        let align = self.module.decoration_value(pointer, Decoration::Alignment).map_or(layout.align, u64::from);
        let mut place = Placement::new(0, layout.size, 0).aligned(align);
        place.contents = memory.and_then(|memory| self.contents_of(memory));
        Some(place)
    }

    /// Numbers a fixed memory, and returns its start. Returns `None` if there are too many to number.
    fn contents_of(&mut self, memory: FixedMemory) -> Option<FixedContents> {
        let number = self.memories.iter().position(|&known| known == memory).unwrap_or(self.memories.len());
        let contents = FixedContents { memory: number.try_into().ok()?, offset: Some(0) };
        if number == self.memories.len() {
            self.memories.push(memory);
        }
        Some(contents)
    }

    pub fn variable(&mut self, inst: Inst<'_>) -> Option<Placement> {
        let module = self.module;
        let id = inst.result()?;
        let ty = self.module.as_variable(inst)?;
        let memory = match module.storage_class(id)? {
            StorageClass::Function => None,
            _ if module.built_in(id).is_some() => {
                Some(FixedMemory::BuiltIn(module.built_in(id)?, module.shape(ty)?.bits()))
            }
            // A declaration's type need not say how large the definition is.
            _ if module.linkage(id).is_some_and(|linkage| linkage.imported) => return None,
            StorageClass::UniformConstant => {
                module.initializer(inst).and_then(|it| table(module, it)).map(FixedMemory::Table)
            }
            _ => None,
        };
        self.object(id, ty, memory)
    }

    /// The place of a global variable, or of a constant expression of one.
    pub fn global_pointer(&mut self, pointer: Id) -> Option<Placement> {
        let derivation = self.analysis.derivation(pointer);
        let is_constant = |index| self.module.constant(index).is_some();
        let root = self.module.def(derivation.root)?;
        if !derivation.steps().filter_map(|step| step.scaled()).all(|(index, _)| is_constant(index)) {
            return None;
        }
        let start = self.variable(root)?;
        derivation.chains.iter().try_fold(start, |place, (id, chain)| self.chain(place, *id, chain, 0))
    }

    /// The fact of a load from fixed memory. A load that fails a check gives 0, so only one that is sure to pass has a
    /// fact.
    pub fn load(&mut self, inst: Inst<'_>, pointer: Id) -> Option<Fact> {
        let module = self.module;
        let place = self.fact(pointer).place()?;
        let contents = place.contents?;
        let ty = inst.result_type()?;
        let access = *module.accesses(inst).first()?;
        let Length::Bytes(length) = access.length else { return None };
        let memory = self.memories[usize::from(contents.memory)];
        let offset = contents.offset.map(usize::from);
        let is_checked = !matches!(memory, FixedMemory::BuiltIn(..));
        if is_checked && !(place.has_room(Range { min: 0, max: length.into() }) && place.is_aligned(access.align?)) {
            return None;
        }
        let bits = blank(module, ty)
            .interval()
            .map(Interval::bits)
            .filter(|&bits| bits == module.shape(ty).map_or(0, |it| it.bits()));
        let scalar_bits = bits.filter(|&bits| u64::from(bits) == 8 * length);
        match memory {
            FixedMemory::Table(values) => (values.bits() == bits? && place.is_aligned((values.bits() / 8).into()))
                .then_some(Fact::Integer(values)),
            FixedMemory::BuiltIn(built_in, lane_bits) => {
                let bits = scalar_bits.filter(|&bits| bits == lane_bits)?;
                let first_bit = 8 * offset?;
                if !first_bit.is_multiple_of(bits as usize) {
                    return None;
                }
                let lane = first_bit / bits as usize;
                Some(Fact::Integer(self.frame.geometry.built_in(built_in, lane)?.resized(bits, true)))
            }
            FixedMemory::Argument(argument) if module.is_pointer_type(ty) => {
                // The device looks up only such pointers by their address.
                let is_global = matches!(
                    module.storage_class(inst.result()?)?,
                    StorageClass::CrossWorkgroup | StorageClass::Generic
                );
                is_global.then_some((self.launch?.ask)(LaunchInput::Pointer { argument, offset: Some(offset?) }))
            }
            FixedMemory::Argument(argument) => {
                Some((self.launch?.ask)(LaunchInput::Integer { argument, offset: offset?, bits: scalar_bits? }))
            }
        }
    }

    /// The function's own copy of what `passed` points to.
    pub fn copy_for(&mut self, function: &Function, param: Id, passed: Fact) -> Option<Placement> {
        let ty = self.module.pointee(param)?;
        let whole = Range { min: 0, max: self.module.layout(ty)?.size.into() };
        let contents = passed.place().filter(|place| place.has_room(whole)).and_then(|place| place.contents);
        let mut place = self.object(param, ty, None)?;
        if contents.is_some() && self.is_only_read(function, param) {
            place.contents = contents;
        }
        Some(place)
    }

    fn is_only_read(&self, function: &Function, param: Id) -> bool {
        let module = self.module;
        let mut derived = FxHashSet::from_iter([param]);
        let blocks = self.analysis.cfg(function).order.iter().map(|&block| function.blocks[block].range.clone());
        let (phis, others): (Vec<_>, Vec<_>) =
            blocks.flat_map(|it| module.insts(it)).partition(|it| it.op() == Op::Phi);
        others.into_iter().chain(phis).all(|inst| {
            if !module.uses(inst).iter().any(|used| derived.contains(&used.id)) {
                return true;
            }
            if let Some((call, callee)) = inst.as_call().zip(module.defined_callee(inst)) {
                return call
                    .args()
                    .zip(&callee.params)
                    .all(|(arg, &to)| !derived.contains(&arg) || module.is_by_value(to));
            }
            if module.chain_base(inst).or(module.as_pointer_cast(inst)).is_some() {
                if let Some(result) = inst.result() {
                    derived.insert(result);
                }
                return true;
            }
            let is_source =
                matches!(inst.op(), Op::CopyMemory | Op::CopyMemorySized) && !derived.contains(&inst.unary());
            is_source || inst.op() == Op::Load || inst.is_lifetime_marker()
        })
    }
}

/// The values of a constant that holds only arrays of one integer type, so that it has no padding.
fn table(module: &Module, initializer: Id) -> Option<Interval> {
    let mut values = None::<Interval>;
    let mut seen = FxHashSet::default();
    let mut pending = vec![initializer];
    while let Some(constant) = pending.pop() {
        let def = module.def(constant)?;
        let ty = module.type_of(constant)?;
        if let (Op::ConstantComposite, Type::Array { length, .. }) = (def.op(), module.ty(ty)) {
            let elements = module.uses(def);
            // A longer array goes on in other instructions.
            if module.constant(*length)? != elements.len() as u64 {
                return None;
            }
            pending.extend(elements.iter().map(|element| element.id).filter(|&element| seen.insert(element)));
        } else {
            let bits = blank(module, ty).interval()?.bits();
            if bits % 8 != 0 {
                return None;
            }
            let value = Interval::exactly(module.constant(constant)?, bits);
            values = Some(values.map_or(value, |values| values.join(value)));
        }
    }
    values
}
