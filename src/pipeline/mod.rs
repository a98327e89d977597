//! The rewrite from end to end: read, plan, instrument, link, lower the halts, write.

mod api;
mod calls;
mod carry;
mod clang;
mod decode;
mod deferral;
mod driver;
mod filter;
mod hosted;
mod ignorelist;
mod instrument;
mod observe;
mod options;
mod plan;
mod pocl;
mod recovery;
mod rehearsal;
mod searches;
mod signatures;
mod tags;
mod variant;
mod vectoriser;
mod votes;

pub use decode::{RecordedFault, Records};
pub use ignorelist::IgnoreList;
pub(crate) use options::Tuning;
pub use options::{AbortMode, CheckAt, Options};
pub use plan::NO_LINES;
pub(crate) use pocl::Pocl;
pub use rehearsal::{HostedForm, rewrite_as_host};
pub use variant::{Needed, keeps_state};

use std::collections::BTreeMap;

use crate::abi::shadows::Footprint;
use crate::abi::{CHECKED_SIZE, OnError, SiteTable};
use crate::analysis::{Analysis, Stops};
use crate::checks::CheckSet;
use crate::edit::{Editor, for_driver, merge_built_ins};
use crate::error::{Error, Result};
use crate::ir::Module;
use crate::runtime::{Channel, Reporter};
use api::Api;
use plan::Plan;
use pocl::Reshaping;
use searches::Searches;
use vectoriser::ScalarKernels;
use votes::{Barriers, add_votes};

/// SPIR-V's universal limit, and spirv-val's default.
const PORTABLE_ID_BOUND: u32 = 0x3f_ffff;

/// A rewritten module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rewritten {
    /// The module, in the byte order of the input.
    pub bytes: Vec<u8>,
    /// The table inside it; `None` if it has no checks.
    pub sites: Option<SiteTable>,
    /// What the user should hear, one line each.
    pub warnings: Vec<String>,
    /// By the kernel's name, if any check keeps shadows.
    pub(crate) footprints: BTreeMap<String, Footprint>,
}

/// Adds checks to a binary SPIR-V module.
///
/// ```
/// use spirv_san::{OnError, Options, ReportLine};
///
/// # let module = std::fs::read("runtime-cl/compiled/runtime64.spv")?;
/// let mut options = Options::default();
/// options.on_error = OnError::Print;
/// options.checks = "undefined,float-divide-by-zero".parse()?;
/// let checked = spirv_san::rewrite(&module, &options)?;
///
/// // Give `checked.bytes` to a driver, and look up each line that a kernel prints.
/// let table = checked.sites.ok_or("nothing was checked")?;
/// # let site = &table.sites[0];
/// # let printed = format!("ubsan: {} by {:#x} at gid=[0,0,0] lid=[7,0,0]", site.kind, site.caller);
/// let (line, _) = ReportLine::find(&printed).ok_or("not a report")?;
/// let site = table.find(&line.kind, line.caller).ok_or("not from this module")?;
/// println!("item {:?} failed `{}` {site}", line.local, site.check);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn rewrite(input: &[u8], options: &Options) -> Result<Rewritten> {
    rewrite_for(input, options, false, None)
}

/// As `rewrite`, for a host of our own: each kernel gets a last argument for its `LaunchBlock`, and records its
/// faults there, and a module that has checks is refused. A shader needs a record buffer.
/// With `needed`, it makes a variant.
pub fn rewrite_hosted(input: &[u8], options: &Options, needed: Option<&Needed>) -> Result<Rewritten> {
    rewrite_for(input, options, true, needed)
}

/// What one rewrite is to make.
struct Job<'j> {
    options: &'j Options,
    /// Whether each kernel gets the hidden arguments.
    hosted: bool,
    /// A variant has only these tests.
    needed: Option<&'j Needed>,
}

fn rewrite_for(input: &[u8], options: &Options, has_host: bool, needed: Option<&Needed>) -> Result<Rewritten> {
    let mut module = Module::parse(input)?;
    let api = Api::of(&module)?;
    let options = &api.fit(&module, options, has_host)?;
    let (channel, hosted) = (api.channel(options, has_host), has_host && api == Api::OpenCl);
    if api == Api::Vulkan
        && options.checks != CheckSet::NONE
        && let Some(words) = merge_built_ins(&module)
    {
        module = module.edited(words)?;
    }
    let mut warnings = Vec::new();
    let mut stops = Stops { aborts: options.abort == AbortMode::Emulate, unreachable: false };
    let was_portable = module.bound() <= PORTABLE_ID_BOUND;
    // PoCL refuses a module with `OpAbortKHR`.
    let may_be_for_pocl = api == Api::OpenCl && (stops.aborts || options.on_error == OnError::Print);
    let pocl = if may_be_for_pocl { options.tuning.pocl } else { Pocl::No };
    let may_vote = hosted && options.checks.watches_items();
    let may_reshape_for_gpu = pocl == Pocl::Maybe || (pocl == Pocl::No && may_vote);
    let unfit = if may_reshape_for_gpu { Reshaping::unfit_kernels(&module) } else { Default::default() };
    let may_be_vectorised = may_be_for_pocl && options.tuning.vectorises;
    let scalar = if may_be_vectorised { ScalarKernels::of(&module) } else { ScalarKernels::default() };

    let (mut sites, mut footprints, mut has_changed) = (None, BTreeMap::new(), false);
    if !has_table(&module) {
        if let Some(checked) = add_checks(&module, &Job { options, hosted, needed }, channel, &mut warnings)? {
            if !hosted && !stops.aborts && !checked.halts && options.on_error != OnError::Print {
                // No later pass needs the words indexed.
                warnings.extend(too_many_ids(was_portable, checked.bound));
                let bytes = module.bytes_of(&checked.words);
                return Ok(Rewritten { bytes, sites: Some(checked.table), warnings, footprints });
            }
            module = module.edited(checked.words)?;
            (sites, footprints, stops.unreachable) = (Some(checked.table), checked.footprints, checked.halts);
            if let Some(words) = checked.searches.add_halts(&module)? {
                module = module.edited(words)?;
                stops.unreachable = true;
            }
            module = add_votes(module, checked.barriers, &mut warnings)?;
            has_changed = true;
        }
    } else if options.checks == CheckSet::NONE && !hosted {
        sites = SiteTable::of(&module)?;
    } else {
        return Err(Error::AlreadyChecked);
    }

    if stops.aborts
        && channel != Channel::Records
        && sites.as_ref().map_or(options.on_error, |table| table.on_error) == OnError::Trap
    {
        warnings.push("an emulated trap halts the item and prints nothing: nobody will hear of a fault".into());
    }
    if (stops.aborts || stops.unreachable)
        && let Some(words) = api.emulate_halts(&module, stops)?
    {
        if module.entry_points().is_empty() {
            warnings.push("an item that halts in a library goes on in its caller; link first, then rewrite".into());
        }
        module = module.edited(words)?;
        has_changed = true;
    }
    if has_changed {
        module = scalar.apply(module)?;
    }
    let only_kernel = needed.map(|needed| needed.kernel.as_str());
    if hosted {
        let words = for_driver(&module, only_kernel);
        module = module.edited(words)?;
    }
    if pocl != Pocl::No && has_changed {
        // A host builds even a kernel without tests from other code than the program does.
        let table = sites.as_ref().filter(|_| !hosted);
        module = Reshaping::new(&module, table, &unfit).apply(module, &mut warnings)?;
    } else if may_vote {
        module = Reshaping::of_irreducible(&module, &unfit).apply(module, &mut warnings)?;
    }
    warnings.extend(too_many_ids(was_portable, module.bound()));
    Ok(Rewritten { bytes: module.bytes(), sites, warnings, footprints })
}

fn has_table(module: &Module) -> bool {
    module.preamble().filter_map(|inst| inst.as_string()).any(|string| SiteTable::is_part(&string))
}

fn too_many_ids(was_portable: bool, bound: u32) -> Option<String> {
    let advice = "check less with --kernel or --ignorelist";
    (was_portable && bound > PORTABLE_ID_BOUND)
        .then(|| format!("the output has {bound} ids, more than SPIR-V guarantees; {advice}"))
}

struct Checked {
    words: Vec<u32>,
    bound: u32,
    table: SiteTable,
    /// Whether an `OpUnreachable` stands for a halt.
    halts: bool,
    barriers: Barriers,
    searches: Searches,
    footprints: BTreeMap<String, Footprint>,
}

/// `None` if there is nothing to add.
fn add_checks(module: &Module, job: &Job<'_>, channel: Channel, warnings: &mut Vec<String>) -> Result<Option<Checked>> {
    let (options, has_clang_checks) = (job.options, clang::has_checks(module, job.options.on_error));
    if options.checks == CheckSet::NONE && !job.hosted && !has_clang_checks {
        return Ok(None);
    }
    CHECKED_SIZE.check(4 * module.words().len())?;
    let analysis = Analysis::new(module);
    let mut reporter =
        Reporter::new(module, channel, options.on_error, options.abort == AbortMode::Khr, options.record_buffer);
    let Plan { mut table, functions, observations, warnings: planned } =
        Plan::new(&analysis, job, has_clang_checks, &mut reporter)?;
    warnings.extend(planned);

    let mut editor = Editor::new(module);
    if options.tuning.hints_at_branches && !table.sites.is_empty() {
        editor.hint_at_branches();
    }
    let mut outcome = instrument::instrument(&analysis, job, functions, observations, &mut editor, &mut reporter);
    reporter.finish(&mut editor);
    let scalar = module.entry_points().iter().find(|entry| Some(&entry.name) == options.tuning.scalar_kernel.as_ref());
    scalar.into_iter().for_each(|entry| editor.hint_at_vectors(entry.function));
    if !table.sites.is_empty() {
        editor.mark_functions_impure();
    }
    table.variables = outcome.variables;
    table.coverage.notes.extend_from_slice(&outcome.warnings);
    warnings.extend(outcome.warnings);
    // Only `__ubsan_abort`'s caller of 0 is out of order, and records, which go by position, never have it.
    table.sites.sort_by_key(|site| site.caller);
    table.to_strings().iter().for_each(|part| _ = editor.add_string(part));
    outcome.barriers.find_varying(&analysis);
    let entries = module.entry_points().iter();
    let footprints = entries
        .filter_map(|entry| Some((entry.name.clone(), outcome.footprints.get(&entry.function)?.clone())))
        .collect();
    Ok(Some(Checked {
        bound: editor.bound(),
        words: editor.finish()?,
        table,
        halts: outcome.halts,
        barriers: outcome.barriers,
        searches: outcome.searches,
        footprints,
    }))
}
