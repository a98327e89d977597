//! A kernel of a checked program. Each launch goes to the twin in the build that suits it, and fits the device.

use std::sync::Arc;

use super::arguments::Arguments;
use super::dispatch::{Dispatch, Enqueue};
use super::fit::Misfit;
use super::launches::LAUNCHES;
use super::program::CheckedProgram;
use super::twin::{Refusal, Twin};
use crate::checks::CheckSet;
use crate::monitor::{Choice, Demand, Error, KernelChecks, LaunchRequest, Monitor};
use crate::opencl::calls::{Kernel, Program};

pub struct CheckedKernel {
    monitor: &'static Monitor,
    program: Arc<CheckedProgram>,
    /// Its place in the module's interface.
    number: usize,
    /// One for each build that it has run in.
    twins: Vec<Twin>,
    /// For the launches that have nothing to test, in which the program's own kernel runs.
    idle: Option<KernelChecks>,
    /// The sizes of group that some checks leave too few registers for.
    too_large: Vec<(CheckSet, [u64; 3], Misfit)>,
}

/// All that a launch is given.
struct Launch<'a, E> {
    arguments: &'a Arguments,
    dispatch: &'a Dispatch<'a>,
    enqueue: &'a E,
}

impl CheckedKernel {
    /// Nothing is built before the first launch.
    pub fn new(monitor: &'static Monitor, program: &Arc<CheckedProgram>, name: &str) -> Result<Self, Error> {
        let kernels = &program.builds.interface.kernels;
        let number = kernels.iter().position(|kernel| kernel.name == name).ok_or_else(|| program.lacks_kernel(name))?;
        program.builds.admit(&kernels[number])?;
        program.note_unchecked_libraries(monitor, name);
        Ok(Self { monitor, program: program.clone(), number, twins: Vec::new(), idle: None, too_large: Vec::new() })
    }

    /// Launches with as many checks as fit the device. After an error nothing has been enqueued.
    ///
    /// # Safety
    /// The arguments must suit the kernel's parameters.
    pub unsafe fn launch<'event>(
        &mut self,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        enqueue: impl Enqueue<'event>,
    ) -> Result<(), Error> {
        let launch = Launch { arguments, dispatch, enqueue: &enqueue };
        let request = &LaunchRequest { geometry: dispatch.geometry(), arguments: arguments.values() };
        let has_plain_kernel = dispatch.plain.is_some();
        let mut demand = Demand { kernel: self.number, request, has_plain_kernel, too_many: None };
        let mut misfits: Vec<(CheckSet, Misfit)> = Vec::new();
        loop {
            let choice = self.program.builds.for_launch(self.monitor, &*self.program, demand);
            let choice =
                choice.map_err(|error| misfits.last().map_or(error, |(_, it)| Error::Unsuitable(it.to_string())))?;
            if let (None, Some(plain)) = (&choice.build.binary, dispatch.plain) {
                return self.launch_plain(&choice, plain, request, &launch);
            }
            let monitor = self.monitor;
            // SAFETY: the caller's promise is the one that this needs.
            match unsafe { self.launch_in_any_size(&choice, demand, &launch) } {
                Ok(twin) => {
                    if let Some(&(wanted, misfit)) = misfits.first() {
                        self.twins[twin].checks.warn_of_fewer(monitor, wanted, misfit);
                    }
                    return Ok(());
                }
                Err(Refusal::Other(error)) => return Err(error),
                Err(Refusal::WantsBetterBuild) => {}
                Err(Refusal::Misfit(misfit)) => {
                    misfits.push((choice.build.checks, misfit));
                    demand.too_many = Some(choice.build.checks);
                }
            }
        }
    }

    fn launch_plain<'event>(
        &mut self,
        choice: &Choice<Program>,
        plain: &Kernel,
        request: &LaunchRequest<'_>,
        launch: &Launch<'_, impl Enqueue<'event>>,
    ) -> Result<(), Error> {
        let monitor = self.monitor;
        let checks = self.idle.get_or_insert_with(|| self.program.builds.adopt(monitor, choice, self.number));
        let facts = checks.begin(monitor, request);
        LAUNCHES.idle.launch(monitor, launch.dispatch.queue, &facts, || (launch.enqueue)(plain, &[]))?;
        if launch.dispatch.has_items() {
            checks.note_run(monitor);
        }
        Ok(())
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
        let Launch { arguments, dispatch, enqueue } = *launch;
        let checks = choice.build.checks;
        let geometry = &demand.request.geometry;
        let size = geometry.local.filter(|_| geometry.has_uniform_groups());
        let known = self.too_large.iter().find(|known| known.0 == checks && Some(known.1) == size);
        let (_, size, misfit) = match known {
            Some(&known) => known,
            None => {
                let number = self.twin_in(choice)?;
                let twin = &mut self.twins[number];
                // SAFETY: the caller's promise is the one that this needs.
                match (unsafe { twin.launch(arguments, dispatch, enqueue) }, size) {
                    (Err(Refusal::Misfit(_)), _) if twin.build.ask_for_better() => {
                        return Err(Refusal::WantsBetterBuild);
                    }
                    (Err(Refusal::Misfit(misfit)), Some(size))
                        if twin.limits.may_lack_registers(misfit, dispatch.local) =>
                    {
                        self.too_large.push((checks, size, misfit));
                        (checks, size, misfit)
                    }
                    (launched, _) => return launched.map(|()| number),
                }
            }
        };
        let sized = self.program.builds.for_group_size(self.monitor, &*self.program, demand, checks, size);
        let number = self.twin_in(&sized.ok_or(Refusal::Misfit(misfit))?)?;
        // SAFETY: the caller's promise is the one that this needs.
        unsafe { self.twins[number].launch(arguments, dispatch, enqueue) }.map(|()| number)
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
