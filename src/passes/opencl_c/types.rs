//! The C type for each of the module's types. Each has the size and the layout that the module gives it.

use spirv::StorageClass;

use super::numeric::{Class, Numeric};
use super::printer::Printer;
use super::refusal::{Outcome, invalid, refuse};
use super::spelling::OWN_PREFIX;
use crate::ir::{Id, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Private,
    Global,
    Local,
    Constant,
    Generic,
}

impl std::fmt::Display for Space {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Private => "private",
            Self::Global => "global",
            Self::Local => "local",
            Self::Constant => "constant",
            Self::Generic => "__generic",
        })
    }
}

/// The start of a declaration, such as `uint v1` or `global uchar *v2`.
pub fn declaration(ty: &str, name: &str) -> String {
    if ty.ends_with('*') { format!("{ty}{name}") } else { format!("{ty} {name}") }
}

impl Printer<'_> {
    pub fn numeric(&mut self, ty: Id) -> Outcome<Numeric> {
        let Some(shape) = self.module.shape(ty) else {
            return refuse("the language has this operation only for numbers and their vectors");
        };
        let numeric = Numeric::of(shape)?;
        self.enable_type(numeric);
        Ok(numeric)
    }

    pub fn enable_type(&mut self, numeric: Numeric) {
        match (numeric.class, numeric.bits) {
            (Class::Float, 16) => self.file.enable("cl_khr_fp16"),
            (Class::Float, 64) => self.file.enable("cl_khr_fp64"),
            _ => {}
        }
    }

    /// The unsigned integer that is as wide as an address.
    pub fn size_type(&self) -> Numeric {
        Numeric::unsigned(self.module.pointer_bits())
    }

    /// Where pointers of the type `ty` point.
    pub fn space(&mut self, ty: Id) -> Outcome<Space> {
        let &Type::Pointer { class: Some(class), pointee } = self.module.ty(ty) else { return Err(invalid()) };
        Ok(match class {
            StorageClass::Function => Space::Private,
            StorageClass::CrossWorkgroup | StorageClass::DeviceOnlyALTERA | StorageClass::HostOnlyALTERA => {
                Space::Global
            }
            StorageClass::Workgroup => Space::Local,
            StorageClass::UniformConstant => Space::Constant,
            // Clang waits for events through a generic pointer even in OpenCL C 1.2, and every event is private.
            StorageClass::Generic if pointee.is_some_and(|ty| *self.module.ty(ty) == Type::Event) => Space::Private,
            StorageClass::Generic => {
                self.file.require_opencl_2();
                Space::Generic
            }
            _ => return refuse(format!("the language has no address space for the storage class {class:?}")),
        })
    }

    pub fn space_of(&mut self, pointer: Id) -> Outcome<Space> {
        self.space(self.type_of(pointer)?)
    }

    pub fn type_name(&mut self, ty: Id) -> Outcome<String> {
        match self.module.ty(ty) {
            Type::Void => Ok("void".into()),
            Type::Scalar(_) | Type::Vector { .. } => Ok(self.numeric(ty)?.to_string()),
            Type::Pointer { .. } => Ok(format!("{} uchar *", self.space(ty)?)),
            // `event_t` may not be a member, so an event has that type only while a built-in function gets it.
            Type::Event => Ok(self.size_type().to_string()),
            Type::Array { .. } | Type::Struct { .. } => self.nested(|printer| printer.aggregate(ty)),
            Type::Other => {
                let name = self.module.def(ty).ok_or_else(invalid)?.describe();
                refuse(format!("the printer has no form for the type {name}"))
            }
        }
    }

    pub fn is_aggregate(&self, ty: Id) -> bool {
        matches!(self.module.ty(ty), Type::Array { .. } | Type::Struct { .. })
    }

    pub fn is_array(&self, ty: Id) -> bool {
        matches!(self.module.ty(ty), Type::Array { .. })
    }

    pub fn size_of(&self, ty: Id) -> Outcome<u64> {
        match self.module.layout(ty) {
            Some(layout) => Ok(layout.size),
            None => refuse("the size of a type is not known"),
        }
    }

    /// An array is a struct too, so that it can be assigned.
    fn aggregate(&mut self, ty: Id) -> Outcome<String> {
        let name = format!("struct {OWN_PREFIX}s{}", ty.0);
        if self.file.has_declared(&name) {
            return Ok(name);
        }
        let mut fields = String::new();
        let mut attribute = "";
        match self.module.ty(ty) {
            &Type::Array { element, length } => {
                let Some(length) = self.module.constant(length) else {
                    return refuse("the length of an array is not a plain constant");
                };
                fields = format!(" {}[{length}];", declaration(&self.member_type(element)?, "e"));
            }
            Type::Struct { members, packed, .. } => {
                for (index, &member) in members.iter().enumerate() {
                    fields += &format!(" {};", declaration(&self.member_type(member)?, &format!("m{index}")));
                }
                if *packed {
                    attribute = " __attribute__((packed))";
                }
            }
            _ => return Err(invalid()),
        }
        self.size_of(ty)?;
        self.file.declare(&name, || format!("{name} {{{fields} }}{attribute};"));
        Ok(name)
    }

    /// Whether a member of this type is padded by a struct round it, whose only member is `p`. Some GPUs have short
    /// pointers to their private and local memory.
    pub fn is_padded_member(&self, ty: Id) -> bool {
        matches!(
            self.module.ty(ty),
            Type::Pointer { class: Some(StorageClass::Function | StorageClass::Workgroup), .. }
        )
    }

    fn member_type(&mut self, ty: Id) -> Outcome<String> {
        if !self.is_padded_member(ty) {
            return self.type_name(ty);
        }
        let space = self.space(ty)?;
        let size = self.size_of(ty)?;
        let name = format!("struct {OWN_PREFIX}{space}_pointer");
        self.file.declare(&name, || format!("{name} {{ {space} uchar *p; }} __attribute__((aligned({size})));"));
        Ok(name)
    }

    /// A struct of `size` bytes, as an array of `element`.
    pub fn block_type(&mut self, element: Numeric, size: u64) -> String {
        let count = size / u64::from(element.bits / 8 * element.lanes);
        let name = format!("struct {OWN_PREFIX}{count}_{element}");
        self.file.declare(&name, || format!("{name} {{ {element} e[{count}]; }};"));
        name
    }

    /// The C type `ty` as memory has it: with this alignment, and free of C's rules on aliasing, which SPIR-V lacks.
    pub fn in_memory(&mut self, ty: &str, align: u64) -> String {
        /// Clang takes no more on some targets.
        const MOST_ALIGNMENT: u64 = 1 << 13;
        let align = align.min(MOST_ALIGNMENT);
        let stem = ty.trim_start_matches("struct ").trim_start_matches(OWN_PREFIX).replace(" uchar *", "_pointer");
        let stem = stem.trim_start_matches('_');
        let name = format!("{OWN_PREFIX}{stem}_a{align}");
        self.file.declare(&name, || {
            format!("typedef {} __attribute__((may_alias, aligned({align})));", declaration(ty, &name))
        });
        name
    }
}
