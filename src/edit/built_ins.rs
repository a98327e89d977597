//! Keeps the built-in variables of linked kernel modules from colliding.
//!
//! spirv-link leaves each part's variable for a built-in. Drivers that are based on LLVM give the built-in's value to
//! the first only, and refuse a second one of the class `Input`.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op, StorageClass};

use super::Editor;
use crate::abi::names::RUNTIME_PREFIX;
use crate::error::Result;
use crate::ir::{Function, Id, Inst, Module, encode};

/// How the code of a module that is yet to be linked gets at its built-ins.
#[derive(Clone, Copy)]
pub enum BuiltInReads {
    /// From its own variables, as OpenCL specifies. Drivers refuse a link in which an earlier part has the same built-in.
    Direct,
    /// Through the functions that all parts share. The variables move to the class `CrossWorkgroup`, where DPC++ used to
    /// put them, and where drivers take a second one. OpenCL's specification does not allow that.
    Shared,
}

struct Variable<'m> {
    id: Id,
    definition: Inst<'m>,
    built_in: u32,
    contents: Id,
    is_input: bool,
}

/// After linking: leaves one variable for each built-in. `None` if the module has no more than that.
pub fn merge_linked_built_ins(module: &Module) -> Result<Option<Vec<u32>>> {
    let mut variables = variables_of(module);
    variables.sort_by_key(|variable| !variable.is_input);
    let mut firsts = FxHashMap::default();
    let mut kept = FxHashMap::default();
    for variable in &variables {
        let first = *firsts.entry((variable.built_in, variable.contents)).or_insert(variable.id);
        if first != variable.id {
            kept.insert(variable.id, first);
        }
    }
    if kept.is_empty() {
        return Ok(None);
    }
    // Only a load takes a pointer of either class.
    let addressed = not_only_loaded(module);
    kept.retain(|&id, &mut first| module.type_of(id) == module.type_of(first) || !addressed.contains(&id));
    let mut editor = Editor::new(module);
    for variable in &variables {
        if let Some(&first) = kept.get(&variable.id) {
            editor.remove_variable(variable);
            editor.add_to_interface(first, module.storage_class(first));
        }
    }
    editor.rewrite_code(|inst, out| {
        out.extend(inst.with(module.uses(inst).into_iter().filter_map(|used| Some((used, *kept.get(&used.id)?)))));
    });
    editor.finish().map(Some)
}

/// Before linking: defines for each built-in a function that reads it, and has the same name in every part. `None` if
/// there is none.
///
/// Drivers merge functions of one name into the first, which has the first variable. A module that does not call these
/// functions needs them all the same: linked ahead of one that does, it has the only variables that get a value.
pub fn share_built_ins(module: &Module, reads: BuiltInReads) -> Result<Option<Vec<u32>>> {
    let reader_name = |variable: &Variable<'_>| format!("{RUNTIME_PREFIX}built_in.{}", variable.built_in);
    let names: FxHashSet<String> = module.functions().iter().filter_map(|function| module.name(function.id)).collect();
    let mut variables = variables_of(module);
    variables.retain(|variable| !names.contains(&reader_name(variable)));
    let first_function = module.functions().iter().position(Function::is_defined);
    let Some(first_function) = first_function.filter(|_| !variables.is_empty()) else { return Ok(None) };
    let movable = match reads {
        BuiltInReads::Direct => FxHashSet::default(),
        BuiltInReads::Shared => {
            let addressed = not_only_loaded(module);
            variables.iter().map(|variable| variable.id).filter(|id| !addressed.contains(id)).collect()
        }
    };
    let mut editor = Editor::new(module);
    let mut readers = FxHashMap::default();
    for variable in &variables {
        let reader = editor.id();
        let mut source = variable.id;
        if movable.contains(&variable.id) {
            source = editor.global_variable(StorageClass::CrossWorkgroup, variable.contents, None);
            editor.copy_decorations(module, variable.id, source);
            editor.remove_variable(variable);
            readers.insert(variable.id, reader);
        }
        editor.name(reader, &reader_name(variable));
        editor.define(reader, variable.contents, &[], |b, _| {
            let value = b.op(Op::Load, variable.contents, &[source]);
            b.ret(Some(value));
        });
    }
    // A driver reads a callee at its first call, so a later part's reader could otherwise come ahead of this one's.
    let definitions = std::mem::take(&mut editor.new_functions);
    editor.wrappers.insert(first_function, definitions);
    if !readers.is_empty() {
        editor.rewrite_code(|inst, out| {
            let reader = inst.as_load().and_then(|load| readers.get(&load.pointer));
            match (reader, inst.result_type(), inst.result()) {
                (Some(reader), Some(ty), Some(result)) => {
                    _ = encode(out, Op::FunctionCall as u16, [ty.0, result.0, reader.0])
                }
                _ => out.extend(inst.words()),
            }
        });
    }
    editor.finish().map(Some)
}

fn variables_of(module: &Module) -> Vec<Variable<'_>> {
    let mut variables = Vec::new();
    for definition in module.preamble() {
        if let Some(contents) = module.as_variable(definition)
            && let Some(id) = definition.result()
            && let Some(built_in) = module.decoration_value(id, Decoration::BuiltIn)
        {
            let is_input = module.storage_class(id) == Some(StorageClass::Input);
            variables.push(Variable { id, definition, built_in, contents, is_input });
        }
    }
    variables
}

/// The built-in variables that something other than a load uses.
fn not_only_loaded(module: &Module) -> FxHashSet<Id> {
    let constants = module.preamble().filter(|inst| inst.result_type().is_some());
    let users = constants.chain(module.code()).filter(|inst| inst.as_load().is_none());
    let used = users.flat_map(|inst| module.uses(inst.unwrapped())).map(|operand| operand.id);
    used.filter(|&id| module.has_decoration(id, Decoration::BuiltIn)).collect()
}

impl Editor<'_> {
    fn remove_variable(&mut self, variable: &Variable<'_>) {
        self.remove(variable.definition);
        self.forget(variable.id);
    }

    /// Has `write` give the new words of every instruction in a function.
    fn rewrite_code(&mut self, write: impl Fn(Inst<'_>, &mut Vec<u32>)) {
        let module = self.module;
        for function in module.functions() {
            let mut words = Vec::with_capacity(function.range.len());
            for inst in module.insts(function.range.clone()) {
                write(inst, &mut words);
            }
            self.bodies.insert(function.index, words);
        }
    }
}
