//! Decides what a kernel module needs because it was linked, or is yet to be.

use crate::edit::{merge_linked_built_ins, share_built_ins};
use crate::error::Result;
use crate::ir::{Environment, Module};
use crate::passes::instrument::{Job, may_be_a_part};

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
    if has_changed
        && !job.keeps_aborts()
        && may_be_a_part(&module, job)
        && let Some(words) = share_built_ins(&module)?
    {
        module = module.edited(words)?;
    }
    Ok(module)
}
