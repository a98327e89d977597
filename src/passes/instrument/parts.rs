//! Recognises a module that is yet to be linked to others, and keeps its functions apart from theirs.

use super::job::Job;
use crate::abi::names::renamed;
use crate::analysis::Analysis;
use crate::edit::Editor;
use crate::ir::{Environment, Id, Inst, Module};

/// Whether the module cannot run by itself, because it has no kernel or imports something.
pub fn needs_other_parts(module: &Module) -> bool {
    let is_import = |id: Id| module.linkage(id).is_some_and(|it| it.imported && !is_producers(module, &it.name));
    let functions = module.functions().iter().map(|function| function.id);
    module.entry_points().is_empty() || module.preamble().filter_map(Inst::result).chain(functions).any(is_import)
}

/// A module that imports nothing, and exports only its kernels, is taken to be a whole program.
pub fn may_be_a_part(module: &Module, job: &Job<'_>) -> bool {
    if job.target.environment != Environment::OpenCl || job.target.has_launch_block() {
        return false;
    }
    let is_kernel = |name: &str| module.entry_points().iter().any(|entry| entry.name == name);
    let is_export =
        |id: Id| module.linkage(id).is_some_and(|it| !is_kernel(&it.name) && !is_producers(module, &it.name));
    needs_other_parts(module)
        // Most such exports only lack a `static`, which is no reason to give a device variables that it may refuse.
        || (job.options.program_scope_variables && module.functions().iter().any(|function| is_export(function.id)))
}

/// Whether a producer has made up the name, for a built-in or a helper.
fn is_producers(module: &Module, name: &str) -> bool {
    let is_mangled_built_in = module.is_from_llvm_backend() && name.starts_with("_Z");
    is_mangled_built_in || name.contains("__spirv_") || name.starts_with("spirv.") || name.starts_with("__clang_")
}

/// Drivers merge functions of one name, but a header's static function gets other tests and parameters in each part.
pub fn name_apart(analysis: &Analysis<'_>, editor: &mut Editor<'_>) {
    let module = analysis.module;
    let digest = module.digest();
    for function in module.functions() {
        let is_static = module.linkage(function.id).is_none() && !analysis.calls.is_kernel(function);
        if is_static
            && !analysis.is_helper(function.id)
            && let Some(name) = module.name(function.id)
        {
            editor.rename(function.id, &renamed(&name, digest));
        }
    }
}
