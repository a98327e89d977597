//! Shows each fault once, while its report still grows.

use std::collections::HashMap;

use super::folding::Fault;
use super::text::{Tally, equal_writes};
use super::{Finding, FindingKey, Report};

/// The findings that the reader has seen, with the count that each had then.
#[derive(Default)]
pub struct Shown(HashMap<FindingKey, u64>);

impl Shown {
    /// The text of the faults that are new. Races between equal values wait for their list at the end.
    pub fn news(&mut self, report: &Report) -> String {
        self.take_new(report).iter().map(|fault| fault.render(Tally::SoFar)).collect()
    }

    /// As `news`, with one line for each.
    pub fn headlines(&mut self, report: &Report) -> String {
        self.take_new(report).iter().map(Fault::render_headline).collect()
    }

    /// One line for each of these findings that `news` has left for the end, which a process may not live to see.
    pub fn held_back<'a>(&self, new: impl Iterator<Item = &'a Finding>) -> String {
        let unseen = new.filter(|finding| !self.0.contains_key(&finding.key()));
        unseen.map(|first| Fault { first, others: Vec::new() }.render_headline()).collect()
    }

    /// All that has yet to be said of the findings of a finished report.
    pub fn rest(&self, report: &Report) -> String {
        let mut text = String::new();
        let mut harmless = Vec::new();
        for fault in report.faults() {
            let seen: Vec<_> = fault.findings().filter_map(|finding| self.0.get(&finding.key())).collect();
            if fault.first.equal_values {
                harmless.push(fault);
            } else if seen.is_empty() {
                text += &fault.render(Tally::InAll);
            } else if seen.into_iter().fold(0, |sum: u64, &count| sum.saturating_add(count)) < fault.count() {
                text += &fault.render_update(|finding| self.0.contains_key(&finding.key()));
            }
        }
        text + &equal_writes(&harmless)
    }

    fn take_new<'a>(&mut self, report: &'a Report) -> Vec<Fault<'a>> {
        let mut faults = report.faults();
        faults
            .retain(|fault| !fault.first.equal_values && fault.findings().all(|one| !self.0.contains_key(&one.key())));
        for fault in &faults {
            self.0.extend(fault.findings().map(|finding| (finding.key(), finding.count)));
        }
        faults
    }
}
