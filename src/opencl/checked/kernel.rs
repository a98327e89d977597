//! Launches a kernel of a checked program, with a fresh launch block and fresh shadows.

use std::sync::Arc;

use super::arena::Bits;
use super::arguments::{Arguments, Version};
use super::launches::{Enqueued, LAUNCHES};
use super::program::CheckedProgram;
use crate::monitor::{
    Build, Error, Geometry, KernelChecks, LaunchDevice, LaunchFacts, LaunchMemory, LaunchRequest, Monitor, Prepared,
    Reporting, Trace, printing,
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
    /// Since OpenCL 2.1 a launch may be empty.
    fn has_items(&self) -> bool {
        !self.global.is_empty() && !self.global.contains(&0)
    }
}

/// Puts the kernel that it is given in the dispatch's queue, after the dispatch's wait list and the events that it is
/// given. Its caller keeps the launch's event.
pub trait Enqueue<'event>: FnOnce(&Kernel, &[Event]) -> Result<&'event Event, CallError> {}

impl<'event, F: FnOnce(&Kernel, &[Event]) -> Result<&'event Event, CallError>> Enqueue<'event> for F {}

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
}

/// The memory for the shadows of a launch. It must live until the launch is enqueued.
struct Scratch {
    _buffer: Buffer,
    /// The events after which the shadows are zero.
    zeroed: Vec<Event>,
}

impl CheckedKernel {
    pub fn new(monitor: &'static Monitor, program: &Arc<CheckedProgram>, name: &str) -> Result<Self, Error> {
        let builds = &program.builds;
        let signature = builds.interface.kernel(name).ok_or_else(|| program.lacks_kernel())?;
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
            kernel,
            applied: Version::default(),
            _idle_block: idle_block,
            siblings: Vec::new(),
        })
    }

    /// The local memory that the kernel itself declares. Call this before any launch.
    pub fn own_local_memory(&self) -> Result<u64, CallError> {
        self.kernel.local_memory(self.program.device)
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
        let geometry = Geometry::new(dispatch.global, dispatch.offset, dispatch.local);
        let request = LaunchRequest { geometry, arguments: arguments.values() };
        let chosen = match self.sibling_for(&request) {
            Some(number) => &mut self.siblings[number].1,
            None => self,
        };
        // SAFETY: the caller's promise holds for a variant too, which has the same parameters.
        unsafe { arguments.apply(chosen.monitor, &mut chosen.kernel, &mut chosen.applied) }?;
        let Prepared { facts, reporting } = chosen.prepare(&request, dispatch);
        match reporting {
            Reporting::Idle => chosen.launch_idle(dispatch, &facts, enqueue),
            Reporting::Printed => chosen.launch_printing(dispatch, facts, enqueue),
            Reporting::Records(memory) => chosen.launch_recording(dispatch, facts, &memory, enqueue),
        }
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
        let program = &*self.program;
        let mut device = LaunchDevice {
            facts: &program.builds.device,
            context: program.context.id(),
            subgroup_size: None,
            new_bits: &|count| program.new_bits(count),
        };
        if self.checks.needs_subgroup_size() {
            device.subgroup_size = self.kernel.sub_group_size(program.device, dispatch.local);
        }
        self.checks.prepare(self.monitor, &device, request)
    }

    fn launch_idle<'event>(
        &mut self,
        dispatch: &Dispatch<'_>,
        facts: &LaunchFacts,
        enqueue: impl Enqueue<'event>,
    ) -> Result<(), Error> {
        let entry = self.monitor.ledger.enter(facts, Trace::Idle);
        // With nothing to test, the program's own kernel is both the fastest and the most faithful.
        let kernel = match dispatch.plain {
            Some(plain) if !self.program.builds.has_own_state() => plain,
            _ => &self.kernel,
        };
        let done = enqueue(kernel, &[])?;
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
        let block = self.program.blocks.filled(&monitor.ledger, &memory.block, memory.area)?;
        // SAFETY: the hosted rewrite gave every kernel this parameter.
        unsafe { self.kernel.set(self.checks.first_hidden_argument(), block.as_argument()) }?;
        let scratch = memory.scratch_bytes.map(|size| self.set_scratch(dispatch, &facts, size as usize)).transpose()?;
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
        let zeroed = scratch.as_ref().map_or(&[][..], |scratch| &scratch.zeroed);
        let done = enqueue(&self.kernel, zeroed).inspect_err(|_| stop_listening())?;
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

    /// The scratch buffer's fill waits as the launch does, so that a driver need not find memory for all queued
    /// launches at once.
    fn set_scratch(&mut self, dispatch: &Dispatch<'_>, facts: &LaunchFacts, size: usize) -> Result<Scratch, CallError> {
        let bits = || facts.followed.iter().map(|followed| Bits::of(&*followed.bits));
        let buffer = self.program.context.unwritten_buffer(size)?;
        let arena = bits().next().map_or(&buffer, Bits::buffer);
        for (index, hidden) in (self.checks.first_hidden_argument() + 1..).zip([&buffer, arena]) {
            // SAFETY: a kernel that takes a scratch buffer has these two parameters.
            unsafe { self.kernel.set(index, Value::Buffer(hidden)) }?;
        }
        let mut zeroed = vec![dispatch.queue.zero(&buffer, 0..size, dispatch.after)?];
        zeroed.extend(bits().filter_map(Bits::zeroed).cloned());
        Ok(Scratch { _buffer: buffer, zeroed })
    }

    fn note_run(&mut self, dispatch: &Dispatch<'_>) {
        if dispatch.has_items() {
            self.checks.note_run(self.monitor);
        }
    }
}
