//! Decides what a kernel module needs because it was linked, or is yet to be.

use crate::edit::{merge_linked_built_ins, share_built_ins};
use crate::error::Result;
use crate::ir::{Environment, Id, Inst, Module};
use crate::passes::instrument::Job;

/// Whether the module may have several variables for one built-in.
pub fn was_linked(module: &Module) -> bool {
    module.environment() == Environment::OpenCl && (module.is_from_spirv_link() || module.part_count() > 1)
}

/// Makes the built-in variables of a module with checks fit for drivers. `has_changed` says whether its code is new.
pub fn settle_built_ins(mut module: Module, job: &Job<'_>, has_changed: bool) -> Result<Module> {
    if was_linked(&module)
        && let Some(words) = merge_linked_built_ins(&module)?
    {
        module = module.edited(words)?;
    }
    // No driver with this trouble takes `OpAbortKHR`. The rewrite that lowers it will come here again.
    let goes_to_driver = job.target.environment == Environment::OpenCl && !job.keeps_aborts();
    if has_changed
        && goes_to_driver
        && !job.target.has_launch_block()
        && may_be_a_part(&module, job)
        && let Some(words) = share_built_ins(&module)?
    {
        module = module.edited(words)?;
    }
    Ok(module)
}

/// A module that imports nothing, and exports only its kernels, is taken to be a whole program.
fn may_be_a_part(module: &Module, job: &Job<'_>) -> bool {
    let is_import = |id: Id| module.linkage(id).is_some_and(|it| it.imported && !is_producers(module, &it.name));
    let is_kernel = |name: &str| module.entry_points().iter().any(|entry| entry.name == name);
    let is_export =
        |id: Id| module.linkage(id).is_some_and(|it| !is_kernel(&it.name) && !is_producers(module, &it.name));
    let functions = || module.functions().iter().map(|function| function.id);
    module.entry_points().is_empty()
        || module.preamble().filter_map(Inst::result).chain(functions()).any(is_import)
        // Most such exports only lack a `static`, which is no reason to give a device variables that it may refuse.
        || (job.options.program_scope_variables && functions().any(is_export))
}

/// Whether a producer has made up the name, for a built-in or a helper.
fn is_producers(module: &Module, name: &str) -> bool {
    let is_mangled_built_in = module.is_from_llvm_backend() && name.starts_with("_Z");
    is_mangled_built_in || name.contains("__spirv_") || name.starts_with("spirv.") || name.starts_with("__clang_")
}
