//! All that it takes to build a program again from SPIR-V.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ir::in_host_order;
use crate::monitor::Error;
use crate::opencl::calls::{CallError, Context, Device, Program};
use crate::report::SourceFiles;

#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    /// The module with the kernels, which gets the checks.
    pub main: RecipePart,
    /// Modules that the driver links to it as they are.
    pub libraries: Vec<RecipePart>,
    pub link_options: String,
    /// What we compiled `main` from, if we did.
    pub sources: Option<SourceFiles>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecipePart {
    pub module: Vec<u8>,
    pub options: String,
    /// The values of specialisation constants.
    pub constants: BTreeMap<u32, Vec<u8>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{device} cannot build the checked module: {cause}: {log}")]
struct BuildError {
    device: String,
    cause: CallError,
    log: String,
}

impl Recipe {
    pub fn of(main: RecipePart) -> Self {
        Recipe { main, libraries: Vec::new(), link_options: String::new(), sources: None }
    }

    /// Builds with `checked` in the place of the main module.
    pub fn build(&self, context: &Context, device: Device, checked: Vec<u8>) -> Result<Program, Error> {
        let checked = &in_host_order(checked)[..];
        let prepare = |part: &RecipePart, module: &[u8], step: Step, options: &str| {
            let program = context.program(device, module)?;
            for (id, value) in &part.constants {
                program.set_constant(*id, value)?;
            }
            match step(&program, device, options) {
                Ok(()) => Ok(program),
                Err(cause) => {
                    let log = last_lines(&program.build_log(device));
                    Err(Error::Driver(BuildError { device: device.name(), cause, log }.into()))
                }
            }
        };
        if self.libraries.is_empty() {
            // Intel's runtime links OpenCL 2.0 built-ins only when asked to, and PoCL calls 2.0 3.0.
            let others = self.main.options.split(' ').filter(|option| !option.starts_with("-cl-std="));
            let others = others.collect::<Vec<_>>().join(" ");
            let build = |options: &str| prepare(&self.main, checked, Program::build, options);
            return build(&self.main.options).or_else(|first| {
                let later = |standard| build(&format!("{others} -cl-std={standard}")).ok();
                ["CL2.0", "CL3.0"].into_iter().find_map(later).ok_or(first)
            });
        }
        let libraries = self.libraries.iter().map(|part| (part, &part.module[..]));
        let parts = [(&self.main, checked)].into_iter().chain(libraries);
        let objects = parts.map(|(part, module)| prepare(part, module, Program::compile, &part.options));
        Ok(context.link(device, &objects.collect::<Result<Vec<_>, _>>()?, &self.link_options)?)
    }
}

type Step = fn(&Program, Device, &str) -> Result<(), CallError>;

/// A build log tells of progress first, and of what went wrong at its end.
fn last_lines(log: &str) -> String {
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("remark:")).collect();
    lines[lines.len().saturating_sub(3)..].join("; ")
}
