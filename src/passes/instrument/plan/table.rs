//! Gathers each function's sites and counts into the site table.

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::no_wrap::{may_have_lost_marks, note_on_unmarked};
use crate::abi::{Frame, Kind, Site, SiteTable, Tally};
use crate::analysis::Analysis;
use crate::checks::{CheckSet, Need, Untested};
use crate::error::{Limit, Result};
use crate::ir::{Function, Module};
use crate::options::Options;
use crate::runtime::Reporter;

const SITES: Limit = Limit { what: "the number of sites", most: 1 << 24 };

pub const NO_LINES: &str =
    "the module has no source lines; compile it with `-gline-tables-only` or `-g`, through llvm-spirv or glslang";

/// What one function adds.
#[derive(Default)]
pub struct FunctionSites {
    pub sites: Vec<NewSite>,
    /// The instructions that got no site.
    pub counts: Counts,
    pub has_lines: bool,
}

pub struct NewSite {
    pub check: &'static str,
    pub kind: Kind,
    pub operation: Cow<'static, str>,
    pub caller: u32,
    pub frame: Frame,
    pub inlined_at: Arc<[Frame]>,
}

#[derive(Clone, Copy)]
pub enum Category {
    Sites,
    Without(Untested),
}

/// The counts by check, in a list, since there are few and most are soon found.
#[derive(Default)]
pub struct Counts(Vec<(&'static str, Category, u64)>);

impl Counts {
    /// Returns the new sum. For speed, reasons are told apart by their address, and added up only at the end.
    pub fn add(&mut self, check: &'static str, count: Category, number: u64) -> u64 {
        let is_it = |known: &(&str, Category, u64)| match (known.1, count) {
            (Category::Sites, Category::Sites) => known.0 == check,
            _ if !std::ptr::eq(known.0, check) => false,
            (Category::Without(Untested::Unchecked(one)), Category::Without(Untested::Unchecked(other))) => {
                std::ptr::eq(one, other)
            }
            (one, other) => {
                matches!((one, other), (Category::Without(Untested::Safe), Category::Without(Untested::Safe)))
            }
        };
        let place = self.0.iter().position(is_it).unwrap_or_else(|| {
            self.0.push((check, count, 0));
            self.0.len() - 1
        });
        self.0[place].2 += number;
        self.0[place].2
    }
}

#[derive(Default)]
pub struct TableBuilder {
    sites: Vec<Site>,
    counts: Counts,
    names: FxHashSet<Arc<str>>,
    has_lines: bool,
}

impl TableBuilder {
    /// Returns the number of the function's first site, and each site's number among those of its check, from 1.
    pub fn add(
        &mut self,
        entries: FunctionSites,
        kernels: &Arc<[Arc<str>]>,
        reporter: &mut Reporter,
    ) -> Result<(usize, Vec<u32>)> {
        let first = self.sites.len();
        let mut numbers = Vec::with_capacity(entries.sites.len());
        SITES.check(first + entries.sites.len())?;
        self.has_lines |= entries.has_lines;
        for (check, count, number) in entries.counts.0 {
            self.counts.add(check, count, number);
        }
        for NewSite { check, kind, operation, caller, frame, inlined_at } in entries.sites {
            reporter.add_site(&kind, caller)?;
            numbers.push(self.counts.add(check, Category::Sites, 1) as u32);
            let [kind, check, operation] = [kind.name(), check, &operation].map(|name| self.shared(name));
            let Frame { function, location } = frame;
            let caller = caller.into();
            let kernels = kernels.clone();
            self.sites.push(Site { kind, caller, function, location, inlined_at, kernels, check, operation });
        }
        Ok((first, numbers))
    }

    fn shared(&mut self, name: &str) -> Arc<str> {
        self.names.get(name).cloned().unwrap_or_else(|| {
            let name: Arc<str> = name.into();
            self.names.insert(name.clone());
            name
        })
    }

    /// The table, and what the user should hear.
    pub fn finish(self, analysis: &Analysis<'_>, options: &Options, marks_no_wrap: bool) -> (SiteTable, Vec<String>) {
        let module = analysis.module;
        let mut table = SiteTable {
            sites: self.sites,
            on_error: options.on_error,
            record_buffer: options.record_buffer,
            ..SiteTable::default()
        };
        let tallies = &mut table.coverage.checks;
        tallies.extend(options.checks.names().map(|name| (name.to_owned(), Tally::default())));
        for (check, count, number) in self.counts.0 {
            let tally = tallies.entry(check.into()).or_default();
            *match count {
                Category::Sites => &mut tally.checked,
                Category::Without(Untested::Safe) => &mut tally.proved_safe,
                Category::Without(Untested::Unchecked(reason)) => tally.unchecked.entry(reason.into()).or_default(),
            } += number;
        }

        let mut warnings = Vec::new();
        if let Some(note) = note_on_stages(module) {
            warnings.push(note);
        }
        let has_unmarked = CheckSet::needing(Need::NoWrapDecorations)
            .names()
            .filter_map(|check| tallies.get(check))
            .any(|tally| !tally.unchecked.is_empty());
        table.coverage.notes.clone_from(&warnings);
        if !marks_no_wrap && has_unmarked {
            let note = note_on_unmarked(module);
            if may_have_lost_marks(analysis) {
                warnings.push(note.clone());
            }
            table.coverage.notes.push(note);
        }
        if !self.has_lines && module.functions().iter().any(Function::is_defined) {
            table.coverage.notes.push(NO_LINES.into());
            if options.ignorelist.names_sources() {
                warnings.push(format!("the ignore list's `src:` entries match nothing: {NO_LINES}"));
            }
        }
        (table, warnings)
    }
}

fn note_on_stages(module: &Module) -> Option<String> {
    let entry = module.entry_points().iter().find(|entry| !entry.computes())?;
    let stage = entry.model.map_or("unknown".into(), |model| format!("{model:?}"));
    Some(format!("only compute shaders are checked, so the {stage} stage and what it calls stay as they are"))
}
