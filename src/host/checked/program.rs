//! A program for one device, rewritten and built when a kernel of it is first launched.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};

use super::variants::{Maker, Variants, log};
use super::wording::Sites;
use super::{Monitor, Part, Recipe};
use crate::abi::shadows::Footprint;
use crate::abi::{OnError, SiteTable};
use crate::analysis::{Fact, Input, Launch};
use crate::checks::CheckSet;
use crate::host::cl::{Context, Device, Program};
use crate::host::signature::Interface;
use crate::host::{Error, locked};
use crate::ir::{Module, in_host_order};
use crate::pipeline::{AbortMode, CheckAt, Needed, Options, Rewritten, keeps_state, rewrite, rewrite_hosted};
use crate::text::printable;

pub struct CheckedProgram {
    pub recipe: Recipe,
    pub interface: Interface,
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
        let (route, rewritten) = match SiteTable::read(module)? {
            Some(table) if table.on_error == OnError::Trap => {
                let why = "the module was rewritten with `--on-error trap`, which reports nothing; give the original";
                return Err(Error::Unsuitable(why.into()));
            }
            Some(_) => (Route::Printed, lower(module)?),
            None => (Route::Records, rewrite_hosted(module, &self.options(monitor), None)?),
        };
        let table = rewritten.sites.unwrap_or_default();
        let program = self.recipe.build(&self.context, self.device, &in_host_order(rewritten.bytes))?;

        rewritten.warnings.into_iter().for_each(|warning| monitor.warn(warning));
        monitor.note_gaps(&table, module);
        let sites = Sites::new(table, self.recipe.sources.clone());
        Ok(Build { program, sites: sites.into(), route, footprints: rewritten.footprints })
    }

    /// `None` if the kernel can have none.
    pub(super) fn variants_of(&self, monitor: &Monitor, kernel: &str) -> Option<SharedVariants> {
        let new = || Arc::new(Mutex::new(Variants::new(self.recipe.main.module.len() / 4)));
        let may_have = monitor.settings.options.proofs && !self.needs_one_build;
        may_have.then(|| locked(&self.variants).entry(kernel.into()).or_insert_with(new).clone())
    }

    fn options(&self, monitor: &Monitor) -> Options {
        let mut options = monitor.settings.options.clone();
        options.abort = AbortMode::Emulate;
        // Only Intel's CPU runtime has this extension. PoCL vectorises little, and is slower with the notes.
        options.defers_reports = self.device.extensions().iter().any(|name| name == "cl_intel_vec_len_hint");
        if options.on_error == OnError::Trap {
            options.on_error = OnError::Abort;
        }
        if options.check_at == CheckAt::Auto && self.recipe.sources.is_some() {
            options.check_at = CheckAt::Operation;
        }
        options
    }
}

pub(super) struct VariantMaker<'a> {
    pub monitor: &'a Monitor,
    pub program: &'a CheckedProgram,
    pub kernel: &'a str,
    /// Those of the build with all the tests.
    pub sites: &'a SiteTable,
}

impl VariantMaker<'_> {
    /// The tests' arithmetic can tip Intel's CPU runtime into vectorising a kernel that is three times slower so.
    fn is_scalar_when_plain(&self) -> bool {
        let CheckedProgram { recipe, context, device, .. } = self.program;
        let plain = lowered(&recipe.main.module).and_then(|it| recipe.build(context, *device, &in_host_order(it)).ok());
        let verdict = format!("Kernel \"{}\" was not vectorized", self.kernel);
        plain.is_some_and(|plain| plain.build_log(*device).contains(&verdict))
    }
}

/// After any failure the launch gets all the tests.
impl Maker for VariantMaker<'_> {
    type Build = Build;

    fn prove(&self, ask: &dyn Fn(Input) -> Fact) -> Option<Needed> {
        let (module, options) =
            (Module::parse(&self.program.recipe.main.module).ok()?, self.program.options(self.monitor));
        let prove = || Needed::by(&module, &Launch { kernel: self.kernel, ask }, &options);
        let needed = catch_unwind(AssertUnwindSafe(prove)).ok()?;
        log(|| format!("analysed a launch of `{}`", printable(self.kernel)));
        let mut reached = self.sites.sites.iter().filter(|site| site.may_be_reached_by(self.kernel));
        reached.any(|site| needed.drops(site)).then_some(needed)
    }

    fn build(&self, needed: &Needed) -> Option<Build> {
        let CheckedProgram { recipe, context, device, .. } = self.program;
        let mut options = self.program.options(self.monitor);
        let may_tip = options.defers_reports && needed.count() > 0 && !options.checks.watches_items();
        options.scalar_kernel = (may_tip && self.is_scalar_when_plain()).then(|| self.kernel.into());
        options.defers_reports &= options.scalar_kernel.is_none();
        let rewrite = || rewrite_hosted(&recipe.main.module, &options, Some(needed));
        let rewritten = catch_unwind(AssertUnwindSafe(rewrite)).ok()?.ok()?;
        let table = rewritten.sites?;
        log(|| {
            let kept = table.sites.iter().map(|site| format!("\n    {} ({}) {site}", site.kind, site.check));
            format!("a variant of `{}` keeps {} tests{}", printable(self.kernel), kept.len(), kept.collect::<String>())
        });
        Some(Build {
            program: recipe.build(context, *device, &in_host_order(rewritten.bytes)).ok()?,
            sites: Sites::new(table, recipe.sources.clone()).into(),
            route: Route::Records,
            footprints: rewritten.footprints,
        })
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
