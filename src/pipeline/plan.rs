//! Asks every check about every instruction, and numbers the sites. Nothing is edited yet.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::{Decoration, Op};

use super::clang::{self, Guard, Guards, Overlap};
use super::observe::{Observations, Sited};
use super::repeats::Repeats;
use super::{Needed, Options, api, filter};
use crate::abi::{Kind, OnError, Site, SiteTable, Tally};
use crate::analysis::{Analysis, Known, Locations, Ranges};
use crate::checks::{Check, CheckSet, Findings, Hazard, Observed, Outcome, Probe};
use crate::error::{Limit, Result};
use crate::ir::{Function, Id, Inst, Module};
use crate::runtime::Reporter;

const SITES: Limit = Limit { what: "the number of sites", most: 1 << 24 };

/// What clang's own checks count under.
const CLANG: &str = "clang";

const NO_WRAP_EXTENSION: &str = "SPV_KHR_no_integer_wrap_decoration";

pub struct Plan<'m> {
    pub table: SiteTable,
    /// By the function's place.
    pub functions: Vec<FunctionPlan<'m>>,
    pub observations: Vec<Observations>,
    pub warnings: Vec<String>,
}

/// What to do at each position.
pub type FunctionPlan<'m> = FxHashMap<usize, Work<'m>>;

pub enum Work<'m> {
    Test(Vec<Planned<'m>>),
    /// A call to one of clang's handlers.
    Handle {
        site: usize,
        fatal: bool,
    },
    /// Arithmetic of clang's checks that neither PoCL nor Intel's CPU runtime can link.
    SpellOut,
    /// The branch in the header of a short loop. PoCL unrolls only those that ask for it.
    Unroll {
        exit: Id,
        latch: Id,
    },
    /// Clang's trap. Each site has its code, and the last stands for any other.
    Trap {
        code: Id,
        sites: Vec<(u32, usize)>,
    },
}

pub struct Planned<'m> {
    pub site: usize,
    pub hazard: Hazard<'m>,
    pub silent_after: SmallVec<[Guard; 2]>,
    /// The site whose test has the same outcome, and comes first.
    pub repeats: Option<usize>,
}

impl<'m> Plan<'m> {
    /// A variant has only the tests that are `needed`.
    pub fn new(
        analysis: &Analysis<'m>,
        options: &Options,
        hosted: bool,
        needed: Option<&Needed>,
        reporter: &mut Reporter,
    ) -> Result<Self> {
        let module = analysis.module;
        let proves = options.proofs && options.checks != CheckSet::NONE;
        let ranges =
            if proves { Ranges::new(analysis, None, options.on_error != OnError::Print) } else { Ranges::default() };
        let continues = reporter.continues();
        let mut planner = Planner {
            analysis,
            options,
            ranges: &ranges,
            needed,
            reporter,
            locations: Locations::new(module),
            hosted,
            stops_at_fault: analysis.near_group_operations().iter().map(|near| !near && !continues).collect(),
            marks_no_wrap: marks_no_wrap(module),
            has_clang_checks: clang::has_checks(module, options.on_error),
            kernels: Arc::from([]),
            sites: Vec::new(),
            counts: Vec::new(),
            names: FxHashSet::default(),
            ignored: FxHashMap::default(),
            observations: Vec::new(),
        };
        let selected = filter::selected_functions(analysis, options, hosted)?;
        let in_other_stages = api::in_other_stages(analysis);
        let entry_names: FxHashMap<_, _> =
            module.entry_points().iter().map(|entry| (entry.function, entry.name.as_str())).collect();
        let mut functions = Vec::new();
        for (function, kernels) in module.functions().iter().zip(analysis.calls.kernel_names(module)) {
            planner.locations.enter(function, entry_names.get(&function.id).copied());
            // No kernel of a hosted module reaches it, so there is nothing to count.
            let is_dead = hosted && kernels.is_empty();
            planner.kernels = kernels;
            let left_out = match selected[function.index] {
                _ if in_other_stages[function.index] => Some("a stage other than compute reaches it"),
                false => Some("no selected kernel reaches it"),
                true => None,
            };
            functions.push(planner.plan(function, left_out, is_dead)?);
        }
        // Only a variant has few enough tests, and runs long enough, to pay for the larger code.
        let is_worthwhile = needed.is_some() && !options.checks.watches_items();
        let short_loops = if is_worthwhile { analysis.short_loops() } else { Vec::new() };
        for ((function, plan), loops) in module.functions().iter().zip(&mut functions).zip(short_loops) {
            for it in loops {
                plan.insert(function.blocks[it.header].terminator, Work::Unroll { exit: it.exit, latch: it.latch });
            }
        }
        let observations = std::mem::take(&mut planner.observations);
        let (table, warnings) = planner.finish();
        Ok(Self { table, functions, observations, warnings })
    }
}

/// Whether the producer could have marked signed arithmetic. LLVM's backend needs the extension in any version.
fn marks_no_wrap(module: &Module) -> bool {
    let is_no_wrap = |inst: Inst<'_>| {
        inst.as_decorate().is_some_and(|found| {
            matches!(found.decoration, Some(Decoration::NoSignedWrap | Decoration::NoUnsignedWrap))
        })
    };
    module.is_shader()
        || module.has_extension(NO_WRAP_EXTENSION)
        || (module.version() >= (1, 4) && !module.is_from_llvm_backend())
        || module.preamble().any(is_no_wrap)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Count {
    Checked,
    Safe,
    Unchecked(&'static str),
}

struct Planner<'a, 'm> {
    analysis: &'a Analysis<'m>,
    options: &'a Options,
    ranges: &'a Ranges,
    needed: Option<&'a Needed>,
    reporter: &'a mut Reporter,
    locations: Locations<'m>,
    hosted: bool,
    /// For each function, whether nothing in it runs after a failure.
    stops_at_fault: Vec<bool>,
    marks_no_wrap: bool,
    has_clang_checks: bool,
    kernels: Arc<[Arc<str>]>,
    sites: Vec<Site>,
    /// There are few, and most are soon found.
    counts: Vec<(&'static str, Count, u64)>,
    names: FxHashSet<Arc<str>>,
    ignored: FxHashMap<(Arc<str>, Option<Arc<str>>), CheckSet>,
    /// By the function's place, up to the one being planned.
    observations: Vec<Observations>,
}

/// What holds for the function being planned.
struct Within {
    /// Why it gets no checks.
    left_out: Option<&'static str>,
    is_helper: bool,
    waits_for_use: bool,
    guards: Guards,
    repeats: Repeats,
    /// The values behind branches that are not taken for a use.
    hoisted: FxHashSet<Id>,
}

impl<'m> Planner<'_, 'm> {
    fn plan(&mut self, function: &Function, left_out: Option<&'static str>, is_dead: bool) -> Result<FunctionPlan<'m>> {
        let module = self.analysis.module;
        let mut within = Within {
            left_out,
            is_helper: self.analysis.is_helper(function.id),
            waits_for_use: self.options.check_at.waits_for_use(self.analysis, function),
            guards: self.clang_guards(function),
            repeats: Repeats::default(),
            hoisted: FxHashSet::default(),
        };
        if within.waits_for_use {
            let branches = self.analysis.unswitched_branches(function);
            within.hoisted.extend(branches.into_iter().flat_map(|(_, condition)| self.analysis.inputs_of([condition])));
        }
        let mut plan = FunctionPlan::default();
        self.observations.push(Observations::default());
        for (index, block) in function.blocks.iter().enumerate() {
            let is_live = !is_dead && self.analysis.cfg(function).is_reachable(index);
            let known = self.ranges.in_block(module, function, index);
            let mut after_handler = false;
            for inst in module.insts(block.range.clone()) {
                if self.locations.follow(inst) || !(block.body..=block.terminator).contains(&inst.at()) {
                    continue;
                }
                let failure =
                    self.has_clang_checks.then(|| clang::failure(module, inst, self.options.on_error)).flatten();
                let work = match failure {
                    Some(failure) => Some(self.plan_clang(inst, failure)?),
                    // Clang has reported why this is reached.
                    None if after_handler && inst.op() == Op::Unreachable => Some(Work::Test(Vec::new())),
                    None if self.has_clang_checks && inst.is_extended_arithmetic() => Some(Work::SpellOut),
                    None if is_live => self.plan_checks(function, index, known, inst, &mut within)?,
                    None => None,
                };
                after_handler |= matches!(work, Some(Work::Handle { .. }));
                plan.extend(work.map(|work| (inst.at(), work)));
                if inst.at() == block.terminator {
                    self.locations.leave_block();
                }
            }
        }
        Ok(plan)
    }

    fn clang_guards(&self, function: &Function) -> Guards {
        let module = self.analysis.module;
        let mut guards = Guards::default();
        for (index, block) in function.blocks.iter().enumerate().take_while(|_| self.has_clang_checks) {
            for failure in
                module.insts(block.range.clone()).filter_map(|inst| clang::failure(module, inst, self.options.on_error))
            {
                let kinds = match failure {
                    clang::Failure::Handler { kind, .. } => vec![kind],
                    clang::Failure::Trap { kinds, .. } => kinds,
                };
                kinds.iter().for_each(|kind| guards.add(self.analysis, function, index, kind));
            }
        }
        guards.sort();
        guards
    }

    fn plan_clang(&mut self, inst: Inst<'_>, failure: clang::Failure) -> Result<Work<'m>> {
        match failure {
            clang::Failure::Handler { kind, fatal } => {
                let caller = if kind == Kind::ABORT && !self.hosted { 0 } else { 4 * inst.at() };
                Ok(Work::Handle { site: self.add_site(CLANG, &kind, "handler", caller)?, fatal })
            }
            clang::Failure::Trap { code, kinds } => {
                let sites =
                    kinds.iter().map(|kind| Ok((kind.trap_code(), self.add_site(CLANG, kind, "trap", 4 * inst.at())?)));
                Ok(Work::Trap { code, sites: sites.collect::<Result<_>>()? })
            }
        }
    }

    fn plan_checks(
        &mut self,
        function: &Function,
        block: usize,
        known: Known<'_>,
        inst: Inst<'m>,
        within: &mut Within,
    ) -> Result<Option<Work<'m>>> {
        let mut probe = Probe::new(self.analysis, known, inst, self.options.checks);
        probe.in_helper = within.is_helper;
        probe.marks_no_wrap = self.marks_no_wrap;
        probe.has_cheap_branches = !self.options.defers_reports;
        probe.waits_for_use = within.waits_for_use;
        let Findings { hazards, observed, outcomes } = probe.run();
        for (check, outcome) in outcomes {
            self.count(
                check.name,
                match outcome {
                    Outcome::Safe => Count::Safe,
                    Outcome::Unchecked(reason) => Count::Unchecked(reason),
                },
            );
        }
        let mut planned = Vec::new();
        for hazard in hazards {
            let check = hazard.check;
            let repeats = within.repeats.earlier(self.analysis.cfg(function), block, &hazard);
            let is_needed = known.is_reached && self.needed.is_none_or(|needed| needed.has(inst, check));
            if !is_needed || (repeats.is_some() && self.stops_at_fault[function.index]) {
                self.count(check.name, Count::Safe);
                continue;
            }
            let left_out = match (
                self.left_out(check, within),
                within.guards.overlap(self.analysis, function, inst, &hazard.kind),
            ) {
                (Some(reason), _) => reason,
                (None, Overlap::Covered) => "clang checks it",
                (None, Overlap::SilentAfter(silent_after)) => {
                    let site = self.add_site(check.name, &hazard.kind, &hazard.operation, 4 * inst.at())?;
                    if hazard.only_spoils && inst.result().is_some_and(|result| within.hoisted.contains(&result)) {
                        self.count(check.name, Count::Unchecked("a branch on it may have been moved out of a loop"));
                    }
                    if repeats.is_none() {
                        within.repeats.note(block, &hazard, site);
                    }
                    planned.push(Planned { site, hazard, silent_after, repeats });
                    continue;
                }
            };
            self.count(check.name, Count::Unchecked(left_out));
        }
        for Observed { check, kind, operation, what } in observed {
            if let Some(reason) = self.left_out(check, within) {
                self.count(check.name, Count::Unchecked(reason));
                continue;
            }
            let site = self.add_site(check.name, &kind, &operation, 4 * inst.at())?;
            let number = *self.tally(check.name, Count::Checked) as u32;
            self.observations[function.index].entry(inst.at()).or_default().push(Sited { site, number, what });
        }
        Ok((!planned.is_empty()).then_some(Work::Test(planned)))
    }

    /// Why the user wants no such check here.
    fn left_out(&mut self, check: &Check, within: &Within) -> Option<&'static str> {
        within.left_out.or_else(|| self.ignored_here().contains(check).then_some("the ignore list names it"))
    }

    /// As in clang, an entry applies to the function that the code was written in, wherever that was inlined.
    fn ignored_here(&mut self) -> CheckSet {
        if self.options.ignorelist.is_empty() {
            return CheckSet::NONE;
        }
        let here = self.locations.here();
        let place = (here.function, here.location.map(|location| location.file));
        *self
            .ignored
            .entry(place)
            .or_insert_with_key(|(function, file)| self.options.ignorelist.ignored(function, file.as_deref()))
    }

    fn count(&mut self, check: &'static str, count: Count) {
        *self.tally(check, count) += 1;
    }

    /// Texts are told apart by their address. `finish` adds up those that are equal.
    fn tally(&mut self, check: &'static str, count: Count) -> &mut u64 {
        let is_it = |known: &(&str, Count, u64)| match (known.1, count) {
            _ if !std::ptr::eq(known.0, check) => false,
            (Count::Unchecked(one), Count::Unchecked(other)) => std::ptr::eq(one, other),
            (one, other) => one == other,
        };
        let place = self.counts.iter().position(is_it).unwrap_or_else(|| {
            self.counts.push((check, count, 0));
            self.counts.len() - 1
        });
        &mut self.counts[place].2
    }

    fn shared(&mut self, name: &str) -> Arc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name: Arc<str> = name.into();
            self.names.insert(name.clone());
            name
        })
    }

    fn add_site(&mut self, check: &'static str, kind: &Kind, operation: &str, caller: usize) -> Result<usize> {
        self.count(check, Count::Checked);
        let here = self.locations.here();
        let site = Site {
            kind: self.shared(kind.name()),
            caller: caller as u64,
            function: here.function,
            location: here.location,
            inlined_at: self.locations.inlined_at(),
            kernels: self.kernels.clone(),
            check: self.shared(check),
            operation: self.shared(operation),
        };
        self.sites.push(site);
        SITES.check(self.sites.len())?;
        self.reporter.add_site(kind, caller as u32)
    }

    fn finish(self) -> (SiteTable, Vec<String>) {
        let module = self.analysis.module;
        let mut table = SiteTable {
            sites: self.sites,
            on_error: self.options.on_error,
            record_buffer: self.options.record_buffer,
            ..SiteTable::default()
        };
        let tallies = &mut table.coverage.checks;
        tallies.extend(self.options.checks.names().map(|name| (name.to_owned(), Tally::default())));
        for &(check, count, number) in &self.counts {
            let tally = tallies.entry(check.into()).or_default();
            *match count {
                Count::Checked => &mut tally.checked,
                Count::Safe => &mut tally.proved_safe,
                Count::Unchecked(reason) => tally.unchecked.entry(reason.into()).or_default(),
            } += number;
        }

        let mut warnings = Vec::from_iter(api::note_on_stages(module));
        let has_unmarked = tallies.get("signed-integer-overflow").is_some_and(|tally| !tally.unchecked.is_empty());
        if !self.marks_no_wrap && has_unmarked {
            warnings.push(format!(
                "the module has integer arithmetic but cannot carry no-wrap decorations, so signed overflow goes unchecked; \
                 if it has any signed arithmetic, pass `-mllvm --spirv-ext=+{NO_WRAP_EXTENSION}` to clang, \
                 or `--spirv-ext=+{NO_WRAP_EXTENSION}` to llvm-spirv"
            ));
        }
        table.coverage.notes.clone_from(&warnings);
        if !self.locations.has_seen_line() && module.functions().iter().any(Function::is_defined) {
            table.coverage.notes.push(NO_LINES.into());
            if self.options.ignorelist.names_sources() {
                warnings.push(format!("the ignore list's `src:` entries match nothing: {NO_LINES}"));
            }
        }
        (table, warnings)
    }
}

pub const NO_LINES: &str =
    "the module has no source lines; compile it with `-gline-tables-only` or `-g`, through llvm-spirv or glslang";
