//! The storage buffer into which a shader records its faults. Users dump it to files, so it has a version.
//!
//! Must agree with runtime-glsl/record.glsl and sampling.glsl. See docs/shaders.md.

use std::fmt;
use std::str::FromStr;

use super::SiteTable;
use super::launch_block::{Object, Record, Space};
use crate::error::{Error, Result};

const MAGIC: u32 = 0x5341_4e00;
const VERSION: u32 = 1;
const HEADER_WORDS: usize = 4;
const SLOT_WORDS: usize = 20;
const MOST_SLOTS: usize = 64;
const RECORD_WORDS: usize = HEADER_WORDS + MOST_SLOTS * SLOT_WORDS;
const SAMPLING_WORDS: usize = 28 + 1024 * 8;
/// The header's word that counts the further slots, which follow the sampling words.
const EXTRA_SLOTS_AT: usize = 2;
const SITE_MASK: u32 = (1 << 25) - 1;

/// Where a shader finds a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Descriptor {
    /// Its `DescriptorSet`.
    pub set: u32,
    /// Its `Binding`.
    pub binding: u32,
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "set {}, binding {}", self.set, self.binding)
    }
}

/// From `SET:BINDING`.
impl FromStr for Descriptor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse =
            |(set, binding): (&str, &str)| Some(Self { set: set.parse().ok()?, binding: binding.parse().ok()? });
        text.split_once(':').and_then(parse).ok_or_else(|| Error::Options("expected SET:BINDING, such as 0:7".into()))
    }
}

pub struct RecordBuffer;

impl RecordBuffer {
    /// The contents for a launch, with the rate and the delay of `concurrency`.
    pub fn empty(sample_rate: u32, sample_delay: u32, extra_slots: usize) -> Vec<u8> {
        let mut words = vec![0; RECORD_WORDS + SAMPLING_WORDS + extra_slots * SLOT_WORDS];
        words[EXTRA_SLOTS_AT] = extra_slots as u32;
        words[RECORD_WORDS..][..2].copy_from_slice(&[sample_rate, sample_delay]);
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    /// The records in the order of their sites, and how many failures found no slot or make no sense.
    pub fn decode(bytes: &[u8], table: &SiteTable) -> Result<(Vec<Record>, u64)> {
        let all_words = || bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let mut words: Vec<_> = all_words().take(RECORD_WORDS).collect();
        let extra_slots = words.get_mut(EXTRA_SLOTS_AT).map_or(0, std::mem::take) as usize;
        words.extend(all_words().skip(RECORD_WORDS + SAMPLING_WORDS).take(extra_slots.saturating_mul(SLOT_WORDS)));
        let refuse = |why: String| Err(Error::Unsupported(format!("the record buffer {why}")));
        let Some((&[stamp, dropped, ..], slots)) = words.split_first_chunk::<HEADER_WORDS>() else {
            return refuse(format!("needs {} bytes at least, found {}", 4 * HEADER_WORDS, bytes.len()));
        };
        match stamp ^ MAGIC {
            VERSION => {}
            _ if words.iter().all(|&word| word == 0) => {}
            version @ ..256 => {
                return refuse(format!("has version {version}, but this spirv-san reads {VERSION}; upgrade it"));
            }
            _ => {
                return refuse(
                    "does not start as one; fill it with zeros before the dispatch, and dump it from its start".into(),
                );
            }
        }
        let (mut records, mut lost) = (Vec::new(), u64::from(dropped));
        for slot in slots.as_chunks::<SLOT_WORDS>().0.iter().filter(|slot| slot[0] != 0) {
            match ((slot[0] & SITE_MASK) as usize).checked_sub(1).filter(|&site| site < table.sites.len()) {
                Some(site) => records.push(read_record(slot, site)),
                None => lost += 1,
            }
        }
        records.sort_by_key(|record| record.site);
        Ok((records, lost))
    }
}

fn read_record(slot: &[u32; SLOT_WORDS], site: usize) -> Record {
    let three = |at: usize| [slot[at], slot[at + 1], slot[at + 2]];
    Record {
        site,
        count: u64::from(slot[1].max(1)),
        group: three(2),
        local: three(5),
        global: three(8).map(u64::from),
        values: (slot[19] != 0).then(|| [11, 13, 15, 17].map(|at| u64::from(slot[at + 1]) << 32 | u64::from(slot[at]))),
        object: Object::Unknown,
        freed: false,
        in_member: false,
        space: Space::Unknown,
        group_size: [0; 3],
        groups: [0; 3],
    }
}
