//! A program for one device, rewritten and built when a kernel of it is first launched.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Once, OnceLock};

use opencl_sys::cl_program;

use super::blocks::Blocks;
use super::fallback::{MOST_SETS, obstacle, sets_to_try};
use super::room::extra_slots;
use super::variants::Variants;
use super::wording::{KernelFacts, Sites};
use super::{Monitor, Part, Recipe};
use crate::abi::shadows::Footprint;
use crate::abi::{OnError, SiteTable};
use crate::checks::CheckSet;
use crate::edit::with_subgroup_sizes;
use crate::host::cl::{Context, Device, Program, Queue, is_in_callback};
use crate::host::signature::{Interface, Signature};
use crate::host::{Error, locked, panics};
use crate::ir::Module;
use crate::options::{AbortMode, CheckAt, Options};
use crate::passes::instrument::keeps_state;
use crate::pipeline::{Rewritten, rewrite, rewrite_hosted};

pub struct CheckedProgram {
    pub recipe: Recipe,
    pub interface: Interface,
    /// The recipe's main module, for the analyses of launches.
    pub(super) module: Module,
    pub(super) context: Context,
    pub(super) device: Device,
    pub(super) blocks: Arc<Blocks>,
    pub(super) subgroup_sizes: OnceLock<Vec<(String, u32)>>,
    route: Route,
    /// One for each of `sets_to_try`.
    builds: [OnceLock<Result<Build, Obstacle>>; MOST_SETS],
    /// Each build would have its own variables and function addresses.
    needs_one_build: bool,
    /// By the kernel's name, since a program may make a new kernel object for each launch.
    variants: Mutex<BTreeMap<String, SharedVariants>>,
    own_queue: OnceLock<Queue>,
}

pub(super) type SharedVariants = Arc<Mutex<Variants<Build>>>;

pub struct Build {
    pub program: Program,
    pub checks: CheckSet,
    pub sites: Arc<Sites>,
    pub(super) route: Route,
    pub footprints: BTreeMap<String, Footprint>,
    /// The rewriter's. The user hears them, and of the gaps, once the build is used.
    warnings: Vec<String>,
    was_used: Once,
    /// By name, with the number of their extra slots for records.
    kernels: Mutex<BTreeMap<String, (Arc<KernelFacts>, usize)>>,
}

/// The build with the most checks that a kernel can have.
pub(super) struct Choice<'a> {
    pub build: &'a Build,
    /// Why it lacks the others.
    pub obstacles: Vec<Obstacle>,
}

/// Why a kernel cannot have a set of checks.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Obstacle {
    pub reason: String,
    /// Whether our rewriter failed. Otherwise the device or its driver refused.
    pub is_our_failure: bool,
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
        let route = match SiteTable::of(&module)? {
            Some(table) if table.on_error == OnError::Trap => {
                let why = "the module was rewritten with `--on-error trap`, which reports nothing; give the original";
                return Err(Error::Unsuitable(why.into()));
            }
            Some(_) => Route::Printed,
            None => Route::Records,
        };
        Ok(CheckedProgram {
            needs_one_build: keeps_state(&module) || recipe.libraries.iter().any(has_state),
            recipe,
            interface,
            module,
            context: context.clone(),
            device,
            blocks: Blocks::new(context, device),
            subgroup_sizes: OnceLock::new(),
            route,
            builds: Default::default(),
            variants: Mutex::default(),
            own_queue: OnceLock::new(),
        })
    }

    /// Does now all that a launch from a callback may not. Failures are kept for the launch to report.
    pub fn prepare(&self, monitor: &Monitor) {
        for kernel in &self.interface.kernels {
            let _ = self.build_for(monitor, kernel);
        }
        if monitor.follows_writes() {
            let _ = self.own_queue();
        }
    }

    /// The driver's program in which the kernels have their variables and functions.
    pub fn shared_build(&self, monitor: &Monitor) -> Option<cl_program> {
        Some(self.choose(monitor, &self.interface.kernels).ok()?.build.program.raw())
    }

    pub(super) fn build_for(&self, monitor: &Monitor, kernel: &Signature) -> Result<Choice<'_>, Error> {
        if self.route == Route::Records {
            kernel.check_room(1, self.device).map_err(Error::Unsuitable)?;
        }
        self.choose(monitor, if self.needs_one_build { &self.interface.kernels } else { std::slice::from_ref(kernel) })
    }

    fn choose(&self, monitor: &Monitor, kernels: &[Signature]) -> Result<Choice<'_>, Error> {
        let wanted = if self.route == Route::Records { monitor.settings.options.checks } else { CheckSet::NONE };
        let mut obstacles = Vec::new();
        for (checks, build) in sets_to_try(wanted).into_iter().zip(&self.builds) {
            if let Some(reason) = obstacle(checks, kernels, self.device) {
                obstacles.push(Obstacle { reason, is_our_failure: false });
                continue;
            }
            // Even to wait for another thread's build could block the thread that this needs.
            if is_in_callback() && build.get().is_none() {
                return Err(Error::InCallback);
            }
            match build.get_or_init(|| self.build(monitor, checks)) {
                Ok(build) => {
                    obstacles.dedup();
                    return Ok(Choice { build, obstacles });
                }
                Err(why) => obstacles.push(why.clone()),
            }
        }
        Err(Error::Unsuitable(obstacles.pop().map(|last| last.reason).unwrap_or_default()))
    }

    fn build(&self, monitor: &Monitor, checks: CheckSet) -> Result<Build, Obstacle> {
        let module = &self.recipe.main.module;
        let rewrite_and_build = || match self.route {
            Route::Printed => self.build_from(lower(module)?, checks),
            Route::Records => self.build_from(
                rewrite_hosted(module, &self.options(monitor, checks), self.device.quirks(), None)?,
                checks,
            ),
        };
        let built = panics::contain(|| {
            if checks.shadows().any() {
                panics::inject("in", "shadows");
            }
            rewrite_and_build()
        });
        built.unwrap_or(Err(Error::Panicked)).map_err(|error| Obstacle {
            reason: error.to_string(),
            is_our_failure: matches!(error, Error::Panicked | Error::Module(_)),
        })
    }

    pub(super) fn build_from(&self, rewritten: Rewritten, checks: CheckSet) -> Result<Build, Error> {
        let module = match self.subgroup_sizes() {
            [] => rewritten.bytes,
            sizes => with_subgroup_sizes(&Module::parse(&rewritten.bytes)?, sizes)?,
        };
        Ok(Build {
            program: self.recipe.build(&self.context, self.device, module)?,
            checks,
            sites: Sites::new(rewritten.sites.unwrap_or_default(), self.recipe.sources.clone()).into(),
            route: self.route,
            footprints: rewritten.footprints,
            warnings: rewritten.warnings,
            was_used: Once::new(),
            kernels: Mutex::default(),
        })
    }

    /// Tells the user what the checks of a build leave out.
    pub(super) fn note_use(&self, monitor: &Monitor, build: &Build) {
        build.was_used.call_once(|| {
            build.warnings.iter().for_each(|warning| monitor.warn(warning.clone()));
            monitor.note_gaps(&build.sites.table, &self.recipe.main.module);
        });
    }

    /// For commands that must not wait behind the program's, which may be blocked until it sets an event.
    pub(super) fn own_queue(&self) -> Result<&Queue, Error> {
        if let Some(queue) = self.own_queue.get() {
            return Ok(queue);
        }
        if is_in_callback() {
            return Err(Error::InCallback);
        }
        let fresh = self.context.queue(self.device)?;
        Ok(self.own_queue.get_or_init(|| fresh))
    }

    /// Whether a kernel that runs plain would see other program-scope variables than the checked ones do.
    pub fn has_own_state(&self) -> bool {
        let tried = || self.builds.iter().filter_map(OnceLock::get);
        self.needs_one_build && (tried().any(Result::is_ok) || tried().next().is_none())
    }

    /// `None` if the kernel can have none.
    pub(super) fn variants_of(&self, monitor: &Monitor, kernel: &str) -> Option<SharedVariants> {
        let new = || Arc::new(Mutex::new(Variants::new(self.recipe.main.module.len() / 4)));
        let may_have = monitor.settings.options.proofs && !self.needs_one_build;
        may_have.then(|| locked(&self.variants).entry(kernel.into()).or_insert_with(new).clone())
    }

    pub(super) fn options(&self, monitor: &Monitor, checks: CheckSet) -> Options {
        let mut options = Options { checks, ..monitor.settings.hosted_options() };
        if options.check_at == CheckAt::Auto && self.recipe.sources.is_some() {
            options.check_at = CheckAt::Operation;
        }
        options
    }
}

impl Build {
    /// Also gives the number of the kernel's extra slots for records.
    pub fn facts(&self, monitor: &Monitor, signature: &Signature) -> (Arc<KernelFacts>, usize) {
        let new = || {
            let facts = KernelFacts::new(signature.clone(), self.sites.clone());
            let extra_slots = extra_slots(&facts, &monitor.settings.suppressions);
            (Arc::new(facts), extra_slots)
        };
        locked(&self.kernels).entry(signature.name.clone()).or_insert_with(new).clone()
    }
}

/// No OpenCL driver takes `OpAbortKHR`, or defines clang's UBSan handlers.
fn lower(module: &[u8]) -> Result<Rewritten, crate::error::Error> {
    rewrite(module, &Options { checks: CheckSet::NONE, abort: AbortMode::Emulate, ..Options::default() })
}

/// The module in a form that a driver can build, or `None` if it is for the driver to judge.
pub fn lowered(module: &[u8]) -> Option<Vec<u8>> {
    Some(panics::contain(|| lower(module)).ok()?.ok()?.bytes)
}
