//! Rewrites a module as a host would, without a device, so that validators and the fuzzer can see that output too.

use super::printing::as_opencl_c;
use super::{Rewritten, required_tests, rewrite_hosted};
use crate::analysis::{Fact, KnownLaunch, LaunchInput, Placement};
use crate::error::Result;
use crate::ir::{Environment, Module};
use crate::options::{AbortMode, Options};
use crate::passes::instrument::{Effort, Variant};
use crate::target::{Emit, Quirks};

/// The builds that a host makes of a module, for the driver of the options.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum HostedForm {
    /// With all the tests.
    Full,
    /// The first kernel's variant for a made-up launch.
    Variant,
    /// A shader that is to build fast, as for a CPU device.
    QuickShader,
}

#[doc(hidden)]
pub fn rewrite_as_host(input: &[u8], options: &Options, form: HostedForm) -> Result<Rewritten> {
    let output = hosted_module(input, options, form)?;
    match options.emit {
        Emit::Spirv => Ok(output),
        Emit::OpenClC => as_opencl_c(input, output, options),
    }
}

fn hosted_module(input: &[u8], options: &Options, form: HostedForm) -> Result<Rewritten> {
    let is_to_build_fast = form == HostedForm::QuickShader;
    let options = Options { abort: AbortMode::Emulate, is_to_build_fast, ..options.clone() };
    let quirks = Quirks::of(options.driver);
    let module = Module::parse(input)?;
    let is_variant = form == HostedForm::Variant && module.environment() == Environment::OpenCl;
    let Some(entry) = module.entry_points().first().filter(|_| is_variant) else {
        return rewrite_hosted(input, &options, quirks, None);
    };
    let (tests, _) = required_tests(&module, &KnownLaunch { kernel: &entry.name, ask: &made_up }, &options)?;
    let variant = Variant {
        kernel: &entry.name,
        tests: &tests,
        effort: Effort::Thorough,
        stays_scalar: false,
        hints_at_branches: !options.checks.watches_items(),
    };
    rewrite_hosted(input, &options, quirks, Some(variant))
}

fn made_up(input: LaunchInput) -> Fact {
    match input {
        LaunchInput::GlobalSize(dimension) => Fact::integer([1024, 1, 1][dimension], 64),
        LaunchInput::LocalSize(dimension) => Fact::integer([16, 1, 1][dimension], 64),
        LaunchInput::GlobalOffset(_) => Fact::integer(0, 64),
        LaunchInput::Integer { bits, .. } => Fact::integer(1, bits),
        LaunchInput::Pointer { .. } => Fact::Pointer(Placement::new(0, 4096, 6)),
        LaunchInput::Zones { .. } => Fact::between(0, 0, u32::BITS),
        LaunchInput::ImageSize { .. } | LaunchInput::LacksAddressing { .. } => Fact::Unknown,
        LaunchInput::PushConstant { .. } | LaunchInput::BufferSize { .. } => Fact::Unknown,
    }
}
