//! A program for one device. The monitor decides what to build of it, and this has the driver do that.

use std::sync::{Arc, OnceLock};

use opencl_sys::cl_program;

use super::arena::Bits;
use super::blocks::Blocks;
use super::recipe::Recipe;
use super::subgroups::plain_sizes;
use crate::edit::{for_driver, without_debug};
use crate::ir::Module;
use crate::monitor::{Builds, DeviceBits, Error, Monitor, Toolchain, lowered};
use crate::opencl::calls::{Context, Device, Program, Queue, is_in_callback};
use crate::report::SourceFiles;

pub struct CheckedProgram {
    pub recipe: Recipe,
    pub builds: Builds<Program>,
    pub(super) context: Context,
    pub(super) device: Device,
    pub(super) blocks: Arc<Blocks>,
    subgroup_sizes: OnceLock<Vec<(String, u32)>>,
    own_queue: OnceLock<Queue>,
}

impl CheckedProgram {
    pub fn new(context: &Context, device: Device, recipe: Recipe) -> Result<Self, Error> {
        let libraries = recipe.libraries.iter().map(|library| &library.module[..]);
        Ok(CheckedProgram {
            builds: Builds::new(&recipe.main.module, libraries, device.facts())?,
            recipe,
            context: context.clone(),
            device,
            blocks: Blocks::new(context, device),
            subgroup_sizes: OnceLock::new(),
            own_queue: OnceLock::new(),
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

    pub(super) fn new_bits(&self, count: u64) -> Result<Arc<dyn DeviceBits>, Error> {
        Ok(Arc::new(Bits::new(&self.context, &self.builds.device, self.own_queue()?, count)?))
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
        let plain = Module::parse(&lowered(self.module())?).ok()?;
        self.build(trim(&plain)).ok()
    }
}

impl Toolchain for CheckedProgram {
    type Binary = Program;

    fn module(&self) -> &[u8] {
        &self.recipe.main.module
    }

    fn sources(&self) -> Option<&SourceFiles> {
        self.recipe.sources.as_ref()
    }

    fn may_build_now(&self) -> bool {
        !is_in_callback()
    }

    fn build(&self, checked: Vec<u8>) -> Result<Program, Error> {
        self.recipe.build(&self.context, self.device, checked)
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
