//! Types, and their layout in memory under OpenCL's rules.
//!
//! A type that is malformed or unknown reads as `Type::Other`, and has no layout. A shader's explicit offsets and
//! strides are not applied here.

use spirv::{Decoration, Op, StorageClass};

use super::{Id, IdMap, Inst, Module};
use crate::error::{Limit, Result};

/// Layouts are computed in the order of definition, without recursion, so this only refuses nonsense early.
const TYPE_NESTING: Limit = Limit { what: "the nesting of types", most: 1_000_000 };

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Vector {
        element: Id,
        lanes: u32,
    },
    /// `length` is a constant, which may be a specialisation constant.
    Array {
        element: Id,
        length: Id,
    },
    /// `offsets` is empty if the layout is not known.
    Struct {
        members: Vec<Id>,
        offsets: Vec<u64>,
        packed: bool,
    },
    /// `pointee` is `None` for an untyped pointer, and `class` for a class that the grammar lacks.
    Pointer {
        class: Option<StorageClass>,
        pointee: Option<Id>,
    },
    Event,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Int(u32),
    Float(u32),
    /// A float in another encoding than IEEE 754's.
    OtherFloat(u32),
}

/// A scalar, with one lane, or a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub scalar: Scalar,
    pub lanes: u32,
}

impl Shape {
    /// The shape with as many lanes of another scalar.
    pub fn of(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Bool => 1,
            Scalar::Int(bits) | Scalar::Float(bits) | Scalar::OtherFloat(bits) => bits,
        }
    }
}

impl From<Scalar> for Shape {
    fn from(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TypeLayout {
    /// The size with padding, which is the distance between array elements.
    pub size: u64,
    pub align: u64,
}

#[derive(Default)]
pub(super) struct Types {
    /// For each type, its place in `entries`, from 1.
    places: IdMap<u32>,
    entries: Vec<TypeInfo>,
}

struct TypeInfo {
    ty: Type,
    shape: Option<Shape>,
    layout: Option<TypeLayout>,
    depth: usize,
    has_null: bool,
}

/// The most lanes of any vector in use, with room to spare.
const MOST_LANES: u32 = 1024;

impl Types {
    pub fn read(module: &Module) -> Result<Self> {
        let mut types = Self { places: module.id_map(), entries: Vec::new() };
        let mut last_type = None;
        for inst in module.preamble().filter(|inst| inst.op().is_type()) {
            if inst.op() == Op::TypeStructContinuedINTEL {
                // The struct before it has more members than it lists, so it is forgotten.
                if let Some(continued) = last_type {
                    types.places.set(continued, 0);
                }
                continue;
            }
            let id = inst.result().unwrap_or(inst.id(0));
            let entry = types.entry(module, id, inst);
            TYPE_NESTING.check(entry.depth)?;
            types.entries.push(entry);
            types.places.set(id, types.entries.len() as u32);
            last_type = Some(id);
        }
        Ok(types)
    }

    #[inline]
    fn get(&self, id: Id) -> Option<&TypeInfo> {
        self.entries.get((self.places.get(id) as usize).wrapping_sub(1))
    }

    fn entry(&self, module: &Module, id: Id, inst: Inst<'_>) -> TypeInfo {
        let pointer = |class, pointee| Type::Pointer { class: StorageClass::from_u32(class), pointee };
        let mut ty = match inst.op() {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => Type::Scalar(Scalar::Bool),
            Op::TypeInt if inst.literal(0) > 0 => Type::Scalar(Scalar::Int(inst.literal(0))),
            Op::TypeFloat if inst.args().len() == 1 && matches!(inst.literal(0), 16 | 32 | 64) => {
                Type::Scalar(Scalar::Float(inst.literal(0)))
            }
            Op::TypeFloat => Type::Scalar(Scalar::OtherFloat(inst.literal(0))),
            Op::TypeVector if (2..=MOST_LANES).contains(&inst.literal(1)) => {
                Type::Vector { element: inst.id(0), lanes: inst.literal(1) }
            }
            Op::TypeArray => Type::Array { element: inst.id(0), length: inst.id(1) },
            Op::TypeStruct => Type::Struct {
                members: inst.args().iter().map(|&member| Id(member)).collect(),
                offsets: Vec::new(),
                packed: module.has_decoration(id, Decoration::CPacked),
            },
            Op::TypePointer => pointer(inst.literal(0), Some(inst.id(1))),
            Op::TypeUntypedPointerKHR => pointer(inst.literal(0), None),
            Op::TypeForwardPointer => pointer(inst.literal(1), None),
            Op::TypeEvent => Type::Event,
            _ => Type::Other,
        };
        let layout = self.lay_out(module, &mut ty);
        let parts = match &ty {
            Type::Vector { element, .. } | Type::Array { element, .. } => std::slice::from_ref(element),
            Type::Struct { members, .. } => members,
            _ => &[],
        };
        let parts = || parts.iter().map(|&part| self.get(part));
        let depth = parts().flatten().map(|part| part.depth + 1).max().unwrap_or(0);
        let may_be_null = match ty {
            Type::Void | Type::Pointer { class: Some(StorageClass::PhysicalStorageBuffer), .. } => false,
            Type::Other => inst.op() == Op::TypeMatrix,
            _ => true,
        };
        let has_null = may_be_null && parts().all(|part| part.is_some_and(|part| part.has_null));
        let shape = match (&ty, parts().flatten().next().map(|element| &element.ty)) {
            (&Type::Scalar(scalar), _) => Some(scalar.into()),
            (&Type::Vector { lanes, .. }, Some(&Type::Scalar(scalar))) => Some(Shape { scalar, lanes }),
            _ => None,
        };
        TypeInfo { ty, shape, layout, depth, has_null }
    }

    fn lay_out(&self, module: &Module, ty: &mut Type) -> Option<TypeLayout> {
        let layout_of = |id: &Id| self.get(*id)?.layout;
        let natural = |size: u64| size.checked_next_power_of_two().map(|size| TypeLayout { size, align: size });
        match ty {
            Type::Scalar(scalar) => natural(u64::from(Shape::from(*scalar).bits().div_ceil(8))),
            // Compilers lay an event out as a pointer.
            Type::Pointer { .. } | Type::Event => natural(u64::from(module.pointer_bits() / 8)),
            Type::Vector { element, lanes } => natural(layout_of(element)?.size.checked_mul(u64::from(*lanes))?),
            Type::Array { element, length } => {
                let element = layout_of(element)?;
                Some(TypeLayout { size: element.size.checked_mul(module.raw_constant(*length)?)?, ..element })
            }
            Type::Struct { members, offsets, packed } => {
                let mut whole = TypeLayout { size: 0, align: 1 };
                let mut found = Vec::new();
                for member in members.iter() {
                    let member = layout_of(member)?;
                    let align = if *packed { 1 } else { member.align };
                    let offset = whole.size.checked_next_multiple_of(align)?;
                    found.push(offset);
                    whole = TypeLayout { size: offset.checked_add(member.size)?, align: whole.align.max(align) };
                }
                *offsets = found;
                Some(TypeLayout { size: whole.size.checked_next_multiple_of(whole.align)?, ..whole })
            }
            Type::Void | Type::Other => None,
        }
    }
}

impl Module {
    #[inline]
    pub fn ty(&self, id: Id) -> &Type {
        self.types.get(id).map_or(&Type::Other, |entry| &entry.ty)
    }

    #[inline]
    pub fn layout(&self, ty: Id) -> Option<TypeLayout> {
        self.types.get(ty)?.layout
    }

    /// The bytes that a load or store of the type touches: a vector of three leaves its padding alone.
    pub fn access_size(&self, ty: Id) -> Option<u64> {
        match *self.ty(ty) {
            Type::Vector { element, lanes } => self.layout(element)?.size.checked_mul(u64::from(lanes)),
            _ => Some(self.layout(ty)?.size),
        }
    }

    /// Whether `OpConstantNull` may have the type.
    pub fn has_null(&self, ty: Id) -> bool {
        self.types.get(ty).is_some_and(|entry| entry.has_null)
    }

    #[inline]
    pub fn shape(&self, ty: Id) -> Option<Shape> {
        self.types.get(ty)?.shape
    }

    #[inline]
    pub fn shape_of(&self, value: Id) -> Option<Shape> {
        self.shape(self.type_of(value)?)
    }

    #[inline]
    fn value_type(&self, value: Id) -> &Type {
        self.type_of(value).map_or(&Type::Other, |ty| self.ty(ty))
    }

    #[inline]
    pub fn is_pointer_type(&self, ty: Id) -> bool {
        matches!(self.ty(ty), Type::Pointer { .. })
    }

    #[inline]
    pub fn is_pointer(&self, value: Id) -> bool {
        matches!(self.value_type(value), Type::Pointer { .. })
    }

    #[inline]
    pub fn storage_class(&self, pointer: Id) -> Option<StorageClass> {
        match *self.value_type(pointer) {
            Type::Pointer { class, .. } => class,
            _ => None,
        }
    }

    #[inline]
    pub fn pointee(&self, pointer: Id) -> Option<Id> {
        match *self.value_type(pointer) {
            Type::Pointer { pointee, .. } => pointee,
            _ => None,
        }
    }
}
