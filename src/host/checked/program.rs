//! A program for one device, rewritten and built when a kernel of it is first launched.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use super::wording::Sites;
use super::{Monitor, Recipe};
use crate::abi::shadows::Footprint;
use crate::abi::{OnError, SiteTable};
use crate::checks::CheckSet;
use crate::host::cl::{Context, Device, Program};
use crate::host::signature::Interface;
use crate::host::{Error, cache};
use crate::ir::Module;
use crate::pipeline::{AbortMode, CheckAt, Options, Rewritten, rewrite, rewrite_hosted};
use crate::report::{Gap, Note};

pub struct CheckedProgram {
    pub recipe: Recipe,
    pub interface: Interface,
    pub(super) context: Context,
    pub(super) device: Device,
    build: OnceLock<Result<Build, String>>,
}

pub struct Build {
    pub program: Program,
    pub(super) sites: Arc<Sites>,
    pub(super) route: Route,
    pub(super) footprints: BTreeMap<String, Footprint>,
}

/// How findings leave the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// In the launch block, a hidden last argument.
    Records,
    /// Through `printf`, because the module came with its checks.
    Printed,
}

impl CheckedProgram {
    pub fn new(context: &Context, device: Device, recipe: Recipe) -> Result<Self, Error> {
        let interface = Interface::of(&Module::parse(&recipe.main.module)?);
        interface.check_device(device).map_err(Error::Unsuitable)?;
        Ok(CheckedProgram { recipe, interface, context: context.clone(), device, build: OnceLock::new() })
    }

    pub fn build(&self, monitor: &Monitor) -> Result<&Build, Error> {
        let build = || {
            // A bug in the rewriter should cost the user one program's checks, not the process.
            let built = catch_unwind(AssertUnwindSafe(|| self.rewrite_and_build(monitor)));
            built.map_err(|_| "spirv-san failed on its module; please report that")?.map_err(|error| error.to_string())
        };
        self.build.get_or_init(build).as_ref().map_err(|reason| Error::Unsuitable(reason.clone()))
    }

    fn rewrite_and_build(&self, monitor: &Monitor) -> Result<Build, Error> {
        let (module, shadows) = (&self.recipe.main.module, monitor.settings.options.checks.shadows());
        if (shadows.cells || shadows.samples) && !self.device.has_64_bit_atomics() {
            let why = "`race` and `concurrency` need cl_khr_int64_base_atomics, which the device lacks; leave them out";
            return Err(Error::Unsuitable(why.into()));
        }
        let (route, rewritten) = match SiteTable::read(module)? {
            Some(table) if table.on_error == OnError::Trap => {
                let why = "the module was rewritten with `--on-error trap`, which reports nothing; give the original";
                return Err(Error::Unsuitable(why.into()));
            }
            Some(_) => (Route::Printed, lower(module)?),
            None => (Route::Records, rewrite_hosted(module, &self.options(monitor))?),
        };
        let table = rewritten.sites.unwrap_or_default();
        let program =
            self.recipe.build(&self.context, self.device, &Module::parse(&rewritten.bytes)?.host_order_bytes())?;

        rewritten.warnings.into_iter().for_each(|warning| monitor.warn(warning));
        let digest = &cache::digest(module)[..16];
        for (check, tally) in &table.coverage.checks {
            for (reason, &count) in &tally.unchecked {
                monitor.note(Note::Gap(Gap {
                    check: check.clone(),
                    reason: reason.clone(),
                    count,
                    module: digest.into(),
                }));
            }
        }
        let sites = Sites::new(table, self.recipe.sources.clone());
        Ok(Build { program, sites: sites.into(), route, footprints: rewritten.footprints })
    }

    fn options(&self, monitor: &Monitor) -> Options {
        let mut options = monitor.settings.options.clone();
        options.abort = AbortMode::Emulate;
        if options.on_error == OnError::Trap {
            options.on_error = OnError::Abort;
        }
        if options.check_at == CheckAt::Auto && self.recipe.sources.is_some() {
            options.check_at = CheckAt::Operation;
        }
        options
    }
}

/// No OpenCL driver takes `OpAbortKHR`, or defines clang's UBSan handlers.
fn lower(module: &[u8]) -> Result<Rewritten, crate::error::Error> {
    rewrite(module, &Options { checks: CheckSet::NONE, abort: AbortMode::Emulate, ..Options::default() })
}

/// The module in a form that a driver can build, or `None` if it is for the driver to judge.
pub fn lowered(module: &[u8]) -> Option<Vec<u8>> {
    Some(catch_unwind(|| lower(module)).ok()?.ok()?.bytes)
}
