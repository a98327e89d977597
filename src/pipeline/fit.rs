//! What a rewrite does differently for an OpenCL kernel and for a Vulkan shader.

use spirv::{Capability, ExecutionModel};

use super::Options;
use crate::analysis::Stops;
use crate::error::{Error, Result};
use crate::ir::Module;
use crate::runtime::{Channel, emulate_halts, emulate_shader_halts};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Api {
    /// With SYCL and Level Zero.
    OpenCl,
    Vulkan,
}

impl Api {
    pub fn of(module: &Module) -> Result<Self> {
        let has_kernel = module.entry_points().iter().any(|entry| entry.model == Some(ExecutionModel::Kernel));
        match module.is_shader() {
            false => Ok(Self::OpenCl),
            true if module.has_capability(Capability::Shader as u32) && !has_kernel => Ok(Self::Vulkan),
            true => Err(Error::Unsupported(
                "this module has logical addressing, but is no shader; give a kernel module or a Vulkan shader".into(),
            )),
        }
    }

    /// The options that apply to the module, unless they ask for what it cannot have.
    pub fn fit(self, module: &Module, options: &Options, has_host: bool) -> Result<Options> {
        let refuse = |why: String| Err(Error::UnsuitableCheck(why));
        let mut options = options.clone();
        if self == Self::OpenCl {
            if options.record_buffer.is_some() {
                return Err(Error::Options(
                    "a record buffer is for Vulkan shaders, and this is a kernel module".into(),
                ));
            }
            return match options.checks.needing_host().filter(|_| !has_host) {
                Some((check, need)) => refuse(format!("`{check}` needs {need}; use `spirv-san run -- PROGRAM`")),
                None => Ok(options),
            };
        }
        if let Some(check) = options.checks.only_for_kernels() {
            return refuse(format!("`{check}` is for kernels; shaders have `undefined`, `address` and `concurrency`"));
        }
        if options.checks.shadows().samples && !has_host {
            return refuse("`concurrency` needs memory that only the host can give it; use `spirv-san launch`".into());
        }
        match options.record_buffer {
            None if has_host => return Err(Error::Unsupported("this is a Vulkan shader, not a kernel module".into())),
            Some(at) if module.descriptors().any(|(_, taken)| taken == at) && !super::has_table(module) => {
                return Err(Error::Options(format!("the shader uses {at}; put the record buffer elsewhere")));
            }
            _ => {}
        }
        options.checks = options.checks.for_logical_pointers();
        options.tuning.vectorises = true;
        Ok(options)
    }

    pub fn channel(self, options: &Options, has_host: bool) -> Channel {
        match options.program_scope_variables {
            _ if has_host || options.record_buffer.is_some() => Channel::Records,
            true => Channel::PrintOnce,
            false => Channel::PrintAlways,
        }
    }

    /// The new words, or `None` if there is nothing to lower.
    pub fn emulate_halts(self, module: &Module, stops: Stops) -> Result<Option<Vec<u32>>> {
        match self {
            Self::OpenCl => emulate_halts(module, stops),
            Self::Vulkan => emulate_shader_halts(module, stops),
        }
    }
}

pub fn note_on_stages(module: &Module) -> Option<String> {
    let entry = module.entry_points().iter().find(|entry| !entry.computes())?;
    let stage = entry.model.map_or("unknown".into(), |model| format!("{model:?}"));
    Some(format!("only compute shaders are checked, so the {stage} stage and what it calls stay as they are"))
}
