//! Launches a kernel of a checked program, with a fresh launch block.

use std::sync::Arc;

use super::arguments::Version;
use super::blocks::{Block, Blocks};
use super::launches::Launches;
use super::program::Route;
use super::wording::{KernelFacts, LaunchFacts};
use super::{Arguments, Binding, CheckedProgram, Monitor};
use crate::abi::launch_block::{Extent, LaunchBlock};
use crate::host::Error;
use crate::host::cl::{Buffer, CallError, Event, Kernel, Queue, Value};
use crate::report::{Note, Unchecked};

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

pub struct CheckedKernel {
    monitor: &'static Monitor,
    program: Arc<CheckedProgram>,
    kernel: Kernel,
    /// The arguments that `kernel` has.
    applied: Version,
    blocks: Arc<Blocks>,
    /// A kernel without sites writes nothing to its block, so this one serves all its launches.
    idle_block: Option<Buffer>,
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
        let mut kernel = build.program.kernel(name)?;
        let has_sites = build.sites.table.sites.iter().any(|site| site.kernels.iter().any(|kernel| **kernel == *name));
        let is_idle = build.route == Route::Records && !has_sites && !monitor.follows_writes();
        let idle_block =
            is_idle.then(|| set_idle_block(program, &mut kernel, signature.parameters.len())).transpose()?;
        Ok(CheckedKernel {
            monitor,
            program: program.clone(),
            kernel,
            applied: Version::default(),
            blocks: Blocks::new(&program.context, program.device),
            idle_block,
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
        unsafe { arguments.apply(monitor, &mut self.kernel, &mut self.applied) }?;
        let number = monitor.launches.next_number();
        let facts = Arc::new(LaunchFacts::new(self.facts.clone(), number, dispatch.local));
        let done = match self.route {
            Route::Printed => {
                arguments.write_all(monitor);
                monitor.launches.printing.begin(&facts).map_err(Error::Output)?;
                let done = enqueue(&self.kernel, &[]).inspect_err(|_| monitor.launches.printing.end(monitor))?;
                Launches::watch(monitor, queue, facts, done.clone(), None);
                done
            }
            Route::Records if self.idle_block.is_some() => enqueue(&self.kernel, &[])?,
            Route::Records => {
                let block = self.set_launch_block(arguments)?;
                let done = enqueue(&self.kernel, &[])?;
                match block.read_after(queue, &done, LaunchBlock::RECORDS) {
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

    fn set_launch_block(&mut self, arguments: &Arguments) -> Result<Block, CallError> {
        let parameters = self.facts.signature.parameters.len();
        let allocations = self.monitor.allocations();
        let extent = |index| match *arguments.get(index)? {
            Binding { value: Value::Pointer { address, .. }, .. } => allocations.extent(address),
            Binding { size, .. } => Some(Extent { offset: 0, size: size?, freed: false }),
        };
        let extents: Vec<_> = (0..parameters).map(extent).collect();
        let bytes = LaunchBlock::encode(&extents, &allocations.all());
        drop(allocations);
        let block = self.blocks.filled(&bytes)?;
        // SAFETY: the hosted rewrite gave every kernel this last parameter.
        unsafe { self.kernel.set(parameters, &block.as_argument()) }?;
        Ok(block)
    }
}

fn set_idle_block(program: &CheckedProgram, kernel: &mut Kernel, parameters: usize) -> Result<Buffer, CallError> {
    let block = program.context.buffer(&LaunchBlock::encode(&vec![None; parameters], &[]))?;
    // SAFETY: the hosted rewrite gave every kernel this last parameter.
    unsafe { kernel.set(parameters, &Value::Buffer(block.clone())) }?;
    Ok(block)
}
