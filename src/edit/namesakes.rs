//! Keeps the static functions of a linked kernel module apart.
//!
//! Drivers that are based on LLVM merge functions of one name. A header's static function is in each part that calls
//! it, and each copy gets tests and parameters of its own.

use rustc_hash::FxHashSet;

use super::Editor;
use crate::abi::names::{RUNTIME_PREFIX, renamed};
use crate::error::Result;
use crate::ir::{Id, Module};

/// Renames each static function whose name is taken. `None` if there is none.
pub fn rename_namesakes(module: &Module) -> Result<Option<Vec<u32>>> {
    let mut functions: Vec<Id> = module.functions().iter().map(|function| function.id).collect();
    let kernels: FxHashSet<Id> = module.entry_points().iter().map(|entry| entry.function).collect();
    let is_static = |id: Id| module.linkage(id).is_none() && !kernels.contains(&id);
    // The others cannot be renamed, so they take their names first.
    functions.sort_by_key(|&id| is_static(id));
    let mut taken = FxHashSet::default();
    let mut editor = Editor::new(module);
    let mut has_renamed = false;
    for id in functions {
        let Some(name) = module.name(id) else { continue };
        let is_taken = !taken.insert(name.clone());
        if is_taken && is_static(id) && !is_meant_to_merge(module, &name) {
            editor.rename(id, &renamed(&name, id.0));
            has_renamed = true;
        }
    }
    if has_renamed { editor.finish().map(Some) } else { Ok(None) }
}

/// Drivers know a producer's helper and a kernel's body by their names, and the parts share some of our runtime.
fn is_meant_to_merge(module: &Module, name: &str) -> bool {
    name.starts_with("spirv.llvm_")
        || name.starts_with(RUNTIME_PREFIX)
        || module.entry_points().iter().any(|entry| entry.name == name)
}
