//! Rewrites a module as a host would, without a device, so that validators and the fuzzer can see that output too.

use super::{AbortMode, Needed, Options, Pocl, Rewritten, rewrite_hosted};
use crate::analysis::{Fact, Input, Launch, Place};
use crate::error::Result;
use crate::ir::Module;

/// The builds that a host makes of a module.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum HostedForm {
    /// With all the tests.
    Full,
    /// The same in the shapes for PoCL.
    Pocl,
    /// The first kernel's variant for a made-up launch.
    Variant,
}

#[doc(hidden)]
pub fn rewrite_as_host(input: &[u8], options: &Options, form: HostedForm) -> Result<Rewritten> {
    let mut options = Options { abort: AbortMode::Emulate, ..options.clone() };
    options.tuning.pocl = if matches!(form, HostedForm::Pocl) { Pocl::Surely } else { Pocl::No };
    let module = Module::parse(input)?;
    let kernel = module.entry_points().first().filter(|_| matches!(form, HostedForm::Variant) && !module.is_shader());
    let needed = kernel.map(|entry| Needed::by(&module, &Launch { kernel: &entry.name, ask: &made_up }, &options));
    options.tuning.hints_at_branches = needed.is_some() && !options.checks.watches_items();
    rewrite_hosted(input, &options, needed.as_ref())
}

fn made_up(input: Input) -> Fact {
    match input {
        Input::GlobalSize(dimension) => Fact::integer([1024, 1, 1][dimension], 64),
        Input::LocalSize(dimension) => Fact::integer([16, 1, 1][dimension], 64),
        Input::GlobalOffset(_) => Fact::integer(0, 64),
        Input::Integer { bits, .. } => Fact::integer(1, bits),
        Input::Pointer { .. } => Fact::Pointer(Place::new(0, 4096, 6)),
    }
}
