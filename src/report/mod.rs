//! What a run found, and its renderings for people and for programs.

mod finding;
mod printed;
mod source;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use finding::FindingKey;
pub use finding::{Finding, Place};
pub use printed::Printed;
pub use source::SourceFiles;

const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// Findings in the order of their places, whatever order they were made in.
#[derive(Debug, Default)]
pub struct Report {
    findings: BTreeMap<FindingKey, Finding>,
    pub checked: BTreeSet<String>,
    pub warnings: BTreeSet<String>,
}

impl Report {
    pub fn add(&mut self, finding: Finding) {
        let (known, count) = (self.findings.entry(finding.key()), finding.count);
        known.and_modify(|known| known.count = known.count.saturating_add(count)).or_insert(finding);
    }

    pub fn findings(&self) -> impl ExactSizeIterator<Item = &Finding> {
        self.findings.values()
    }

    pub fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    /// Text comes with colours, which `anstream` takes out again where they are unwanted.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => self.findings().map(Finding::render).chain([self.summary()]).collect(),
            Format::Json => format!("{:#}\n", self.json()),
        }
    }

    fn json(&self) -> serde_json::Value {
        serde_json::json!({
            "version": JSON_VERSION,
            "findings": self.findings().collect::<Vec<_>>(),
            "checked": self.checked,
            "unchecked": [],
            "warnings": self.warnings,
        })
    }
}

/// `1 kernel`, `2 kernels`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
