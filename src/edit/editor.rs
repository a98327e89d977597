//! The editor's state, and the only source of new ids, types, constants and variables.
//!
//! Types and constants are interned, together with the module's own: asking twice gives the same id.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::{BuiltIn, Capability, Decoration, LinkageType, MemoryAccess, Op, StorageClass};

use super::bodies::Bodies;
use super::interned::Interned;
use crate::ir::{Id, Inst, Module, Scalar, Section, Shape, encode, string_words};
use crate::target::{Quirk, Quirks};

/// Each site has constants of its own, which would otherwise fill the cache.
const MOST_ASKED_CONSTANTS: usize = 1 << 11;

/// The parameters that a function has gained.
pub(super) struct Extension {
    /// The function that has the code and the new parameters.
    pub body: Id,
    pub params: Vec<Id>,
}

pub struct Editor<'m> {
    pub module: &'m Module,
    pub quirks: Quirks,
    pub(super) next_id: u32,
    /// The type of each new id, or `Id::MISSING` for an id that is no value.
    new_types: Vec<Id>,
    interned: Interned,
    new_shapes: FxHashMap<Id, Shape>,
    /// A cache of the scalar types, which are asked for all the time.
    asked_shapes: Vec<(Shape, Id)>,
    new_constants: FxHashMap<Id, u64>,
    /// A cache of constants by type and value, since the same few are asked for all the time.
    asked_constants: FxHashMap<(Id, i128), Id>,
    strings: FxHashMap<String, Id>,
    /// The variable of each built-in, and the type of its contents.
    built_ins: FxHashMap<BuiltIn, (Id, Id)>,
    pub(super) capabilities: FxHashSet<u32>,
    opencl_set: Option<Id>,
    converts_floats: Option<bool>,
    /// The new instructions of each section.
    pub(super) added: [Vec<u32>; Section::ALL.len()],
    /// The new words of instructions before the functions, by position. No words remove the instruction.
    pub(super) replaced: FxHashMap<usize, SmallVec<[u32; 8]>>,
    /// Ids that must leave their decoration groups, and the decorations that they do not take along.
    pub(super) ungrouped: FxHashMap<Id, Vec<usize>>,
    pub(super) forgotten_names: FxHashSet<Id>,
    pub(super) interface: Vec<(Id, Option<StorageClass>)>,
    pub(super) extensions: FxHashMap<Id, Extension>,
    pub(super) bodies: Bodies,
    /// The wrapper of each function that has one, by index. A wrapper keeps the function's position, because drivers
    /// lose a kernel whose namesake comes after its entry point.
    pub(super) wrappers: FxHashMap<usize, Vec<u32>>,
    pub(super) new_functions: Vec<u32>,
    pub(super) impure: bool,
    pub(super) hints_at_branches: bool,
    pub(super) inlinable: FxHashSet<Id>,
    /// Whether some instruction has more words than SPIR-V can count.
    pub(super) too_long: bool,
    pub(super) has_too_many_params: Option<Id>,
    /// The first thing that `sure` found missing.
    pub(super) missing: Option<&'static str>,
}

impl<'m> Editor<'m> {
    /// An editor for code that no driver's quirk concerns.
    pub fn new(module: &'m Module) -> Self {
        Self::with_quirks(module, Quirks::NONE)
    }

    /// How new code loads and stores a flag or a tally of the item's own.
    pub fn flag_access(&self) -> MemoryAccess {
        if self.quirks.has(Quirk::VolatileFlags) { MemoryAccess::VOLATILE } else { MemoryAccess::NONE }
    }

    pub fn with_quirks(module: &'m Module, quirks: Quirks) -> Self {
        let mut editor = Self {
            module,
            quirks,
            next_id: module.bound().max(1),
            new_types: Vec::new(),
            interned: Interned::default(),
            new_shapes: FxHashMap::default(),
            asked_shapes: Vec::new(),
            new_constants: FxHashMap::default(),
            asked_constants: FxHashMap::default(),
            strings: FxHashMap::default(),
            built_ins: FxHashMap::default(),
            capabilities: FxHashSet::default(),
            opencl_set: module.opencl_set(),
            converts_floats: None,
            added: Default::default(),
            replaced: FxHashMap::default(),
            ungrouped: FxHashMap::default(),
            forgotten_names: FxHashSet::default(),
            interface: Vec::new(),
            extensions: FxHashMap::default(),
            bodies: Bodies::default(),
            wrappers: FxHashMap::default(),
            new_functions: Vec::new(),
            impure: false,
            hints_at_branches: false,
            inlinable: FxHashSet::default(),
            too_long: false,
            has_too_many_params: None,
            missing: None,
        };
        for inst in module.preamble() {
            editor.note_existing(inst);
        }
        editor
    }

    /// Whether the module converts any float to an integer.
    pub fn converts_floats(&mut self) -> bool {
        let module = self.module;
        *self.converts_floats.get_or_insert_with(|| module.code().any(|inst| inst.as_float_to_int().is_some()))
    }

    fn note_existing(&mut self, inst: Inst<'_>) {
        let Some(result) = inst.result_operand() else { return };
        let is_shareable = match inst.op() {
            // Two structs with the same members may differ in their decorations.
            Op::TypeStruct => false,
            Op::Constant | Op::ConstantTrue | Op::ConstantFalse | Op::ConstantNull | Op::Undef => true,
            Op::ConstantComposite => inst.result_type().is_some_and(|ty| self.module.shape(ty).is_some()),
            op => op.is_type(),
        };
        if is_shareable {
            let operands = inst.words().iter().enumerate().skip(1).filter(|&(word, _)| word != result.word);
            let operands: SmallVec<[u32; 8]> = operands.map(|(_, &word)| word).collect();
            self.interned.find_or_add(inst.op(), &operands, result.id);
        } else if let (Some(built_in), Some(contents)) =
            (self.module.built_in(result.id), self.module.as_variable(inst))
        {
            // New code in a shader may use only a variable that a compute stage lists.
            let is_listed =
                || self.module.entry_points().iter().any(|it| it.computes() && it.interface.contains(&result.id));
            if self.module.environment().imports_built_ins() || is_listed() {
                self.built_ins.entry(built_in).or_insert((result.id, contents));
            }
        }
    }

    /// Frees the tables that only the making of new code needs.
    pub(super) fn forget_constants(&mut self) {
        self.interned = Interned::default();
        self.new_constants = FxHashMap::default();
        self.new_types = Vec::new();
    }

    /// A new id for a label, a function or anything else without a type.
    pub fn id(&mut self) -> Id {
        self.fresh(None)
    }

    /// A new id for a value of type `ty`.
    pub fn value(&mut self, ty: Id) -> Id {
        self.fresh(Some(ty))
    }

    pub(super) fn fresh(&mut self, ty: Option<Id>) -> Id {
        self.new_types.push(ty.unwrap_or(Id::MISSING));
        self.next_id += 1;
        Id(self.next_id - 1)
    }

    /// Unwraps an id that the caller knows to exist. If it does not, `finish` fails with an internal error that names
    /// `what`, so the bug becomes neither a panic nor an invalid module.
    pub fn sure(&mut self, id: Option<Id>, what: &'static str) -> Id {
        id.unwrap_or_else(|| {
            self.missing.get_or_insert(what);
            Id::MISSING
        })
    }

    /// The result id of an instruction that surely has one. See `sure`.
    pub fn result_of(&mut self, inst: Inst<'_>) -> Id {
        self.sure(inst.result(), "an instruction's result")
    }

    /// The type of an old or a new value. Anything else has `Id::MISSING`, which `finish` refuses in new code.
    pub fn type_of(&self, value: Id) -> Id {
        let new = value.0.checked_sub(self.module.bound().max(1)).and_then(|index| self.new_types.get(index as usize));
        new.copied().or_else(|| self.module.type_of(value)).unwrap_or(Id::MISSING)
    }

    /// The shape of an old or a new type. A type that is no scalar or vector counts as one Boolean.
    pub fn shape(&self, ty: Id) -> Shape {
        self.module.shape(ty).or_else(|| self.new_shapes.get(&ty).copied()).unwrap_or(Scalar::Bool.into())
    }

    pub fn shape_of(&self, value: Id) -> Shape {
        self.shape(self.type_of(value))
    }

    /// The bits of a scalar constant, old or new.
    pub fn known(&self, value: Id) -> Option<u64> {
        self.module.constant(value).or_else(|| self.new_constants.get(&value).copied())
    }

    pub(super) fn add(&mut self, section: Section, op: Op, operands: impl IntoIterator<Item = u32>) {
        self.too_long |= !encode(&mut self.added[section as usize], op as u16, operands);
    }

    /// Finds or adds a type or, if `ty` is given, a constant of that type.
    pub(super) fn intern(&mut self, op: Op, ty: Option<Id>, operands: &[u32]) -> Id {
        let typed = ty.map(|ty| ty.0);
        let all: SmallVec<[u32; 8]> = typed.into_iter().chain(operands.iter().copied()).collect();
        if let Some(id) = self.interned.find_or_add(op, &all, Id(self.next_id)) {
            return id;
        }
        let id = self.fresh(ty);
        self.add(Section::Globals, op, typed.into_iter().chain([id.0]).chain(operands.iter().copied()));
        id
    }

    pub fn void(&mut self) -> Id {
        self.intern(Op::TypeVoid, None, &[])
    }

    pub fn ty(&mut self, shape: impl Into<Shape>) -> Id {
        let shape = shape.into();
        if let Some(&(_, id)) = self.asked_shapes.iter().find(|(asked, _)| *asked == shape) {
            return id;
        }
        let id = match shape.scalar {
            _ if shape.lanes > 1 => {
                let element = self.ty(shape.scalar);
                self.intern(Op::TypeVector, None, &[element.0, shape.lanes])
            }
            Scalar::Bool => self.intern(Op::TypeBool, None, &[]),
            Scalar::Float(bits) | Scalar::OtherFloat(bits) => self.intern(Op::TypeFloat, None, &[bits]),
            Scalar::Int(bits) => self.intern(Op::TypeInt, None, &[bits, 0]),
        };
        if !self.module.is_global(id) && self.new_shapes.insert(id, shape).is_none() {
            match shape.scalar {
                Scalar::Int(8) => self.require(Capability::Int8 as u32),
                Scalar::Int(16) => self.require(Capability::Int16 as u32),
                Scalar::Int(64) => self.require(Capability::Int64 as u32),
                _ => {}
            }
        }
        if shape.lanes == 1 && shape.bits() <= 64 {
            self.asked_shapes.push((shape, id));
        }
        id
    }

    /// The type of a vector's lanes. It is looked up and not made from the shape, because a shader's may be signed.
    pub fn element_of(&mut self, vector: Id) -> Id {
        self.module.element_type(vector).unwrap_or_else(|| self.ty(self.shape(vector).scalar))
    }

    pub fn size_type(&mut self) -> Id {
        self.ty(Scalar::Int(self.module.pointer_bits()))
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.intern(Op::TypePointer, None, &[class as u32, pointee.0])
    }

    pub fn array_type(&mut self, element: Id, length: u32) -> Id {
        let length = self.uint(length);
        self.intern(Op::TypeArray, None, &[element.0, length.0])
    }

    pub fn struct_type(&mut self, members: &[Id]) -> Id {
        self.intern(Op::TypeStruct, None, &members.iter().map(|member| member.0).collect::<Vec<_>>())
    }

    pub fn function_type(&mut self, returns: Id, params: &[Id]) -> Id {
        self.intern(Op::TypeFunction, None, &[returns].iter().chain(params).map(|ty| ty.0).collect::<Vec<_>>())
    }

    /// The low bits of `value`, in every lane of `ty`. For a float, they are its encoding.
    pub fn constant(&mut self, ty: Id, value: i128) -> Id {
        if let Some(&known) = self.asked_constants.get(&(ty, value)) {
            return known;
        }
        let id = self.intern_constant(ty, value);
        if self.asked_constants.len() == MOST_ASKED_CONSTANTS {
            self.asked_constants.clear();
        }
        self.asked_constants.insert((ty, value), id);
        id
    }

    fn intern_constant(&mut self, ty: Id, value: i128) -> Id {
        let shape = self.shape(ty);
        if shape.lanes > 1 {
            let element = self.element_of(ty);
            let lane = self.constant(element, value);
            return self.intern(Op::ConstantComposite, Some(ty), &vec![lane.0; shape.lanes as usize]);
        }
        let bits = shape.bits().clamp(1, 128);
        let value = value as u128 & (u128::MAX >> (128 - bits));
        // A narrow literal of a signed type is extended with its sign.
        let literal =
            if self.module.is_signed(ty) { ((value << (128 - bits)) as i128 >> (128 - bits)) as u128 } else { value };
        let words: SmallVec<[u32; 4]> = (0..bits.div_ceil(32)).map(|word| (literal >> (32 * word)) as u32).collect();
        let id = match shape.scalar {
            Scalar::Bool => self.intern(if value == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, Some(ty), &[]),
            _ => self.intern(Op::Constant, Some(ty), &words),
        };
        if bits <= 64 {
            self.new_constants.insert(id, value as u64);
        }
        id
    }

    /// A constant of the same type as `value`.
    pub fn like(&mut self, value: Id, constant: i128) -> Id {
        self.constant(self.type_of(value), constant)
    }

    pub fn boolean(&mut self, value: bool) -> Id {
        let ty = self.ty(Scalar::Bool);
        self.constant(ty, value.into())
    }

    pub fn uint(&mut self, value: u32) -> Id {
        let ty = self.ty(Scalar::Int(32));
        self.constant(ty, value.into())
    }

    pub fn size(&mut self, value: impl Into<i128>) -> Id {
        let ty = self.size_type();
        self.constant(ty, value.into())
    }

    /// Zero, or for a type without one an undefined value.
    pub fn zero(&mut self, ty: Id) -> Id {
        let has_null = self.module.has_null(ty) || !self.module.is_global(ty);
        self.intern(if has_null { Op::ConstantNull } else { Op::Undef }, Some(ty), &[])
    }

    pub fn global_variable(&mut self, class: StorageClass, contents: Id, initializer: Option<Id>) -> Id {
        let ty = self.pointer_type(class, contents);
        let id = self.value(ty);
        self.add(
            Section::Globals,
            Op::Variable,
            [ty.0, id.0, class as u32].into_iter().chain(initializer.map(|id| id.0)),
        );
        self.add_to_interface(id, Some(class));
        id
    }

    pub fn add_to_interface(&mut self, variable: Id, class: Option<StorageClass>) {
        let is_listed = class == Some(StorageClass::Input) || self.module.version() >= (1, 4);
        if is_listed && self.interface.iter().all(|&(known, _)| known != variable) {
            self.interface.push((variable, class));
        }
    }

    /// A variable that holds the text and its terminator.
    pub fn c_string(&mut self, text: &str) -> Id {
        if let Some(&known) = self.strings.get(text) {
            return known;
        }
        let byte = self.ty(Scalar::Int(8));
        let bytes: Vec<_> = text.bytes().chain([0]).map(|value| self.constant(byte, value.into()).0).collect();
        let ty = self.array_type(byte, bytes.len() as u32);
        let contents = self.intern(Op::ConstantComposite, Some(ty), &bytes);
        let id = self.global_variable(StorageClass::UniformConstant, ty, Some(contents));
        // Without this decoration, PoCL garbles a string that `%s` prints.
        self.decorate(id, Decoration::Constant, []);
        self.strings.insert(text.into(), id);
        id
    }

    /// The module's variable for a built-in, and the type in it. A second one would not link on most drivers.
    pub(super) fn built_in(&mut self, built_in: BuiltIn, usual_type: Id) -> (Id, Id) {
        if let Some(&(variable, contents)) = self.built_ins.get(&built_in) {
            self.add_to_interface(variable, self.module.storage_class(variable));
            return (variable, contents);
        }
        let variable = self.global_variable(StorageClass::Input, usual_type, None);
        self.decorate(variable, Decoration::BuiltIn, [built_in as u32]);
        let is_imported = self.module.environment().imports_built_ins();
        if is_imported {
            self.decorate(variable, Decoration::Constant, []);
        }
        if is_imported && self.module.has_capability(Capability::Linkage as u32) {
            let name = string_words(&format!("__spirv_BuiltIn{built_in:?}"));
            self.decorate(
                variable,
                Decoration::LinkageAttributes,
                name.into_iter().chain([LinkageType::Import as u32]),
            );
        }
        *self.built_ins.entry(built_in).or_insert((variable, usual_type))
    }

    pub(super) fn opencl_set(&mut self) -> Id {
        if let Some(set) = self.opencl_set {
            return set;
        }
        let set = self.id();
        self.add(Section::Imports, Op::ExtInstImport, [set.0].into_iter().chain(string_words("OpenCL.std")));
        *self.opencl_set.insert(set)
    }
}
