//! The values of a record that has two sides: a race, or a group that parts at a barrier.
//!
//! Must agree with `record_conflict` in runtime-cl/item.cl, and with runtime-cl/vote.cl.

use super::launch_block::Record;
use super::shadows::ACCESS_NUMBER_SHIFT;

/// Why two accesses race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RaceCause {
    Barrier,
    FenceFlag,
    Wait,
    Release,
    Acquire,
    Scope,
    /// They were under way at the same moment.
    Overlap,
    /// The value changed under a watchpoint, and no access owned up.
    Change,
    /// They are lanes of one subgroup.
    Lanes,
}

/// Who an atomic's scope includes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Subgroup,
    Group,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AccessKind {
    pub writes: bool,
    /// `None` for a plain access.
    pub reach: Option<Reach>,
}

/// The second work-item of a fault, as far as the device could name it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OtherItem {
    pub group: Option<[u64; 3]>,
    pub local: Option<[u64; 3]>,
    pub global: Option<[u64; 3]>,
}

pub struct Conflict {
    pub offset: u64,
    pub missing: RaceCause,
    pub has_equal_values: bool,
    pub own: AccessKind,
    pub other: AccessKind,
    /// Among the sites of the same check, from 0.
    pub other_access: Option<usize>,
    pub other_item: OtherItem,
}

pub struct DivergentBarrier {
    pub arrived: u64,
    pub items: u64,
    /// The barrier that the other item went to, if it went to one.
    pub other_site: Option<usize>,
    pub other_item: OtherItem,
}

impl AccessKind {
    fn decode(bits: u64) -> Self {
        let reach = [None, Some(Reach::Subgroup), Some(Reach::Group), Some(Reach::Device)][(bits >> 1 & 3) as usize];
        Self { writes: bits & 1 == 1, reach }
    }
}

/// `None` if the number is outside, as those for "nobody" are.
fn unflatten(number: u64, sizes: [u32; 3]) -> Option<[u64; 3]> {
    let [x, y, z] = sizes.map(u64::from);
    let row = number.checked_div(x)?;
    Some([number % x, row.checked_rem(y)?, row / y]).filter(|id| id[2] < z)
}

impl OtherItem {
    fn new(record: &Record, group: Option<[u64; 3]>, local: u64) -> Self {
        let local = unflatten(local, record.group_size);
        // Going by the first item's id takes the launch's offset along.
        let global = group.zip(local).map(|(group, local)| {
            std::array::from_fn(|axis| {
                let id =
                    |group: u64, local: u64| group.wrapping_mul(record.group_size[axis].into()).wrapping_add(local);
                let own = id(record.group[axis].into(), record.local[axis].into());
                record.global[axis].wrapping_sub(own).wrapping_add(id(group[axis], local[axis]))
            })
        });
        Self { group, local, global }
    }
}

impl Conflict {
    pub fn decode(record: &Record) -> Option<Self> {
        use RaceCause::*;
        const CAUSES: [RaceCause; 9] = [Barrier, FenceFlag, Wait, Release, Acquire, Scope, Overlap, Change, Lanes];
        const EQUAL_VALUES: u64 = 16;
        let [offset, own, other, who] = record.values?;
        let cause = own >> 8;
        Some(Self {
            offset,
            missing: *CAUSES.get(((cause % EQUAL_VALUES) as usize).checked_sub(1)?)?,
            has_equal_values: cause & EQUAL_VALUES != 0,
            own: AccessKind::decode(own),
            other: AccessKind::decode(other),
            other_access: usize::try_from(other >> ACCESS_NUMBER_SHIFT).ok().and_then(|number| number.checked_sub(1)),
            other_item: OtherItem::new(record, unflatten(who >> 32, record.groups), who & u64::from(u32::MAX)),
        })
    }
}

impl DivergentBarrier {
    pub fn decode(record: &Record) -> Option<Self> {
        let [arrived, items, other_site, other] = record.values?;
        Some(Self {
            arrived,
            items,
            other_site: usize::try_from(other_site).ok().and_then(|site| site.checked_sub(1)),
            other_item: OtherItem::new(record, Some(record.group.map(u64::from)), other),
        })
    }
}
