//! Lays out the shadows that `race`, `uninit` and `concurrency` need for one launch.
//!
//! All but the bits of `uninit` for global memory lie in one scratch buffer, which the launch has to itself.
//! Those bits and that buffer together stay within `--max-shadow`.

use std::ops::Range;
use std::sync::Arc;

use super::allocations::{Allocations, Known};
use super::arguments::{Argument, LaunchRequest};
use super::contents::{Contents, Written};
use super::device::{GPU_SAMPLE_DELAY, LaunchDevice};
use super::error::Error;
use super::facts::{Followed, KernelFacts};
use super::geometry::volume;
use super::signature::Parameter;
use super::state::Monitor;
use crate::abi::launch_block::{Shadowing, Space};
use crate::abi::shadows::*;
use crate::checks::Shadows;

const CPU_SAMPLE_DELAY: u32 = 50_000;

/// How many groups and items one compute unit may run at once, with room to spare, so that a group soon finds a slot.
const GROUPS_PER_GPU_UNIT: u64 = 64;
const ITEMS_PER_GPU_UNIT: u64 = 4096;
const GROUPS_PER_CPU_UNIT: u64 = 4;

/// A subgroup is taken to have this size where the driver does not say.
const USUAL_SUBGROUP_SIZE: usize = 32;
const LARGEST_SUBGROUP_SIZE: usize = 4096;

/// No driver chooses a larger group by itself.
const MOST_CHOSEN_ITEMS: u64 = 8192;

/// One launch's shadows.
#[derive(Default)]
pub struct Layout {
    pub setup: Setup,
    /// This has an entry for each argument, then for each listed allocation.
    pub shadowing: Vec<Shadowing>,
    pub followed: Vec<Followed>,
    /// The size of the scratch buffer's first part, which must start as zeros. The slots follow it.
    pub zeroed_bytes: u64,
    /// The size of the bits of all that is `followed`.
    bit_bytes: u64,
    has_race_tables: bool,
}

/// An argument or an allocation in global memory.
pub struct ShadowRegion {
    object: usize,
    contents: Arc<Contents>,
    origin: u64,
    covered: Range<u64>,
    usage: Usage,
    /// The position that an argument points to.
    pointer: u64,
}

pub struct Planner<'a> {
    pub monitor: &'a Monitor,
    pub device: &'a LaunchDevice<'a>,
    pub kernel: &'a KernelFacts,
    pub footprint: &'a Footprint,
    pub request: &'a LaunchRequest<'a>,
    pub shadows: Shadows,
}

impl Layout {
    pub fn scratch_bytes(&self) -> u64 {
        self.zeroed_bytes + self.setup.slot_count * self.setup.slot_bytes
    }

    /// Whether no group has anything to do for the shadows.
    pub fn is_unused(&self) -> bool {
        self.setup.roles == [Roles::default(); 2]
    }

    /// What `reserve_race_tables` would add.
    fn race_table_bytes(&self) -> u64 {
        if self.has_race_tables {
            return 0;
        }
        WITNESSES_BYTES + if self.setup.orders.needs_clocks() { CLOCKS_BYTES } else { 0 }
    }

    /// Makes room for what `race` needs once it watches any memory.
    fn reserve_race_tables(&mut self) {
        if std::mem::replace(&mut self.has_race_tables, true) {
            return;
        }
        self.setup.witnesses = self.reserve(WITNESSES_BYTES);
        if self.setup.orders.needs_clocks() {
            self.setup.clocks = Some(self.reserve(CLOCKS_BYTES));
        }
    }

    fn reserve(&mut self, bytes: u64) -> u64 {
        let start = self.zeroed_bytes;
        self.zeroed_bytes = (start + bytes).next_multiple_of(SLOT_OWNER_BYTES);
        start
    }

    fn reserve_in_slot(&mut self, bytes: u64) -> u64 {
        let start = self.setup.slot_bytes;
        self.setup.slot_bytes = start.saturating_add(bytes.next_multiple_of(SLOT_OWNER_BYTES));
        start
    }
}

fn cell_bytes(covered: &Range<u64>, grain: u32) -> u64 {
    (covered.end.div_ceil(1 << grain) - (covered.start >> grain)).saturating_mul(CELL_BYTES)
}

impl Planner<'_> {
    /// The global memory that may need shadows: the arguments, and the allocations that are `listed` in the launch block.
    /// It calls no driver, so the allocations may be locked.
    pub fn regions(&self, allocations: &Allocations, listed: &[Known]) -> Vec<ShadowRegion> {
        let arguments = self.footprint.arguments.len();
        let mut regions: Vec<_> = (0..arguments).filter_map(|index| self.argument_region(index, allocations)).collect();
        let Some(usage) = self.footprint.elsewhere else { return regions };
        for (index, Known { allocation, contents, .. }) in listed.iter().enumerate() {
            if !allocation.freed && contents.is_in(self.device.context) {
                let covered = 0..contents.size();
                let contents = contents.clone();
                regions.push(ShadowRegion {
                    object: arguments + index,
                    contents,
                    origin: 0,
                    covered,
                    pointer: 0,
                    usage,
                });
            }
        }
        regions
    }

    fn argument_region(&self, object: usize, allocations: &Allocations) -> Option<ShadowRegion> {
        let usage = self.footprint.arguments[object]?;
        match self.request.arguments.get(object)? {
            &Argument::Address(address) => {
                let (contents, pointer) = allocations.contents(address)?;
                let origin = pointer.wrapping_sub(allocations.extent(address)?.offset);
                Some(ShadowRegion {
                    object,
                    contents: contents.clone(),
                    origin,
                    covered: 0..contents.size(),
                    usage,
                    pointer,
                })
            }
            Argument::Buffer(view) => Some(ShadowRegion {
                object,
                contents: view.contents.clone(),
                origin: view.offset,
                covered: view.offset..view.offset + view.size,
                usage,
                pointer: view.offset,
            }),
            Argument::Missing
            | Argument::Bytes(_)
            | Argument::Image(..)
            | Argument::Sampler(_)
            | Argument::Local { .. } => None,
        }
    }

    /// `objects` counts the arguments and the listed allocations.
    pub fn lay_out(&self, mut regions: Vec<ShadowRegion>, objects: usize) -> Layout {
        let mut layout = Layout { shadowing: vec![Shadowing::default(); objects], ..Layout::default() };
        layout.setup = self.setup();
        layout.setup.shadows = vec![Shadow::default(); objects + self.footprint.variable_count];
        if self.shadows.samples {
            self.place_watchpoints(&mut layout);
        }
        self.place_local_memory(&mut layout, objects);
        for variable in
            self.footprint.variables.iter().filter(|variable| !variable.is_local && variable.usage.is_written)
        {
            let covered = 0..variable.size;
            if let Some(cells) = self.place_cells(&mut layout, &covered, variable.usage) {
                layout.setup.shadows[objects + variable.number] =
                    Shadow { covered, cells, grain: variable.usage.grain, ..Shadow::default() };
            }
        }
        // The small ones go first, so that as many as possible fit.
        regions.sort_by_key(|region| (region.contents.size(), Arc::as_ptr(&region.contents)));
        for aliases in regions.chunk_by(|one, other| Arc::ptr_eq(&one.contents, &other.contents)) {
            self.place_global_memory(&mut layout, aliases);
        }
        layout.setup.slots = layout.zeroed_bytes;
        self.assign_roles(&mut layout);
        layout
    }

    fn setup(&self) -> Setup {
        let options = &self.monitor.settings.threads;
        let geometry = &self.request.geometry;
        let items = geometry.local.map_or(geometry.items().min(MOST_CHOSEN_ITEMS), volume);
        let usual_delay = if self.device.facts.is_cpu { CPU_SAMPLE_DELAY } else { GPU_SAMPLE_DELAY };
        let lanes = if self.shadows.samples { self.device.subgroup_size } else { None };
        let bits_for = |largest: u64| (u64::BITS - largest.leading_zeros()).max(1);
        let orders = self.footprint.orders;
        Setup {
            orders: if options.legacy_atomics { orders.union(Orders::LEGACY) } else { orders },
            number_bits: if self.shadows.cells { bits_for(self.kernel.sites.accesses_in_cells() as u64) } else { 0 },
            item_bits: bits_for(items).min(u32::BITS - 1),
            ignores_equal_values: options.allow_equal_writes,
            sample_delay: options.sample_delay.unwrap_or(usual_delay),
            subgroup_size: lanes.unwrap_or(USUAL_SUBGROUP_SIZE).clamp(1, LARGEST_SUBGROUP_SIZE) as u64,
            ..Setup::default()
        }
    }

    fn place_watchpoints(&self, layout: &mut Layout) {
        if WATCHPOINTS_BYTES > self.room(layout) {
            let kernel = &self.kernel.name;
            return self.monitor.warn(format!("kernel `{kernel}` was not sampled for races: raise `--max-shadow`"));
        }
        layout.setup.watchpoints = layout.reserve(WATCHPOINTS_BYTES);
        layout.setup.sample_rate = self.monitor.settings.threads.sample_rate.get();
    }

    /// Lays out the shadow of one piece of local memory, as a part of a slot.
    fn place_in_slot(&self, layout: &mut Layout, object: usize, size: u64, usage: Usage) {
        let shadowing = Shadowing {
            space: Space::Local,
            races_watched: self.shadows.cells && usage.is_written,
            writes_followed: self.shadows.marks && !usage.is_hidden,
        };
        // A size that no device has is for the driver to refuse.
        let covered = 0..size.min(u32::MAX.into());
        let cells = layout.reserve_in_slot(if shadowing.races_watched { cell_bytes(&covered, usage.grain) } else { 0 });
        let marks = layout.reserve_in_slot(if shadowing.writes_followed { covered.end * MARK_BYTES } else { 0 });
        layout.setup.shadows[object] = Shadow { covered, cells, grain: usage.grain, marks, ..Shadow::default() };
        // A variable has no entry there.
        if let Some(entry) = layout.shadowing.get_mut(object) {
            *entry = shadowing;
        }
    }

    /// A running group takes one slot for the shadows of its local memory.
    fn place_local_memory(&self, layout: &mut Layout, objects: usize) {
        for (index, usage) in self.footprint.arguments.iter().enumerate() {
            if self.kernel.signature.parameters.get(index) == Some(&Parameter::Local)
                && let Some(size) = self.request.arguments.get(index).and_then(Argument::size)
                && let Some(usage) = *usage
            {
                self.place_in_slot(layout, index, size, usage);
            }
        }
        for variable in self.footprint.variables.iter().filter(|variable| variable.is_local) {
            self.place_in_slot(layout, objects + variable.number, variable.size, variable.usage);
        }
        if layout.setup.slot_bytes == 0 {
            return;
        }
        let mut tables = 0;
        if self.shadows.cells {
            layout.setup.slot_witnesses = layout.reserve_in_slot(layout.setup.slot_bytes.min(WITNESSES_BYTES));
            tables = layout.race_table_bytes();
        }
        // Half of the room is left for global memory.
        let each = layout.setup.slot_bytes.saturating_add(SLOT_OWNER_BYTES);
        let fitting = self.room(layout).saturating_sub(tables) / 2 / each;
        if fitting == 0 {
            let faults = if self.shadows.cells { "races" } else { "unwritten bytes" };
            return self
                .warn_of_size(&format!("{faults} in its local memory"), each.saturating_mul(2).saturating_add(tables));
        }
        if self.shadows.cells {
            layout.reserve_race_tables();
        }
        layout.setup.slot_count = self.wanted_slots(layout.setup.orders).min(fitting);
        layout.setup.slot_owners = layout.reserve(layout.setup.slot_count * SLOT_OWNER_BYTES);
    }

    /// How many groups may need a slot at once.
    fn wanted_slots(&self, orders: Orders) -> u64 {
        if self.has_alike_groups(orders) && !self.shadows.marks {
            return 1;
        }
        let device = self.device.facts;
        let geometry = &self.request.geometry;
        let per_unit = if device.is_cpu {
            GROUPS_PER_CPU_UNIT
        } else {
            ITEMS_PER_GPU_UNIT.div_ceil(geometry.local.map_or(1, volume).max(1)).min(GROUPS_PER_GPU_UNIT)
        };
        let groups = volume(geometry.most_groups().map(|count| count.max(1)));
        groups.min(u64::from(device.compute_units) * per_unit)
    }

    /// `aliases` are all regions of one piece of memory.
    fn place_global_memory(&self, layout: &mut Layout, aliases: &[ShadowRegion]) {
        let usage = aliases.iter().fold(Usage::UNUSED, |usage, region| usage.union(region.usage));
        let hull = aliases.iter().fold(aliases[0].covered.clone(), |hull, region| {
            hull.start.min(region.covered.start)..hull.end.max(region.covered.end)
        });
        let may_race = self.shadows.cells && usage.is_written && !self.is_owned(aliases);
        let cells = if may_race { self.place_cells(layout, &hull, usage) } else { None };
        let followed = self.follow(layout, aliases, usage);
        for region in aliases {
            layout.shadowing[region.object] = Shadowing {
                space: Space::Global,
                races_watched: cells.is_some() || (self.shadows.samples && usage.is_written),
                writes_followed: followed.is_some(),
            };
            layout.setup.shadows[region.object] = Shadow {
                origin: region.origin,
                covered: region.covered.clone(),
                cells: cells.unwrap_or(0),
                grain: cells.map_or(Shadow::NO_CELLS, |_| usage.grain),
                marks: followed.as_ref().map_or(0, |followed| followed.bits.offset()),
                host_written: match followed.as_ref().map(|followed| &followed.written) {
                    Some(Written::Ranges(ranges)) => ranges.clone(),
                    _ => Vec::new(),
                },
            };
        }
        if let Some(followed) = followed {
            layout.followed.push(followed);
        }
    }

    /// Whether each item touches only its own part of the memory.
    fn is_owned(&self, aliases: &[ShadowRegion]) -> bool {
        if !self.may_take_shortcuts() {
            return false;
        }
        let accesses = aliases.iter().map(|region| {
            Some(self.footprint.indexed.get(region.object)?.as_ref()?.iter().map(|access| (access, region.pointer)))
        });
        let Some(accesses) = accesses.collect::<Option<Vec<_>>>() else { return false };
        self.request.with_grid(|grid| Some(grid.separates(accesses.into_iter().flatten()))) == Some(true)
    }

    /// The proofs that spare a launch some of its shadows need groups of one size.
    fn may_take_shortcuts(&self) -> bool {
        self.monitor.settings.options.proofs && self.request.geometry.has_uniform_groups()
    }

    /// Whether the first group's local memory stands for that of all.
    fn has_alike_groups(&self, orders: Orders) -> bool {
        // What a group synchronises with, and whether two values are equal, may depend on its data.
        self.footprint.has_alike_groups
            && self.may_take_shortcuts()
            && self.request.geometry.local.is_some()
            && !orders.needs_clocks()
            && !self.monitor.settings.threads.allow_equal_writes
    }

    fn assign_roles(&self, layout: &mut Layout) {
        let setup = &mut layout.setup;
        let first = Roles {
            watches_local: self.shadows.cells && setup.slot_count > 0,
            marks: self.shadows.marks,
            samples: setup.sample_rate != 0,
            ..setup.roles[0]
        };
        let watches_local = first.watches_local && !self.has_alike_groups(setup.orders);
        setup.roles = [first, Roles { watches_local, ..first }];
    }

    /// Memory that the launch only reads, or only accesses with atomics for the whole device, cannot race. It gets no cells.
    fn place_cells(&self, layout: &mut Layout, covered: &Range<u64>, usage: Usage) -> Option<u64> {
        let has_only_atomics = !usage.is_plain && self.monitor.settings.options.proofs;
        if !self.shadows.cells || !usage.is_written || has_only_atomics {
            return None;
        }
        let bytes = cell_bytes(covered, usage.grain);
        let needed = bytes.saturating_add(layout.race_table_bytes());
        if needed > self.room(layout) {
            self.warn_of_size(&format!("races in {} bytes of global memory", covered.end - covered.start), needed);
            return None;
        }
        layout.reserve_race_tables();
        layout.setup.roles[0].watches_global = true;
        Some(layout.reserve(bytes).wrapping_sub((covered.start >> usage.grain) * CELL_BYTES))
    }

    fn follow(&self, layout: &mut Layout, aliases: &[ShadowRegion], usage: Usage) -> Option<Followed> {
        let contents = aliases[0].contents.clone();
        if usage.is_hidden {
            contents.write_all();
        }
        let written = contents.written();
        if !self.shadows.marks || written == Written::All {
            return None;
        }
        let bit_bytes = contents.size().div_ceil(8);
        let bits = if bit_bytes <= self.room(layout) {
            contents.device_bits(self.device.context, self.device.new_bits)
        } else {
            Err(Error::Unsuitable("`--max-shadow` leaves no room to follow them".into()))
        };
        match bits {
            Ok(bits) => {
                layout.bit_bytes += bit_bytes;
                let objects = aliases.iter().map(|region| region.object).collect();
                Some(Followed { objects, contents, written, bits })
            }
            Err(error) => {
                contents.write_all();
                self.monitor.warn(format!("{} bytes of global memory count as written: {error}", contents.size()));
                None
            }
        }
    }

    fn budget(&self) -> u64 {
        self.device.facts.shadow_budget(&self.monitor.settings)
    }

    /// How much more the launch may take. It is a size that `Layout::reserve` does not round up.
    fn room(&self, layout: &Layout) -> u64 {
        let left = self.budget().saturating_sub(layout.scratch_bytes() + layout.bit_bytes);
        left - left % SLOT_OWNER_BYTES
    }

    fn warn_of_size(&self, what: &str, needed: u64) {
        self.monitor.warn(format!(
            "kernel `{}` was not checked for {what}, whose shadow needs {} MB of the {} MB that all may have; \
             raise `--max-shadow` if the device has room, use less data, or use `--sanitize concurrency`",
            self.kernel.name,
            needed.div_ceil(1 << 20),
            self.budget() >> 20,
        ));
    }
}
