//! Gives functions more parameters, without changing what other modules and the host see.
//!
//! A function with other callers keeps its id, name and signature as a wrapper, and its code moves to a new one.

use smallvec::SmallVec;
use spirv::{Decoration, FunctionControl, Op};

use super::editor::Extension;
use super::{Builder, Editor};
use crate::abi::names::{LONGEST_NAME, renamed};
use crate::ir::{DebugInst, Function, Id, Inst, MOST_PARAMETERS};

/// Who else calls a function that gets more parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Nobody, or somebody who knows the new signature.
    Informed,
    /// Somebody who needs the old signature, so `wrap` must follow.
    Uninformed,
}

impl<'m> Editor<'m> {
    /// Appends parameters of these types, and returns their ids. The function and all its callers must then be rebuilt.
    pub fn extend_signature(&mut self, function: &Function, types: &[Id], caller: Caller) -> Vec<Id> {
        let params: Vec<_> = types.iter().map(|&ty| self.value(ty)).collect();
        if (function.params.len()..function.params.len() + types.len()).contains(&MOST_PARAMETERS) {
            self.has_too_many_params = Some(function.id);
        }
        let mut body = function.id;
        if caller == Caller::Uninformed {
            body = self.id();
            self.copy_decorations(self.module, function.id, body);
            self.name_body(function, body);
        }
        self.extensions.insert(function.id, Extension { body, params: params.clone() });
        params
    }

    /// Names the function that gets another's code. The name must be new, because drivers merge functions of one name.
    /// It must also start differently, because drivers replace a function named `spirv.llvm_*` by an intrinsic.
    fn name_body(&mut self, function: &Function, body: Id) {
        if let Some(name) = self.module.name(function.id).filter(|name| name.len() < LONGEST_NAME) {
            self.name(body, &renamed(&name, body.0));
        }
    }

    /// Hides a function from other modules, and from the driver's search for kernels.
    pub fn make_internal(&mut self, function: &Function) {
        self.drop_decorations(function.id, |found| found.decoration == Some(Decoration::LinkageAttributes));
        self.forgotten_names.insert(function.id);
        self.name_body(function, function.id);
    }

    /// Defines the old signature as a call to the new one. `arguments` supplies the new parameters.
    pub fn wrap(&mut self, function: &Function, arguments: impl FnOnce(&mut Builder<'_, 'm>) -> Vec<Id>) {
        let module = self.module;
        let Some(body) = self.extensions.get(&function.id).map(|extension| extension.body) else { return };
        let types: Vec<_> = function.params.iter().map(|&param| self.type_of(param)).collect();
        let start = self.new_functions.len();
        self.define(function.id, function.return_type, &types, |b, params| {
            for (&original, &copy) in function.params.iter().zip(params) {
                b.copy_decorations(module, original, copy);
                // Hosts can ask for the names of a kernel's arguments.
                if let Some(name) = module.name(original) {
                    b.name(copy, &name);
                }
            }
            let all = [params, &arguments(b)].concat();
            let result = b.call(function.return_type, body, &all);
            b.ret(Some(result));
        });
        self.wrappers.insert(function.index, self.new_functions.split_off(start));
    }

    /// A debug instruction's words, pointing to where the code that it describes has moved.
    pub fn with_moved_function(&self, inst: Inst<'_>) -> Option<SmallVec<[u32; 8]>> {
        let (DebugInst::Function { function: Some(function), .. } | DebugInst::FunctionDefinition { function, .. }) =
            self.module.as_debug(inst)?
        else {
            return None;
        };
        Some(inst.with([(function, self.extensions.get(&function.id)?.body)]))
    }

    /// The function that has this one's code, and any new parameters.
    pub fn body_of(&self, function: &Function) -> Id {
        self.extensions.get(&function.id).map_or(function.id, |extension| extension.body)
    }

    /// The words of a call to an extended function, with the new arguments.
    pub fn extended_call(&mut self, inst: Inst<'_>, arguments: &[Id]) -> SmallVec<[u32; 8]> {
        let callee = inst.as_call().and_then(|call| Some((call.callee, self.extensions.get(&call.callee.id)?.body)));
        let mut words = inst.with(callee);
        words.extend(arguments.iter().map(|argument| argument.0));
        self.too_long |= words.len() > usize::from(u16::MAX);
        words[0] = (words.len() as u32) << 16 | Op::FunctionCall as u32;
        words
    }

    pub(super) fn control_of(&self, function: &Function) -> u32 {
        let control = self.module.function_header(function).1.control;
        let mut dropped = FunctionControl::NONE;
        if self.impure && function.is_defined() {
            dropped |= FunctionControl::PURE | FunctionControl::CONST;
        }
        // A function that must not be optimised must not be inlined either.
        if self.inlinable.contains(&function.id) && !control.contains(FunctionControl::OPT_NONE_EXT) {
            dropped |= FunctionControl::DONT_INLINE;
        }
        control.bits() & !dropped.bits()
    }
}

impl Builder<'_, '_> {
    /// Emits `OpFunction` and the parameters, old and new.
    pub(super) fn write_header(&mut self, function: &Function) {
        let (inst, header) = self.module.function_header(function);
        let (id, params) = self
            .extensions
            .get(&function.id)
            .map_or((function.id, Vec::new()), |extension| (extension.body, extension.params.clone()));
        let mut signature = header.signature.id;
        if !params.is_empty() {
            let types: Vec<_> = function.params.iter().chain(&params).map(|&param| self.type_of(param)).collect();
            signature = self.function_type(function.return_type, &types);
        }
        let control = self.control_of(function);
        self.raw(Op::Function, [function.return_type.0, id.0, control, signature.0]);
        let words = self.module.words();
        let last_param = function.params.last().and_then(|&param| self.module.def(param));
        let params_end = last_param.map_or(inst.end(), Inst::end);
        self.code.extend(&words[inst.end()..params_end]);
        for param in params {
            self.raw(Op::FunctionParameter, [self.type_of(param).0, param.0]);
        }
        self.code.extend(&words[params_end..function.header().end]);
    }
}
