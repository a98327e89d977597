//! Decides which functions keep their failures until they return, in `DeferredReports`.

use spirv::Op;

use super::job::Job;
use super::plan::{FunctionPlan, Work};
use crate::abi::OnError;
use crate::analysis::{Analysis, marked};
use crate::checks::Need;
use crate::ir::{Exit, Function};
use crate::passes::searches::Searches;
use crate::runtime::DeferredReports;
use crate::target::{Quirk, Quirks};

/// Each return has its own copy of the reports.
const MOST_RETURNS: usize = 4;

pub struct Deferral {
    /// Whether each function may defer. Empty if none may.
    is_allowed: Vec<bool>,
    keeps_values: bool,
    quirks: Quirks,
}

impl Deferral {
    pub fn new(analysis: &Analysis<'_>, job: &Job<'_>, plans: &[FunctionPlan<'_>], searches: &Searches) -> Self {
        let module = analysis.module;
        let calls = &analysis.calls;
        let Job { options, target, .. } = job;
        let may_wait = if target.has_launch_block() {
            // A crash would take the waiting records with it, so the kernel's accesses must be tested.
            let cannot_crash = options.checks.needs_buffers() && options.checks.needs(Need::ObjectSizes);
            target.quirks.has(Quirk::DeferRecords) && cannot_crash && job.is_tuned_variant()
        } else {
            // Without a table of sites every failure prints.
            options.program_scope_variables
        };
        let is_wanted = options.proofs
            && !target.quirks.has(Quirk::CheapBranches)
            && options.on_error == OnError::Print
            && may_wait;
        let mut deferral =
            Self { is_allowed: Vec::new(), keeps_values: !target.delivery.is_printed(), quirks: target.quirks };
        if !is_wanted {
            return deferral;
        }
        // An item that halts takes its callers and its group along, past their returns.
        let halts = |(function, plan): &(&Function, &FunctionPlan<'_>)| {
            plan.values().any(|work| matches!(work, Work::Handle { .. }))
                || searches.has_loop_in(function)
                || function.blocks.iter().any(|it| {
                    matches!(plan.get(&it.terminator), Some(Work::Test(_))) || matches!(module.exit(it), Exit::Abort)
                })
        };
        let halting = calls.with_callers(module.functions().iter().zip(plans).filter(halts).map(|(it, _)| it.index));
        let involved = calls.with_callees(marked(&halting));
        let near_barriers = analysis.near_group_operations();
        let may_hang = calls.with_callers(marked(&module.map_functions(|it| analysis.has_uncounted_loop(it))));
        let may_not_return = |it: usize| halting[it] || may_hang[it] || involved[it] && near_barriers[it];
        deferral.is_allowed = (0..halting.len()).map(|function| !may_not_return(function)).collect();
        deferral
    }

    pub fn of(&self, analysis: &Analysis<'_>, function: &Function, sites: usize) -> Option<DeferredReports> {
        let blocks = analysis.cfg(function).order.iter().map(|&block| &function.blocks[block]);
        let returns = || blocks.filter(|block| matches!(analysis.module.exit(block), Exit::Return(_))).count();
        let is_allowed = *self.is_allowed.get(function.index)? && sites > 0 && (1..=MOST_RETURNS).contains(&returns());
        if !is_allowed
            || (self.quirks.has(Quirk::ReportBesideDividedProducts) && may_divide_product(analysis, function))
        {
            return None;
        }
        DeferredReports::new(sites, self.keeps_values)
    }
}

/// LLVM turns `x * y / x != y` into an intrinsic that returns a struct, and copies it when it threads a jump through a
/// conditional load. The vectoriser crashes where two such structs meet.
fn may_divide_product(analysis: &Analysis<'_>, function: &Function) -> bool {
    let module = analysis.module;
    let variables = &analysis.variables;
    let may_be_product = |value| {
        let def = module.def(variables.forwarded(value).unwrap_or(value));
        def.is_some_and(|def| {
            def.op() == Op::IMul || def.as_load().is_some_and(|it| variables.plain(it.pointer).is_some())
        })
    };
    let divisions = module.insts(function.range.clone()).filter_map(|inst| inst.as_int_division());
    let mut by_variables = divisions.filter(|it| !it.remainder && module.constant(it.divisor.id).is_none());
    by_variables.any(|it| !it.signed && may_be_product(it.dividend))
}
