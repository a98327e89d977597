//! Launches a kernel of one checked build, with a fresh launch block and fresh shadows.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use opencl_sys::CL_RUNNING;

use super::arena::Bits;
use super::arguments::{Arguments, Version};
use super::dispatch::{Dispatch, Enqueue};
use super::fit::{Limits, Misfit};
use super::launches::{Enqueued, LAUNCHES};
use super::program::CheckedProgram;
use super::scratch::{Scratch, Turn};
use crate::monitor::{
    Build, Error, KernelChecks, LaunchDevice, LaunchFacts, LaunchMemory, LaunchRequest, Monitor, Prepared, Reporting,
    ScratchSize, Trace, ZonePlan, printing,
};
use crate::opencl::calls::{Buffer, CallError, Event, Kernel, Program, Value};
use crate::report::{Cause, Note};

pub struct Twin {
    monitor: &'static Monitor,
    program: Arc<CheckedProgram>,
    pub build: Arc<Build<Program>>,
    pub checks: KernelChecks,
    kernel: Kernel,
    /// The arguments that `kernel` has.
    applied: Version,
    /// The block of a kernel without tests, which is set once.
    _idle_block: Option<Buffer>,
    pub limits: Limits,
}

/// Why a launch was not enqueued.
pub enum Refusal {
    Misfit(Misfit),
    /// It has not fitted in a quick build, and is to be tried again.
    WantsBetterBuild,
    Other(Error),
}

impl Twin {
    pub fn new(
        monitor: &'static Monitor,
        program: &Arc<CheckedProgram>,
        build: Arc<Build<Program>>,
        checks: KernelChecks,
        binary: &Program,
    ) -> Result<Self, CallError> {
        let mut kernel = binary.kernel(&checks.facts.signature.name)?;
        let idle_block = checks.idle_block().map(|bytes| program.context.buffer(&bytes)).transpose()?;
        if let Some(block) = &idle_block {
            // SAFETY: the hosted rewrite gave every kernel this parameter.
            unsafe { kernel.set(checks.first_hidden_argument(), Value::Buffer(block)) }?;
        }
        Ok(Twin {
            monitor,
            program: program.clone(),
            build,
            checks,
            limits: Limits::of(&kernel, program.device),
            kernel,
            applied: Version::default(),
            _idle_block: idle_block,
        })
    }

    /// # Safety
    /// The arguments must suit the kernel's parameters.
    pub unsafe fn launch<'event>(
        &mut self,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        zones: Option<&Arc<ZonePlan>>,
        enqueue: &impl Enqueue<'event>,
    ) -> Result<(), Refusal> {
        // SAFETY: the caller's promise holds for each build, since all have the kernel's own parameters.
        unsafe { arguments.apply(self.monitor, &mut self.kernel, &mut self.applied) }
            .map_err(|error| Refusal::Other(error.into()))?;
        if let Some(misfit) = self.limits.foresee(&self.kernel, dispatch.plain, dispatch.local) {
            return Err(Refusal::Misfit(misfit));
        }
        let request = arguments.request(dispatch.geometry());
        let Prepared { facts, reporting } = self.prepare(&request, dispatch, zones);
        let launched = match &reporting {
            Reporting::Idle => self.launch_idle(dispatch, &facts, enqueue),
            Reporting::Printed => self.launch_printing(dispatch, facts, enqueue),
            Reporting::Records(memory) if memory.is_needless && self.plain(dispatch).is_some() => {
                self.launch_idle(dispatch, &facts, enqueue)
            }
            Reporting::Records(memory) => self.launch_recording(dispatch, facts, memory, enqueue),
        };
        if let Reporting::Records(memory) = reporting {
            self.checks.recycle(memory);
        }
        launched.map_err(|error| match self.limits.explain(&error, dispatch.local) {
            Some(misfit) => Refusal::Misfit(misfit),
            None => Refusal::Other(error),
        })
    }

    /// Tells the build how long the launch runs, if it wants to know. A launch that cannot be timed still counts by
    /// its size.
    fn time(&self, launch: &Event) {
        if !self.build.is_timed {
            return;
        }
        let started = Arc::new(OnceLock::new());
        let start = started.clone();
        let build = Arc::downgrade(&self.build);
        let _ = launch.when(CL_RUNNING, move |_| _ = start.set(Instant::now()));
        let _ = launch.when_done(move |_| {
            if let Some(build) = build.upgrade() {
                build.add_time(started.get().map(Instant::elapsed).unwrap_or_default());
            }
        });
    }

    fn prepare(
        &mut self,
        request: &LaunchRequest<'_>,
        dispatch: &Dispatch<'_>,
        zones: Option<&Arc<ZonePlan>>,
    ) -> Prepared {
        let monitor = self.monitor;
        let program = &*self.program;
        let mut device = LaunchDevice {
            facts: &program.builds.subject.device,
            context: program.context.id(),
            reads_host_memory: program.blocks.are_shared(),
            subgroup_size: None,
            new_bits: &|count| program.new_bits(monitor, count),
        };
        if self.checks.needs_subgroup_size() {
            device.subgroup_size = self.kernel.sub_group_size(program.device, dispatch.local);
        }
        self.checks.prepare(monitor, &device, request, zones)
    }

    fn launch_idle<'event>(
        &mut self,
        dispatch: &Dispatch<'_>,
        facts: &LaunchFacts,
        enqueue: impl Enqueue<'event>,
    ) -> Result<(), Error> {
        // With nothing to test, the program's own kernel is both the fastest and the most faithful.
        let kernel = self.plain(dispatch).unwrap_or(&self.kernel);
        LAUNCHES.idle.launch(self.monitor, dispatch.queue, facts, || enqueue(kernel, &[]))?;
        self.note_run(dispatch);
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
        self.time(done);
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
        self.time(done);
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
        let most_bytes = self.program.builds.subject.device.shadow_budget(&self.monitor.settings);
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
