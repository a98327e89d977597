//! Works out a rewrite's target from the module and the options, and refuses options that do not fit it.

use spirv::{Capability, ExecutionModel};

use crate::abi::SiteTable;
use crate::checks::{CheckSet, InShaders};
use crate::error::{Error, Result};
use crate::ir::{Environment, Module};
use crate::options::{AbortMode, Options};
use crate::target::{Delivery, Emit, Quirk, Quirks, Target};

/// Returns the target, and the options without the checks that mean nothing there.
pub fn fit(module: &Module, options: &Options, quirks: Quirks, has_host: bool) -> Result<(Target, Options)> {
    let environment = module.environment();
    let mut options = options.clone();
    let mut target = Target { environment, delivery: Delivery::PrintOnce, quirks, has_host };
    if !options.program_scope_variables {
        target.delivery = Delivery::PrintAlways;
    }
    match environment {
        Environment::OpenCl => {
            admit_kernels(&options, has_host)?;
            if has_host {
                target.delivery = Delivery::LaunchBlock;
            }
            if options.emit == Emit::OpenClC && !quirks.has(Quirk::TrapInPtx) {
                options.abort = AbortMode::Emulate;
            }
        }
        Environment::Vulkan => {
            admit_shader(module, &options, has_host)?;
            options.checks = options.checks.without(options.checks.in_shaders(InShaders::CannotFail));
            if let Some(descriptor) = options.record_buffer {
                target.delivery = Delivery::RecordBuffer(descriptor);
            }
            target.quirks = quirks.for_shaders();
        }
    }
    Ok((target, options))
}

fn admit_kernels(options: &Options, has_host: bool) -> Result<()> {
    if options.record_buffer.is_some() {
        return Err(Error::Options("a record buffer is for Vulkan shaders, and this is a kernel module".into()));
    }
    for check in options.checks.iter() {
        if !has_host && let Some(need) = check.needs.iter().find_map(|need| need.of_host()) {
            let why = format!("`{}` needs {need}; use `spirv-san run -- PROGRAM`", check.name);
            return Err(Error::UnsuitableCheck(why));
        }
    }
    Ok(())
}

fn admit_shader(module: &Module, options: &Options, has_host: bool) -> Result<()> {
    let has_kernel = module.entry_points().iter().any(|entry| entry.model == Some(ExecutionModel::Kernel));
    if has_kernel || !module.has_capability(Capability::Shader as u32) {
        let why = "this module has logical addressing, but is no shader; give a kernel module or a Vulkan shader";
        return Err(Error::Unsupported(why.into()));
    }
    if options.emit == Emit::OpenClC && !has_host {
        return Err(Error::Options("OpenCL C is for kernels, and this is a Vulkan shader; use `--emit spirv`".into()));
    }
    if !has_host && let Some(check) = options.checks.iter().find(|check| CheckSet::of(check).watches_items()) {
        let why = format!(
            "`{}` needs memory that only the host can give it; use `spirv-san launch` or `spirv-san run`",
            check.name
        );
        return Err(Error::UnsuitableCheck(why));
    }
    match options.record_buffer {
        None if has_host => Err(Error::Unsupported("this is a Vulkan shader, not a kernel module".into())),
        Some(at) if module.descriptors().any(|(_, taken)| taken == at) && !SiteTable::is_in(module) => {
            Err(Error::Options(format!("the shader uses {at}; put the record buffer elsewhere")))
        }
        _ => Ok(()),
    }
}
