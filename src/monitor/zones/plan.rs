//! The zones of one launch: how they go into its block, and what their cells say when it has ended.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::budget::CellLoan;
use super::reachable::Way;
use crate::abi::launch_block::Extent;
use crate::abi::zones::{Cells, Purpose, Zone, add_to_block};
use crate::checks::{CheckSet, Need};
use crate::monitor::allocations::Known;
use crate::monitor::commands::{MemoryUse, Touched};
use crate::monitor::facts::KernelFacts;

pub struct ZonePlan {
    /// The checks that the launch needs for its zones.
    pub checks: CheckSet,
    /// What the launch may touch, for `command-race`. Those that are recorded get their bytes when it has ended.
    pub uses: Vec<MemoryUse>,
    pub(super) zones: Vec<PlannedZone>,
    pub(super) cell_count: usize,
    pub(super) loans: Vec<Arc<CellLoan>>,
    pub(super) recordings: Vec<Recording>,
}

pub(super) struct PlannedZone {
    pub way: Way,
    /// The position that the argument points to. The zone's bytes are positions too.
    pub pointer: u64,
    pub zone: Zone,
}

/// Cells that tell the host what the launch has touched.
pub(super) struct Recording {
    pub cells: Cells,
    pub count: usize,
    pub layout: CellLayout,
    pub loan: Arc<CellLoan>,
    pub outcome: Arc<OnceLock<Touched>>,
    /// What is known if the cells never come back.
    pub fallback: Option<Touched>,
}

pub(super) enum CellLayout {
    /// The first cell starts at this position.
    Bytes { first: u64 },
    /// The cells are an image's places, or only the first. Each texel has `1 << grain` of its bytes.
    Image { bytes: Range<u64>, grain: u32 },
}

impl ZonePlan {
    pub(super) fn empty() -> Self {
        ZonePlan {
            checks: CheckSet::NONE,
            uses: Vec::new(),
            zones: Vec::new(),
            cell_count: 0,
            loans: Vec::new(),
            recordings: Vec::new(),
        }
    }

    /// Whether an argument, or without one any memory, has a zone that applies to one of the accesses.
    pub fn has_zone(&self, argument: Option<usize>, accesses: u32) -> bool {
        let is_meant = |way| argument.is_none_or(|argument| way == Way::Argument(argument));
        self.zones.iter().any(|planned| is_meant(planned.way) && planned.zone.accesses & accesses != 0)
    }

    /// The addresses of the allocations that have zones, which the launch block must list.
    pub fn allocations(&self) -> impl Iterator<Item = u64> {
        self.zones.iter().filter_map(|planned| match planned.way {
            Way::Allocation(address) => Some(address),
            Way::Argument(_) => None,
        })
    }

    /// Whether the cells have to come back from a build with these checks.
    pub fn is_recorded_by(&self, checks: CheckSet) -> bool {
        !self.recordings.is_empty() && checks.needs(Need::Zones(Purpose::Footprints))
    }

    /// Returns where in the block the cells start.
    pub fn add_to(&self, block: &mut Vec<u8>, arguments: &[Option<Extent>], listed: &[Known]) -> usize {
        let mut objects = vec![Vec::new(); arguments.len() + listed.len()];
        for PlannedZone { way, pointer, zone } in &self.zones {
            let (object, pointer_offset) = match *way {
                Way::Argument(index) => (index, arguments.get(index).copied().flatten().map_or(0, |it| it.offset)),
                Way::Allocation(address) => match listed.binary_search_by_key(&address, |it| it.allocation.address) {
                    Ok(index) => (arguments.len() + index, 0),
                    Err(_) => continue,
                },
            };
            let offset = |position: u64| position.wrapping_sub(*pointer).wrapping_add(pointer_offset);
            if let Some(zones) = objects.get_mut(object) {
                zones.push(Zone { bytes: offset(zone.bytes.start)..offset(zone.bytes.end), ..zone.clone() });
            }
        }
        add_to_block(block, &objects, self.cell_count)
    }

    /// Takes the cells of a launch that has ended.
    pub fn harvest(&self, kernel: &Arc<KernelFacts>, cells: &[u8]) {
        for recording in &self.recordings {
            let Some(labels) = cells.get(recording.cells.first..recording.cells.first + recording.count) else {
                continue;
            };
            let loan = recording.loan.clone();
            let touched = match recording.layout {
                CellLayout::Bytes { first } => Touched::in_cells(kernel, first, recording.cells.grain, labels, loan),
                CellLayout::Image { ref bytes, grain } => Touched::in_image(kernel, bytes.clone(), grain, labels, loan),
            };
            let _ = recording.outcome.set(touched);
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if let Some(fallback) = self.fallback.take() {
            let _ = self.outcome.set(fallback);
        }
    }
}
