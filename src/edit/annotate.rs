//! Edits what a module says about itself and its ids: capabilities, strings, names, decorations and hints.

use smallvec::SmallVec;
use spirv::{Capability, Decoration, Op};

use super::Editor;
use crate::abi::names::LONGEST_NAME;
use crate::ir::{Decorate, Function, Id, Inst, Module, Section, encode, string_words};

impl<'m> Editor<'m> {
    pub fn require(&mut self, capability: u32) {
        if !self.module.has_capability(capability) && self.capabilities.insert(capability) {
            self.add(Section::Capabilities, Op::Capability, [capability]);
        }
    }

    /// Declares an extension, unless the module has it. Call this only once for each name.
    pub fn require_extension(&mut self, name: &str) {
        if !self.module.has_extension(name) {
            self.add(Section::Extensions, Op::Extension, string_words(name));
        }
    }

    pub fn add_string(&mut self, text: &str) -> Id {
        let id = self.id();
        self.add(Section::Strings, Op::String, [id.0].into_iter().chain(string_words(text)));
        id
    }

    pub fn replace_string(&mut self, string: Inst<'_>, text: &str) {
        let mut words = Vec::new();
        let id = self.result_of(string);
        self.too_long |= !encode(&mut words, Op::String as u16, [id.0].into_iter().chain(string_words(text)));
        self.replaced.insert(string.at(), words.into());
    }

    pub fn name(&mut self, id: Id, name: &str) {
        self.add(Section::Names, Op::Name, [id.0].into_iter().chain(string_words(name)));
    }

    /// Replaces the name of an id, unless the new one is too long for SPIR-V.
    pub fn rename(&mut self, id: Id, name: &str) {
        if name.len() < LONGEST_NAME {
            self.forgotten_names.insert(id);
            self.name(id, name);
        }
    }

    pub(super) fn decorate(&mut self, id: Id, decoration: Decoration, operands: impl IntoIterator<Item = u32>) {
        self.add(Section::Annotations, Op::Decorate, [id.0, decoration as u32].into_iter().chain(operands));
    }

    /// Gives `to` the decorations that `from` has in `source`, except its linkage.
    pub(super) fn copy_decorations(&mut self, source: &Module, from: Id, to: Id) {
        for found in source.decorations(from).filter(|found| found.decoration != Some(Decoration::LinkageAttributes)) {
            self.added[Section::Annotations as usize].extend(found.inst.with([(found.target, to)]));
        }
    }

    pub fn drop_decorations(&mut self, id: Id, which: impl Fn(Decorate<'m>) -> bool) {
        for found in self.module.decorations(id).filter(|&found| which(found)) {
            if found.target.id == id {
                self.remove(found.inst);
            } else {
                self.ungrouped.entry(id).or_default().push(found.inst.at());
            }
        }
    }

    /// Removes an instruction that stands before the functions.
    pub fn remove(&mut self, inst: Inst<'_>) {
        self.replaced.insert(inst.at(), SmallVec::new());
    }

    /// Drops the name and the decorations of an id whose definition goes.
    pub fn forget(&mut self, id: Id) {
        self.drop_decorations(id, |_| true);
        self.forgotten_names.insert(id);
    }

    pub fn remove_declaration(&mut self, function: &Function) {
        for &param in &function.params {
            self.forget(param);
        }
        self.forget(function.id);
        self.bodies.insert(function.index, Vec::new());
    }

    /// From now on, new code says which of its branches are seldom taken.
    pub fn hint_at_branches(&mut self) {
        self.require(Capability::ExpectAssumeKHR as u32);
        self.require_extension("SPV_KHR_expect_assume");
        self.hints_at_branches = true;
    }

    /// Drops the function's `DontInline` hint.
    pub fn allow_inlining(&mut self, function: &Function) {
        self.inlinable.insert(function.id);
    }

    /// Functions may now print or halt, so drivers must no longer drop or merge calls to those marked as pure.
    pub fn mark_functions_impure(&mut self) {
        self.impure = true;
    }
}
