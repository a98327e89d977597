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
    /// The one or two places, as each of its instances has them.
    instances: BTreeSet<Vec<SourcePlace>>,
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
        let mut identities = BTreeMap::new();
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
                let sides: Vec<_> = finding.sides().into_iter().cloned().collect();
                let number = *identities.entry((signature.clone(), finding.identity())).or_insert(baseline.known.len());
                let mut is_first_instance = number == baseline.known.len();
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
                        instances: [sides].into(),
                        equal_values: finding.equal_values,
                        fault: headline.clone(),
                    });
                } else if let Some(known) = baseline.known.get_mut(number).filter(|known| known.signature == signature)
                {
                    known.instances.insert(sides);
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

/// How well a finding fits a known one. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Distance {
    moved_files: usize,
    common_neighbours: Reverse<usize>,
    moved_lines: u64,
}

impl Known {
    /// `None` if a finding of the same signature cannot be this one.
    fn distance(&self, finding: &Finding) -> Option<Distance> {
        self.instances.iter().filter_map(|sides| Distance::between(sides, finding)).min()
    }
}

impl Distance {
    fn between(known: &[SourcePlace], finding: &Finding) -> Option<Self> {
        let mut common_neighbours = 0;
        let mut moved_files = 0;
        let mut moved_lines = 0;
        for (old, new) in known.iter().zip(finding.sides()) {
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
        Some(Distance { moved_files, common_neighbours: Reverse(common_neighbours), moved_lines })
    }
}

impl Report {
    /// Takes out the findings that the baseline has, and notes what became of each of its own.
    pub fn compare_with(&mut self, baseline: &Baseline) {
        let mut known_by_signature = BTreeMap::<_, Vec<_>>::new();
        // The parts of a merged report may have had the baseline already, and a known finding excuses only once.
        let is_spent = |known: &Known| self.comparison.as_ref().is_some_and(|it| it.known.contains(&known.fault));
        for (index, known) in baseline.known.iter().enumerate().filter(|(_, known)| !is_spent(known)) {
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

        let mut places: Vec<_> = places.into_values().collect();
        let mut used = BTreeSet::new();
        let mut excused = Vec::new();
        for (closest, place, index) in pairs {
            if places[place].is_empty() || !used.insert(index) {
                continue;
            }
            // Where the known string is still there, one that shares nothing else with it is another program.
            let neighbours = |distance: Distance| distance.common_neighbours.0;
            let is_stranger = |finding: &Finding| {
                let own = baseline.known[index].distance(finding);
                finding.location.is_in_string() && neighbours(closest) > 0 && own.is_none_or(|own| neighbours(own) == 0)
            };
            excused.extend(places[place].extract_if(.., |(_, finding)| !is_stranger(finding)).map(|(key, _)| key));
        }
        for key in excused {
            self.findings.remove(&key);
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
