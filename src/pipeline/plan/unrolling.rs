//! Steers a driver's unrolling under a host of ours. Loop controls are only hints, so no result changes.

use super::{FunctionPlan, Work};
use crate::analysis::{Analysis, marked};
use crate::pipeline::Job;

pub fn plan(analysis: &Analysis<'_>, job: &Job<'_>, has_sites: &[bool], plans: &mut [FunctionPlan<'_>]) {
    // Only a variant has few enough tests, and runs long enough, to pay for the larger code.
    if job.needed.is_some() && !job.options.checks.watches_items() {
        unroll_short_loops(analysis, plans);
    } else if job.hosted {
        keep_checked_loops_rolled(analysis, has_sites, plans);
    }
}

/// PoCL unrolls only those that ask for it.
fn unroll_short_loops(analysis: &Analysis<'_>, plans: &mut [FunctionPlan<'_>]) {
    for ((function, plan), loops) in analysis.module.functions().iter().zip(plans).zip(analysis.short_loops()) {
        for it in loops {
            plan.insert(function.blocks[it.header].terminator, Work::Unroll { exit: it.exit, latch: it.latch });
        }
    }
}

/// A nest that is tuned to be written out in full has so many copies of each test that drivers take hours over it.
fn keep_checked_loops_rolled(analysis: &Analysis<'_>, has_sites: &[bool], plans: &mut [FunctionPlan<'_>]) {
    let module = analysis.module;
    let runs_tests = analysis.calls.with_callers(marked(has_sites));
    for (function, plan) in module.functions().iter().zip(plans).filter(|(function, _)| runs_tests[function.index]) {
        let headers = function.blocks.iter().filter(|block| module.inst(block.exit).without_unrolling().is_some());
        plan.extend(headers.map(|block| (block.terminator, Work::KeepRolled)));
    }
}
