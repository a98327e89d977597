//! Chooses the kernels for the passes that a driver's quirks ask for. Those run last.

use rustc_hash::FxHashSet;
use spirv::Capability;

use crate::analysis::Analysis;
use crate::edit::{forbid_contraction, keep_scalar};
use crate::error::Result;
use crate::ir::{Id, Module, Revision};
use crate::passes::dead_returns::drop_dead_returns;
use crate::passes::instrument::Job;
use crate::passes::loop_guard::guard_loops;
use crate::passes::scalar::{kernels_that_halt_midway, scattering_kernels};
use crate::passes::searches::Searches;
use crate::passes::stages::{gathering_functions, lane_dependent_functions, run_in_stages, tangled_kernels};
use crate::target::{Quirk, Quirks};

/// What is best decided on the input, before the checks blur it. Functions keep their ids.
pub struct Workarounds {
    quirks: Quirks,
    may_have_votes: bool,
    minds_dead_returns: bool,
    scalar_kernels: Vec<Id>,
    unfused_kernels: Vec<Id>,
    /// The kernels that must keep their shape, whatever the quirks.
    fixed_kernels: FxHashSet<Id>,
}

impl Workarounds {
    pub fn plan(input: &Analysis<'_>, job: &Job<'_>) -> Self {
        // No OpenCL driver with a quirk takes `OpAbortKHR`. The rewrite that lowers it will run these passes.
        let quirks = if job.keeps_aborts() { Quirks::NONE } else { job.target.quirks };
        let may_have_votes = job.options.checks.watches_items();
        let may_run_in_stages =
            quirks.has(Quirk::BarriersInStages) || (quirks.has(Quirk::TangledVotesInStages) && may_have_votes);
        // A driver removes dead blocks itself from any function that it may optimise.
        let minds_dead_returns =
            quirks.has(Quirk::NoDeadReturns) && input.module.has_capability(Capability::OptNoneEXT as u32);
        let mut plan = Self {
            quirks,
            may_have_votes,
            minds_dead_returns,
            scalar_kernels: Vec::new(),
            unfused_kernels: Vec::new(),
            fixed_kernels: FxHashSet::default(),
        };
        if quirks.has(Quirk::FuseAcrossStatements) && job.options.checks.watches_items() {
            // Such checks change the code so much that the driver would fuse other products than in the plain build.
            plan.unfused_kernels = input.module.entry_points().iter().map(|entry| entry.function).collect();
        }
        if let Some(variant) = job.variant
            && variant.stays_scalar
            && let Some(entry) = input.module.entry_points().iter().find(|entry| entry.name == variant.kernel)
        {
            plan.scalar_kernels.push(entry.function);
        }
        if quirks.has(Quirk::ScalarScatter) {
            plan.add_scalar(scattering_kernels(input));
        }
        if may_run_in_stages && !quirks.has(Quirk::StagesForAllLanes) {
            plan.fixed_kernels = lane_dependent_functions(input);
        }
        plan
    }

    /// Adds what only shows once the checks are in.
    pub fn note_checks(&mut self, checked: &mut Revision, job: &Job<'_>, searches: &Searches) -> Result<()> {
        if job.is_tuned_by(Quirk::ScalarBesideReports) {
            self.add_scalar(kernels_that_halt_midway(checked.module()?, |function| searches.has_loop_in(function)));
        }
        Ok(())
    }

    fn add_scalar(&mut self, mut kernels: Vec<Id>) {
        kernels.retain(|kernel| !self.scalar_kernels.contains(kernel));
        self.scalar_kernels.extend(kernels);
    }

    pub fn add_hints(&self, module: &mut Revision) {
        keep_scalar(module, &self.scalar_kernels);
        forbid_contraction(module, &self.unfused_kernels);
    }

    /// Gives the kernels the shapes that the driver compiles right. `has_changed` picks them by their names.
    pub fn reshape(
        &self,
        module: &mut Revision,
        has_changed: impl Fn(&str) -> bool,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let quirks = self.quirks;
        let stages_all = quirks.has(Quirk::BarriersInStages);
        let stages_tangled = quirks.has(Quirk::TangledVotesInStages) && self.may_have_votes;
        if !(quirks.has(Quirk::GuardLoops) || stages_all || stages_tangled) {
            return Ok(());
        }
        let kernels = self.functions_of(module.module()?, has_changed);
        let gathering = gathering_functions(module.module()?);
        if quirks.has(Quirk::GuardLoops) {
            module.edit(|module| guard_loops(module, &(&kernels - &gathering)))?;
        }
        if stages_all {
            run_in_stages(module, kernels, &gathering, quirks, warnings)?;
        } else if stages_tangled {
            let tangled = &tangled_kernels(module.module()?, &gathering) & &kernels;
            run_in_stages(module, tangled, &gathering, quirks, warnings)?;
        }
        Ok(())
    }

    /// This must follow all passes that change the shape of a function.
    pub fn tidy(&self, module: &mut Revision) -> Result<()> {
        if self.minds_dead_returns {
            module.edit(|module| Ok(drop_dead_returns(module)))?;
        }
        Ok(())
    }

    fn functions_of(&self, module: &Module, has_changed: impl Fn(&str) -> bool) -> FxHashSet<Id> {
        let mut entries: Vec<_> = module.entry_points().iter().collect();
        entries.retain(|entry| has_changed(&entry.name) && !self.fixed_kernels.contains(&entry.function));
        let namesakes = module.namesakes(entries.iter().copied());
        entries.iter().map(|entry| entry.function).chain(namesakes.map(|function| function.id)).collect()
    }
}
