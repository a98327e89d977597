//! Gathers the findings that have one cause, so that a report shows them as one.
//!
//! Nothing is dropped: each form of the report lists the others under the first.

use std::collections::BTreeMap;

use super::{Finding, SourcePlace};
use crate::abi::Kind;

/// Findings that one change would mend.
pub struct Fault<'a> {
    pub first: &'a Finding,
    pub others: Vec<&'a Finding>,
}

impl<'a> Fault<'a> {
    pub fn findings(&self) -> impl Iterator<Item = &'a Finding> {
        [self.first].into_iter().chain(self.others.iter().copied())
    }

    pub fn count(&self) -> u64 {
        self.findings().fold(0, |sum, finding| sum.saturating_add(finding.count))
    }
}

/// The faults keep the order of `findings`.
pub fn fold<'a>(findings: &[&'a Finding]) -> Vec<Fault<'a>> {
    let mut groups = Groups((0..findings.len()).collect());
    let mut first_of_identity = BTreeMap::new();
    let mut races_of_kernel = BTreeMap::<_, Vec<_>>::new();
    for (index, finding) in findings.iter().enumerate() {
        groups.join(index, *first_of_identity.entry(finding.identity()).or_insert(index));
        if let Some(race) = Race::of(index, finding) {
            races_of_kernel.entry((&finding.kind, finding.kernel_or_call())).or_default().push(race);
        }
    }
    for races in races_of_kernel.values() {
        join_races_across_one_gap(races, &mut groups);
        join_races_of_one_update(races, &mut groups);
    }

    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (index, &finding) in findings.iter().enumerate() {
        members.entry(groups.leader(index)).or_default().push(finding);
    }
    let fault = |mut others: Vec<&'a Finding>| {
        // A race is harmless only if all its instances write equal values.
        others.sort_by_cached_key(|finding| (finding.equal_values, finding.item().map(|item| item.launch)));
        Fault { first: others.remove(0), others }
    };
    members.into_values().map(fault).collect()
}

/// For each finding, an earlier one of its group or itself.
struct Groups(Vec<usize>);

impl Groups {
    fn leader(&self, mut index: usize) -> usize {
        while self.0[index] != index {
            index = self.0[index];
        }
        index
    }

    fn join(&mut self, one: usize, other: usize) {
        let leaders = [self.leader(one), self.leader(other)];
        self.0[leaders[0].max(leaders[1])] = leaders[0].min(leaders[1]);
    }
}

/// Two accesses of one function, in the order of the source.
struct Race<'a> {
    index: usize,
    upper: &'a SourcePlace,
    lower: &'a SourcePlace,
}

impl<'a> Race<'a> {
    fn of(index: usize, finding: &'a Finding) -> Option<Self> {
        let own = &finding.location;
        let other = finding.other_location()?;
        let is_race = finding.kind != Kind::BARRIER_DIVERGENCE.name() && !finding.equal_values;
        // Only within a function does the order of the lines say anything of the order in which they run.
        let is_comparable =
            own.file == other.file && own.function == other.function && own.line.is_some() && other.line.is_some();
        (is_race && is_comparable).then(|| Race { index, upper: own.min(other), lower: own.max(other) })
    }

    fn shares_a_line_with(&self, other: &Race) -> bool {
        let is_others = |line| line == other.upper.line || line == other.lower.line;
        self.upper.file == other.upper.file && (is_others(self.upper.line) || is_others(self.lower.line))
    }
}

/// Joins races that are linked by their lines, as long as one barrier could stand between the two sides of them all.
fn join_races_across_one_gap(races: &[Race], groups: &mut Groups) {
    let mut sets: Vec<Vec<&Race>> = Vec::new();
    for race in races.iter().filter(|race| race.upper < race.lower) {
        let mut joined = vec![race];
        while let Some(found) = sets.iter().position(|set| have_one_gap(set, &joined)) {
            groups.join(sets[found][0].index, race.index);
            joined.extend(sets.remove(found));
        }
        sets.push(joined);
    }
}

fn have_one_gap(some: &[&Race], others: &[&Race]) -> bool {
    let both = || some.iter().chain(others);
    both().map(|race| race.upper).max() < both().map(|race| race.lower).min()
        && some.iter().any(|one| others.iter().any(|other| one.shares_a_line_with(other)))
}

/// In `*sum = *sum + x` the write races with itself and with the read.
fn join_races_of_one_update(races: &[Race], groups: &mut Groups) {
    for with_itself in races.iter().filter(|race| race.upper == race.lower) {
        let write = with_itself.upper;
        for race in races {
            if (race.upper == write || race.lower == write) && race.upper.is_in_one_statement_with(race.lower) {
                groups.join(with_itself.index, race.index);
            }
        }
    }
}
