//! The buffer behind a hosted kernel's hidden argument: sizes go in, records of faults come out.
//!
//! Must agree with runtime-cl/launch_block.h. It lives for one launch, so it has no version. A faulty kernel may
//! have written anything into it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::SiteTable;

const RECORD_SLOTS: usize = 64;
const RECORDED_AT: usize = 8;
const DROPPED_AT: usize = 12;
const GAPS_AT: usize = 16;
const GROUP_SIZE_AT: usize = 24;
const GROUPS_AT: usize = 36;
const EXTRA_SLOTS_AT: usize = 48;
const HEADER_BYTES: usize = 56;
const RECORD_BYTES: usize = 96;
const STRAYS_AT: usize = HEADER_BYTES + RECORD_SLOTS * RECORD_BYTES;
const STRAYS_BYTES: usize = 512;
const REGIONS_AT: usize = STRAYS_AT + STRAYS_BYTES;
const UNKNOWN_SIZE: u64 = u64::MAX;
const SITE_MASK: u32 = (1 << 25) - 1;

/// Why a launch may have missed a fault, by bit.
const GAPS: [&str; 5] = [
    "more groups ran at once than had room for shadows of their local memory, which went unchecked; use larger groups",
    "an item passed more barriers or releases than `race` can count, and races after those went unchecked; \
     launch fewer items, or use `--sanitize concurrency`",
    "it has too many items and accesses for `race` to tell apart; launch fewer items, or use `--sanitize concurrency`",
    "a pointer from memory or from an integer lay in no known buffer, allocation or variable, \
     and accesses through it went unchecked",
    "a call through a pointer ran a function that is not known there, and that function went unchecked",
];

/// Where a pointer argument lies in the memory that it points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub offset: u64,
    pub size: u64,
    pub freed: bool,
}

/// An SVM or USM allocation. They must not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub address: u64,
    pub size: u64,
    pub freed: bool,
}

/// The memory that a bad access missed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Object {
    /// By position. The number comes from the device: it may be out of range.
    Argument(usize),
    /// By its place in the slice given to `encode`, with the same caveat.
    Allocation(usize),
    Variable(Arc<str>),
    Unknown,
}

/// Which kind of memory an object is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Space {
    #[default]
    Unknown,
    Global,
    Local,
    Private,
}

/// What the checks that keep shadows know of an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shadowing {
    pub space: Space,
    pub races_watched: bool,
    pub writes_followed: bool,
}

/// The word by which the device names an object: a number, above its `Shadowing`, two flags and a class.
pub struct ObjectWord;

impl ObjectWord {
    const ARGUMENT: u64 = 1;
    const ALLOCATION: u64 = 2;
    pub const VARIABLE: u64 = 3;
    pub const CLASS: u64 = 3;
    pub const FREED: u64 = 4;
    /// The bounds are those of an array member of the object.
    pub const MEMBER: u64 = 8;
    const RACES_WATCHED: u64 = 16;
    const WRITES_FOLLOWED: u64 = 32;
    pub const SPACE_SHIFT: u32 = 6;
    pub const SPACE: u64 = 3 << Self::SPACE_SHIFT;
    const NUMBER_SHIFT: u32 = 8;

    /// In place of an object, where a fault's operands were gone by the time its result was used.
    pub const NO_VALUES: u64 = 1 << Self::NUMBER_SHIFT;

    fn pack(class: u64, number: usize, freed: bool, shadowing: Shadowing) -> u64 {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        (number as u64) << Self::NUMBER_SHIFT
            | (shadowing.space as u64) << Self::SPACE_SHIFT
            | flag(shadowing.writes_followed, Self::WRITES_FOLLOWED)
            | flag(shadowing.races_watched, Self::RACES_WATCHED)
            | flag(freed, Self::FREED)
            | class
    }

    /// `number` indexes `SiteTable::variables`.
    pub fn variable(number: usize, shadowing: Shadowing) -> u64 {
        Self::pack(Self::VARIABLE, number, false, shadowing)
    }

    fn object(word: u64, table: &SiteTable) -> Object {
        let number = usize::try_from(word >> Self::NUMBER_SHIFT).unwrap_or(usize::MAX);
        match word & Self::CLASS {
            Self::ARGUMENT => Object::Argument(number),
            Self::ALLOCATION => Object::Allocation(number),
            Self::VARIABLE => table.variables.get(number).cloned().map_or(Object::Unknown, Object::Variable),
            _ => Object::Unknown,
        }
    }
}

/// The tag of a value that nobody wrote: the object that it came from, above a bit for each byte that is defined.
pub struct UnwrittenTag;

impl UnwrittenTag {
    pub const DEFINED_BYTES: u32 = 0xff;
    const ORIGIN_SHIFT: u32 = 8;
    const CLASS_BITS: u32 = 2;

    pub fn of_variable(number: usize) -> u32 {
        let origin = (number as u64) << Self::CLASS_BITS | ObjectWord::VARIABLE;
        let nameless = 1 << Self::CLASS_BITS;
        u32::from(u16::try_from(origin).ok().filter(|&origin| origin < u16::MAX).unwrap_or(nameless))
            << Self::ORIGIN_SHIFT
    }

    pub fn object(tag: u64, table: &SiteTable) -> Object {
        let origin = tag >> Self::ORIGIN_SHIFT;
        ObjectWord::object(origin >> Self::CLASS_BITS << ObjectWord::NUMBER_SHIFT | origin & ObjectWord::CLASS, table)
    }
}

/// The first failure at a site in one launch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// A valid index into `SiteTable::sites`.
    pub site: usize,
    pub count: u64,
    pub group: [u32; 3],
    pub local: [u32; 3],
    pub global: [u64; 3],
    /// What they mean is up to the site's check. `None` if the device no longer had them.
    pub values: Option<[u64; 4]>,
    pub object: Object,
    pub freed: bool,
    pub in_member: bool,
    pub space: Space,
    /// The size of a group and the number of groups, if the record names a second item.
    pub group_size: [u32; 3],
    pub groups: [u32; 3],
}

/// The start of a block, as far as it holds records.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct RecordArea {
    pub length: usize,
    /// They end the area.
    extra_slots: usize,
}

pub struct LaunchBlock;

impl LaunchBlock {
    /// `arguments` has an entry for each argument but the hidden ones: `None` for scalars and unknown memory.
    /// `shadowing` is empty, or has an entry for each argument and then each allocation.
    pub fn encode(arguments: &[Option<Extent>], allocations: &[Allocation], shadowing: &[Shadowing]) -> Vec<u8> {
        let mut bytes = [arguments.len(), allocations.len()].map(|count| (count as u32).to_ne_bytes()).concat();
        bytes.resize(REGIONS_AT, 0);
        let shadowing = |index: usize| shadowing.get(index).copied().unwrap_or_default();
        let mut allocations: Vec<_> = (allocations.iter().enumerate())
            .map(|(number, one)| {
                let object =
                    ObjectWord::pack(ObjectWord::ALLOCATION, number, one.freed, shadowing(arguments.len() + number));
                [one.address, one.size, object, 0]
            })
            .collect();
        allocations.sort_unstable();
        let arguments = arguments.iter().enumerate().map(|(number, extent)| match extent {
            Some(extent) => {
                let object = ObjectWord::pack(ObjectWord::ARGUMENT, number, extent.freed, shadowing(number));
                [0, extent.size, object, extent.offset]
            }
            None => [0, UNKNOWN_SIZE, 0, 0],
        });
        bytes.extend(arguments.chain(allocations).flatten().flat_map(u64::to_ne_bytes));
        bytes
    }

    /// Ends a block with so many further slots for records. Says which of its bytes to read back after the launch.
    pub fn finish(bytes: &mut Vec<u8>, extra_slots: usize) -> RecordArea {
        if extra_slots == 0 {
            return RecordArea { length: REGIONS_AT, extra_slots };
        }
        let start = bytes.len().next_multiple_of(size_of::<u64>());
        let header = [extra_slots, start].map(|word| (word as u32).to_ne_bytes()).concat();
        bytes[EXTRA_SLOTS_AT..HEADER_BYTES].copy_from_slice(&header);
        bytes.resize(start + extra_slots * RECORD_BYTES, 0);
        RecordArea { length: bytes.len(), extra_slots }
    }

    /// Whether the launch had nothing to say, and so left the header and the records as they were.
    pub fn is_quiet(header: &[u8]) -> bool {
        word(header, RECORDED_AT) | word(header, GAPS_AT) == 0
    }

    /// Why the launch may have missed a fault.
    pub fn gaps(header: &[u8]) -> impl Iterator<Item = &'static str> {
        let bits = word(header, GAPS_AT);
        GAPS.into_iter().enumerate().filter(move |(bit, _)| bits >> bit & 1 == 1).map(|(_, reason)| reason)
    }

    /// The records in the order of their sites, and how many failures found no slot or make no sense.
    pub fn decode(bytes: &[u8], area: RecordArea, table: &SiteTable) -> (Vec<Record>, u64) {
        let mut lost = u64::from(word(bytes, DROPPED_AT));
        let mut records = Vec::new();
        let usual = bytes.get(HEADER_BYTES..STRAYS_AT).unwrap_or_default().chunks_exact(RECORD_BYTES);
        let extra = bytes.rchunks_exact(RECORD_BYTES).take(area.extra_slots);
        for slot in usual.chain(extra) {
            match ((word(slot, 0) & SITE_MASK) as usize).checked_sub(1) {
                None => {}
                Some(site) if site < table.sites.len() => records.push(read_record(bytes, slot, site, table)),
                Some(_) => lost += 1,
            }
        }
        records.sort_by_key(|record| record.site);
        (records, lost)
    }
}

fn word(bytes: &[u8], at: usize) -> u32 {
    bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |&word| u32::from_ne_bytes(word))
}

fn read_record(header: &[u8], slot: &[u8], site: usize, table: &SiteTable) -> Record {
    let long = |at: usize| slot[at..].first_chunk().map_or(0, |&long| u64::from_ne_bytes(long));
    let object = long(88);
    Record {
        site,
        count: u64::from(word(slot, 4).max(1)),
        group: [8, 12, 16].map(|at| word(slot, at)),
        local: [20, 24, 28].map(|at| word(slot, at)),
        global: [32, 40, 48].map(long),
        values: (object != ObjectWord::NO_VALUES).then(|| [56, 64, 72, 80].map(long)),
        object: ObjectWord::object(object, table),
        freed: object & ObjectWord::FREED != 0,
        in_member: object & ObjectWord::MEMBER != 0,
        space: [Space::Unknown, Space::Global, Space::Local, Space::Private]
            [((object & ObjectWord::SPACE) >> ObjectWord::SPACE_SHIFT) as usize],
        group_size: [0, 4, 8].map(|at| word(header, GROUP_SIZE_AT + at)),
        groups: [0, 4, 8].map(|at| word(header, GROUPS_AT + at)),
    }
}
