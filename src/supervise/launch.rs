//! Runs one kernel or shader once, in a process of its own.

use std::ffi::OsStr;

use super::audience::Audience;
use super::processes::{die_with_parent, fork};
use super::supervisor::{Finished, supervise};
use crate::case::{Case, Launched};
use crate::ir::{Environment, Module};
use crate::monitor::{Error, LayerFolder, Monitor, Settings};
use crate::opencl::compiler::SourceFile;
use crate::opencl::launch::KernelLaunch;
use crate::vulkan::ShaderLaunch;

pub struct Launch<'a> {
    pub code: Code,
    pub case: &'a Case,
    /// A device's number or a part of its name.
    pub device: Option<&'a str>,
    /// As for `clBuildProgram`.
    pub build_options: &'a OsStr,
    /// How many times to run a shader again, for its time.
    pub timed_runs: u32,
}

pub enum Code {
    Module(Vec<u8>),
    Source(SourceFile),
}

impl Launch<'_> {
    /// Runs the kernel in a child process, so that its findings survive a crash or a signal. That process then calls
    /// `show`, and exits with what it gives. This process must have only one thread.
    pub fn run(
        &self,
        settings: &Settings,
        audience: &mut impl Audience,
        show: impl FnOnce(Result<Launched, Error>) -> u8,
    ) -> Result<Finished, Error> {
        let temporary = LayerFolder::temporary()?;
        let child = || {
            die_with_parent();
            let monitor = temporary.journals.monitor(settings.clone());
            show(monitor.and_then(|monitor| self.run_here(Monitor::install(|| monitor))))
        };
        supervise(&temporary, settings, audience, || fork(child))
    }

    fn run_here(&self, monitor: &'static Monitor) -> Result<Launched, Error> {
        let Launch { case, device, build_options, timed_runs, .. } = *self;
        let kernel = KernelLaunch { case, device, build_options, timed_runs };
        let bytes = match &self.code {
            Code::Source(file) => return kernel.run_source(monitor, file),
            Code::Module(bytes) => bytes,
        };
        let module = Module::parse(bytes)?;
        if module.environment() == Environment::Vulkan {
            ShaderLaunch { module, case, device, timed_runs }.run(monitor)
        } else {
            kernel.run_module(monitor, bytes)
        }
    }
}
