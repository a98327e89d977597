//! Zones: ranges of an object's bytes that a launch may not touch, or whose use it notes. runtime-cl/zones.cl reads them.
//!
//! A zone that is marked has a cell of one byte for each grain of memory. A cell is 0, or has the label of a site that
//! touched all of that grain.

use std::ops::Range;

use zerocopy::IntoBytes;

use super::launch_block::LaunchBlock;
use super::layout::kernel::{self as layout, ZoneRole};

const LABELS: usize = u8::MAX as usize;
const CAUSE_SHIFT: u32 = 8;
const ARGUMENT_SHIFT: u32 = 16;

/// The places in an image's object. Each access touches the first.
pub mod image {
    pub const ANY_TEXEL: u64 = 0;
    /// For `Purpose::Footprints` an access also touches this one, or else the place of its own texel.
    pub const UNKNOWN_TEXEL: u64 = 1;
    pub const FIRST_TEXEL: u64 = 2;
}

/// What a check uses zones for. Each zone has one purpose, so a check never meets another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To find accesses that a buffer's flags or its mappings forbid.
    Permissions,
    /// To find bytes that two arguments share.
    Aliases,
    /// To tell the host what a launch has touched.
    Footprints,
}

impl Purpose {
    pub const ALL: [Self; 3] = [Self::Permissions, Self::Aliases, Self::Footprints];

    /// The mask that stands for such accesses, in a zone and at a site.
    pub fn accesses(self, reads: bool, writes: bool) -> u32 {
        (u32::from(reads) | u32::from(writes) << 1) << (2 * self as u32)
    }
}

/// What a site leaves in the cells that it marks. In a large kernel several sites have one label.
pub fn label_of(site: usize) -> u8 {
    (site % LABELS + 1) as u8
}

/// Why an access was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    ReadOnly,
    WriteOnly,
    MappedForReading,
    MappedForWriting,
    /// The launch has read the same bytes through this argument.
    ReadThrough(usize),
    WrittenThrough(usize),
}

impl Breach {
    fn encode(self) -> u32 {
        let (cause, argument) = match self {
            Self::ReadOnly => (1, 0),
            Self::WriteOnly => (2, 0),
            Self::MappedForReading => (3, 0),
            Self::MappedForWriting => (4, 0),
            Self::ReadThrough(argument) => (5, argument),
            Self::WrittenThrough(argument) => (6, argument),
        };
        cause << CAUSE_SHIFT | (argument as u32) << ARGUMENT_SHIFT
    }

    /// The breach in the values of a site's record, and the label of the other access if there is one.
    pub fn decode(values: [u64; 4]) -> Option<(Self, u8)> {
        let [_offset, _length, word, _] = values;
        let argument = (word as u32 >> ARGUMENT_SHIFT) as usize;
        let breach = match (word >> CAUSE_SHIFT) as u8 {
            1 => Self::ReadOnly,
            2 => Self::WriteOnly,
            3 => Self::MappedForReading,
            4 => Self::MappedForWriting,
            5 => Self::ReadThrough(argument),
            6 => Self::WrittenThrough(argument),
            _ => return None,
        };
        Some((breach, word as u8))
    }
}

/// What an access does on entering a zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Forbid(Breach),
    Mark(Cells),
    /// It fails if one of these cells, which are another zone's, is marked.
    Search(Cells, Breach),
}

/// The cells of a zone, each of which stands for `1 << grain` bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cells {
    /// The place of the first among all cells of the launch.
    pub first: usize,
    pub grain: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Zone {
    /// Offsets in the object.
    pub bytes: Range<u64>,
    /// The accesses that it applies to, from `Purpose::accesses`.
    pub accesses: u32,
    pub rule: Rule,
}

impl Zone {
    fn encode(&self, cells_at: usize) -> layout::Zone {
        let (role, cells, breach) = match self.rule {
            Rule::Forbid(breach) => (ZoneRole::Forbidden, Cells { first: 0, grain: 0 }, breach.encode()),
            Rule::Mark(cells) => (ZoneRole::Marked, cells, 0),
            Rule::Search(cells, breach) => (ZoneRole::Searched, cells, breach.encode()),
        };
        layout::Zone {
            first: self.bytes.start,
            end: self.bytes.end,
            cells: (cells_at + cells.first) as u64,
            grain: cells.grain,
            accesses: self.accesses,
            role: role as u32,
            breach,
        }
    }
}

/// Adds zones and so many empty cells to a launch block, and says where the cells start. `objects` has the zones of each
/// argument, and then of each listed allocation.
pub fn add_to_block(block: &mut Vec<u8>, objects: &[Vec<Zone>], cells: usize) -> usize {
    let starts_at = block.len().next_multiple_of(size_of::<u64>());
    let zones_at = (starts_at + (objects.len() + 1) * size_of::<u32>()).next_multiple_of(size_of::<u64>());
    block.resize(starts_at, 0);
    let mut end = zones_at;
    block.extend((end as u32).to_ne_bytes());
    for zones in objects {
        end += zones.len() * size_of::<layout::Zone>();
        block.extend((end as u32).to_ne_bytes());
    }
    block.resize(zones_at, 0);
    for zone in objects.iter().flatten() {
        block.extend(zone.encode(end).as_bytes());
    }
    block.resize(end + cells, 0);
    LaunchBlock::set_zones(block, starts_at, objects.len());
    end
}
