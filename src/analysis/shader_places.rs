//! The byte offset of a shader's access in its storage buffer or shared variable.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, StorageClass};

use super::Analysis;
use crate::ir::{Id, MemberInfo, Module, PartCount, Type};

pub struct ShaderMemory {
    /// The names and offsets of struct members, by the struct and the member's number.
    pub members: FxHashMap<(Id, u32), MemberInfo>,
    /// For each variable with a descriptor, the first that has it.
    objects: FxHashMap<Id, Id>,
    written: FxHashSet<Id>,
}

impl ShaderMemory {
    pub fn new(module: &Module) -> Self {
        let mut first = FxHashMap::default();
        let objects =
            module.descriptors().map(|(variable, at)| (variable, *first.entry(at).or_insert(variable))).collect();
        let mut memory = Self { members: module.members(), objects, written: FxHashSet::default() };
        let accesses = module.code().flat_map(|inst| module.accesses(inst));
        let roots =
            accesses.filter(|access| access.writes()).filter_map(|access| Some(module.path(access.pointer)?.root));
        memory.written = roots.map(|root| memory.object(root)).collect();
        memory
    }

    /// Variables with one descriptor are one object.
    pub fn object(&self, variable: Id) -> Id {
        self.objects.get(&variable).copied().unwrap_or(variable)
    }

    pub fn is_written(&self, object: Id) -> bool {
        self.written.contains(&object)
    }
}

pub struct ShaderPlace {
    pub root: Id,
    pub offset: u32,
    /// Indices, each with its stride.
    pub scaled: Vec<(Id, u32)>,
}

impl Analysis<'_> {
    /// Finds the offset that a pointer has in its global variable. Shared variables have no layout that a shader can
    /// see, so any layout that keeps their parts apart will do.
    pub fn place_in_shader(&self, pointer: Id) -> Option<ShaderPlace> {
        let module = self.module;
        let path = self.module.path(pointer)?;
        let is_shared = module.storage_class(path.root) == Some(StorageClass::Workgroup);
        if !module.is_global(path.root) {
            return None;
        }
        let mut place = ShaderPlace { root: path.root, offset: 0, scaled: Vec::new() };
        for level in &path.levels {
            let natural = || u32::try_from(module.layout(level.part)?.size).ok();
            match (level.count, module.ty(level.whole)) {
                (PartCount::Member(number), Type::Struct { offsets, .. }) => {
                    let stated =
                        self.shader_memory().members.get(&(level.whole, number)).and_then(|member| member.offset);
                    let offset = match stated {
                        Some(offset) => offset,
                        None if is_shared => u32::try_from(*offsets.get(number as usize)?).ok()?,
                        None => return None,
                    };
                    place.offset = place.offset.checked_add(offset)?;
                }
                (PartCount::Fixed(_), Type::Vector { .. }) => place.scaled.push((level.index, natural()?)),
                (PartCount::Constant(_) | PartCount::Runtime, _) => {
                    let stated = module.decoration_value(level.whole, Decoration::ArrayStride);
                    let stride = match stated {
                        Some(stride) => stride,
                        None if is_shared => natural()?,
                        None => return None,
                    };
                    place.scaled.push((level.index, stride));
                }
                _ => return None,
            }
        }
        Some(place)
    }
}
