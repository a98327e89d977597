//! What a kernel needs shadows for, and the `Setup` that tells it where they are. Must agree with runtime-cl/item.h.

use std::ops::Range;

use super::ownership::Indexed;

/// The sizes of the runtime's fixed tables in the scratch buffer.
pub const CLOCKS_BYTES: u64 = 352 * 1024;
pub const WATCHPOINTS_BYTES: u64 = 33 * 1024;
pub const WITNESSES_BYTES: u64 = 16 * 1024;
pub const SLOT_OWNER_BYTES: u64 = 64;

/// What `race` keeps for each grain, and `uninit` for each byte of private or local memory.
pub const CELL_BYTES: u64 = 16;
pub const MARK_BYTES: u64 = 2;

/// An access is named by its number among its check's sites, from 1, shifted by this, above its kind.
pub const ACCESS_NUMBER_SHIFT: u32 = 5;

/// How some memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    /// Every access covers whole, aligned pieces of `1 << grain` bytes.
    pub grain: u32,
    pub is_written: bool,
    /// Something may write it that the checks do not see.
    pub is_hidden: bool,
}

impl Usage {
    pub const LARGEST_GRAIN: u32 = 4;
    pub const UNUSED: Self = Self { grain: Self::LARGEST_GRAIN, is_written: false, is_hidden: false };

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            grain: self.grain.min(other.grain),
            is_written: self.is_written || other.is_written,
            is_hidden: self.is_hidden || other.is_hidden,
        }
    }
}

/// What code may do to order its accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orders(u8);

impl Orders {
    pub const BARRIERS: Self = Self(1);
    pub const SUBGROUP_BARRIERS: Self = Self(2);
    /// An atomic that releases.
    pub const RELEASES: Self = Self(4);
    /// Its atomics and fences are OpenCL C 1.x's.
    pub const LEGACY: Self = Self(8);
    pub const ATOMICS: Self = Self(16);
    /// A fence, or a barrier that is one for the whole device.
    pub const FENCES: Self = Self(32);
    pub const GLOBAL_BARRIERS: Self = Self(64);
    /// An atomic whose scope may be the subgroup.
    pub const SUBGROUP_ATOMICS: Self = Self(128);

    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether it matters which items share a subgroup.
    pub fn needs_subgroups(self) -> bool {
        self.has(Self::SUBGROUP_BARRIERS) || self.has(Self::SUBGROUP_ATOMICS)
    }

    /// Whether items may synchronise through atomics.
    pub fn needs_clocks(self) -> bool {
        let has_fences = self.has(Self::FENCES) || self.has(Self::LEGACY.and(Self::GLOBAL_BARRIERS));
        self.has(Self::RELEASES) || (self.has(Self::ATOMICS) && has_fences)
    }

    fn features(self, with_clocks: bool) -> u64 {
        let kept = Self::BARRIERS.and(Self::SUBGROUP_BARRIERS).and(Self::LEGACY);
        u64::from(self.0 & kept.0 | if with_clocks { Self::RELEASES.0 } else { 0 })
    }
}

/// A local or program-scope variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedVariable {
    /// In `SiteTable::variables`, where these come first.
    pub number: usize,
    pub is_local: bool,
    pub size: u64,
    pub usage: Usage,
}

/// All the shared memory that one kernel may touch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    /// By position; `None` for what is no pointer.
    pub arguments: Vec<Option<Usage>>,
    /// By position, for the arguments of which these are all accesses.
    pub indexed: Vec<Option<Vec<Indexed>>>,
    /// Whether all groups of one size do the same to their local memory.
    pub has_alike_groups: bool,
    /// Through pointers that are looked up by their address, which may be any buffer's or allocation's.
    pub elsewhere: Option<Usage>,
    pub variables: Vec<SharedVariable>,
    /// How many the module has.
    pub variable_count: usize,
    pub orders: Orders,
}

/// Where one object's shadows lie. Positions count from the start of the memory that it is a part of.
#[derive(Clone, Debug, Default)]
pub struct Shadow {
    pub origin: u64,
    pub covered: Range<u64>,
    /// Where the cell for position 0 would be.
    pub cells: u64,
    pub grain: u32,
    pub marks: u64,
    pub host_written: Vec<Range<u64>>,
}

impl Shadow {
    /// In place of a grain.
    pub const NO_CELLS: u32 = 31;
}

/// What the items of a group do for the checks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Roles {
    pub watches_global: bool,
    pub watches_local: bool,
    pub marks: bool,
    pub samples: bool,
}

impl Roles {
    fn encode(self, has_clocks: bool) -> u64 {
        let flags = [has_clocks, self.watches_global, self.watches_local, self.marks, self.samples];
        flags.into_iter().zip(0..).map(|(is_set, bit)| u64::from(is_set) << bit).sum()
    }
}

/// What follows the regions in the launch block. The places are offsets into the scratch buffer.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// Of the first group, and of the others.
    pub roles: [Roles; 2],
    pub slot_owners: u64,
    pub slots: u64,
    pub slot_count: u64,
    pub slot_bytes: u64,
    pub witnesses: u64,
    pub clocks: Option<u64>,
    pub watchpoints: u64,
    pub orders: Orders,
    /// How many bits hold the number of an access, and of an item in its group. The first is 0 without `race`.
    pub number_bits: u32,
    pub item_bits: u32,
    pub ignores_equal_values: bool,
    /// 0 without `concurrency`.
    pub sample_rate: u32,
    pub sample_delay: u32,
    pub subgroup_size: u64,
    pub seed: u64,
    /// Those of the arguments, the allocations and the variables.
    pub shadows: Vec<Shadow>,
}

impl Setup {
    pub fn encode(&self) -> impl Iterator<Item = u8> {
        let mut words = self.roles.map(|roles| roles.encode(self.clocks.is_some())).to_vec();
        words.extend([self.slot_owners, self.slots, self.slot_count, self.slot_bytes]);
        words.extend([self.witnesses, self.clocks.unwrap_or(0), self.watchpoints]);
        words.push(self.orders.features(self.clocks.is_some()));
        words.extend([self.number_bits, self.item_bits, self.ignores_equal_values.into()].map(u64::from));
        words.extend([self.sample_rate.into(), self.sample_delay.into(), self.subgroup_size, self.seed]);
        words.push(self.shadows.len() as u64);
        let mut ranges = 0;
        for Shadow { origin, covered, cells, grain, marks, host_written } in &self.shadows {
            let count = host_written.len() as u64;
            words.extend([*origin, covered.start, covered.end, *cells, u64::from(*grain), *marks, ranges, count]);
            ranges += count;
        }
        let written = self.shadows.iter().flat_map(|shadow| &shadow.host_written);
        words.extend(written.flat_map(|range| [range.start, range.end]));
        words.into_iter().flat_map(u64::to_ne_bytes)
    }
}
