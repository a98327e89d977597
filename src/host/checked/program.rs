//! A program for one device, rewritten and built when a kernel of it is first launched.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use super::variants::Variants;
use super::wording::Sites;
use super::{Monitor, Part, Recipe};
use crate::abi::shadows::Footprint;
use crate::abi::{OnError, SiteTable};
use crate::checks::CheckSet;
use crate::host::cl::{Context, Device, Program};
use crate::host::signature::Interface;
use crate::host::{Error, locked};
use crate::ir::Module;
use crate::pipeline::{AbortMode, CheckAt, Options, Pocl, Rewritten, keeps_state, rewrite, rewrite_hosted};

pub struct CheckedProgram {
    pub recipe: Recipe,
    pub interface: Interface,
    /// The recipe's main module, for the analyses of launches.
    pub(super) module: Module,
    pub(super) context: Context,
    pub(super) device: Device,
    build: OnceLock<Result<Build, String>>,
    /// Each build would have its own variables and function addresses.
    needs_one_build: bool,
    /// By the kernel's name, since a program may make a new kernel object for each launch.
    variants: Mutex<BTreeMap<String, SharedVariants>>,
}

pub(super) type SharedVariants = Arc<Mutex<Variants<Build>>>;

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
        let module = Module::parse(&recipe.main.module)?;
        let interface = Interface::of(&module);
        interface.check_device(device).map_err(Error::Unsuitable)?;
        let has_state = |library: &Part| Module::parse(&library.module).map_or(true, |it| keeps_state(&it));
        Ok(CheckedProgram {
            needs_one_build: keeps_state(&module) || recipe.libraries.iter().any(has_state),
            recipe,
            interface,
            module,
            context: context.clone(),
            device,
            build: OnceLock::new(),
            variants: Mutex::default(),
        })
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
        let (route, mut rewritten) = match SiteTable::of(&self.module)? {
            Some(table) if table.on_error == OnError::Trap => {
                let why = "the module was rewritten with `--on-error trap`, which reports nothing; give the original";
                return Err(Error::Unsuitable(why.into()));
            }
            Some(_) => (Route::Printed, lower(module)?),
            None => (Route::Records, rewrite_hosted(module, &self.options(monitor), None)?),
        };
        let warnings = std::mem::take(&mut rewritten.warnings);
        let build = self.build_from(rewritten, route)?;
        warnings.into_iter().for_each(|warning| monitor.warn(warning));
        monitor.note_gaps(&build.sites.table, module);
        Ok(build)
    }

    pub(super) fn build_from(&self, rewritten: Rewritten, route: Route) -> Result<Build, Error> {
        Ok(Build {
            program: self.recipe.build(&self.context, self.device, rewritten.bytes)?,
            sites: Sites::new(rewritten.sites.unwrap_or_default(), self.recipe.sources.clone()).into(),
            route,
            footprints: rewritten.footprints,
        })
    }

    /// Whether a kernel that runs plain would see other program-scope variables than the checked ones do.
    pub fn has_own_state(&self) -> bool {
        self.needs_one_build && !matches!(self.build.get(), Some(Err(_)))
    }

    /// `None` if the kernel can have none.
    pub(super) fn variants_of(&self, monitor: &Monitor, kernel: &str) -> Option<SharedVariants> {
        let new = || Arc::new(Mutex::new(Variants::new(self.recipe.main.module.len() / 4)));
        let may_have = monitor.settings.options.proofs && !self.needs_one_build;
        may_have.then(|| locked(&self.variants).entry(kernel.into()).or_insert_with(new).clone())
    }

    pub(super) fn options(&self, monitor: &Monitor) -> Options {
        let mut options = monitor.settings.hosted_options();
        // Only Intel's CPU runtime has this extension. PoCL vectorises little, and is slower with the notes.
        options.tuning.defers_reports = self.device.has_extension("cl_intel_vec_len_hint");
        options.tuning.pocl = if self.device.is_pocl() { Pocl::Surely } else { Pocl::No };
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
