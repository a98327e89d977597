//! Where one pointer comes from: a single step back. `Origins` and the code that carries bounds both follow it.

use spirv::{Op, StorageClass};

use super::{Analysis, Origin};
use crate::ir::{Chain, Id, Inst, Scalar, Select, Type};

/// The most pointers that a private aggregate may hold and still have their bounds remembered.
const MOST_HELD_POINTERS: u64 = 64;

/// How many operations an address may go through as an integer.
const MOST_INTEGER_STEPS: usize = 8;

pub enum PointerSource {
    /// A variable, a by-value parameter or a run-time allocation, with its size if that is known.
    Object(Origin, Option<ObjectSize>),
    /// A kernel's pointer argument, by position.
    Argument(Origin, usize),
    /// Nothing more can be said.
    Unknown(Origin),
    Chain(Chain),
    Copy(Id),
    /// This pointer's address was computed from that one's, as an integer.
    Displaced(Id),
    Select(Select),
    Phi,
    Parameter,
    /// The result of a call to this function.
    Returned(Id),
    /// Loaded from a private variable.
    Held(Holder),
}

/// The size of an object: fixed, or a number of elements that is known only at run time.
#[derive(Clone, Copy)]
pub enum ObjectSize {
    Bytes(u64),
    Elements { count: Id, size: u64 },
}

/// A private variable with pointers in it.
#[derive(Clone, Copy)]
pub struct Holder {
    pub variable: Id,
    /// The pointer through which the variable is accessed.
    pub address: Id,
    /// How many pointers fit in the variable. It is `None` for a plain one, all of whose stores are seen.
    pub slots: Option<u64>,
}

impl Analysis<'_> {
    pub fn source(&self, pointer: Id) -> PointerSource {
        let module = self.module;
        let Some(def) = module.def(pointer).map(Inst::unwrapped) else {
            return PointerSource::Unknown(Origin::OUTSIDE);
        };
        if let Some(copied) = self.copy_of(pointer) {
            return PointerSource::Copy(copied);
        }
        if let Some(chain) = module.as_chain(def) {
            return if chain.steps.is_some() {
                PointerSource::Chain(chain)
            } else {
                PointerSource::Unknown(Origin::NO_LAYOUT)
            };
        }
        if let Some(contents) = module.as_variable(def) {
            return match module.storage_class(pointer) {
                Some(StorageClass::Function) => PointerSource::Object(Origin::PRIVATE, self.extent(contents)),
                // A declaration's type need not say how large the definition is.
                _ if module.linkage(pointer).is_some_and(|linkage| linkage.imported) => {
                    PointerSource::Unknown(Origin::OUTSIDE)
                }
                _ => PointerSource::Object(Origin::SHARED, self.extent(contents)),
            };
        }
        if let Some((element, count)) = module.as_variable_length_array(def) {
            return PointerSource::Object(
                Origin::PRIVATE,
                module.layout(element).map(|layout| ObjectSize::Elements { count, size: layout.size }),
            );
        }
        if let Some(select) = def.as_select() {
            return PointerSource::Select(select);
        }
        if let Some(load) = def.as_load() {
            return self.holder(load.pointer).map_or(PointerSource::Unknown(Origin::MEMORY), PointerSource::Held);
        }
        if let Some(callee) = module.defined_callee(def) {
            return PointerSource::Returned(callee.id);
        }
        match def.op() {
            Op::Phi => PointerSource::Phi,
            Op::GenericCastToPtrExplicit => PointerSource::Copy(def.unary()),
            Op::FunctionParameter => self.parameter_source(pointer),
            Op::ConstantNull => PointerSource::Unknown(Origin::NULL),
            Op::Undef => PointerSource::Unknown(Origin::NONE),
            Op::ConvertUToPtr | Op::Bitcast => self
                .pointer_behind(def.unary())
                .map_or(PointerSource::Unknown(Origin::INTEGER), PointerSource::Displaced),
            Op::CompositeExtract | Op::AtomicLoad => PointerSource::Unknown(Origin::MEMORY),
            _ => PointerSource::Unknown(Origin::OUTSIDE),
        }
    }

    fn extent(&self, ty: Id) -> Option<ObjectSize> {
        match (self.module.layout(ty), self.module.ty(ty)) {
            (Some(layout), _) => Some(ObjectSize::Bytes(layout.size)),
            (None, &Type::Array { element, length }) => {
                Some(ObjectSize::Elements { count: length, size: self.module.layout(element)?.size })
            }
            _ => None,
        }
    }

    fn parameter_source(&self, param: Id) -> PointerSource {
        let module = self.module;
        if module.is_by_value(param) {
            return PointerSource::Object(
                Origin::PRIVATE,
                module.pointee(param).and_then(|pointee| self.extent(pointee)),
            );
        }
        let Some(kernel) = module.function_defining(param).filter(|function| self.calls.is_entry(function)) else {
            return PointerSource::Parameter;
        };
        if !self.calls.callers(kernel.index).is_empty() {
            return PointerSource::Unknown(Origin::OUTSIDE);
        }
        let origin = match module.storage_class(param) {
            Some(StorageClass::Workgroup) => Origin::LOCAL_ARGUMENT,
            _ => Origin::BUFFER,
        };
        PointerSource::Argument(origin, kernel.params.iter().position(|&other| other == param).unwrap_or(0))
    }

    /// The private variable that an access through `address` touches, if its pointers can be followed.
    pub fn holder(&self, address: Id) -> Option<Holder> {
        let module = self.module;
        let contents_of =
            |variable| if module.is_global(variable) { None } else { module.as_variable(module.def(variable)?) };
        if let Some(variable) = self.variables.plain(address)
            && matches!(module.ty(contents_of(variable)?), Type::Pointer { .. })
        {
            return Some(Holder { variable, address, slots: None });
        }
        let variable = self.derivation(address).root;
        let slots = module.layout(contents_of(variable)?)?.size / u64::from(module.pointer_bits() / 8);
        (1..=MOST_HELD_POINTERS).contains(&slots).then_some(Holder { variable, address, slots: Some(slots) })
    }

    /// The pointer whose address an integer is, moved by an offset or a mask. An offset of unknown make might
    /// be the distance to another object, so only constants and scaled or widened indices count.
    fn pointer_behind(&self, mut address: Id) -> Option<Id> {
        let module = self.module;
        let resolved = |value: Id| module.def(self.variables.forwarded(value).unwrap_or(value));
        let is_one_of = |value: Id, ops: &[Op]| resolved(value).is_some_and(|def| ops.contains(&def.op()));
        let is_offset = |value: Id| {
            is_one_of(value, &[Op::Constant, Op::IMul, Op::ShiftLeftLogical, Op::SConvert, Op::UConvert])
                && !self.inputs_of([value]).into_iter().any(|input| is_one_of(input, &[Op::ConvertPtrToU, Op::PtrDiff]))
        };
        for _ in 0..MOST_INTEGER_STEPS {
            if module.shape_of(address) != Some(Scalar::Int(module.pointer_bits()).into()) {
                return None;
            }
            let def = resolved(address)?;
            let operands = def.binary();
            address = match def.op() {
                Op::ConvertPtrToU => return Some(def.unary()).filter(|&pointer| module.is_pointer(pointer)),
                Op::IAdd | Op::ISub | Op::BitwiseAnd if is_offset(operands.right) => operands.left,
                Op::IAdd if is_offset(operands.left) => operands.right,
                _ => return None,
            };
        }
        None
    }
}
