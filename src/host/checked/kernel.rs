//! Launches a kernel of a checked program, with a fresh launch block.

use std::collections::BTreeMap;
use std::sync::Arc;

use opencl_sys::{CL_KERNEL_EXEC_INFO_SVM_PTRS, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL};

use super::launches::Launches;
use super::program::Route;
use super::wording::{KernelFacts, LaunchFacts};
use super::{CheckedProgram, Contents, Monitor};
use crate::abi::launch_block::{Extent, LaunchBlock};
use crate::host::Error;
use crate::host::cl::{Buffer, CallError, Download, Event, Kernel, Queue, Value};
use crate::report::{Note, Unchecked};

/// All that the host has set on a kernel.
#[derive(Clone, Default)]
pub struct Arguments {
    pub bindings: BTreeMap<usize, Binding>,
    /// The values given to `clSetKernelExecInfo`.
    pub exec_info: BTreeMap<u32, Vec<u8>>,
}

#[derive(Clone)]
pub struct Binding {
    pub value: Value,
    /// In bytes, for a buffer or local memory.
    pub size: Option<u64>,
    /// For a buffer: the memory that it is a part of, and its offset in that.
    pub memory: Option<(Arc<Contents>, u64)>,
}

/// A launch's geometry, and its place among the program's other commands.
#[allow(dead_code)]
pub struct Dispatch<'a> {
    /// One size for each dimension. Like the others, it is as the program gave it, and may be invalid.
    pub global: &'a [usize],
    /// Empty for no offset.
    pub offset: &'a [usize],
    /// Empty if the driver chooses.
    pub local: &'a [usize],
    /// The program's wait list.
    pub after: &'a [Event],
}

impl Arguments {
    /// For a launch whose writes are not followed: all that it can reach counts as written.
    pub fn write_all(&self, monitor: &Monitor) {
        if monitor.follows_writes() {
            let buffers = self.bindings.values().filter_map(|binding| binding.memory.as_ref());
            buffers.for_each(|(contents, _)| contents.write_all());
            monitor.allocations().write_all();
        }
    }
}

pub struct CheckedKernel {
    monitor: &'static Monitor,
    program: Arc<CheckedProgram>,
    kernel: Kernel,
    route: Route,
    facts: Arc<KernelFacts>,
    /// What to note of it, once it has really run.
    first_launch: Option<Note>,
}

impl CheckedKernel {
    pub fn new(monitor: &'static Monitor, program: &Arc<CheckedProgram>, name: &str) -> Result<Self, Error> {
        let signature =
            program.interface.kernel(name).ok_or_else(|| Error::Unsuitable("its SPIR-V lacks it".into()))?;
        let build = program.build(monitor)?;
        let facts = Arc::new(KernelFacts::new(signature.clone(), build.sites.clone()));
        let left_out = (build.route == Route::Records).then(|| monitor.settings.leaves_out(name)).flatten();
        let first_launch = Some(match left_out {
            Some(reason) => Note::Unchecked(Unchecked { kernel: facts.name.clone(), reason: reason.into() }),
            None => Note::Checked(facts.name.clone()),
        });
        Ok(CheckedKernel {
            monitor,
            program: program.clone(),
            kernel: build.program.kernel(name)?,
            route: build.route,
            facts,
            first_launch,
        })
    }

    /// Before any argument is set.
    pub fn own_local_memory(&self) -> Result<u64, CallError> {
        self.kernel.local_memory(self.program.device)
    }

    /// `enqueue` puts the kernel that it is given in `queue`, after the program's wait list and the
    /// events that it is given. After an error nothing has been enqueued.
    ///
    /// # Safety
    /// The arguments must suit the kernel's parameters.
    pub unsafe fn launch(
        &mut self,
        queue: &Queue,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        enqueue: impl FnOnce(&Kernel, &[Event]) -> Result<Event, CallError>,
    ) -> Result<Event, Error> {
        let Self { monitor, .. } = *self;
        // SAFETY: the caller's promise.
        unsafe {
            arguments.bindings.iter().try_for_each(|(index, binding)| self.kernel.set(*index, &binding.value))?;
            for (&name, value) in &arguments.exec_info {
                let value = without_freed_pointers(monitor, name, value);
                if !value.is_empty() {
                    self.kernel.set_exec_info(name, &value)?;
                }
            }
        }
        let facts = Arc::new(LaunchFacts::new(self.facts.clone(), monitor.launches.next_number(), dispatch.local));
        let done = match self.route {
            Route::Printed => {
                arguments.write_all(monitor);
                monitor.launches.printing.begin(&facts).map_err(Error::Output)?;
                let done = enqueue(&self.kernel, &[]).inspect_err(|_| monitor.launches.printing.end(monitor))?;
                Launches::watch(monitor, queue, facts, done.clone(), None);
                done
            }
            Route::Records => {
                let block = self.set_launch_block(arguments)?;
                let done = enqueue(&self.kernel, &[])?;
                match Download::start(queue, &block, LaunchBlock::RECORDS, &done) {
                    Ok(records) => Launches::watch(monitor, queue, facts, done.clone(), Some(records)),
                    Err(error) => monitor.warn(format!("a launch of `{}` could not report: {error}", self.facts.name)),
                }
                done
            }
        };
        if let Some(note) = self.first_launch.take() {
            monitor.note(note);
        }
        Ok(done)
    }

    fn set_launch_block(&mut self, arguments: &Arguments) -> Result<Buffer, CallError> {
        let parameters = self.facts.signature.parameters.len();
        let allocations = self.monitor.allocations();
        let extent = |index| match *arguments.bindings.get(&index)? {
            Binding { value: Value::Pointer { address, .. }, .. } => allocations.extent(address),
            Binding { size, .. } => Some(Extent { offset: 0, size: size?, freed: false }),
        };
        let extents: Vec<_> = (0..parameters).map(extent).collect();
        let bytes = LaunchBlock::encode(&extents, &allocations.all());
        drop(allocations);
        let block = self.program.context.buffer(&bytes)?;
        // SAFETY: the hosted rewrite gave every kernel this last parameter.
        unsafe { self.kernel.set(parameters, &Value::Buffer(block.clone())) }?;
        Ok(block)
    }
}

/// The driver would refuse a list with memory that was freed since, and the use of it would go unchecked.
fn without_freed_pointers(monitor: &Monitor, name: u32, value: &[u8]) -> Vec<u8> {
    if ![CL_KERNEL_EXEC_INFO_SVM_PTRS, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL].contains(&name) {
        return value.to_vec();
    }
    let allocations = monitor.allocations();
    let is_freed = |pointer| allocations.extent(usize::from_ne_bytes(pointer) as u64).is_some_and(|found| found.freed);
    value.as_chunks().0.iter().copied().filter(|pointer| !is_freed(*pointer)).flatten().collect()
}
