//! What a run found, and its renderings for people and for programs.

mod finding;
mod journal;
mod json;
mod lapse;
mod launcher;
mod printed;
mod sarif;
mod source;
mod suppressions;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use finding::FindingKey;
pub use finding::{Finding, FoundAt, OtherSide, WorkItem};
pub use journal::JournalWriter;
pub use lapse::{Cause, Lapse};
pub use launcher::{HostFrame, Launcher};
pub use printed::Printed;
pub use source::{SourceFiles, SourcePlace};
pub use suppressions::Suppressions;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

/// Anything about a run that is not a finding.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Note {
    /// The kernel of this name ran with checks.
    Checked(String),
    Unchecked(Unchecked),
    Lapse(Lapse),
    Gap(Gap),
    Suppressed(FindingKey),
    Warning(String),
}

/// A kernel that ran without checks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Unchecked {
    pub kernel: String,
    pub reason: String,
    /// Whether the user asked for it, with `--kernel` or `--sanitize none`.
    pub requested: bool,
}

/// Instructions of a checked module that one check could not cover.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Gap {
    pub check: String,
    pub reason: String,
    pub count: u64,
    /// The module's digest, so that it counts once however often it is built.
    pub module: String,
}

/// Findings in the order of their places, whatever order they were made in.
#[derive(Debug, Default)]
pub struct Report {
    findings: BTreeMap<FindingKey, Finding>,
    checked: BTreeSet<String>,
    unchecked: BTreeSet<Unchecked>,
    lapses: BTreeSet<Lapse>,
    gaps: BTreeSet<Gap>,
    suppressed: BTreeSet<FindingKey>,
    warnings: BTreeSet<String>,
}

impl Report {
    /// Says whether the finding is new. Of several at one place, the earliest launch's is kept.
    pub fn add(&mut self, mut finding: Finding) -> bool {
        let key = finding.key();
        let Some(known) = self.findings.get_mut(&key) else {
            self.findings.insert(key, finding);
            return true;
        };
        let launch = |finding: &Finding| finding.item().map(|item| item.launch);
        if launch(&finding) < launch(known) {
            std::mem::swap(known, &mut finding);
        }
        known.count = known.count.saturating_add(finding.count);
        false
    }

    pub fn note(&mut self, note: Note) {
        match note {
            Note::Checked(kernel) => self.checked.insert(kernel),
            Note::Unchecked(unchecked) => self.unchecked.insert(unchecked),
            Note::Lapse(lapse) => self.lapses.insert(lapse),
            Note::Gap(gap) => self.gaps.insert(gap),
            Note::Suppressed(key) => self.suppressed.insert(key),
            Note::Warning(text) => self.warnings.insert(text),
        };
    }

    pub fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    pub fn has_checked_kernels(&self) -> bool {
        !self.checked.is_empty()
    }

    pub fn has_unchecked_kernels(&self) -> bool {
        !self.unchecked.is_empty()
    }

    /// Why the lack of findings proves nothing. It is empty for a run that was checked in full.
    pub fn incomplete(&self) -> BTreeSet<Cause> {
        let mut causes: BTreeSet<_> = self.lapses.iter().map(|lapse| lapse.cause).collect();
        if self.unchecked.iter().any(|kernel| !kernel.requested) {
            causes.insert(Cause::UncheckedKernel);
        }
        causes
    }

    /// Text comes with colours, which `anstream` takes out again where they are unwanted.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => self.findings().map(Finding::render).chain([self.summary()]).collect(),
            Format::Json => format!("{:#}\n", json::document(self)),
            Format::Sarif => format!("{:#}\n", sarif::log(self)),
        }
    }

    fn findings(&self) -> impl ExactSizeIterator<Item = &Finding> {
        self.findings.values()
    }

    /// The reasons for which findings may be missing, a sentence each.
    fn caveats(&self) -> Vec<String> {
        let mut caveats = Vec::new();
        for Unchecked { kernel, reason, .. } in &self.unchecked {
            caveats.push(format!("kernel `{kernel}` was not checked: {reason}"));
        }
        let mut gaps_of_all_modules = BTreeMap::<_, usize>::new();
        for gap in &self.gaps {
            *gaps_of_all_modules.entry((&gap.check, &gap.reason)).or_default() += gap.count as usize;
        }
        for ((check, reason), instructions) in gaps_of_all_modules {
            caveats.push(format!("no `{check}` check at {}: {reason}", count(instructions, "instruction")));
        }
        caveats.extend(self.warnings().cloned());
        caveats
    }

    fn warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter().chain(self.lapses.iter().map(|lapse| &lapse.message))
    }
}

/// A number with its noun, as in `1 kernel` and `2 kernels`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
