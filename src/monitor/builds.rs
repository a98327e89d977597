//! The checked builds of one module for one device. Each launch gets the one with the most checks that it can have.

use std::sync::{Arc, Mutex, OnceLock};

use super::arguments::LaunchRequest;
use super::build::Build;
use super::device::DeviceFacts;
use super::error::Error;
use super::fallback::{Obstacle, check_room_for_block, obstacle, quoted};
use super::inputs::Inputs;
use super::kernel::{KernelChecks, Route};
use super::maker::Maker;
use super::parts::Joined;
use super::signature::{Interface, Signature};
use super::state::Monitor;
use super::subject::Subject;
use super::toolchain::Toolchain;
use super::variants::Variants;
use super::zones::{KernelUses, ZonePlan, ZonePlanner};
use crate::abi::shadows::Orders;
use crate::checks::CheckSet;
use crate::ir::Module;
use crate::passes::instrument::keeps_state;
use crate::report::{Cause, Note};
use crate::system::locked;
use crate::text::demangled;

pub struct Builds<Binary> {
    pub subject: Subject,
    pub interface: Interface,
    /// Whether all kernels must share a build, because each build would have its own variables and function addresses,
    /// or because a library may call any function.
    needs_one_build: bool,
    keeps_state: bool,
    /// The tiers of each kernel of the interface. They outlive a kernel object, which may serve only one launch.
    kernel_tiers: Vec<Mutex<TiersByZones<Binary>>>,
    shared_tiers: OnceLock<Tiers<Binary>>,
    uses: KernelUses,
    /// The checks whose gaps the user has been told of. Each build of the module has the same.
    told_gaps: Mutex<Vec<CheckSet>>,
}

/// The builds with one set of checks, or what stands in their way. A kernel's tiers go from the most checks to the fewest.
struct Tier<Binary> {
    checks: CheckSet,
    variants: Result<Mutex<Variants<Binary>>, Obstacle>,
}

type Tiers<Binary> = Arc<[Tier<Binary>]>;

/// A kernel's tiers for each set of checks that its launches' zones have needed. Most kernels have only the empty set.
type TiersByZones<Binary> = Vec<(CheckSet, Tiers<Binary>)>;

/// A launch in need of a build.
#[derive(Clone, Copy)]
pub struct Demand<'a> {
    /// The kernel's place in the interface.
    pub kernel: usize,
    pub request: &'a LaunchRequest<'a>,
    pub zones: Option<&'a ZonePlan>,
    /// Whether the program's own kernel can run where there is nothing to test.
    pub has_plain_kernel: bool,
    /// Checks with which the launch has not fitted the device.
    pub too_many: Option<CheckSet>,
}

impl Demand<'_> {
    fn zone_checks(&self) -> CheckSet {
        self.zones.map_or(CheckSet::NONE, |plan| plan.checks)
    }
}

pub struct Choice<Binary> {
    pub build: Arc<Build<Binary>>,
    /// The checks of the first tier that was tried.
    wanted: CheckSet,
    /// Why the kernel cannot have more checks.
    obstacles: Vec<Obstacle>,
}

impl<Binary> Builds<Binary> {
    /// `libraries` are the modules that the driver links to this one as they are.
    pub fn new(joined: Joined, libraries: &[&[u8]], device: DeviceFacts) -> Result<Self, Error> {
        let interface = Interface::of(&joined.module);
        interface.check_device(&device)?;
        let may_keep_state = |library: &&[u8]| Module::parse(library).map_or(true, |it| keeps_state(&it));
        let keeps_state = keeps_state(&joined.module) || libraries.iter().any(may_keep_state);
        Ok(Builds {
            needs_one_build: keeps_state || !libraries.is_empty(),
            keeps_state,
            kernel_tiers: interface.kernels.iter().map(|_| Mutex::default()).collect(),
            shared_tiers: OnceLock::new(),
            uses: KernelUses::default(),
            told_gaps: Mutex::default(),
            subject: Subject::new(joined, device)?,
            interface,
        })
    }

    /// Fails if the kernel can have no check at all, as far as that is known without a build.
    pub fn admit(&self, kernel: &Signature) -> Result<(), Error> {
        if self.subject.own_checks.is_some() { Ok(()) } else { check_room_for_block(kernel, &self.subject.device) }
    }

    /// `None` for a launch that no check with zones has to do with.
    pub fn plan_zones(&self, monitor: &Monitor, kernel: usize, request: &LaunchRequest<'_>) -> Option<ZonePlan> {
        let signature = &self.interface.kernels[kernel];
        ZonePlanner { monitor, subject: &self.subject, uses: &self.uses, signature, request }.plan()
    }

    /// Notes whether the host may wait for the kernel without any call.
    pub fn note_signals(&self, monitor: &Monitor, kernel: usize) {
        monitor.commands.note_launch(|| {
            let known = self.uses.of(&self.subject, &self.interface.kernels[kernel].name);
            known.is_none_or(|known| known.footprint.orders.has(Orders::ATOMICS))
        });
    }

    pub fn for_launch(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        demand: Demand<'_>,
    ) -> Result<Choice<Binary>, Error> {
        if self.needs_one_build {
            const WHY: &str = "its program can have only one build";
            if demand.too_many.is_some() {
                return Err(Error::Unsuitable(WHY.into()));
            }
            let choice = self.choose_shared(monitor, toolchain, demand.zone_checks())?;
            let missing = demand.zone_checks().without(choice.wanted);
            if missing != CheckSet::NONE {
                let kernel = demangled(&self.interface.kernels[demand.kernel].name);
                monitor.warn(format!("kernel `{kernel}` ran without {}: {WHY}", quoted(missing, ", ")));
            }
            return Ok(choice);
        }
        let inputs = Inputs { monitor, request: demand.request, zones: demand.zones };
        let is_fewer =
            |tier: &&Tier<Binary>| demand.too_many.is_none_or(|it| it.without(tier.checks) != CheckSet::NONE);
        let tiers = self.tiers_of(monitor, demand);
        choose(toolchain, tiers.iter().filter(is_fewer), |checks, variants| {
            let maker = self.maker_for(monitor, toolchain, checks, demand);
            variants.for_launch(&maker, demand.request, &|input| inputs.answer(input))
        })
    }

    /// A build with all the tests of these checks, which takes only groups of this size. A compiler that knows the size
    /// keeps within the registers, so a kernel whose checks take too many of them can keep its checks. No CPU needs that.
    pub fn for_group_size(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        demand: Demand<'_>,
        checks: CheckSet,
        size: [u64; 3],
    ) -> Option<Choice<Binary>> {
        if self.subject.device.is_cpu || self.needs_one_build || self.subject.route(checks) != Route::Records {
            return None;
        }
        let tiers = self.tiers_of(monitor, demand);
        let tier = tiers.iter().filter(|tier| tier.checks == checks);
        let maker = self.maker_for(monitor, toolchain, checks, demand);
        choose(toolchain, tier, |_, variants| variants.for_group_size(&maker, size)).ok()
    }

    /// The build in which the kernels have their program-scope variables and their functions.
    pub fn shared(&self, monitor: &Monitor, toolchain: &impl Toolchain<Binary = Binary>) -> Option<Arc<Build<Binary>>> {
        Some(self.choose_shared(monitor, toolchain, CheckSet::NONE).ok()?.build)
    }

    /// Only the first call can add `zone_checks`.
    fn choose_shared(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        zone_checks: CheckSet,
    ) -> Result<Choice<Binary>, Error> {
        let tiers = self.shared_tiers.get_or_init(|| self.tiers(monitor, &self.interface.kernels, zone_checks));
        choose(toolchain, tiers.iter(), |checks, variants| {
            variants.whole(&Maker {
                monitor,
                toolchain,
                subject: &self.subject,
                checks,
                kernel: None,
                has_plain_kernel: false,
            })
        })
    }

    fn maker_for<'a, T: Toolchain<Binary = Binary>>(
        &'a self,
        monitor: &'a Monitor,
        toolchain: &'a T,
        checks: CheckSet,
        demand: Demand<'_>,
    ) -> Maker<'a, T> {
        let kernel = Some(self.interface.kernels[demand.kernel].name.as_str());
        Maker { monitor, toolchain, subject: &self.subject, checks, kernel, has_plain_kernel: demand.has_plain_kernel }
    }

    fn tiers_of(&self, monitor: &Monitor, demand: Demand<'_>) -> Tiers<Binary> {
        let kernel = demand.kernel;
        let zone_checks = demand.zone_checks();
        let mut known = locked(&self.kernel_tiers[kernel]);
        if let Some((_, tiers)) = known.iter().find(|(checks, _)| *checks == zone_checks) {
            return tiers.clone();
        }
        let tiers = self.tiers(monitor, &self.interface.kernels[kernel..=kernel], zone_checks);
        known.push((zone_checks, tiers.clone()));
        tiers
    }

    /// The tiers of some kernels that share their builds.
    fn tiers(&self, monitor: &Monitor, kernels: &[Signature], zone_checks: CheckSet) -> Tiers<Binary> {
        let lacking = self.subject.lacking(monitor).with(zone_checks);
        let mut tiers = Vec::new();
        let mut sets = lacking.fallbacks();
        if let Some(own) = &self.subject.own_checks {
            if lacking.intersection(own.unfit) != CheckSet::NONE {
                tiers.push(Tier { checks: lacking, variants: Err(Obstacle::CameChecked) });
            }
            sets = lacking.without(own.unfit).fallbacks();
            sets.push(CheckSet::NONE);
            sets.dedup();
        }
        let full = kernels.iter().find(|kernel| check_room_for_block(kernel, &self.subject.device).is_err());
        for checks in sets {
            let obstacle = match full {
                Some(full) if self.subject.route(checks) == Route::Both => {
                    Some(Obstacle::NoRoomForBlock(demangled(&full.name).into()))
                }
                _ => obstacle(checks, kernels, &self.subject.device),
            };
            let variants = Mutex::new(Variants::new(self.subject.module.words().len()));
            tiers.push(Tier { checks, variants: obstacle.map_or(Ok(variants), Err) });
        }
        tiers.into()
    }

    /// Puts a kernel of the chosen build to use, and tells the user what its checks leave out.
    pub fn adopt(&self, monitor: &Monitor, choice: &Choice<Binary>, kernel: usize) -> KernelChecks {
        let Choice { build, wanted, obstacles } = choice;
        let kernel = build.kernel(monitor, &self.interface.kernels[kernel]);
        for warning in &build.warnings {
            monitor.warn(warning.clone());
        }
        self.tell_of_gaps(monitor, build);
        if obstacles.is_empty() || kernel.is_left_out {
            return kernel;
        }
        let missing = quoted(wanted.without(build.checks), ", ");
        let reasons: Vec<_> = obstacles.iter().map(Obstacle::to_string).collect();
        let message = format!("kernel `{}` ran without {missing}: {}", kernel.facts.name, reasons.join("; "));
        if obstacles.iter().any(|obstacle| matches!(obstacle, Obstacle::OurFailure(_))) {
            monitor.note(Note::lapse(Cause::UncheckedKernel, message));
        } else {
            monitor.warn(message);
        }
        kernel
    }

    fn tell_of_gaps(&self, monitor: &Monitor, build: &Build<Binary>) {
        let mut told = locked(&self.told_gaps);
        if told.contains(&build.checks) {
            return;
        }
        told.push(build.checks);
        drop(told);
        monitor.note_gaps(&build.sites.table, self.subject.digest());
        if let Some(own) = &self.subject.own_checks {
            monitor.note_gaps(&own.with_gaps_left_by(build.checks), self.subject.digest());
            if let Some(warning) = own.unevenness(monitor.settings.options.checks) {
                monitor.warn(warning);
            }
        }
    }

    /// Whether a kernel that runs plain would see other program-scope variables than the checked ones do.
    pub fn has_own_state(&self) -> bool {
        // A tier that is locked is being built.
        let may_work = |tier: &Tier<Binary>| {
            tier.variants.as_ref().is_ok_and(|it| it.try_lock().map_or(true, |variants| !variants.has_only_failed()))
        };
        self.keeps_state && self.shared_tiers.get().is_none_or(|tiers| tiers.iter().any(may_work))
    }
}

/// The build that `pick` gives in the first tier that has one.
fn choose<'a, Binary: 'a>(
    toolchain: &impl Toolchain,
    tiers: impl Iterator<Item = &'a Tier<Binary>>,
    pick: impl Fn(CheckSet, &mut Variants<Binary>) -> Result<Arc<Build<Binary>>, Obstacle>,
) -> Result<Choice<Binary>, Error> {
    let mut obstacles = Vec::new();
    let mut first = None;
    for tier in tiers {
        let wanted = *first.get_or_insert(tier.checks);
        let picked = match &tier.variants {
            Ok(variants) => pick(tier.checks, &mut *toolchain.lock(variants)?),
            Err(obstacle) => Err(obstacle.clone()),
        };
        match picked {
            Ok(build) => {
                obstacles.dedup();
                return Ok(Choice { build, wanted, obstacles });
            }
            Err(Obstacle::InCallback) => return Err(Error::InCallback),
            Err(obstacle) => obstacles.push(obstacle),
        }
    }
    Err(Error::Unsuitable(obstacles.last().map(Obstacle::to_string).unwrap_or_default()))
}
