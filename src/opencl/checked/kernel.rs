//! Launches a kernel of a checked program, with a fresh launch block and fresh shadows.

use std::sync::Arc;

use super::arena::Bits;
use super::arguments::{Arguments, Version};
use super::fit::{Limits, Misfit};
use super::launches::{Enqueued, LAUNCHES};
use super::program::CheckedProgram;
use super::scratch::{Scratch, Turn};
use crate::monitor::{
    Build, Error, Geometry, KernelChecks, LaunchDevice, LaunchFacts, LaunchMemory, LaunchRequest, Monitor, Prepared,
    Reporting, ScratchSize, Trace, printing,
};
use crate::opencl::calls::{Buffer, CallError, Event, Kernel, Program, Queue, Value};
use crate::report::{Cause, Note};

/// A launch's geometry, and its place among the program's other commands.
pub struct Dispatch<'a> {
    pub queue: &'a Queue,
    /// One size for each dimension. Like the others, it is as the program gave it, and may be invalid.
    pub global: &'a [usize],
    /// This is empty for no offset.
    pub offset: &'a [usize],
    /// This is empty if the driver chooses.
    pub local: &'a [usize],
    /// The program's wait list.
    pub after: &'a [Event],
    /// The program's own kernel with the same arguments, if there is one.
    pub plain: Option<&'a Kernel>,
}

impl Dispatch<'_> {
    fn geometry(&self) -> Geometry {
        Geometry::new(self.global, self.offset, self.local)
    }

    /// Since OpenCL 2.1 a launch may be empty.
    fn has_items(&self) -> bool {
        !self.global.is_empty() && !self.global.contains(&0)
    }
}

/// Puts the kernel that it is given in the dispatch's queue, after the dispatch's wait list and the events that it is
/// given. Its caller keeps the launch's event. After a failure it may be called again.
pub trait Enqueue<'event>: Fn(&Kernel, &[Event]) -> Result<&'event Event, CallError> {}

impl<'event, F: Fn(&Kernel, &[Event]) -> Result<&'event Event, CallError>> Enqueue<'event> for F {}

pub struct CheckedKernel {
    monitor: &'static Monitor,
    program: Arc<CheckedProgram>,
    checks: KernelChecks,
    kernel: Kernel,
    /// The arguments that `kernel` has.
    applied: Version,
    /// The block of a kernel without tests, which is set once.
    _idle_block: Option<Buffer>,
    /// This kernel in each variant that it has run in.
    siblings: Vec<(Arc<Build<Program>>, CheckedKernel)>,
    limits: Limits,
    /// This kernel as built for each size of group that has been too large for it.
    sized: Vec<([u64; 3], CheckedKernel)>,
    /// This kernel with fewer checks, once a launch has not fitted the device.
    fewer: Option<Box<CheckedKernel>>,
}

/// Why a launch was not enqueued.
enum Refusal {
    Misfit(Misfit),
    Other(Error),
}

impl CheckedKernel {
    pub fn new(monitor: &'static Monitor, program: &Arc<CheckedProgram>, name: &str) -> Result<Self, Error> {
        let builds = &program.builds;
        let signature = builds.interface.kernel(name).ok_or_else(|| program.lacks_kernel(name))?;
        let choice = builds.for_kernel(monitor, &**program, signature)?;
        let mut kernel = Self::in_build(monitor, program, choice.build, choice.build.kernel(monitor, signature))?;
        builds.adopt(monitor, &choice, &mut kernel.checks);
        program.note_unchecked_libraries(monitor, name);
        Ok(kernel)
    }

    fn in_build(
        monitor: &'static Monitor,
        program: &Arc<CheckedProgram>,
        build: &Build<Program>,
        checks: KernelChecks,
    ) -> Result<Self, CallError> {
        let mut kernel = build.binary.kernel(&checks.facts.signature.name)?;
        let idle_block = checks.idle_block().map(|bytes| program.context.buffer(&bytes)).transpose()?;
        if let Some(block) = &idle_block {
            // SAFETY: the hosted rewrite gave every kernel this parameter.
            unsafe { kernel.set(checks.first_hidden_argument(), Value::Buffer(block)) }?;
        }
        Ok(CheckedKernel {
            monitor,
            program: program.clone(),
            checks,
            limits: Limits::of(&kernel, program.device),
            sized: Vec::new(),
            fewer: None,
            kernel,
            applied: Version::default(),
            _idle_block: idle_block,
            siblings: Vec::new(),
        })
    }

    /// After an error nothing has been enqueued.
    ///
    /// # Safety
    /// The arguments must suit the kernel's parameters.
    pub unsafe fn launch<'event>(
        &mut self,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        enqueue: impl Enqueue<'event>,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise is the one that this needs.
        unsafe { self.launch_fitting(arguments, dispatch, &enqueue) }
    }

    /// Launches with as many checks as fit the device.
    ///
    /// # Safety
    /// As for `launch`.
    unsafe fn launch_fitting<'event>(
        &mut self,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        enqueue: &impl Enqueue<'event>,
    ) -> Result<(), Error> {
        let geometry = dispatch.geometry();
        let misfit = loop {
            let sized = self.sized.iter().position(|&(size, _)| Some(size) == geometry.local);
            let kernel = match sized {
                Some(number) if geometry.has_uniform_groups() => &mut self.sized[number].1,
                _ => &mut *self,
            };
            // SAFETY: the caller's promise holds for each build, since all have the kernel's own parameters.
            let misfit = match unsafe { kernel.launch_as_built(arguments, dispatch, enqueue) } {
                Ok(()) => return Ok(()),
                Err(Refusal::Other(error)) => return Err(error),
                Err(Refusal::Misfit(misfit)) => misfit,
            };
            if sized.is_some() || !self.limits.may_lack_registers(misfit, dispatch.local) {
                break misfit;
            }
            let Some(fitted) = self.for_group_size(&geometry) else { break misfit };
            self.sized.push(fitted);
        };
        if self.fewer.is_none()
            && let Some(build) = self.program.builds.with_fewer_checks(self.monitor, &*self.program, &self.checks)
        {
            let checks = build.kernel(self.monitor, &self.checks.facts.signature);
            self.fewer = Some(Box::new(Self::in_build(self.monitor, &self.program, build, checks)?));
        }
        let Some(fewer) = &mut self.fewer else { return Err(Error::Unsuitable(misfit.to_string())) };
        // SAFETY: the caller's promise holds for each build, since all have the kernel's own parameters.
        unsafe { fewer.launch_fitting(arguments, dispatch, enqueue) }?;
        self.checks.warn_of_fewer(self.monitor, &fewer.checks, misfit);
        Ok(())
    }

    fn for_group_size(&self, geometry: &Geometry) -> Option<([u64; 3], Self)> {
        let build = self.program.builds.for_group_size(self.monitor, &*self.program, &self.checks, geometry)?;
        let checks = build.kernel(self.monitor, &self.checks.facts.signature);
        Some((geometry.local?, Self::in_build(self.monitor, &self.program, &build, checks).ok()?))
    }

    /// # Safety
    /// As for `launch`.
    unsafe fn launch_as_built<'event>(
        &mut self,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        enqueue: &impl Enqueue<'event>,
    ) -> Result<(), Refusal> {
        let request = LaunchRequest { geometry: dispatch.geometry(), arguments: arguments.values() };
        let chosen = match self.sibling_for(&request) {
            Some(number) => &mut self.siblings[number].1,
            None => self,
        };
        // SAFETY: the caller's promise holds for a variant too, which has the same parameters.
        unsafe { arguments.apply(chosen.monitor, &mut chosen.kernel, &mut chosen.applied) }
            .map_err(|error| Refusal::Other(error.into()))?;
        if let Some(misfit) = chosen.limits.foresee(&chosen.kernel, dispatch.plain, dispatch.local) {
            return Err(Refusal::Misfit(misfit));
        }
        let Prepared { facts, reporting } = chosen.prepare(&request, dispatch);
        let launched = match reporting {
            Reporting::Idle => chosen.launch_idle(dispatch, &facts, enqueue),
            Reporting::Printed => chosen.launch_printing(dispatch, facts, enqueue),
            Reporting::Records(memory) if memory.is_needless && chosen.plain(dispatch).is_some() => {
                chosen.launch_idle(dispatch, &facts, enqueue)
            }
            Reporting::Records(memory) => chosen.launch_recording(dispatch, facts, &memory, enqueue),
        };
        launched.map_err(|error| match chosen.limits.explain(&error, dispatch.local) {
            Some(misfit) => Refusal::Misfit(misfit),
            None => Refusal::Other(error),
        })
    }

    /// The place among the siblings of this kernel without the tests that the launch cannot fail.
    fn sibling_for(&mut self, request: &LaunchRequest<'_>) -> Option<usize> {
        let build = self.program.builds.variant(self.monitor, &*self.program, &self.checks, request)?;
        if let Some(number) = self.siblings.iter().position(|(known, _)| Arc::ptr_eq(known, &build)) {
            return Some(number);
        }
        let checks = build.kernel(self.monitor, &self.checks.facts.signature);
        let sibling = Self::in_build(self.monitor, &self.program, &build, checks).ok()?;
        self.siblings.push((build, sibling));
        Some(self.siblings.len() - 1)
    }

    fn prepare(&mut self, request: &LaunchRequest<'_>, dispatch: &Dispatch<'_>) -> Prepared {
        let monitor = self.monitor;
        let program = &*self.program;
        let mut device = LaunchDevice {
            facts: &program.builds.device,
            context: program.context.id(),
            reads_host_memory: program.blocks.are_shared(),
            subgroup_size: None,
            new_bits: &|count| program.new_bits(monitor, count),
        };
        if self.checks.needs_subgroup_size() {
            device.subgroup_size = self.kernel.sub_group_size(program.device, dispatch.local);
        }
        self.checks.prepare(monitor, &device, request)
    }

    fn launch_idle<'event>(
        &mut self,
        dispatch: &Dispatch<'_>,
        facts: &LaunchFacts,
        enqueue: impl Enqueue<'event>,
    ) -> Result<(), Error> {
        let entry = self.monitor.ledger.enter(facts, Trace::Idle);
        // With nothing to test, the program's own kernel is both the fastest and the most faithful.
        let done = enqueue(self.plain(dispatch).unwrap_or(&self.kernel), &[])?;
        self.note_run(dispatch);
        if let Some(entry) = entry {
            LAUNCHES.idle.add(dispatch.queue, &facts.kernel, done.clone(), entry);
        }
        Ok(())
    }

    fn launch_printing<'event>(
        &mut self,
        dispatch: &Dispatch<'_>,
        facts: LaunchFacts,
        enqueue: impl Enqueue<'event>,
    ) -> Result<(), Error> {
        let monitor = self.monitor;
        let facts = Arc::new(facts);
        printing::begin(monitor, &facts).map_err(Error::Output)?;
        let entry = monitor.ledger.enter(&facts, Trace::Printed);
        let dependencies = LAUNCHES.dependencies(monitor, dispatch.queue);
        let done = enqueue(&self.kernel, &[]).inspect_err(|_| printing::end(monitor))?;
        self.note_run(dispatch);
        let dependencies = dependencies.with_wait_list(monitor, dispatch.after);
        LAUNCHES.watch(monitor, dispatch.queue, Enqueued { facts, done, records: None, entry, dependencies });
        Ok(())
    }

    fn launch_recording<'event>(
        &mut self,
        dispatch: &Dispatch<'_>,
        facts: LaunchFacts,
        memory: &LaunchMemory,
        enqueue: impl Enqueue<'event>,
    ) -> Result<(), Error> {
        let monitor = self.monitor;
        let block = self.program.blocks.filled(&monitor.ledger, dispatch.queue, &memory.block, memory.area)?;
        // SAFETY: the hosted rewrite gave every kernel this parameter.
        unsafe { self.kernel.set(self.checks.first_hidden_argument(), block.as_argument()) }?;
        let turn = Turn {
            queue: dispatch.queue,
            after: dispatch.after,
            may_be_held_back: monitor.user_events.may_hold_back(),
        };
        let scratch = memory.scratch.map(|size| self.set_scratch(turn, &facts, size)).transpose()?;
        let entry = monitor.ledger.enter(&facts, block.trace());
        let dependencies = LAUNCHES.dependencies(monitor, dispatch.queue);
        let facts = Arc::new(facts);
        let prints = facts.kernel.prints_reports();
        if prints {
            printing::begin(monitor, &facts).map_err(Error::Output)?;
        }
        let stop_listening = || {
            if prints {
                printing::end(monitor);
            }
        };
        let mut ready = scratch.as_ref().map(|scratch| scratch.ready.clone()).unwrap_or_default();
        ready.extend(block.upload().cloned());
        let done = enqueue(&self.kernel, &ready).inspect_err(|_| stop_listening())?;
        if let Some(scratch) = scratch {
            self.program.scratch.give_back(scratch, turn, done);
        }
        self.note_run(dispatch);
        match block.read_after(dispatch.queue, done) {
            Ok(records) => {
                let dependencies = dependencies.with_wait_list(monitor, dispatch.after);
                let launch = Enqueued { facts, done, records: Some(records), entry, dependencies };
                LAUNCHES.watch(monitor, dispatch.queue, launch);
            }
            Err(error) => {
                stop_listening();
                let message = format!("a launch of `{}` could not report: {error}", facts.kernel.name);
                monitor.note(Note::lapse(Cause::UnreportedLaunch, message));
            }
        }
        Ok(())
    }

    fn set_scratch(&mut self, turn: Turn<'_>, facts: &LaunchFacts, size: ScratchSize) -> Result<Scratch, CallError> {
        let bits = || facts.followed.iter().map(|followed| Bits::of(&*followed.bits));
        let most_bytes = self.program.builds.device.shadow_budget(&self.monitor.settings);
        let mut scratch = self.program.scratch.lend(turn, size, most_bytes)?;
        let arena = bits().next().map_or(scratch.buffer(), Bits::buffer);
        for (index, hidden) in (self.checks.first_hidden_argument() + 1..).zip([scratch.buffer(), arena]) {
            // SAFETY: a kernel that takes a scratch buffer has these two parameters.
            unsafe { self.kernel.set(index, Value::Buffer(hidden)) }?;
        }
        scratch.ready.extend(bits().filter_map(Bits::zeroed).cloned());
        Ok(scratch)
    }

    /// The program's own kernel, if it may run in this one's place.
    fn plain<'d>(&self, dispatch: &Dispatch<'d>) -> Option<&'d Kernel> {
        dispatch.plain.filter(|_| !self.program.builds.has_own_state())
    }

    fn note_run(&mut self, dispatch: &Dispatch<'_>) {
        if dispatch.has_items() {
            self.checks.note_run(self.monitor);
        }
    }
}
