//! What a run found, and its renderings for people and for programs.

mod printed;
mod source;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use printed::PrintedReports;
pub use source::SourceFiles;

const JSON_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// One faulty instruction in one kernel, with the work-item that was recorded first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub message: String,
    pub kernel: String,
    pub count: u64,
    /// The byte offset of the instruction in the module without checks.
    pub site: u64,
    pub location: Place,
    pub group: [u64; 3],
    pub local: [u64; 3],
    pub global: Option<[u64; 3]>,
}

/// As much as the module tells of where an instruction came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub function: Option<String>,
    /// The text of the line.
    pub source: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Unchecked {
    pub kernel: String,
    pub reason: String,
}

/// Findings in the order of their places, whatever order they were made in.
#[derive(Debug, Default)]
pub struct Report {
    findings: BTreeMap<(Place, String, String, u64), Finding>,
    pub checked: BTreeSet<String>,
    pub unchecked: BTreeSet<Unchecked>,
    pub warnings: BTreeSet<String>,
}

impl Report {
    pub fn add(&mut self, finding: Finding) {
        let Finding { location, kind, kernel, site, count, .. } = finding.clone();
        let known = self.findings.entry((location, kind, kernel, site));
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
            Format::Text => text::render(self),
            Format::Json => format!("{:#}\n", self.json()),
        }
    }

    fn json(&self) -> serde_json::Value {
        serde_json::json!({
            "version": JSON_VERSION,
            "findings": self.findings().collect::<Vec<_>>(),
            "checked": self.checked,
            "unchecked": self.unchecked,
            "warnings": self.warnings,
        })
    }
}

/// `1 kernel`, `2 kernels`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
