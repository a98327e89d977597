//! A kernel of a checked program. Each launch goes to the twin in the build that suits it, and fits the device.

use std::sync::Arc;

use super::arguments::Arguments;
use super::dispatch::{Dispatch, Enqueue};
use super::fit::Misfit;
use super::launches::LAUNCHES;
use super::program::CheckedProgram;
use super::twin::{Refusal, Twin};
use crate::checks::CheckSet;
use crate::monitor::{Choice, Demand, Error, KernelChecks, LaunchRequest, Monitor, ZonePlan};
use crate::opencl::calls::{Kernel, Program};

pub struct CheckedKernel {
    monitor: &'static Monitor,
    program: Arc<CheckedProgram>,
    /// Its place in the module's interface.
    number: usize,
    /// One for each build that it has run in.
    twins: Vec<Twin>,
    /// For the launches that have nothing to test, in which the program's own kernel runs.
    idle: Vec<(CheckSet, KernelChecks)>,
    too_large: Vec<TooLarge>,
}

/// A size of group that some checks leave too few registers for.
#[derive(Clone, Copy)]
struct TooLarge {
    checks: CheckSet,
    size: [u64; 3],
    misfit: Misfit,
}

/// All that a launch is given.
struct Launch<'a, E> {
    arguments: &'a Arguments,
    dispatch: &'a Dispatch<'a>,
    zones: Option<&'a Arc<ZonePlan>>,
    enqueue: &'a E,
}

impl CheckedKernel {
    /// Nothing is built before the first launch.
    pub fn new(monitor: &'static Monitor, program: &Arc<CheckedProgram>, name: &str) -> Result<Self, Error> {
        let kernels = &program.builds.interface.kernels;
        let number = kernels.iter().position(|kernel| kernel.name == name).ok_or_else(|| program.lacks_kernel(name))?;
        program.builds.admit(&kernels[number])?;
        program.note_unchecked_libraries(monitor, name);
        Ok(Self {
            monitor,
            program: program.clone(),
            number,
            twins: Vec::new(),
            idle: Vec::new(),
            too_large: Vec::new(),
        })
    }

    /// Launches with as many checks as fit the device, and gives the zones that were planned. After an error nothing has
    /// been enqueued.
    ///
    /// # Safety
    /// The arguments must suit the kernel's parameters.
    pub unsafe fn launch<'event>(
        &mut self,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        enqueue: impl Enqueue<'event>,
    ) -> Result<Option<Arc<ZonePlan>>, Error> {
        let request = &arguments.request(dispatch.geometry());
        self.program.builds.note_signals(self.monitor, self.number);
        let zones = self.program.builds.plan_zones(self.monitor, self.number, request).map(Arc::new);
        let launch = Launch { arguments, dispatch, zones: zones.as_ref(), enqueue: &enqueue };
        let has_plain_kernel = dispatch.plain.is_some();
        let mut demand =
            Demand { kernel: self.number, request, zones: zones.as_deref(), has_plain_kernel, too_many: None };
        let mut misfits: Vec<(CheckSet, Misfit)> = Vec::new();
        let monitor = self.monitor;
        let checks = loop {
            let choice = match (self.program.builds.for_launch(monitor, &*self.program, demand), misfits.last()) {
                (Err(_), Some((_, misfit))) => return Err(Error::Unsuitable(misfit.to_string())),
                (choice, _) => choice?,
            };
            if let (None, Some(plain)) = (&choice.build.binary, dispatch.plain) {
                break self.launch_plain(&choice, plain, request, &launch)?;
            }
            // SAFETY: the caller's promise is the one that this needs.
            match unsafe { self.launch_in_any_size(&choice, demand, &launch) } {
                Ok(twin) => break &self.twins[twin].checks,
                Err(Refusal::Other(error)) => return Err(error),
                Err(Refusal::WantsBetterBuild) => {}
                Err(Refusal::Misfit(misfit)) => {
                    misfits.push((choice.build.checks, misfit));
                    demand.too_many = Some(choice.build.checks);
                }
            }
        };
        if let Some(&(wanted, misfit)) = misfits.first() {
            checks.warn_of_fewer(monitor, wanted, misfit);
        }
        Ok(zones)
    }

    fn launch_plain<'event>(
        &mut self,
        choice: &Choice<Program>,
        plain: &Kernel,
        request: &LaunchRequest<'_>,
        launch: &Launch<'_, impl Enqueue<'event>>,
    ) -> Result<&KernelChecks, Error> {
        let monitor = self.monitor;
        let known = self.idle.iter().position(|(checks, _)| *checks == choice.build.checks);
        let number = known.unwrap_or_else(|| {
            self.idle.push((choice.build.checks, self.program.builds.adopt(monitor, choice, self.number)));
            self.idle.len() - 1
        });
        let checks = &mut self.idle[number].1;
        let facts = checks.begin(monitor, request);
        LAUNCHES.idle.launch(monitor, launch.dispatch.queue, &facts, || (launch.enqueue)(plain, &[]))?;
        if launch.dispatch.has_items() {
            checks.note_run(monitor);
        }
        Ok(checks)
    }

    /// Launches with the chosen checks, in a build for the launch's size of group if that takes one. Gives the place of
    /// the twin that ran.
    ///
    /// # Safety
    /// As for `launch`.
    unsafe fn launch_in_any_size<'event>(
        &mut self,
        choice: &Choice<Program>,
        demand: Demand<'_>,
        launch: &Launch<'_, impl Enqueue<'event>>,
    ) -> Result<usize, Refusal> {
        let Launch { arguments, dispatch, zones, enqueue } = *launch;
        let checks = choice.build.checks;
        let geometry = &demand.request.geometry;
        let size = geometry.local.filter(|_| geometry.has_uniform_groups());
        let known = self.too_large.iter().find(|known| known.checks == checks && Some(known.size) == size);
        let TooLarge { size, misfit, .. } = if let Some(&known) = known {
            known
        } else {
            let number = self.twin_in(choice)?;
            let twin = &mut self.twins[number];
            // SAFETY: the caller's promise is the one that this needs.
            let launched = unsafe { twin.launch(arguments, dispatch, zones, enqueue) };
            let Err(Refusal::Misfit(misfit)) = launched else { return launched.map(|()| number) };
            if twin.build.ask_for_better() {
                return Err(Refusal::WantsBetterBuild);
            }
            let size = size.filter(|_| twin.limits.may_lack_registers(misfit, dispatch.local));
            let found = TooLarge { checks, size: size.ok_or(Refusal::Misfit(misfit))?, misfit };
            self.too_large.push(found);
            found
        };
        let sized = self.program.builds.for_group_size(self.monitor, &*self.program, demand, checks, size);
        let number = self.twin_in(&sized.ok_or(Refusal::Misfit(misfit))?)?;
        // SAFETY: the caller's promise is the one that this needs.
        unsafe { self.twins[number].launch(arguments, dispatch, zones, enqueue) }.map(|()| number)
    }

    /// The place among the twins of the one in this build, which must have a binary.
    fn twin_in(&mut self, choice: &Choice<Program>) -> Result<usize, Refusal> {
        let build = &choice.build;
        if let Some(known) = self.twins.iter().position(|twin| Arc::ptr_eq(&twin.build, build)) {
            return Ok(known);
        }
        let binary = build.binary.as_ref().expect("only a launch with a plain kernel gets a build without a binary");
        let checks = self.program.builds.adopt(self.monitor, choice, self.number);
        let twin = Twin::new(self.monitor, &self.program, build.clone(), checks, binary);
        self.twins.push(twin.map_err(|error| Refusal::Other(error.into()))?);
        Ok(self.twins.len() - 1)
    }
}
