//! The main pass: adds the tests, their reports and their recoveries.
//!
//! `plan` asks the checks about each instruction of the original module. `functions` then prepares each function that
//! changes, and a `FunctionRewriter` emits its new code.

mod clang;
mod deferral;
mod functions;
mod hosted;
mod job;
mod observe;
mod parts;
mod plan;
mod required;
mod rewriter;
mod signatures;
mod tags;
mod tracker;
mod variant;

pub use job::Job;
pub use parts::may_be_a_part;
pub use plan::NO_LINES;
pub use variant::{RequiredTests, Variant, keeps_state};

use std::collections::BTreeMap;

use super::searches::Searches;
use super::votes::Barriers;
use crate::abi::shadows::Footprint;
use crate::abi::{CHECKED_SIZE, SiteTable};
use crate::analysis::Analysis;
use crate::checks::CheckSet;
use crate::edit::Editor;
use crate::error::Result;
use crate::ir::Module;
use crate::options::AbortMode;
use crate::runtime::Reporter;
use plan::Plan;

/// The module with its checks, and what the later passes need to know of them.
pub struct Instrumented {
    pub words: Vec<u32>,
    pub id_bound: u32,
    pub table: SiteTable,
    /// Whether an `OpUnreachable` stands for a halt.
    pub halts: bool,
    pub barriers: Barriers,
    pub searches: Searches,
    /// By the kernel's name, if any check keeps shadows.
    pub footprints: BTreeMap<String, Footprint>,
}

/// `None` if there is nothing to add.
pub fn instrument(module: &Module, job: &Job<'_>, warnings: &mut Vec<String>) -> Result<Option<Instrumented>> {
    let Job { options, target, .. } = job;
    let has_clang_checks = clang::has_checks(module, options.on_error);
    if options.checks == CheckSet::NONE && !target.has_launch_block() && !has_clang_checks {
        return Ok(None);
    }
    CHECKED_SIZE.check(4 * module.words().len())?;
    let analysis = Analysis::new(module);
    let mut reporter = Reporter::new(module, target.delivery, options.on_error, options.abort == AbortMode::Khr);
    let plan = Plan::new(&analysis, job, has_clang_checks, &mut reporter)?;
    let mut table = plan.table;
    warnings.extend(plan.warnings);

    let mut editor = Editor::with_quirks(module, target.quirks);
    if job.variant.is_some_and(|variant| variant.hints_at_branches) && !table.sites.is_empty() {
        editor.hint_at_branches();
    }
    let mut emitted =
        functions::rewrite_all(&analysis, job, plan.functions, plan.observations, &mut editor, &mut reporter);
    reporter.finish(&mut editor);
    if may_be_a_part(module, job) {
        parts::name_apart(&analysis, &mut editor);
    }
    if let Some(variant) = job.variant
        && variant.stays_scalar
        && let Some(entry) = module.entry_points().iter().find(|entry| entry.name == variant.kernel())
    {
        editor.keep_scalar(entry.function);
    }
    if !table.sites.is_empty() {
        editor.mark_functions_impure();
    }
    table.variables = emitted.variables;
    table.coverage.notes.extend_from_slice(&emitted.warnings);
    warnings.extend(emitted.warnings);
    // Only `__ubsan_abort`'s caller of 0 is out of order, and records, which go by position, never have it.
    table.sites.sort_by_cached_key(|site| site.caller);
    for part in table.to_strings() {
        editor.add_string(&part);
    }
    emitted.barriers.find_varying(&analysis);
    let mut footprints = BTreeMap::new();
    for entry in module.entry_points() {
        if let Some(footprint) = emitted.footprints.get(&entry.function) {
            footprints.insert(entry.name.clone(), footprint.clone());
        }
    }
    Ok(Some(Instrumented {
        id_bound: editor.bound(),
        words: editor.finish()?,
        table,
        halts: emitted.halts,
        barriers: emitted.barriers,
        searches: emitted.searches,
        footprints,
    }))
}
