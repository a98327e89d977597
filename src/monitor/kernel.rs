//! Prepares a launch of one kernel of one build: works out all that its checks need on the device.

use std::fmt::Display;
use std::sync::Arc;

use super::arguments::{Argument, LaunchRequest};
use super::device::LaunchDevice;
use super::facts::{KernelFacts, LaunchFacts};
use super::fallback::quoted;
use super::launchers::Launchers;
use super::listing::{Listing, Needs};
use super::shadows::Planner;
use super::state::Monitor;
use super::zones::ZonePlan;
use crate::abi::launch_block::{Extent, LaunchBlock, Object, RecordArea};
use crate::abi::shadows::Footprint;
use crate::checks::{CheckSet, Need, Shadows};
use crate::report::Note;

/// How the findings of a build leave the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// They are records in the launch block, a hidden argument after the kernel's own.
    Records,
    /// They go through `printf`, because the module came with its checks.
    Printed,
    /// The module's own checks print, and those that it lacked make records.
    Both,
}

impl Route {
    /// Whether a kernel that is built for this route has nothing to test, and no shadow memory to keep.
    pub(super) fn is_idle(self, checks: CheckSet, has_sites: bool) -> bool {
        self == Self::Records && !has_sites && !checks.shadows().any()
    }
}

/// The checks of one kernel in one build.
pub struct KernelChecks {
    pub facts: Arc<KernelFacts>,
    pub(super) checks: CheckSet,
    pub(super) route: Route,
    has_sites: bool,
    /// Whether the kernel has no sites but those that look for races, which need shadow memory.
    only_watches_races: bool,
    /// How many more records than usual a launch has room for.
    extra_slots: usize,
    /// What the kernel needs shadows for, if it has the arguments for them.
    footprint: Option<Footprint>,
    /// Whether the user has asked for no checks in this kernel.
    pub(super) is_left_out: bool,
    /// Whether the user has yet to hear of a pointer argument that has no bounds.
    warns_of_unbounded: bool,
    has_run: bool,
    spare_block: Vec<u8>,
}

/// A launch that is ready for the device.
pub struct Prepared {
    /// These must live until the launch has ended. Their `harvest` then reads its block.
    pub facts: LaunchFacts,
    pub reporting: Reporting,
}

pub enum Reporting {
    /// The kernel has no tests. It takes `KernelChecks::idle_block`, and leaves nothing to harvest.
    Idle,
    /// The kernel prints its reports, and has no hidden arguments.
    Printed,
    Records(LaunchMemory),
}

/// The hidden arguments of a launch.
pub struct LaunchMemory {
    /// What the launch block must hold when the kernel starts.
    pub block: Vec<u8>,
    /// The part of the block that has to come back.
    pub area: RecordArea,
    /// `None` if the kernel takes no scratch buffer.
    pub scratch: Option<ScratchSize>,
    /// Whether this launch can record nothing, so that the plain kernel would do as well.
    pub is_needless: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScratchSize {
    /// This may be 0.
    pub bytes: u64,
    /// So many bytes at its start must be zeros. The rest may hold anything.
    pub zeroed_bytes: u64,
}

impl KernelChecks {
    pub(super) fn new(
        monitor: &Monitor,
        facts: Arc<KernelFacts>,
        checks: CheckSet,
        route: Route,
        footprint: Option<Footprint>,
        extra_slots: usize,
    ) -> Self {
        let is_left_out = route != Route::Printed && monitor.settings.leaves_out(&facts.signature.name).is_some();
        let has_sites = facts.reached_sites().next().is_some();
        let only_watches_races =
            route == Route::Records && facts.reached_sites().all(|site| facts.sites.race_partners(site).is_some());
        KernelChecks {
            facts,
            checks,
            route,
            has_sites,
            only_watches_races,
            extra_slots,
            footprint,
            is_left_out,
            warns_of_unbounded: !is_left_out && monitor.settings.options.checks.needs(Need::BufferSizes),
            has_run: false,
            spare_block: Vec::new(),
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.route.is_idle(self.checks, self.has_sites)
    }

    /// A kernel without tests writes nothing to its block, so this one serves all its launches.
    pub fn idle_block(&self) -> Option<Vec<u8>> {
        self.is_idle().then(|| LaunchBlock::encode(&vec![None; self.first_hidden_argument()], &[], &[]))
    }

    /// The launch block has this number. The scratch buffer and the buffer of all `DeviceBits` follow it.
    pub fn first_hidden_argument(&self) -> usize {
        self.facts.signature.parameters.len()
    }

    /// Tells the user that a launch ran with these checks, because it did not fit the device with the `wanted` ones.
    pub fn warn_of_fewer(&self, monitor: &Monitor, wanted: CheckSet, why: impl Display) {
        if !self.is_left_out {
            let missing = quoted(wanted.without(self.checks), ", ");
            monitor.warn(format!("kernel `{}` ran without {missing}: {why}", self.facts.name));
        }
    }

    /// Whether it is worth asking the driver for `LaunchDevice::subgroup_size`.
    pub fn needs_subgroup_size(&self) -> bool {
        self.footprint.is_some() && self.shadows().samples
    }

    fn shadows(&self) -> Shadows {
        if self.is_left_out { Shadows::default() } else { self.checks.shadows() }
    }

    /// The first step of `prepare`, which is all that a kernel without tests needs.
    pub fn begin(&self, monitor: &Monitor, request: &LaunchRequest<'_>) -> LaunchFacts {
        if !self.shadows().marks {
            monitor.assume_written(request.arguments);
        }
        LaunchFacts::new(self.facts.clone(), monitor.next_launch_number(), request.geometry)
    }

    pub fn prepare(
        &mut self,
        monitor: &Monitor,
        device: &LaunchDevice<'_>,
        request: &LaunchRequest<'_>,
        zones: Option<&Arc<ZonePlan>>,
    ) -> Prepared {
        let mut facts = self.begin(monitor, request);
        facts.zones = zones.filter(|plan| plan.checks.intersection(self.checks) != CheckSet::NONE).cloned();
        let reporting = match self.route {
            Route::Printed => Reporting::Printed,
            Route::Records if self.is_idle() => Reporting::Idle,
            Route::Records | Route::Both => Reporting::Records(self.lay_out(monitor, device, request, &mut facts)),
        };
        if !matches!(reporting, Reporting::Idle | Reporting::Records(LaunchMemory { is_needless: true, .. })) {
            facts.origin = monitor.launchers.as_ref().map(Launchers::current);
        }
        Prepared { facts, reporting }
    }

    fn lay_out(
        &mut self,
        monitor: &Monitor,
        device: &LaunchDevice<'_>,
        request: &LaunchRequest<'_>,
        facts: &mut LaunchFacts,
    ) -> LaunchMemory {
        facts.may_be_held_back = monitor.user_events.may_hold_back();
        let shadows = self.shadows();
        let kernel = &*self.facts;
        let planner =
            self.footprint.as_ref().map(|footprint| Planner { monitor, device, kernel, footprint, request, shadows });

        // All that is read from the allocations must be of one moment.
        let mut allocations = monitor.allocations();
        let extent = |index: usize| match request.arguments.get(index)? {
            &Argument::Address(address) => allocations.extent(address),
            Argument::Buffer(view) => Some(Extent { offset: 0, size: view.size, freed: allocations.has_freed(view) }),
            Argument::Sampler(mode) => Some(Extent { offset: 0, size: mode.0.into(), freed: false }),
            other => Some(Extent { offset: 0, size: other.size()?, freed: false }),
        };
        let extents: Vec<_> = (0..self.first_hidden_argument()).map(extent).collect();
        let usage = self.footprint.as_ref().and_then(|footprint| footprint.elsewhere);
        let zoned = facts.zones.iter().flat_map(|plan| plan.allocations()).collect();
        let needs = Needs { lookups: kernel.lookups, usage, shadows, zoned };
        let listing = Listing::new(&mut allocations, device, request.arguments, needs);
        let regions = planner.as_ref().map(|planner| planner.regions(&allocations, &listing.own)).unwrap_or_default();
        drop(allocations);
        let listed: Vec<_> = listing.own.iter().map(|known| known.allocation).collect();

        if self.warns_of_unbounded {
            self.warns_of_unbounded = !warn_of_unbounded(monitor, kernel, request.arguments, &extents);
        }
        let spare = std::mem::take(&mut self.spare_block);
        let mut block;
        let mut scratch = None;
        let mut is_needless = false;
        if let Some(planner) = planner {
            let mut layout = planner.lay_out(regions, extents.len() + listed.len());
            // Otherwise the blocks of like launches are alike, and need not go to the device again.
            if shadows.samples {
                layout.setup.seed = facts.number;
            }
            block = LaunchBlock::encode_over(spare, &extents, &listed, &layout.shadowing);
            block.extend(layout.setup.encode());
            scratch = Some(ScratchSize { bytes: layout.scratch_bytes(), zeroed_bytes: layout.zeroed_bytes });
            // A pointer from memory may be to no known object, which the user would hear of.
            is_needless = self.only_watches_races && layout.is_unused() && planner.footprint.elsewhere.is_none();
            facts.followed = layout.followed;
        } else {
            block = LaunchBlock::encode_over(spare, &extents, &listed, &[]);
        }
        if let Some(table) = &listing.shared {
            LaunchBlock::share_table(&mut block, &table.0);
        }
        facts.shared_table = listing.shared;
        if let Some(plan) = &facts.zones {
            let cells_at = plan.add_to(&mut block, &extents, &listing.own);
            facts.recorded_cells_at = plan.is_recorded_by(self.checks).then_some(cells_at);
        }
        let mut area = LaunchBlock::finish(&mut block, self.extra_slots);
        if facts.recorded_cells_at.is_some() {
            area.length = block.len();
        }
        LaunchMemory { block, area, scratch, is_needless }
    }

    /// Keeps a block's memory for the next launch. For a request of that size the C library sorts its free lists, which
    /// takes longer the more the program has allocated.
    pub fn recycle(&mut self, memory: LaunchMemory) {
        const LARGEST_KEPT: usize = 64 << 10;
        if memory.block.capacity() <= LARGEST_KEPT {
            self.spare_block = memory.block;
        }
    }

    /// Call this when the driver has accepted a launch that has work-items.
    pub fn note_run(&mut self, monitor: &Monitor) {
        if self.has_run {
            return;
        }
        self.has_run = true;
        match self.route {
            Route::Records => monitor.launched(&self.facts),
            Route::Printed | Route::Both => monitor.note(Note::Checked(self.facts.name.clone())),
        }
        if let Some(why) = monitor.ledger.failure() {
            monitor.warn(format!("the findings of a kernel that crashes or hangs would be lost: {why}"));
        }
    }
}

/// Warns of each pointer argument that has no extent, and says whether there was one.
fn warn_of_unbounded(
    monitor: &Monitor,
    kernel: &KernelFacts,
    arguments: &[Argument],
    extents: &[Option<Extent>],
) -> bool {
    let mut has_warned = false;
    for (index, (argument, extent)) in arguments.iter().zip(extents).enumerate() {
        if extent.is_none() && argument.address().is_some_and(|address| address != 0) {
            let argument = kernel.name_of(&Object::Argument(index));
            let kernel = &kernel.name;
            monitor.warn(format!(
                "{argument} of `{kernel}` pointed to no known allocation, so its bounds were not checked"
            ));
            has_warned = true;
        }
    }
    has_warned
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;
    use crate::abi::shadows::{Orders, Usage};
    use crate::abi::{Lookups, SiteTable};
    use crate::monitor::facts::Sites;
    use crate::monitor::{Contents, ContextId, DeviceFacts, Geometry, Parameter, Settings, Signature};

    const HEAP: u64 = 0x7f00_0000;
    const READ: Usage = Usage { grain: 2, is_read: true, is_written: false, is_plain: true, is_hidden: false };
    const WRITE: Usage = Usage { is_written: true, ..READ };

    /// The sizes of the block and of the scratch buffer, with all checks. The kernel writes to the allocation that it is
    /// given a pointer to, and its struct points to another.
    fn sizes(lookups: Lookups, elsewhere: Option<Usage>, unused: u64) -> (usize, u64) {
        let monitor = Monitor::in_memory(Settings::default());
        let context = ContextId(1);
        for number in 1..=2 + unused {
            monitor.allocations().add(HEAP + 256 * number, Contents::new(context, 64, true));
        }
        let table = SiteTable { lookups: [("k".into(), lookups)].into(), ..SiteTable::default() };
        let signature = Signature { parameters: vec![Parameter::Buffer, Parameter::Other], ..Signature::named("k") };
        let facts = KernelFacts::new(signature, Sites::new(table, None, None));
        let footprint = Footprint {
            arguments: vec![Some(WRITE), None],
            indexed: vec![None, None],
            has_alike_groups: false,
            elsewhere,
            variables: Vec::new(),
            variable_count: 0,
            orders: Orders::default(),
        };
        let mut kernel = KernelChecks::new(&monitor, facts, "all".parse().unwrap(), Route::Records, Some(footprint), 0);

        let facts = &DeviceFacts::example();
        let new_bits = &|_| unreachable!("all is written");
        let device = LaunchDevice { facts, context, reads_host_memory: true, subgroup_size: None, new_bits };
        let packed = [&[7][..], &(HEAP as usize + 512).to_ne_bytes()].concat();
        let arguments = &[Argument::Address(HEAP + 256), Argument::Bytes(packed)];
        let request = LaunchRequest { geometry: Geometry::new(&[8], &[], &[]), arguments, declared: &[] };
        let Reporting::Records(memory) = kernel.prepare(&monitor, &device, &request, None).reporting else {
            panic!("the kernel has shadows")
        };
        (memory.block.len(), memory.scratch.unwrap().bytes)
    }

    #[test]
    fn a_launch_does_not_grow_with_allocations_that_it_does_not_use() {
        for (lookups, usage) in
            [(Lookups::Nothing, None), (Lookups::Arguments, Some(WRITE)), (Lookups::Anything, Some(READ))]
        {
            assert_eq!(sizes(lookups, usage, 1000), sizes(lookups, usage, 0), "{lookups:?}");
        }
    }

    #[test]
    fn all_that_a_launch_may_write_to_has_a_shadow() {
        assert_eq!(sizes(Lookups::Arguments, Some(WRITE), 0), sizes(Lookups::Anything, Some(WRITE), 0));
        assert!(sizes(Lookups::Anything, Some(WRITE), 1000).1 > 1000 * 64);
    }
}
