//! Prepares each function that changes: its signature, its bounds and its item's state. The `Driver` does the rest.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::carry::Carrier;
use super::deferral::Deferral;
use super::driver::{Driver, Faults};
use super::observe::{Cursor, Observations, Observer, begin_kernel, observed_pointers};
use super::plan::{FunctionPlan, exempt_from_bounds, tests};
use super::searches::Searches;
use super::signatures::extend_signatures;
use super::votes::Barriers;
use super::{Job, hosted};
use crate::abi::shadows::Footprint;
use crate::abi::{Kind, OnError};
use crate::analysis::Analysis;
use crate::edit::{Body, Editor};
use crate::ir::Id;
use crate::runtime::{Hidden, Reporter};

pub struct Outcome {
    /// Whether an `OpUnreachable` now stands for a halt.
    pub halts: bool,
    pub searches: Searches,
    /// The names that object words refer to.
    pub variables: Vec<Arc<str>>,
    pub barriers: Barriers,
    pub warnings: Vec<String>,
    /// By the kernel's function, if any check keeps shadows.
    pub footprints: FxHashMap<Id, Footprint>,
}

pub fn instrument<'m>(
    analysis: &Analysis<'m>,
    job: &Job<'_>,
    plans: Vec<FunctionPlan<'m>>,
    observations: Vec<Observations>,
    editor: &mut Editor<'m>,
    reporter: &mut Reporter,
) -> Outcome {
    let (module, options, is_hosted) = (analysis.module, job.options, job.hosted);
    let shadows = options.checks.shadows();
    let mut accessed = observed_pointers(analysis, shadows, &observations);
    accessed.extend(plans.iter().flat_map(tests).filter_map(|(_, planned)| planned.hazard.bounded));
    let exempt = if is_hosted { exempt_from_bounds(analysis, options) } else { Vec::new() };
    let mut carrier = Carrier::new(analysis, accessed, exempt, options.checks, is_hosted);
    let extras = extend_signatures(analysis, &carrier, is_hosted, editor);
    let mut calls_extended = vec![false; plans.len()];
    extras.keys().flat_map(|&index| analysis.calls.callers(index)).for_each(|&caller| calls_extended[caller] = true);
    let publishes = carrier.looks_up_addresses();
    let mut searches =
        if options.on_error == OnError::Print { Searches::plan(analysis, &plans) } else { Searches::default() };
    let deferral = Deferral::new(analysis, options, is_hosted, &plans, &searches);

    let (mut halts, mut barriers, mut footprints) = (false, Barriers::default(), FxHashMap::default());
    for ((function, plan), observations) in module.functions().iter().zip(plans).zip(observations) {
        if Kind::from_handler(&function.symbol).is_some() && !analysis.calls.is_address_taken(function) {
            editor.remove_declaration(function);
        }
        let extra = extras.get(&function.index);
        if plan.is_empty()
            && observations.is_empty()
            && extra.is_none()
            && !calls_extended[function.index]
            && !carrier.is_active_in(function)
        {
            continue;
        }
        // Behind a call, checks make Intel's CPU runtime vectorise kernels that it otherwise would not, some wrongly.
        if analysis.calls.is_kernel(function) && !analysis.calls.is_entry(function) {
            editor.allow_inlining(function);
        }
        reporter.block = extra.and_then(|extra| extra.block);
        reporter.pending = deferral.of(analysis, function, tests(&plan).count());
        let mut body = Body::new(editor, function);
        if let Some(block) = reporter.block.filter(|_| publishes && analysis.calls.is_entry(function)) {
            hosted::publish_arguments(&mut body, &mut reporter.library, function, block);
        }
        barriers.blocks.extend(reporter.block);
        let mut carried = carrier.enter(function, extra.map_or(&[], |extra| &extra.for_bounds));
        carrier.list_objects(&mut carried, &mut body, reporter, function);
        let at = &mut Cursor { body: &mut body, carrier: &mut carrier, carried: &mut carried, reporter, skip_if: &[] };
        let (mut holds_slot, for_shadows) = (false, extra.map_or(&[][..], |extra| &extra.for_shadows));
        at.reporter.item = None;
        match (at.reporter.block, for_shadows) {
            (_, &[item]) => at.reporter.item = Some(item),
            // One that another kernel calls gets no buffers from it, and so can have no state.
            (Some(block), &[scratch, arena]) if analysis.calls.callers(function.index).is_empty() => {
                let footprint =
                    footprints.entry(function.id).or_insert(analysis.sharing().footprint(analysis, function));
                holds_slot = begin_kernel(at, analysis, function, shadows, Hidden { block, scratch, arena }, footprint);
            }
            _ => {}
        }
        let observer = Observer::new(at, analysis, function, shadows, observations, &mut barriers, holds_slot);
        let driver = Driver {
            analysis,
            function,
            extras: &extras,
            observer,
            faults: Faults::new(analysis, options.check_at, function, &plan),
            carried,
            carrier: &mut carrier,
            reporter,
            body,
            plan,
            halts: &mut halts,
            dropped_reads: &mut searches.dropped_reads,
        };
        driver.run();
    }
    let warnings = module.functions().iter().filter_map(|function| carrier.lost_params(function)).collect();
    Outcome { warnings, halts, searches, variables: carrier.names.all, barriers, footprints }
}
