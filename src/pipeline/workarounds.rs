//! Chooses the kernels for the passes that a driver's quirks ask for. Those run last.

use rustc_hash::FxHashSet;

use crate::error::Result;
use crate::ir::{Id, Module};
use crate::passes::instrument::Job;
use crate::passes::loop_guard::guard_loops;
use crate::passes::scalar::{keep_scalar, scattering_kernels};
use crate::passes::stages::{lane_dependent_functions, run_in_stages, tangled_kernels};
use crate::target::{Quirk, Quirks};

/// What is best decided on the input, before the checks blur it. Functions keep their ids.
pub struct Workarounds {
    quirks: Quirks,
    may_have_votes: bool,
    scalar_kernels: Vec<Id>,
    /// The kernels that must keep their shape, whatever the quirks.
    fixed_kernels: FxHashSet<Id>,
}

impl Workarounds {
    pub fn plan(input: &Module, job: &Job<'_>) -> Self {
        // No driver with a quirk takes `OpAbortKHR`. The rewrite that lowers it will run these passes.
        let quirks = if job.keeps_aborts() { Quirks::NONE } else { job.target.quirks };
        let may_have_votes = job.options.checks.watches_items();
        let may_run_in_stages =
            quirks.has(Quirk::BarriersInStages) || (quirks.has(Quirk::TangledVotesInStages) && may_have_votes);
        let mut plan = Self { quirks, may_have_votes, scalar_kernels: Vec::new(), fixed_kernels: FxHashSet::default() };
        if quirks.has(Quirk::ScalarScatter) {
            plan.scalar_kernels = scattering_kernels(input);
        }
        if may_run_in_stages && !quirks.has(Quirk::StagesForAllLanes) {
            plan.fixed_kernels = lane_dependent_functions(input);
        }
        plan
    }

    pub fn keep_scalar(&self, module: Module) -> Result<Module> {
        keep_scalar(module, &self.scalar_kernels)
    }

    /// Gives the named kernels the shapes that the driver compiles right.
    pub fn reshape(&self, mut module: Module, names: &FxHashSet<String>, warnings: &mut Vec<String>) -> Result<Module> {
        let quirks = self.quirks;
        let kernels = self.functions_of(&module, names);
        if quirks.has(Quirk::GuardLoops) {
            module = guard_loops(module, &kernels)?;
        }
        if quirks.has(Quirk::BarriersInStages) {
            run_in_stages(module, kernels, quirks, warnings)
        } else if quirks.has(Quirk::TangledVotesInStages) && self.may_have_votes {
            let tangled = &tangled_kernels(&module) & &kernels;
            run_in_stages(module, tangled, quirks, warnings)
        } else {
            Ok(module)
        }
    }

    fn functions_of(&self, module: &Module, names: &FxHashSet<String>) -> FxHashSet<Id> {
        let mut entries: Vec<_> = module.entry_points().iter().collect();
        entries.retain(|entry| names.contains(&entry.name) && !self.fixed_kernels.contains(&entry.function));
        let namesakes = module.namesakes(entries.iter().copied());
        entries.iter().map(|entry| entry.function).chain(namesakes.map(|function| function.id)).collect()
    }
}
