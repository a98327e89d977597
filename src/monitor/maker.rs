//! Makes one build or one analysis that `Variants` asks for, or takes it from the cache.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::build::Build;
use super::error::Error;
use super::facts::Sites;
use super::fallback::Obstacle;
use super::kernel::Route;
use super::proofs::{Ask, Prover};
use super::rounding::depends_on_optimiser;
use super::state::Monitor;
use super::stored_options::StoredOptions;
use super::subject::Subject;
use super::switches::log;
use super::toolchain::{Optimiser, Toolchain};
use crate::abi::shadows::Footprint;
use crate::abi::{OnError, SiteTable};
use crate::analysis::{KnownLaunch, Steps};
use crate::checks::CheckSet;
use crate::edit::{only_kernel, with_group_size, with_subgroup_sizes, without_debug};
use crate::ir::Module;
use crate::options::{AbortMode, CheckAt, Options};
use crate::passes::instrument::{Effort, RequiredTests, Variant};
use crate::pipeline::{Rewritten, required_tests, rewrite, rewrite_hosted, set_checks_aside};
use crate::system::{cache, panics};
use crate::target::Quirk;
use crate::text::{demangled, printable};

pub struct Maker<'a, T: Toolchain> {
    pub monitor: &'a Monitor,
    pub toolchain: &'a T,
    pub subject: &'a Subject,
    pub checks: CheckSet,
    /// `None` for a build of all kernels.
    pub kernel: Option<&'a str>,
    pub has_plain_kernel: bool,
}

/// What sets the builds of one kernel with one set of checks apart.
#[derive(Clone, PartialEq, Serialize)]
pub struct Order {
    pub tests: RequiredTests,
    pub effort: Effort,
    /// The only size of group that the build takes, if there is one.
    pub group_size: Option<[u64; 3]>,
}

/// A build as the cache has it.
#[derive(Serialize, Deserialize)]
struct StoredBuild {
    code: Code,
    optimiser: Optimiser,
    table: Vec<String>,
    footprints: BTreeMap<String, Footprint>,
    warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
enum Code {
    /// The kernel has nothing to test.
    Needless,
    Module(#[serde(with = "serde_bytes")] Vec<u8>),
    Saved(#[serde(with = "serde_bytes")] Vec<u8>),
}

impl<T: Toolchain> Prover for Maker<'_, T> {
    fn may_prove(&self) -> bool {
        self.subject.route(self.checks) == Route::Records && self.monitor.settings.options.proofs
    }

    fn proofs_key(&self) -> Option<String> {
        self.key("proofs", &())
    }

    fn prove(&self, ask: Ask<'_>) -> Option<(RequiredTests, Steps)> {
        let launch = KnownLaunch { kernel: self.kernel?, ask };
        log(|| format!("analysed a launch of `{}`", printable(launch.kernel)));
        panics::contain(|| required_tests(&self.subject.module, &launch, &self.options())).ok()?.ok()
    }
}

impl<T: Toolchain> Maker<'_, T> {
    /// Whether a build with these tests takes the driver no time, or no more than the plain kernel does.
    pub fn is_idle(&self, tests: &RequiredTests) -> bool {
        tests.count() == Some(0) && !self.checks.shadows().any()
    }

    /// Whether a quick build's launches are timed, and take only a few times as long as a thorough one's. It then costs
    /// little to wait for their time, and no guess at it is needed.
    pub fn can_wait_for_times(&self) -> bool {
        self.subject.device.is_cpu && !self.subject.device.quirks.has(Quirk::UnoptimisedFirst)
    }

    /// The name in the cache of something that follows from the module, the kernel, the checks and `more`.
    fn key(&self, kind: &str, more: &impl Serialize) -> Option<String> {
        let toolchain = self.toolchain;
        let program = (self.subject.digest(), toolchain.identity()?, toolchain.is_unoptimised());
        Some(cache::key(kind, &(program, self.kernel, StoredOptions(self.options()), more)))
    }

    fn build_key(&self, order: &Order) -> Option<String> {
        self.key("build", &(order, self.has_plain_kernel, self.toolchain.subgroup_sizes()))
    }

    /// The build that an earlier run has left, if it is whole and the driver takes it.
    pub fn load(&self, order: &Order) -> Option<Build<T::Binary>> {
        let stored: StoredBuild = cache::load(&self.build_key(order)?)?;
        let binary = match &stored.code {
            Code::Needless => None,
            Code::Module(module) => Some(self.tried(self.toolchain.build(module, stored.optimiser)).ok()?),
            Code::Saved(saved) => Some(self.tried(self.toolchain.restore(saved)).ok()?),
        };
        let table = SiteTable::from_strings(stored.table.iter().cloned()).ok()??;
        log(|| format!("loaded {}", self.describe(order, &table)));
        Some(self.finish(order, stored, table, binary))
    }

    pub fn make(&self, order: &Order) -> Result<Build<T::Binary>, Obstacle> {
        // A bug in the rewriter should cost the user one program's checks, not the process.
        let made = panics::contain(|| {
            if self.checks.shadows().any() {
                panics::inject("in", "shadows");
            }
            if let Some(stored) = self.load(order) {
                return Ok(stored);
            }
            let what = self.kernel.map_or("the checked kernels".into(), |name| format!("kernel `{}`", demangled(name)));
            self.monitor.building(&what, || match self.build(order, self.wants_hints(order)) {
                Err(Error::Driver(_)) if self.wants_hints(order) => self.build(order, false),
                built => built,
            })
        });
        Ok(made.unwrap_or(Err(Error::Panicked))?)
    }

    fn build(&self, order: &Order, hints_at_branches: bool) -> Result<Build<T::Binary>, Error> {
        let Rewritten { bytes, sites, footprints, warnings, .. } = self.rewrite(order, hints_at_branches)?;
        let table = sites.unwrap_or_default();
        let mut stored = StoredBuild {
            code: Code::Needless,
            optimiser: Optimiser::On,
            table: table.to_strings(),
            footprints,
            warnings,
        };
        let mut binary = None;
        if !self.runs_plain(&table) {
            let (module, optimiser) = self.for_driver(bytes, order)?;
            let built = binary.insert(self.tried(self.toolchain.build(&module, optimiser))?);
            let saved = self.is_worth_saving(&module, order).then(|| self.toolchain.save(built)).flatten();
            stored.code = saved.map_or(Code::Module(module), Code::Saved);
            stored.optimiser = optimiser;
        }
        log(|| format!("built {}", self.describe(order, &table)));
        if let Some(key) = self.build_key(order) {
            cache::store(&key, &stored);
        }
        Ok(self.finish(order, stored, table, binary))
    }

    /// Whether to ask the driver for its binary.
    fn is_worth_saving(&self, module: &[u8], order: &Order) -> bool {
        const SMALL_BYTES: usize = 64 << 10;
        let is_cheap = order.effort == Effort::Quick && module.len() <= SMALL_BYTES && self.has_plain_kernel;
        is_cheap || !self.subject.device.quirks.has(Quirk::KeepsOwnBinaries)
    }

    fn tried(&self, binary: Result<T::Binary, Error>) -> Result<T::Binary, Error> {
        let binary = binary?;
        if let Some(kernel) = self.kernel {
            self.toolchain.try_kernel(&binary, kernel)?;
        }
        Ok(binary)
    }

    fn rewrite(&self, order: &Order, hints_at_branches: bool) -> Result<Rewritten, Error> {
        let module = &self.subject.module;
        let input = match self.subject.route(self.checks) {
            Route::Records => module.bytes(),
            Route::Both => set_checks_aside(module)?,
            Route::Printed => {
                let mut lowered = Rewritten { sites: None, ..lower(&module.bytes())? };
                if let Some(kernel) = self.kernel {
                    lowered.bytes = kernel_alone(&Module::parse(&lowered.bytes)?, kernel)?;
                }
                return Ok(lowered);
            }
        };
        let variant = self.kernel.map(|kernel| Variant {
            kernel,
            tests: &order.tests,
            effort: order.effort,
            stays_scalar: self.stays_scalar(kernel, order),
            hints_at_branches,
        });
        Ok(rewrite_hosted(&input, &self.options(), self.subject.device.quirks, variant)?)
    }

    /// Gives a rewritten module its last touches, and decides whether the driver is to optimise it.
    fn for_driver(&self, mut module: Vec<u8>, order: &Order) -> Result<(Vec<u8>, Optimiser), Error> {
        if let Some(size) = order.group_size {
            module = with_group_size(&Module::parse(&module)?, size.map(|items| items as u32))?;
        }
        if let sizes @ [_, ..] = self.toolchain.subgroup_sizes() {
            module = with_subgroup_sizes(&Module::parse(&module)?, sizes)?;
        }
        let can_do_without = order.effort == Effort::Quick
            && self.subject.device.quirks.has(Quirk::UnoptimisedFirst)
            && self.toolchain.optimises_exactly()
            && !depends_on_optimiser(&Module::parse(&module)?, self.checks.shadows().any());
        Ok((module, if can_do_without { Optimiser::Off } else { Optimiser::On }))
    }

    fn finish(
        &self,
        order: &Order,
        stored: StoredBuild,
        table: SiteTable,
        binary: Option<T::Binary>,
    ) -> Build<T::Binary> {
        let printed = self.subject.own_checks.as_ref().map(|own| own.table.clone());
        Build {
            binary,
            checks: self.checks,
            is_timed: order.effort == Effort::Quick && self.subject.device.is_cpu,
            effort: order.effort,
            sites: Sites::new(table, printed, self.toolchain.sources().cloned()),
            route: self.subject.route(self.checks),
            footprints: stored.footprints,
            warnings: stored.warnings,
            nanoseconds: Default::default(),
            wants_better: Default::default(),
            kernels: Default::default(),
        }
    }

    fn options(&self) -> Options {
        let mut options = Options { checks: self.checks, ..self.monitor.settings.hosted_options() };
        self.subject.earlier.apply_to(&mut options);
        if options.check_at == CheckAt::Auto && self.toolchain.is_unoptimised() {
            options.check_at = CheckAt::Operation;
        }
        options
    }

    /// Whether every launch is of the program's own kernel, so that the driver need build nothing.
    fn runs_plain(&self, table: &SiteTable) -> bool {
        let Some(kernel) = self.kernel else { return false };
        let has_sites = table.sites.iter().any(|site| site.may_be_reached_by(kernel));
        self.has_plain_kernel && self.subject.route(self.checks).is_idle(self.checks, has_sites)
    }

    fn wants_hints(&self, order: &Order) -> bool {
        let device = &self.subject.device;
        let takes_hints = device.quirks.has(Quirk::UnannouncedBranchHints) || device.announces_branch_hints;
        takes_hints && order.effort.tunes(&order.tests, self.checks) && self.options().on_error == OnError::Print
    }

    fn stays_scalar(&self, kernel: &str, order: &Order) -> bool {
        // The hint that keeps a kernel scalar would contradict a subgroup size.
        let has_subgroups = || self.toolchain.subgroup_sizes().iter().any(|(name, _)| name == kernel);
        self.subject.device.quirks.has(Quirk::ScalarVariants)
            && order.effort.tunes(&order.tests, self.checks)
            && !self.is_idle(&order.tests)
            && !has_subgroups()
            && self.toolchain.is_scalar_when_plain(kernel)
    }

    fn describe(&self, order: &Order, table: &SiteTable) -> String {
        let Some(kernel) = self.kernel else { return "all kernels of a program".into() };
        let effort = if order.effort == Effort::Quick { "quick" } else { "thorough" };
        let sites = table.sites.iter().filter(|site| site.may_be_reached_by(kernel));
        let kept: Vec<_> = sites.map(|site| format!("\n    {} ({}) {site}", site.kind, site.check)).collect();
        format!("a {effort} variant of `{}` that keeps {} tests{}", printable(kernel), kept.len(), kept.concat())
    }
}

/// The bytes of a module with only this kernel, and without lines.
pub fn kernel_alone(module: &Module, kernel: &str) -> Result<Vec<u8>, crate::error::Error> {
    let module = Module::parse(&module.bytes_of(&without_debug(module)))?;
    Ok(module.bytes_of(&only_kernel(&module, kernel)))
}

/// No OpenCL driver takes `OpAbortKHR`, or defines clang's UBSan handlers.
fn lower(module: &[u8]) -> Result<Rewritten, crate::error::Error> {
    rewrite(module, &Options { checks: CheckSet::NONE, abort: AbortMode::Emulate, ..Options::default() })
}

/// The module in a form that a driver can build, or `None` if it is for the driver to judge.
pub fn lowered(module: &[u8]) -> Option<Vec<u8>> {
    Some(panics::contain(|| lower(module)).ok()?.ok()?.bytes)
}
