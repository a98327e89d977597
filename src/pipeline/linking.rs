//! Decides what a kernel module needs because it was linked, or is yet to be.

use crate::edit::{BuiltInReads, merge_linked_built_ins, rename_namesakes, share_built_ins};
use crate::error::Result;
use crate::ir::{Environment, Module, Revision};
use crate::passes::instrument::{Job, may_be_a_part, needs_other_parts};
use crate::target::Quirk;

/// Whether the module may have several variables for one built-in, or several functions of one name.
pub fn was_linked(module: &Module) -> bool {
    module.environment() == Environment::OpenCl && (module.is_from_spirv_link() || module.part_count() > 1)
}

/// Makes the built-ins and the names of a module with checks fit for drivers. `was_linked` is about the input, and
/// `has_changed` says whether the code is new.
pub fn settle_links(module: &mut Revision, job: &Job<'_>, was_linked: bool, has_changed: bool) -> Result<()> {
    if was_linked {
        module.edit(merge_linked_built_ins)?;
        module.edit(rename_namesakes)?;
    }
    let target = &job.target;
    let may_be_linked = target.environment == Environment::OpenCl && !target.has_launch_block();
    // No OpenCL driver with this quirk takes `OpAbortKHR`. The rewrite that lowers it will come here again.
    if has_changed && may_be_linked && !job.keeps_aborts() && target.quirks.has(Quirk::ShareBuiltIns) {
        module.edit(|module| share_built_ins(module, built_in_reads(module, job)))?;
    }
    Ok(())
}

fn built_in_reads(module: &Module, job: &Job<'_>) -> BuiltInReads {
    let shares_exports = job.target.quirks.has(Quirk::ShareBuiltInsIfExporting);
    if needs_other_parts(module) || (shares_exports && may_be_a_part(module, job)) {
        BuiltInReads::Shared
    } else {
        BuiltInReads::Direct
    }
}
