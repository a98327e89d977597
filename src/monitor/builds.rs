//! The checked builds of one module for one device. Each is rewritten and built when a kernel first needs it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Once, OnceLock};

use super::device::DeviceFacts;
use super::error::Error;
use super::facts::{KernelFacts, Sites};
use super::fallback::{Obstacle, check_room_for_block, obstacle, quoted};
use super::kernel::{KernelChecks, Route};
use super::own_checks::OwnChecks;
use super::parts::Joined;
use super::room::extra_slots;
use super::signature::{Interface, Signature};
use super::state::Monitor;
use super::variants::Variants;
use crate::abi::shadows::Footprint;
use crate::checks::CheckSet;
use crate::edit::{for_driver, with_subgroup_sizes};
use crate::ir::Module;
use crate::options::{AbortMode, CheckAt, Options};
use crate::passes::instrument::keeps_state;
use crate::pipeline::{EarlierOptions, Rewritten, rewrite, rewrite_hosted, set_checks_aside};
use crate::report::{Cause, Note, SourceFiles};
use crate::system::{locked, panics};
use crate::target::Emit;
use crate::text::demangled;

/// What an API adds to `Builds`: a driver that builds the module.
pub trait Toolchain {
    /// What the driver makes of a module.
    type Binary;

    /// What we compiled the module from, if we did.
    fn sources(&self) -> Option<&SourceFiles>;

    /// Whether we compiled all of the module, which we do without optimising.
    fn is_unoptimised(&self) -> bool;

    /// This is false on a thread that must neither build nor wait for a build.
    fn may_build_now(&self) -> bool;

    fn build(&self, checked: Vec<u8>) -> Result<Self::Binary, Error>;

    /// The subgroup sizes that kernels have without checks and must keep with them, by the kernels' names.
    fn subgroup_sizes(&self) -> &[(String, u32)];

    /// Whether the driver leaves the kernel unvectorised when it has no checks.
    fn is_scalar_when_plain(&self, kernel: &str) -> bool;
}

/// There is one build for each of `CheckSet::fallbacks`, and one with only the module's own checks.
type Attempts<Binary> = [OnceLock<Result<Build<Binary>, Obstacle>>; CheckSet::MOST_FALLBACKS + 1];

pub struct Builds<Binary> {
    pub module: Module,
    pub interface: Interface,
    pub device: DeviceFacts,
    earlier: EarlierOptions,
    own_checks: Option<OwnChecks>,
    builds: Attempts<Binary>,
    /// The builds of single kernels, by name, for when the whole cannot be built. Printing, or the driver's compiler
    /// for source, may fail on one kernel, and that should not cost the others their checks.
    builds_apart: BTreeMap<String, Attempts<Binary>>,
    /// Whether all kernels must share a build, because each build would have its own variables and function addresses.
    needs_one_build: bool,
    /// The variants of each kernel of the interface. They outlive a kernel object, which may serve only one launch.
    pub(super) variants: Vec<Mutex<Variants<Build<Binary>>>>,
}

pub struct Build<Binary> {
    pub binary: Binary,
    checks: CheckSet,
    sites: Arc<Sites>,
    route: Route,
    footprints: BTreeMap<String, Footprint>,
    /// The user sees the rewriter's warnings, and the gaps of the checks, once the build is used.
    warnings: Vec<String>,
    was_used: Once,
    kernels: Mutex<BTreeMap<String, KnownKernel>>,
}

/// What all objects of one kernel share.
#[derive(Clone)]
struct KnownKernel {
    facts: Arc<KernelFacts>,
    extra_slots: usize,
}

/// The build with the most checks that a kernel can have.
pub struct Choice<'a, Binary> {
    pub build: &'a Build<Binary>,
    /// Why the kernel cannot have more.
    obstacles: Vec<Obstacle>,
}

impl<Binary> Builds<Binary> {
    /// `libraries` are the modules that the driver links to this one as they are.
    pub fn new<'a>(
        Joined { module, earlier, has_plain_part }: Joined,
        mut libraries: impl Iterator<Item = &'a [u8]>,
        device: DeviceFacts,
    ) -> Result<Self, Error> {
        let interface = Interface::of(&module);
        interface.check_device(&device)?;
        let may_keep_state = |library| Module::parse(library).map_or(true, |it| keeps_state(&it));
        let needs_one_build = keeps_state(&module) || libraries.any(may_keep_state);
        let mut builds_apart = BTreeMap::new();
        if device.emit == Emit::OpenClC && !needs_one_build && interface.kernels.len() > 1 {
            builds_apart.extend(interface.kernels.iter().map(|kernel| (kernel.name.clone(), Attempts::default())));
        }
        Ok(Builds {
            needs_one_build,
            builds_apart,
            variants: interface.kernels.iter().map(|_| Mutex::new(Variants::new(module.words().len()))).collect(),
            own_checks: OwnChecks::of(&module, has_plain_part)?,
            module,
            interface,
            device,
            earlier,
            builds: Default::default(),
        })
    }

    pub fn for_kernel(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        kernel: &Signature,
    ) -> Result<Choice<'_, Binary>, Error> {
        if self.own_checks.is_none() {
            check_room_for_block(kernel, &self.device)?;
        }
        let kernels = if self.needs_one_build { &self.interface.kernels } else { std::slice::from_ref(kernel) };
        self.choose(monitor, toolchain, kernels, None)
    }

    /// The build with the most checks below a kernel's own, for a launch that does not fit the device with those.
    pub fn with_fewer_checks(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        kernel: &KernelChecks,
    ) -> Option<&Build<Binary>> {
        if self.needs_one_build {
            return None;
        }
        let kernels = std::slice::from_ref(&kernel.facts.signature);
        Some(self.choose(monitor, toolchain, kernels, Some(kernel.checks)).ok()?.build)
    }

    /// The build in which the kernels have their program-scope variables and their functions.
    pub fn shared(&self, monitor: &Monitor, toolchain: &impl Toolchain<Binary = Binary>) -> Option<&Binary> {
        Some(&self.choose(monitor, toolchain, &self.interface.kernels, None).ok()?.build.binary)
    }

    /// The options for a build with these checks.
    pub(super) fn options(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        checks: CheckSet,
    ) -> Options {
        let mut options = Options { checks, ..monitor.settings.hosted_options() };
        self.earlier.apply_to(&mut options);
        if options.check_at == CheckAt::Auto && toolchain.is_unoptimised() {
            options.check_at = CheckAt::Operation;
        }
        options
    }

    /// The checks that the user wants, now or when the module was rewritten, and that it does not have.
    fn lacking(&self, monitor: &Monitor) -> CheckSet {
        let present = self.own_checks.as_ref().map_or(CheckSet::NONE, |own| own.present);
        monitor.settings.options.checks.with(self.earlier.checks()).without(present)
    }

    fn route(&self, added: CheckSet) -> Route {
        match self.own_checks {
            None => Route::Records,
            Some(_) if added == CheckSet::NONE => Route::Printed,
            Some(_) => Route::Both,
        }
    }

    fn choose(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        kernels: &[Signature],
        fewer_than: Option<CheckSet>,
    ) -> Result<Choice<'_, Binary>, Error> {
        let lacking = self.lacking(monitor);
        let mut obstacles = Vec::new();
        let mut sets = lacking.fallbacks();
        if let Some(own) = &self.own_checks {
            if lacking.intersection(own.unfit) != CheckSet::NONE {
                obstacles.push(Obstacle::CameChecked);
            }
            sets = lacking.without(own.unfit).fallbacks();
            sets.push(CheckSet::NONE);
            sets.dedup();
        }
        for (attempt, checks) in sets.into_iter().enumerate() {
            if self.route(checks) == Route::Both
                && let Some(full) = kernels.iter().find(|kernel| check_room_for_block(kernel, &self.device).is_err())
            {
                obstacles.push(Obstacle::NoRoomForBlock(demangled(&full.name).into()));
                continue;
            }
            if fewer_than.is_some_and(|too_many| too_many.without(checks) == CheckSet::NONE) {
                continue;
            }
            if let Some(obstacle) = obstacle(checks, kernels, &self.device) {
                obstacles.push(obstacle);
                continue;
            }
            let mut build = once(&self.builds[attempt], toolchain, || self.build(monitor, toolchain, checks, None))?;
            if build.is_err()
                && let [kernel] = kernels
                && let Some(apart) = self.builds_apart.get(&kernel.name)
            {
                build =
                    once(&apart[attempt], toolchain, || self.build(monitor, toolchain, checks, Some(&kernel.name)))?;
            }
            match build {
                Ok(build) => {
                    obstacles.dedup();
                    return Ok(Choice { build, obstacles });
                }
                Err(obstacle) => obstacles.push(obstacle.clone()),
            }
        }
        Err(Error::Unsuitable(obstacles.last().map(Obstacle::to_string).unwrap_or_default()))
    }

    fn build(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        checks: CheckSet,
        only_kernel: Option<&str>,
    ) -> Result<Build<Binary>, Obstacle> {
        // A bug in the rewriter should cost the user one program's checks, not the process.
        let build = || {
            if checks.shadows().any() {
                panics::inject("in", "shadows");
            }
            let options = self.options(monitor, toolchain, checks);
            let quirks = self.device.quirks;
            let mut rewritten = match self.route(checks) {
                Route::Printed => Rewritten { sites: None, ..lower(&self.module.bytes())? },
                Route::Records => rewrite_hosted(&self.module.bytes(), &options, quirks, None)?,
                Route::Both => rewrite_hosted(&set_checks_aside(&self.module)?, &options, quirks, None)?,
            };
            if only_kernel.is_some() {
                let module = Module::parse(&rewritten.bytes)?;
                rewritten.bytes = module.bytes_of(&for_driver(&module, only_kernel));
            }
            self.build_from(toolchain, rewritten, checks)
        };
        let built = monitor.building("the checked kernels", || panics::contain(build));
        Ok(built.unwrap_or(Err(Error::Panicked))?)
    }

    pub(super) fn build_from(
        &self,
        toolchain: &impl Toolchain<Binary = Binary>,
        rewritten: Rewritten,
        checks: CheckSet,
    ) -> Result<Build<Binary>, Error> {
        let module = match toolchain.subgroup_sizes() {
            [] => rewritten.bytes,
            sizes => with_subgroup_sizes(&Module::parse(&rewritten.bytes)?, sizes)?,
        };
        let printed = self.own_checks.as_ref().map(|own| own.table.clone());
        Ok(Build {
            binary: toolchain.build(module)?,
            checks,
            sites: Sites::new(rewritten.sites.unwrap_or_default(), printed, toolchain.sources().cloned()),
            route: self.route(checks),
            footprints: rewritten.footprints,
            warnings: rewritten.warnings,
            was_used: Once::new(),
            kernels: Mutex::default(),
        })
    }

    /// Puts a kernel of the chosen build to use: lets it have variants, and tells the user what its checks leave out.
    pub fn adopt(&self, monitor: &Monitor, choice: &Choice<'_, Binary>, kernel: &mut KernelChecks) {
        let Choice { build, obstacles } = choice;
        if build.route == Route::Records
            && !kernel.is_idle()
            && monitor.settings.options.proofs
            && !self.needs_one_build
        {
            let name = &kernel.facts.signature.name;
            kernel.variants_number = self.interface.kernels.iter().position(|known| known.name == *name);
        }
        build.was_used.call_once(|| {
            for warning in &build.warnings {
                monitor.warn(warning.clone());
            }
            let bytes = self.module.bytes();
            monitor.note_gaps(&build.sites.table, &bytes);
            if let Some(own) = &self.own_checks {
                monitor.note_gaps(&own.with_gaps_left_by(build.checks), &bytes);
                if let Some(warning) = own.unevenness(monitor.settings.options.checks) {
                    monitor.warn(warning);
                }
            }
        });
        if obstacles.is_empty() || kernel.is_left_out {
            return;
        }
        let missing = quoted(self.lacking(monitor).without(build.checks), ", ");
        let reasons: Vec<_> = obstacles.iter().map(Obstacle::to_string).collect();
        let message = format!("kernel `{}` ran without {missing}: {}", kernel.facts.name, reasons.join("; "));
        if obstacles.iter().any(|obstacle| matches!(obstacle, Obstacle::OurFailure(_))) {
            monitor.note(Note::lapse(Cause::UncheckedKernel, message));
        } else {
            monitor.warn(message);
        }
    }

    /// Whether a kernel that runs plain would see other program-scope variables than the checked ones do.
    pub fn has_own_state(&self) -> bool {
        let tried = || self.builds.iter().filter_map(OnceLock::get);
        self.needs_one_build && (tried().any(Result::is_ok) || tried().next().is_none())
    }
}

impl<Binary> Build<Binary> {
    pub fn kernel(&self, monitor: &Monitor, signature: &Signature) -> KernelChecks {
        let new = || {
            let facts = KernelFacts::new(signature.clone(), self.sites.clone());
            KnownKernel { extra_slots: extra_slots(&facts, &monitor.settings), facts }
        };
        let known = locked(&self.kernels).entry(signature.name.clone()).or_insert_with(new).clone();
        let footprint = self.footprints.get(&signature.name).cloned();
        KernelChecks::new(monitor, known.facts, self.checks, self.route, footprint, known.extra_slots)
    }
}

/// What `cell` holds, which `build` makes if this is the first call.
fn once<'a, T>(cell: &'a OnceLock<T>, toolchain: &impl Toolchain, build: impl FnOnce() -> T) -> Result<&'a T, Error> {
    // Even to wait for another thread's build could block the thread that this needs.
    if !toolchain.may_build_now() && cell.get().is_none() {
        return Err(Error::InCallback);
    }
    Ok(cell.get_or_init(build))
}

/// No OpenCL driver takes `OpAbortKHR`, or defines clang's UBSan handlers.
fn lower(module: &[u8]) -> Result<Rewritten, crate::error::Error> {
    rewrite(module, &Options { checks: CheckSet::NONE, abort: AbortMode::Emulate, ..Options::default() })
}

/// The module in a form that a driver can build, or `None` if it is for the driver to judge.
pub fn lowered(module: &[u8]) -> Option<Vec<u8>> {
    Some(panics::contain(|| lower(module)).ok()?.ok()?.bytes)
}
