//! What a run found, and its renderings for people and for programs.

mod baseline;
mod explanation;
mod finding;
mod folding;
mod identity;
mod journal;
mod json;
mod lapse;
mod launcher;
mod printed;
mod reading;
mod sarif;
mod shader;
mod shown;
mod snippet;
mod source;
mod statement;
mod strings;
mod suppressions;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::text::{short_kernel_name, with_short_names};
pub use baseline::Baseline;
use baseline::Comparison;
pub use explanation::Explanation;
pub use finding::FindingKey;
pub use finding::{Finding, FoundAt, OtherSide, WorkItem};
use folding::Fault;
pub use journal::JournalWriter;
pub use lapse::{Cause, Lapse};
pub use launcher::{HostFrame, Launcher, RelatedCall};
pub use printed::Printed;
pub use shader::{Dispatch, ShaderOrigin};
pub use shown::Shown;
pub use source::{SourceFiles, SourcePlace, is_name_of_string};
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
    /// A finding was suppressed, by the rules on these lines.
    Suppressed(Box<FindingKey>, Vec<usize>),
    Warning(String),
    /// A graphics pipeline passed through. The number tells it from the others of its process.
    Graphics(u64),
}

/// A kernel that ran without checks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Unchecked {
    pub kernel: String,
    pub reason: String,
    /// Whether the user asked for it, with `--kernel` or `--sanitize none`.
    #[serde(default)]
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
#[derive(Clone, Debug, Default)]
pub struct Report {
    findings: BTreeMap<FindingKey, Finding>,
    checked: BTreeSet<String>,
    unchecked: BTreeSet<Unchecked>,
    graphics_pipelines: usize,
    lapses: BTreeSet<Lapse>,
    gaps: BTreeSet<Gap>,
    /// A digest of each suppressed finding's key, so that it counts once however many reports have it.
    suppressed: BTreeSet<String>,
    /// The lines of the suppressions that matched.
    used_suppressions: BTreeSet<usize>,
    unused_suppressions: BTreeSet<String>,
    warnings: BTreeSet<String>,
    comparison: Option<Comparison>,
    /// The program's own exit status, once it has ended.
    pub program_status: Option<u8>,
}

impl Report {
    /// Says whether the finding is new. Of several at one place, the earliest launch's is kept.
    pub fn add(&mut self, mut finding: Finding) -> bool {
        let key = finding.key();
        let Some(known) = self.findings.get_mut(&key) else {
            finding.shorten_names();
            self.findings.insert(key, finding);
            return true;
        };
        // A race between equal values must not stand for one between different values.
        let rank = |finding: &Finding| (finding.equal_values, finding.item().map(|item| item.launch));
        let is_new = known.equal_values && !finding.equal_values;
        if rank(&finding) < rank(known) {
            finding.shorten_names();
            std::mem::swap(known, &mut finding);
        }
        known.count = known.count.saturating_add(finding.count);
        is_new
    }

    /// Says whether any is new.
    pub fn add_all(&mut self, findings: impl IntoIterator<Item = Finding>) -> bool {
        let mut is_any_new = false;
        for finding in findings {
            is_any_new |= self.add(finding);
        }
        is_any_new
    }

    pub fn note(&mut self, note: Note) {
        match note {
            Note::Checked(kernel) => self.checked.insert(kernel),
            Note::Unchecked(unchecked) => {
                let kernel = short_kernel_name(&unchecked.kernel);
                self.unchecked.insert(Unchecked { kernel, reason: with_short_names(&unchecked.reason), ..unchecked })
            }
            Note::Lapse(lapse) => self.lapses.insert(Lapse { message: with_short_names(&lapse.message), ..lapse }),
            Note::Gap(gap) => self.gaps.insert(gap),
            Note::Suppressed(key, lines) => {
                self.used_suppressions.extend(lines);
                self.suppressed.insert(statement::short_digest(&serde_json::json!(key).to_string()))
            }
            Note::Warning(text) => self.warnings.insert(with_short_names(&text)),
            Note::Graphics(_) => {
                self.graphics_pipelines += 1;
                true
            }
        };
    }

    /// Call this when the run has ended.
    pub fn note_unused(&mut self, suppressions: &Suppressions) {
        self.unused_suppressions = suppressions.other_than(&self.used_suppressions).collect();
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
            Format::Text => Shown::default().rest(self) + &self.summary(),
            Format::Json => format!("{:#}\n", json::document(self)),
            Format::Sarif => format!("{:#}\n", sarif::log(self)),
        }
    }

    fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.values()
    }

    /// What the reader sees as findings.
    fn faults(&self) -> Vec<Fault<'_>> {
        folding::fold(&self.findings().collect::<Vec<_>>())
    }

    /// What the user may want to tidy up, a sentence each.
    fn notices(&self) -> impl Iterator<Item = String> {
        self.unused_suppressions.iter().map(|rule| format!("unused suppression: {rule} matched nothing"))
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
        self.warnings.iter().chain(self.lapses.iter().map(|lapse| &lapse.message)).filter(|text| !text.is_empty())
    }
}

/// A number with its noun, as in `1 kernel` and `2 kernels`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
