//! Lays out the shadows that `race`, `uninit` and `concurrency` need for one launch.
//!
//! All but the bits of `uninit` for global memory lie in one scratch buffer, which lives as long as the launch.

use std::ops::Range;
use std::sync::Arc;

use super::allocations::Allocations;
use super::arena::Bits;
use super::contents::Written;
use super::wording::KernelFacts;
use super::{Arguments, Binding, CheckedProgram, Contents, Dispatch, Geometry, Monitor};
use crate::abi::launch_block::{Shadowing, Space};
use crate::abi::ownership::Grid;
use crate::abi::shadows::*;
use crate::checks::Shadows;
use crate::host::cl::Value;
use crate::host::signature::Parameter;

const SAMPLE_DELAY: u32 = 50_000;

/// How many groups one compute unit may run at once.
const GROUPS_PER_GPU_UNIT: u64 = 64;
const GROUPS_PER_CPU_UNIT: u64 = 4;

/// No driver chooses a larger group by itself.
const MOST_CHOSEN_ITEMS: u64 = 8192;

/// One launch's shadows.
#[derive(Default)]
pub struct Layout {
    pub setup: Setup,
    /// For each argument, then each allocation.
    pub shadowing: Vec<Shadowing>,
    pub scratch_bytes: u64,
    pub followed: Vec<Followed>,
}

/// Global memory that was not all written when the launch was enqueued.
pub struct Followed {
    /// The places in `Layout::shadowing` of the objects that are parts of it.
    pub objects: Vec<usize>,
    pub contents: Arc<Contents>,
    pub written: Written,
    pub bits: Arc<Bits>,
}

/// An argument or an allocation in global memory.
pub struct Part {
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
    pub program: &'a CheckedProgram,
    pub kernel: &'a KernelFacts,
    pub footprint: &'a Footprint,
    pub arguments: &'a Arguments,
    pub shadows: Shadows,
}

impl Layout {
    fn reserve(&mut self, bytes: u64) -> u64 {
        let start = self.scratch_bytes;
        self.scratch_bytes = (start + bytes).next_multiple_of(SLOT_OWNER_BYTES);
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
    /// The global memory that the launch may touch. It calls no driver, so the allocations may be locked.
    pub fn parts(&self, allocations: &Allocations) -> Vec<Part> {
        let argument = |(object, usage): (usize, &Option<Usage>)| {
            let (contents, origin, covered, pointer) = match self.arguments.get(object)? {
                Binding { value: Value::Pointer { address, .. }, .. } => {
                    let (contents, offset) = allocations.contents(*address)?;
                    (contents, offset.wrapping_sub(allocations.extent(*address)?.offset), 0..contents.size(), offset)
                }
                Binding { memory: Some((contents, offset)), size, .. } => {
                    (contents, *offset, *offset..offset + (*size)?, *offset)
                }
                Binding { .. } => return None,
            };
            Some(Part { object, contents: contents.clone(), origin, covered, usage: (*usage)?, pointer })
        };
        let mut parts: Vec<_> = self.footprint.arguments.iter().enumerate().filter_map(argument).collect();
        if let Some(usage) = self.footprint.elsewhere {
            let all =
                allocations.all().into_iter().zip(allocations.all_contents()).zip(self.footprint.arguments.len()..);
            let live =
                all.filter(|((allocation, contents), _)| !allocation.freed && contents.is_in(&self.program.context));
            parts.extend(live.map(|((_, contents), object)| Part {
                object,
                contents: contents.clone(),
                origin: 0,
                covered: 0..contents.size(),
                pointer: 0,
                usage,
            }));
        }
        parts
    }

    /// `objects` counts the arguments and all allocations.
    pub fn lay_out(&self, mut parts: Vec<Part>, objects: usize, dispatch: &Dispatch<'_>) -> Layout {
        let mut layout = Layout { shadowing: vec![Shadowing::default(); objects], ..Layout::default() };
        layout.setup = self.setup(dispatch);
        layout.setup.shadows = vec![Shadow::default(); objects + self.footprint.variable_count];
        layout.reserve(1);
        if self.shadows.samples {
            layout.setup.watchpoints = layout.reserve(WATCHPOINTS_BYTES);
        }
        if self.shadows.cells && layout.setup.orders.needs_clocks() {
            layout.setup.clocks = Some(layout.reserve(CLOCKS_BYTES));
        }
        self.place_local_memory(&mut layout, objects, dispatch);
        for variable in
            self.footprint.variables.iter().filter(|variable| !variable.is_local && variable.usage.is_written)
        {
            let covered = 0..variable.size;
            if let Some(cells) = self.place_cells(&mut layout, &covered, variable.usage) {
                layout.setup.shadows[objects + variable.number] =
                    Shadow { covered, cells, grain: variable.usage.grain, ..Shadow::default() };
            }
        }
        // The small first, so that as many as possible fit.
        parts.sort_by_key(|part| (part.contents.size(), Arc::as_ptr(&part.contents)));
        for aliases in parts.chunk_by(|one, other| Arc::ptr_eq(&one.contents, &other.contents)) {
            self.place_global_memory(&mut layout, aliases, dispatch);
        }
        self.assign_roles(&mut layout, dispatch);
        layout
    }

    fn setup(&self, dispatch: &Dispatch<'_>) -> Setup {
        let options = &self.monitor.settings.threads;
        let items = if dispatch.local.is_empty() {
            product(dispatch.global).min(MOST_CHOSEN_ITEMS)
        } else {
            product(dispatch.local)
        };
        let bits_for = |largest: u64| (u64::BITS - largest.leading_zeros()).max(1);
        let orders = self.footprint.orders;
        Setup {
            orders: if options.legacy_atomics { orders.and(Orders::LEGACY) } else { orders },
            number_bits: if self.shadows.cells { bits_for(self.kernel.sites.race_sites() as u64) } else { 0 },
            item_bits: bits_for(items).min(u32::BITS - 1),
            ignores_equal_values: options.allow_equal_writes,
            sample_rate: if self.shadows.samples { options.sample_rate.get() } else { 0 },
            sample_delay: options.sample_delay.unwrap_or(SAMPLE_DELAY),
            subgroup_size: 1,
            ..Setup::default()
        }
    }

    fn place_local_memory(&self, layout: &mut Layout, objects: usize, dispatch: &Dispatch<'_>) {
        let is_local =
            |&(index, _): &(usize, _)| self.kernel.signature.parameters.get(index) == Some(&Parameter::Local);
        let arguments = self.footprint.arguments.iter().enumerate().filter(is_local);
        let arguments =
            arguments.filter_map(|(index, usage)| Some((index, self.arguments.get(index)?.size?, (*usage)?)));
        let variables = self.footprint.variables.iter().filter(|variable| variable.is_local);
        for (object, size, usage) in arguments.chain(variables.map(|one| (objects + one.number, one.size, one.usage))) {
            let shadowing = Shadowing {
                space: Space::Local,
                races_watched: self.shadows.cells && usage.is_written,
                writes_followed: self.shadows.marks && !usage.is_hidden,
            };
            // A size that no device has is for the driver to refuse.
            let covered = 0..size.min(u32::MAX.into());
            let cells =
                layout.reserve_in_slot(if shadowing.races_watched { cell_bytes(&covered, usage.grain) } else { 0 });
            let marks = layout.reserve_in_slot(if shadowing.writes_followed { covered.end * MARK_BYTES } else { 0 });
            layout.setup.shadows[object] = Shadow { covered, cells, grain: usage.grain, marks, ..Shadow::default() };
            layout.shadowing.get_mut(object).into_iter().for_each(|entry| *entry = shadowing);
        }
        let device = self.program.device;
        let at_once =
            u64::from(device.compute_units()) * if device.is_cpu() { GROUPS_PER_CPU_UNIT } else { GROUPS_PER_GPU_UNIT };
        let groups = dispatch
            .global
            .iter()
            .zip(dispatch.local.iter().chain(&[1; 3]))
            .map(|(&all, &each)| all.div_ceil(each.max(1)).max(1));
        let fitting = (self.budget() / 2).checked_div(layout.setup.slot_bytes).unwrap_or(0);
        let slots = product(&groups.collect::<Vec<_>>()).min(at_once).min(fitting);
        if slots == 0 && layout.setup.slot_bytes > 0 {
            self.warn_of_size("its local memory", layout.setup.slot_bytes.saturating_mul(2));
        }
        layout.setup.slot_count = slots;
        layout.setup.slot_owners = layout.reserve(slots * SLOT_OWNER_BYTES);
        layout.setup.slots = layout.reserve(slots * layout.setup.slot_bytes);
        if self.shadows.cells {
            layout.setup.witnesses = layout.reserve((1 + slots) * WITNESSES_BYTES);
        }
    }

    /// `aliases` are all parts of one piece of memory.
    fn place_global_memory(&self, layout: &mut Layout, aliases: &[Part], dispatch: &Dispatch<'_>) {
        let usage = aliases.iter().fold(Usage::UNUSED, |usage, part| usage.and(part.usage));
        let hull = aliases.iter().fold(aliases[0].covered.clone(), |hull, part| {
            hull.start.min(part.covered.start)..hull.end.max(part.covered.end)
        });
        let may_race = self.shadows.cells && usage.is_written && !self.is_owned(aliases, dispatch);
        let cells = may_race.then(|| self.place_cells(layout, &hull, usage)).flatten();
        let followed = self.follow(aliases, usage);
        for part in aliases {
            layout.shadowing[part.object] = Shadowing {
                space: Space::Global,
                races_watched: cells.is_some() || (self.shadows.samples && usage.is_written),
                writes_followed: followed.is_some(),
            };
            layout.setup.shadows[part.object] = Shadow {
                origin: part.origin,
                covered: part.covered.clone(),
                cells: cells.unwrap_or(0),
                grain: cells.map_or(Shadow::NO_CELLS, |_| usage.grain),
                marks: followed.as_ref().map_or(0, |followed| followed.bits.offset()),
                host_written: match followed.as_ref().map(|followed| &followed.written) {
                    Some(Written::Ranges(ranges)) => ranges.clone(),
                    _ => Vec::new(),
                },
            };
        }
        layout.followed.extend(followed);
    }

    /// Whether each item touches only its own part of the memory.
    fn is_owned(&self, aliases: &[Part], dispatch: &Dispatch<'_>) -> bool {
        let argument = |index, bits| match (&self.arguments.get(index)?.value, bits) {
            (Value::Bytes(bytes), 32) => Some(i32::from_ne_bytes(bytes[..].try_into().ok()?).into()),
            (Value::Bytes(bytes), 64) => Some(i64::from_ne_bytes(bytes[..].try_into().ok()?)),
            _ => None,
        };
        let Geometry { global, offset, local } = Geometry::of(dispatch);
        let grid = Grid { global, offset, local, argument: &argument };
        let accesses = aliases.iter().map(|part| {
            Some(self.footprint.indexed.get(part.object)?.as_ref()?.iter().map(|access| (access, part.pointer)))
        });
        let accesses = accesses.collect::<Option<Vec<_>>>().filter(|_| self.may_take_shortcuts(dispatch));
        accesses.is_some_and(|accesses| grid.separates(accesses.into_iter().flatten()))
    }

    /// They need groups of one size.
    fn may_take_shortcuts(&self, dispatch: &Dispatch<'_>) -> bool {
        let divides = |(&all, &each): (&usize, &usize)| each > 0 && all % each == 0;
        self.monitor.settings.options.proofs && dispatch.global.iter().zip(dispatch.local).all(divides)
    }

    fn assign_roles(&self, layout: &mut Layout, dispatch: &Dispatch<'_>) {
        let Shadows { cells, marks, samples } = self.shadows;
        let setup = &mut layout.setup;
        let first = Roles { watches_local: cells && setup.slot_count > 0, marks, samples, ..setup.roles[0] };
        // What a group synchronises with, and whether two values are equal, may depend on its data.
        let are_alike = self.footprint.has_alike_groups
            && self.may_take_shortcuts(dispatch)
            && !dispatch.local.is_empty()
            && setup.clocks.is_none()
            && !setup.ignores_equal_values;
        setup.roles = [first, Roles { watches_local: first.watches_local && !are_alike, ..first }];
    }

    /// Memory that the launch only reads cannot race, and gets no cells.
    fn place_cells(&self, layout: &mut Layout, covered: &Range<u64>, usage: Usage) -> Option<u64> {
        let bytes = (self.shadows.cells && usage.is_written).then(|| cell_bytes(covered, usage.grain))?;
        if layout.scratch_bytes.saturating_add(bytes) > self.budget() {
            self.warn_of_size(&format!("{} bytes of global memory", covered.end - covered.start), bytes);
            return None;
        }
        layout.setup.roles[0].watches_global = true;
        Some(layout.reserve(bytes).wrapping_sub((covered.start >> usage.grain) * CELL_BYTES))
    }

    fn follow(&self, aliases: &[Part], usage: Usage) -> Option<Followed> {
        let contents = aliases[0].contents.clone();
        if usage.is_hidden {
            contents.write_all();
        }
        let written = Some(contents.written()).filter(|written| self.shadows.marks && *written != Written::All)?;
        match contents.device_bits(self.program) {
            Ok(bits) => {
                Some(Followed { objects: aliases.iter().map(|part| part.object).collect(), contents, written, bits })
            }
            Err(error) => {
                contents.write_all();
                self.monitor.warn(format!("{} bytes of global memory count as written: {error}", contents.size()));
                None
            }
        }
    }

    fn budget(&self) -> u64 {
        let device = self.program.device;
        let asked = self.monitor.settings.threads.max_shadow_mb.map(|megabytes| megabytes.saturating_mul(1 << 20));
        asked.unwrap_or(device.global_memory() / 2).min(device.largest_buffer())
    }

    fn warn_of_size(&self, what: &str, needed: u64) {
        self.monitor.warn(format!(
            "kernel `{}` was not checked for races in {what}, whose shadow needs {} MB of the {} MB that all may have; \
             raise `--max-shadow` if the device has room, use less data, or use `--sanitize concurrency`",
            self.kernel.name,
            needed.div_ceil(1 << 20),
            self.budget() >> 20,
        ));
    }
}

fn product(sizes: &[usize]) -> u64 {
    sizes.iter().fold(1, |product: u64, &size| product.saturating_mul(size as u64))
}
