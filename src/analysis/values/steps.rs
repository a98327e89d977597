//! Guesses how many instructions one item of a launch runs. Nothing but the choice of a build rests on it.

use serde::{Deserialize, Serialize};

use super::Ranges;
use super::notes::Notes;
use crate::analysis::Analysis;
use crate::ir::Function;

/// A larger bound on a loop's trips only says that its counter's type is the limit.
const MOST_BELIEVED_TRIPS: u64 = 1 << 24;
const GUESSED_TRIPS: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Steps {
    pub count: u64,
    /// Whether some loop's length depends on data, so that the count may be far too low.
    pub has_open_loop: bool,
}

impl Ranges {
    /// Both sides of a branch count.
    pub fn steps(&self, analysis: &Analysis<'_>, kernel: &str) -> Steps {
        let module = analysis.module;
        let mut known = vec![Steps::default(); module.functions().len()];
        for index in analysis.calls.callers_first().into_iter().rev() {
            if let Some(Some(notes)) = self.functions.get(index) {
                known[index] = steps_of(analysis, &module.functions()[index], notes, &known);
            }
        }
        let entry = module.entry_points().iter().find(|entry| entry.name == kernel);
        entry.and_then(|entry| module.function(entry.function)).map_or(Steps::default(), |it| known[it.index])
    }
}

/// `known` has the steps of the function's callees.
fn steps_of(analysis: &Analysis<'_>, function: &Function, notes: &Notes, known: &[Steps]) -> Steps {
    let module = analysis.module;
    let mut steps = Steps::default();
    if !function.is_defined() {
        return steps;
    }
    let cfg = analysis.cfg(function);
    let mut runs: Vec<u64> = notes.is_reached.iter().map(|&is_reached| is_reached.into()).collect();
    for found in cfg.loops().filter(|found| notes.is_reached[found.header]) {
        let trips = notes.trips[found.header].filter(|&trips| trips <= MOST_BELIEVED_TRIPS);
        steps.has_open_loop |= trips.is_none();
        for block in cfg.body_of(&found) {
            runs[block] = runs[block].saturating_mul(trips.unwrap_or(GUESSED_TRIPS).max(1));
        }
    }
    for (block, runs) in function.blocks.iter().zip(runs).filter(|&(_, runs)| runs > 0) {
        for inst in module.insts(block.range.clone()).filter(|&inst| !module.is_debug(inst)) {
            let own = module.defined_callee(inst).map_or(Steps::default(), |callee| known[callee.index]);
            steps.count = steps.count.saturating_add(runs.saturating_mul(own.count.max(1)));
            steps.has_open_loop |= own.has_open_loop;
        }
    }
    steps
}
