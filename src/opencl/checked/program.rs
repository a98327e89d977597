//! A program for one device. The monitor decides what to build of it, and this has the driver do that.

use std::sync::{Arc, OnceLock};

use opencl_sys::cl_program;

use super::arena::Bits;
use super::blocks::Blocks;
use super::recipe::{BuildSteps, Recipe};
use super::scratch::ScratchPool;
use super::subgroups::plain_sizes;
use crate::edit::{for_driver, without_debug};
use crate::ir::Module;
use crate::monitor::{Builds, DeviceBits, Error, Monitor, Toolchain, lowered};
use crate::opencl::calls::{Context, Device, Program, Queue, is_in_callback};
use crate::report::{Cause, Note, SourceFiles};
use crate::target::Emit;
use crate::text::demangled;

pub struct CheckedProgram {
    pub recipe: Recipe,
    steps: BuildSteps,
    /// Why the libraries could not be linked for checking, if they could not.
    why_apart: Option<String>,
    pub builds: Builds<Program>,
    pub(super) context: Context,
    pub(super) device: Device,
    pub(super) blocks: Arc<Blocks>,
    pub(super) scratch: Arc<ScratchPool>,
    subgroup_sizes: OnceLock<Vec<(String, u32)>>,
    own_queue: OnceLock<Queue>,
}

impl CheckedProgram {
    pub fn new(monitor: &Monitor, context: &Context, device: Device, recipe: Recipe) -> Result<Self, Error> {
        let wanted = monitor.settings.options.checks;
        let mut why_apart = None;
        let emit = device.emit(monitor.settings.emit);
        let (joined, steps) = recipe.join(wanted).or_else(|error| {
            // Only modules can be left to the driver's linker.
            if emit != Emit::Spirv {
                return Err(error);
            }
            why_apart = Some(error.to_string());
            recipe.leave_apart(wanted)
        })?;
        let libraries = steps.libraries.iter().map(|library| &library.module[..]);
        Ok(CheckedProgram {
            builds: Builds::new(joined, libraries, device.facts(emit))?,
            recipe,
            steps,
            why_apart,
            context: context.clone(),
            device,
            blocks: Blocks::new(context, device),
            scratch: ScratchPool::of(context, device),
            subgroup_sizes: OnceLock::new(),
            own_queue: OnceLock::new(),
        })
    }

    /// Call this when a kernel is put to use.
    pub(super) fn note_unchecked_libraries(&self, monitor: &Monitor, kernel: &str) {
        if let Some(why) = &self.why_apart
            && monitor.settings.leaves_out(kernel).is_none()
        {
            let kernel = demangled(kernel);
            let message = format!("the modules that were linked to that of kernel `{kernel}` ran unchecked: {why}");
            monitor.note(Note::lapse(Cause::UncheckedKernel, message));
        }
    }

    /// Why the module that gets the checks has no kernel of a name that the driver knows.
    pub(super) fn lacks_kernel(&self, name: &str) -> Error {
        if let Some(why) = self.recipe.refused_kernels.get(name) {
            return Error::Unsuitable(why.clone());
        }
        Error::Unsuitable(match &self.why_apart {
            Some(why) => format!("its module could not be linked to the others for checking: {why}"),
            None => "its SPIR-V lacks it".into(),
        })
    }

    /// Does now all that a launch from a callback may not. Failures are kept for the launch to report.
    pub fn build_ahead(&self, monitor: &Monitor) {
        for kernel in &self.builds.interface.kernels {
            let _ = self.builds.for_kernel(monitor, self, kernel);
        }
        if monitor.follows_writes() {
            let _ = self.own_queue();
        }
    }

    /// The driver's program in which the kernels have their variables and functions.
    pub fn shared_build(&self, monitor: &Monitor) -> Option<cl_program> {
        self.builds.shared(monitor, self).map(Program::raw)
    }

    /// `plain` is the user's own build, which is the one to match. Without this call we make one of our own.
    pub fn match_subgroups_of(&self, plain: &Program) {
        if self.subgroup_sizes.get().is_none() {
            let _ = self.subgroup_sizes.set(plain_sizes(&self.builds.module, self.device, || Some(plain.clone())));
        }
    }

    pub(super) fn new_bits(&self, monitor: &Monitor, count: u64) -> Result<Arc<dyn DeviceBits>, Error> {
        Ok(Arc::new(Bits::new(monitor, &self.context, &self.builds.device, self.own_queue()?, count)?))
    }

    /// A queue for commands that must not wait behind the program's, which may be blocked until it sets an event.
    fn own_queue(&self) -> Result<&Queue, Error> {
        if let Some(queue) = self.own_queue.get() {
            return Ok(queue);
        }
        if is_in_callback() {
            return Err(Error::InCallback);
        }
        let fresh = self.context.queue(self.device)?;
        Ok(self.own_queue.get_or_init(|| fresh))
    }

    /// Builds the program without checks. `trim` gives the bytes of the part of the module that is wanted.
    fn build_plain(&self, trim: impl FnOnce(&Module) -> Vec<u8>) -> Option<Program> {
        let plain = Module::parse(&lowered(&self.builds.module.bytes())?).ok()?;
        self.build(trim(&plain)).ok()
    }
}

impl Toolchain for CheckedProgram {
    type Binary = Program;

    fn is_unoptimised(&self) -> bool {
        self.recipe.sources.is_some() && self.recipe.libraries.is_empty()
    }

    fn sources(&self) -> Option<&SourceFiles> {
        self.recipe.sources.as_ref()
    }

    fn may_build_now(&self) -> bool {
        !is_in_callback()
    }

    fn build(&self, checked: Vec<u8>) -> Result<Program, Error> {
        self.steps.build(&self.context, self.device, self.builds.device.emit, checked)
    }

    fn subgroup_sizes(&self) -> &[(String, u32)] {
        let plain = || self.build_plain(|module| module.bytes_of(&without_debug(module)));
        self.subgroup_sizes.get_or_init(|| plain_sizes(&self.builds.module, self.device, plain))
    }

    /// Builds the plain kernel, and reads the driver's verdict from the log.
    fn is_scalar_when_plain(&self, kernel: &str) -> bool {
        let plain = self.build_plain(|module| module.bytes_of(&for_driver(module, Some(kernel))));
        let verdict = format!("Kernel \"{kernel}\" was not vectorized");
        plain.is_some_and(|plain| plain.build_log(self.device).contains(&verdict))
    }
}
