//! The findings of an earlier report, which neither fail a run nor show.
//!
//! A finding is known if the baseline has one of the same `Signature` that no other finding needs. Each of the
//! baseline's findings excuses one place, so a copy of a known statement is new.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::identity::Signature;
use super::{Finding, Report, SourcePlace};
use crate::text::{short_kernel_name, template_name};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    known: Vec<Known>,
    /// The templates of the kernels that have findings.
    kernels: BTreeSet<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Known {
    signature: Signature,
    sides: Vec<SourcePlace>,
    equal_values: bool,
    /// The headline of its fault, which several may share.
    fault: String,
}

/// What became of a baseline's findings, each by its headline. The fields are those of the JSON report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub known: BTreeSet<String>,
    pub gone: BTreeSet<String>,
}

impl Baseline {
    pub fn of(report: &Report) -> Self {
        let mut baseline = Baseline::default();
        let mut identities = BTreeSet::new();
        let mut copies_in_string = BTreeMap::<_, usize>::new();
        let mut ranks = BTreeSet::new();
        let mut namesakes = BTreeMap::<_, usize>::new();
        for fault in report.faults() {
            // Two programs may have files of one name.
            let mut headline = fault.first.headline();
            let number = namesakes.entry(headline.clone()).or_default();
            *number += 1;
            if *number > 1 {
                headline += &format!(" ({number})");
            }
            for finding in fault.findings() {
                let signature = finding.signature();
                let mut is_first_instance = identities.insert((signature.clone(), finding.identity()));
                // An early report has no contexts, so there only the order shows which statements of two strings are one.
                if finding.location.is_in_string() && finding.location.context.is_none() {
                    let rank = copies_in_string.entry((signature.clone(), &finding.location.file)).or_default();
                    *rank += 1;
                    is_first_instance = ranks.insert((signature.clone(), *rank));
                }
                if is_first_instance {
                    baseline.kernels.insert(template_name(finding.kernel_or_call()));
                    baseline.known.push(Known {
                        signature,
                        sides: finding.sides().into_iter().cloned().collect(),
                        equal_values: finding.equal_values,
                        fault: headline.clone(),
                    });
                }
            }
        }
        baseline
    }

    /// Whether the kernel of this demangled name may have known findings.
    pub fn may_cover(&self, kernel: &str) -> bool {
        // Lambdas are renumbered, so any of them may be a known one.
        let template = template_name(&short_kernel_name(kernel));
        self.kernels.iter().any(|known| *known == template || known.contains('{') && template.contains('{'))
    }
}

impl Known {
    /// How well a finding of the same signature fits, if it can be this one at all. Less is better.
    fn distance(&self, finding: &Finding) -> Option<impl Ord + use<>> {
        let mut common_neighbours = 0;
        let mut moved_files = 0;
        let mut moved_lines = 0;
        for (old, new) in self.sides.iter().zip(finding.sides()) {
            // A checkout may lie in any folder, and a string has no lasting name.
            if old.file_name() != new.file_name() && !old.is_in_string() && !new.is_in_string() {
                return None;
            }
            if let (Some(old), Some(new)) = (&old.context, &new.context) {
                if !new.may_follow_from(old) {
                    return None;
                }
                common_neighbours += new.common_neighbours(old);
            }
            moved_files += usize::from(old.file != new.file);
            moved_lines += u64::from(old.line.unwrap_or(0).abs_diff(new.line.unwrap_or(0)));
        }
        Some((moved_files, Reverse(common_neighbours), moved_lines))
    }
}

impl Report {
    /// Takes out the findings that the baseline has, and notes what became of each of its own.
    pub fn compare_with(&mut self, baseline: &Baseline) {
        let mut known_by_signature = BTreeMap::<_, Vec<_>>::new();
        for (index, known) in baseline.known.iter().enumerate() {
            known_by_signature.entry(&known.signature).or_default().push((index, known));
        }
        // The instances of a template are one place, and so need only one known finding between them.
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for (key, finding) in &self.findings {
            places.entry((finding.signature(), finding.identity())).or_default().push((key.clone(), finding));
        }
        let mut pairs = BTreeSet::new();
        for (place, ((signature, _), instances)) in places.iter().enumerate() {
            for (index, known) in known_by_signature.get(signature).into_iter().flatten() {
                let fits_all = !known.equal_values || instances.iter().all(|(_, finding)| finding.equal_values);
                let closest = instances.iter().filter_map(|(_, finding)| known.distance(finding)).min();
                pairs.extend(closest.filter(|_| fits_all).map(|distance| (distance, place, *index)));
            }
        }

        let mut places: Vec<_> = places
            .into_values()
            .map(|instances| instances.into_iter().map(|(key, _)| key).collect::<Vec<_>>())
            .collect();
        let mut used = BTreeSet::new();
        for (_, place, index) in pairs {
            if !places[place].is_empty() && used.insert(index) {
                for key in places[place].drain(..) {
                    self.findings.remove(&key);
                }
            }
        }
        let known: BTreeSet<_> = used.into_iter().map(|index| baseline.known[index].fault.clone()).collect();
        let gone = baseline.known.iter().map(|one| one.fault.clone()).filter(|fault| !known.contains(fault)).collect();
        self.add_comparison(Comparison { known, gone });
    }

    /// A finding is gone only if no part of a job has seen it.
    pub(super) fn add_comparison(&mut self, other: Comparison) {
        let Comparison { known, gone } = self.comparison.get_or_insert_default();
        known.extend(other.known);
        gone.extend(other.gone);
        gone.retain(|fault| !known.contains(fault));
    }
}
