//! The passes of one rewrite, in their order.

use std::collections::BTreeMap;

use super::Rewritten;
use super::linking::{settle_links, was_linked};
use super::original::Keepsake;
use super::workarounds::Workarounds;
use crate::abi::{CHECKED_SIZE, OnError, SiteTable};
use crate::analysis::{Analysis, Stops};
use crate::checks::CheckSet;
use crate::edit::{merge_built_ins, only_kernel, strip};
use crate::error::{Error, Result};
use crate::ir::{Environment, Module, Revision};
use crate::options::AbortMode;
use crate::passes::epilogue::add_epilogue;
use crate::passes::halts;
use crate::passes::instrument::{Instrumented, Job, instrument, needs_instrumenting};
use crate::passes::out_of_line::keep_out_of_line;
use crate::passes::votes::add_votes;
use crate::target::Quirk;

/// SPIR-V's universal limit, and spirv-val's default.
const PORTABLE_ID_BOUND: u32 = 0x3f_ffff;

/// `input` is the file that `module` was read from.
pub fn run_passes(module: Module, input: &[u8], job: &Job<'_>) -> Result<Rewritten> {
    let Job { options, target, .. } = job;
    let mut module = Revision::from(module);
    if target.environment == Environment::Vulkan && options.checks != CheckSet::NONE {
        module.edit(|module| Ok(merge_built_ins(module)))?;
    }
    let given = module.module()?;
    let was_portable = given.bound() <= PORTABLE_ID_BOUND;
    let was_linked = was_linked(given);
    let is_library = given.entry_points().is_empty();
    let keepsake = Keepsake::plan(given, input, job);
    let mut output = Rewritten {
        bytes: Vec::new(),
        language: None,
        sites: None,
        warnings: Vec::new(),
        footprints: BTreeMap::new(),
        shader_footprint: None,
    };
    let mut stops = Stops { aborts: options.abort == AbortMode::Emulate, unreachable: false };
    // The first pass that changes the code plans these, while it still has the input.
    let mut workarounds = None;
    let mut last_call = None;

    if SiteTable::is_in(given) {
        if options.checks != CheckSet::NONE || target.has_launch_block() {
            return Err(Error::AlreadyChecked);
        }
        output.sites = SiteTable::of(given)?;
    } else if needs_instrumenting(given, job) {
        CHECKED_SIZE.check(4 * given.words().len())?;
        let analysis = Analysis::new(given);
        let planned = workarounds.insert(Workarounds::plan(&analysis, job));
        let Instrumented { words, table, halts, barriers, searches, footprints, shader_footprint, epilogue } =
            instrument(analysis, job, &mut output.warnings)?;
        module.replace(words);
        planned.note_checks(&mut module, job, &searches)?;
        output.sites = Some(table);
        output.footprints = footprints;
        output.shader_footprint = shader_footprint;
        stops.unreachable = halts;
        last_call = epilogue;
        if !searches.loops.is_empty() {
            stops.unreachable |= module.edit(|module| searches.add_halts(module, target.quirks))?;
        }
        add_votes(&mut module, barriers, target.quirks, &mut output.warnings)?;
    }

    let on_error = output.sites.as_ref().map_or(options.on_error, |table| table.on_error);
    if stops.aborts && target.delivery.is_printed() && on_error == OnError::Trap {
        output.warnings.push("an emulated trap halts the item and prints nothing: nobody will hear of a fault".into());
    }
    if (stops.aborts || stops.unreachable)
        && let Some(words) = halts::emulate(module.module()?, stops, target, options)?
    {
        if is_library {
            let warning = "an item that halts in a library goes on in its caller; link first, then rewrite";
            output.warnings.push(warning.into());
        }
        if workarounds.is_none() {
            workarounds = Some(Workarounds::plan(&Analysis::new(module.module()?), job));
        }
        module.replace(words);
    }
    if let Some(epilogue) = last_call {
        module.edit(|module| add_epilogue(module, epilogue))?;
    }
    if let Some(workarounds) = &workarounds {
        workarounds.add_hints(&mut module);
        if target.has_launch_block() {
            strip(&mut module)?;
        }
        if let Some(variant) = job.variant {
            module.edit(|module| Ok(Some(only_kernel(module, variant.kernel))))?;
        }
        let has_changed = |kernel: &str| has_changed(kernel, job, output.sites.as_ref());
        workarounds.reshape(&mut module, has_changed, &mut output.warnings)?;
        if target.has_launch_block() && target.quirks.has(Quirk::PadOutOfLine) {
            module.edit(|module| keep_out_of_line(module, !job.is_quick_variant()))?;
        }
        workarounds.tidy(&mut module)?;
    }
    if workarounds.is_some() || output.sites.is_some() {
        settle_links(&mut module, job, was_linked, workarounds.is_some())?;
    }
    output.warnings.extend(too_many_ids(was_portable, module.bound()));
    if options.strip_debug {
        strip(&mut module)?;
    }
    output.bytes = keepsake.add_to(module);
    Ok(output)
}

/// Whether a kernel's code is no longer the input's.
fn has_changed(kernel: &str, job: &Job<'_>, table: Option<&SiteTable>) -> bool {
    // A host builds even a kernel without tests from other code than the program does.
    match table {
        Some(table) if !job.target.has_launch_block() => table.sites.iter().any(|site| site.may_be_reached_by(kernel)),
        _ => true,
    }
}

fn too_many_ids(was_portable: bool, bound: u32) -> Option<String> {
    let advice = "check less with --kernel or --ignorelist";
    (was_portable && bound > PORTABLE_ID_BOUND)
        .then(|| format!("the output has {bound} ids, more than SPIR-V guarantees; {advice}"))
}
