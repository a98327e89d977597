//! The passes of one rewrite, in their order.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Rewritten;
use super::linking::{settle_built_ins, was_linked};
use super::original::Keepsake;
use super::workarounds::Workarounds;
use crate::abi::{OnError, SiteTable};
use crate::analysis::Stops;
use crate::checks::CheckSet;
use crate::edit::{for_driver, merge_built_ins, without_debug};
use crate::error::{Error, Result};
use crate::ir::{Environment, Module};
use crate::options::AbortMode;
use crate::passes::halts;
use crate::passes::instrument::{Instrumented, Job, instrument};
use crate::passes::votes::add_votes;

/// SPIR-V's universal limit, and spirv-val's default.
const PORTABLE_ID_BOUND: u32 = 0x3f_ffff;

/// `input` is the file that `module` was read from.
pub fn run_passes(mut module: Module, input: &[u8], job: &Job<'_>) -> Result<Rewritten> {
    let Job { options, target, .. } = job;
    if target.environment == Environment::Vulkan
        && options.checks != CheckSet::NONE
        && let Some(words) = merge_built_ins(&module)
    {
        module = module.edited(words)?;
    }
    let was_portable = module.bound() <= PORTABLE_ID_BOUND;
    let workarounds = Workarounds::plan(&module, job);
    let keepsake = Keepsake::plan(&module, input, job);
    let mut output = Rewritten { bytes: Vec::new(), sites: None, warnings: Vec::new(), footprints: BTreeMap::new() };
    let mut stops = Stops { aborts: options.abort == AbortMode::Emulate, unreachable: false };
    let mut has_changed = false;

    if SiteTable::is_in(&module) {
        if options.checks != CheckSet::NONE || target.has_launch_block() {
            return Err(Error::AlreadyChecked);
        }
        output.sites = SiteTable::of(&module)?;
    } else if let Some(checked) = instrument(&module, job, &mut output.warnings)? {
        let Instrumented { words, id_bound, table, halts, barriers, searches, footprints } = checked;
        output.sites = Some(table);
        output.footprints = footprints;
        if job.keeps_aborts() && !halts && !options.strip_debug && !was_linked(&module) {
            // No later pass applies, so the words need not be indexed again.
            output.warnings.extend(too_many_ids(was_portable, id_bound));
            output.bytes = module.bytes_of(&keepsake.add_to(words));
            return Ok(output);
        }
        module = module.edited(words)?;
        stops.unreachable = halts;
        if let Some(words) = searches.add_halts(&module, target.quirks)? {
            module = module.edited(words)?;
            stops.unreachable = true;
        }
        module = add_votes(module, barriers, target.quirks, &mut output.warnings)?;
        has_changed = true;
    }

    let on_error = output.sites.as_ref().map_or(options.on_error, |table| table.on_error);
    if stops.aborts && target.delivery.is_printed() && on_error == OnError::Trap {
        output.warnings.push("an emulated trap halts the item and prints nothing: nobody will hear of a fault".into());
    }
    if (stops.aborts || stops.unreachable)
        && let Some(words) = halts::emulate(&module, stops, target)?
    {
        if module.entry_points().is_empty() {
            let warning = "an item that halts in a library goes on in its caller; link first, then rewrite";
            output.warnings.push(warning.into());
        }
        module = module.edited(words)?;
        has_changed = true;
    }
    if has_changed {
        module = workarounds.keep_scalar(module)?;
        if target.has_launch_block() {
            let words = for_driver(&module, job.variant.map(|variant| variant.kernel()));
            module = module.edited(words)?;
        }
        let kernels = changed_kernels(&module, job, output.sites.as_ref());
        module = workarounds.reshape(module, &kernels, &mut output.warnings)?;
    }
    if has_changed || output.sites.is_some() {
        module = settle_built_ins(module, job, has_changed)?;
    }
    output.warnings.extend(too_many_ids(was_portable, module.bound()));
    let words = if options.strip_debug { without_debug(&module) } else { module.words().to_vec() };
    output.bytes = module.bytes_of(&keepsake.add_to(words));
    Ok(output)
}

/// The names of the kernels whose code is no longer the input's.
fn changed_kernels(module: &Module, job: &Job<'_>, table: Option<&SiteTable>) -> FxHashSet<String> {
    // A host builds even a kernel without tests from other code than the program does.
    let is_changed = |name: &str| match table {
        Some(table) if !job.target.has_launch_block() => table.sites.iter().any(|site| site.may_be_reached_by(name)),
        _ => true,
    };
    module.entry_points().iter().map(|entry| &entry.name).filter(|name| is_changed(name)).cloned().collect()
}

fn too_many_ids(was_portable: bool, bound: u32) -> Option<String> {
    let advice = "check less with --kernel or --ignorelist";
    (was_portable && bound > PORTABLE_ID_BOUND)
        .then(|| format!("the output has {bound} ids, more than SPIR-V guarantees; {advice}"))
}
