//! Counts what the differential tests have seen, and keeps the excuses few.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Mutex;

const JUDGED: &str = "kernels";
const EXCUSED: &str = "kernels that fail without checks too";

/// Beyond one, at most one kernel in this many may be excused.
const JUDGED_FOR_AN_EXCUSE: usize = 100;

/// By what was counted, and how it was built.
static TALLY: Mutex<BTreeMap<(&str, String), usize>> = Mutex::new(BTreeMap::new());

/// What is wrong with a checked kernel.
pub struct Problem {
    pub text: String,
    pub is_false_alarm: bool,
}

impl From<String> for Problem {
    /// For a host that failed, which under `run` it does after any finding.
    fn from(text: String) -> Self {
        Self { is_false_alarm: text.contains("ubsan: "), text }
    }
}

pub fn count(route: impl Display, what: &'static str, number: usize) {
    *TALLY.lock().unwrap().entry((what, route.to_string())).or_default() += number;
}

pub fn judged(route: impl Display, kernels: usize) {
    count(route, JUDGED, kernels);
}

/// Fails unless the fault is the producer's or the runtime's. Even then no correct kernel may be accused.
#[track_caller]
pub fn excuse(route: impl Display, source: &str, problem: &Problem, works_without_checks: bool) {
    assert!(!problem.is_false_alarm && !works_without_checks, "{source}{}", problem.text);
    println!("excused for {route}: {source}{}", problem.text);
    count(route, EXCUSED, 1);
}

/// Prints the counts, and fails if too many kernels were excused for the run to mean much.
pub fn conclude() {
    let tally = TALLY.lock().unwrap();
    for ((what, route), count) in tally.iter() {
        println!("differential, {route}, {what}: {count}");
    }
    let total = |wanted| tally.iter().filter(|((what, _), _)| *what == wanted).map(|(_, count)| count).sum::<usize>();
    let judged = total(JUDGED);
    let excused = total(EXCUSED);
    assert!(excused <= 1 + judged / JUDGED_FOR_AN_EXCUSE, "{excused} kernels were excused, and only {judged} judged");
}
