//! The buffer behind a hosted kernel's hidden argument: sizes go in, records of faults come out.
//!
//! Must agree with runtime-cl/launch_block.h. It lives for one launch, so it has no version. A faulty kernel may
//! have written anything into it.

use std::ops::Range;
use std::sync::Arc;

use super::SiteTable;

const RECORD_SLOTS: usize = 64;
const HEADER_BYTES: usize = 16;
const DROPPED_AT: usize = 8;
const RECORD_BYTES: usize = 96;
const REGIONS_AT: usize = HEADER_BYTES + RECORD_SLOTS * RECORD_BYTES;
const UNKNOWN_SIZE: u64 = u64::MAX;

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

/// The word by which the device names an object: a number, above a flag for freed memory, above a class.
pub struct ObjectWord;

impl ObjectWord {
    const ARGUMENT: u64 = 1;
    const ALLOCATION: u64 = 2;
    const VARIABLE: u64 = 3;
    const CLASS: u64 = 3;
    pub const FREED: u64 = 4;
    const NUMBER_SHIFT: u32 = 3;

    /// In place of an object, where a fault's operands were gone by the time its result was used.
    pub const NO_VALUES: u64 = 1 << Self::NUMBER_SHIFT;

    fn pack(class: u64, number: usize, freed: bool) -> u64 {
        (number as u64) << Self::NUMBER_SHIFT | if freed { Self::FREED } else { 0 } | class
    }

    /// `number` indexes `SiteTable::variables`.
    pub fn variable(number: usize) -> u64 {
        Self::pack(Self::VARIABLE, number, false)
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
}

pub struct LaunchBlock;

impl LaunchBlock {
    /// The bytes to read back after a launch.
    pub const RECORDS: Range<usize> = 0..REGIONS_AT;

    /// `arguments` has an entry for each argument but the hidden one: `None` for scalars and unknown memory.
    pub fn encode(arguments: &[Option<Extent>], allocations: &[Allocation]) -> Vec<u8> {
        let mut bytes = [arguments.len(), allocations.len()].map(|count| (count as u32).to_ne_bytes()).concat();
        bytes.resize(REGIONS_AT, 0);
        let arguments = arguments.iter().enumerate().map(|(number, extent)| match extent {
            Some(extent) => {
                [0, extent.size, ObjectWord::pack(ObjectWord::ARGUMENT, number, extent.freed), extent.offset]
            }
            None => [0, UNKNOWN_SIZE, 0, 0],
        });
        let mut allocations: Vec<_> = (allocations.iter().enumerate())
            .map(|(number, one)| {
                [one.address, one.size, ObjectWord::pack(ObjectWord::ALLOCATION, number, one.freed), 0]
            })
            .collect();
        allocations.sort_unstable();
        bytes.extend(arguments.chain(allocations).flatten().flat_map(u64::to_ne_bytes));
        bytes
    }

    /// The records in the order of their sites, and how many failures found no slot or make no sense.
    pub fn decode(bytes: &[u8], table: &SiteTable) -> (Vec<Record>, u64) {
        let mut lost = u64::from(word(bytes, DROPPED_AT));
        let mut records = Vec::new();
        for slot in bytes.get(HEADER_BYTES..).unwrap_or_default().chunks_exact(RECORD_BYTES).take(RECORD_SLOTS) {
            match (word(slot, 0) as usize).checked_sub(1) {
                None => {}
                Some(site) if site < table.sites.len() => records.push(read_record(slot, site, table)),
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

fn read_record(slot: &[u8], site: usize, table: &SiteTable) -> Record {
    let long = |at: usize| slot[at..].first_chunk().map_or(0, |&long| u64::from_ne_bytes(long));
    let object = long(88);
    let number = usize::try_from(object >> ObjectWord::NUMBER_SHIFT).unwrap_or(usize::MAX);
    Record {
        site,
        count: u64::from(word(slot, 4).max(1)),
        group: [8, 12, 16].map(|at| word(slot, at)),
        local: [20, 24, 28].map(|at| word(slot, at)),
        global: [32, 40, 48].map(long),
        values: (object != ObjectWord::NO_VALUES).then(|| [56, 64, 72, 80].map(long)),
        object: match object & ObjectWord::CLASS {
            ObjectWord::ARGUMENT => Object::Argument(number),
            ObjectWord::ALLOCATION => Object::Allocation(number),
            ObjectWord::VARIABLE => table.variables.get(number).cloned().map_or(Object::Unknown, Object::Variable),
            _ => Object::Unknown,
        },
        freed: object & ObjectWord::FREED != 0,
    }
}
