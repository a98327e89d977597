//! What is known of one value: an integer's interval, or a pointer's place in its object.

use serde::{Deserialize, Serialize};

use super::interval::Interval;
use crate::analysis::Range;

/// A distance that is not known. No offset brings a pointer back from it.
const LOST: i64 = i64::MIN;

/// A pointer this far outside its object is lost, so that no sum of offsets wraps.
const FARTHEST: i128 = 1 << 48;

/// What is known of a value. For a vector, the fact holds in each lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Fact {
    #[default]
    Unknown,
    Integer(Interval),
    Pointer(Placement),
}

/// Where a pointer lies in a real object. It does not say which object, so one fact can cover pointers into several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Placement {
    /// At least how many bytes of the object lie before the pointer, and from it on. Negative outside.
    before: i64,
    after: i64,
    /// How many low bits of the address are 0.
    zero_bits: u8,
    pub(super) contents: Option<FixedContents>,
}

/// Memory that never changes, and whose values are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FixedContents {
    /// The memory's index in `Walk::memories`.
    pub memory: u8,
    pub offset: Option<u16>,
}

impl Placement {
    /// A pointer `offset` bytes into an object of `size` bytes, whose address has `zero_bits` low bits of 0.
    pub fn new(offset: u64, size: u64, zero_bits: u32) -> Self {
        let distance = |bytes: i128| bytes.min(FARTHEST) as i64;
        Self {
            before: distance(offset.into()),
            after: distance(i128::from(size) - i128::from(offset)),
            zero_bits: zero_bits.min(64) as u8,
            contents: None,
        }
    }

    /// Whether every byte from `bytes.min` up to `bytes.max`, counted from the pointer, is in the object.
    pub fn has_room(self, bytes: Range) -> bool {
        let is_known = self.before != LOST && self.after != LOST;
        is_known && bytes.is_within(Range { min: -i128::from(self.before), max: self.after.into() })
    }

    /// Whether the pointer is inside its object, or just past its end.
    pub fn is_inside(self) -> bool {
        self.has_room(Range::exactly(0))
    }

    /// Whether it is at most so many bytes outside.
    pub fn is_near(self, bytes: u64) -> bool {
        [self.before, self.after].into_iter().all(|distance| i128::from(distance) >= -i128::from(bytes))
    }

    pub fn is_aligned(self, align: u64) -> bool {
        u32::from(self.zero_bits) >= align.trailing_zeros()
    }

    pub(super) fn aligned(self, align: u64) -> Self {
        Self { zero_bits: self.zero_bits.max(align.max(1).trailing_zeros() as u8), ..self }
    }

    /// The pointer after adding some number of `bytes`, each of which has `zero_bits` low bits of 0.
    pub(super) fn moved(self, bytes: Range, zero_bits: u32) -> Self {
        let by = |distance: i64, change: i128| match change.saturating_add(distance.into()) {
            sum if distance == LOST || sum.unsigned_abs() > 2 * FARTHEST as u128 => LOST,
            sum => sum as i64,
        };
        let mut moved = Self {
            before: by(self.before, bytes.min),
            after: by(self.after, bytes.max.saturating_neg()),
            zero_bits: zero_bits.min(self.zero_bits.into()) as u8,
            contents: None,
        };
        if let Some(contents) = self.contents
            && moved.is_inside()
        {
            let moved_offset = |offset: u16| u16::try_from(bytes.single()?.checked_add(offset.into())?).ok();
            moved.contents = Some(FixedContents { offset: contents.offset.and_then(moved_offset), ..contents });
        }
        moved
    }

    /// Confines a pointer that is at the start of a member of `size` bytes to that member too.
    pub(super) fn in_member(self, size: u64) -> Self {
        let member = Self::new(0, size, 0);
        Self { before: self.before.min(member.before), after: self.after.min(member.after), ..self }
    }

    fn join(self, other: Self) -> Self {
        let contents = match (self.contents, other.contents) {
            (Some(one), Some(other)) if one == other => Some(one),
            (Some(one), Some(other)) if one.memory == other.memory => Some(FixedContents { offset: None, ..one }),
            _ => None,
        };
        Self {
            before: self.before.min(other.before),
            after: self.after.min(other.after),
            zero_bits: self.zero_bits.min(other.zero_bits),
            contents,
        }
    }

    /// Combines two facts that both hold for one pointer.
    pub(super) fn meet(self, other: Self) -> Self {
        Self { before: self.before.max(other.before), after: self.after.max(other.after), ..self }
    }

    /// Replaces each distance that is less than in `earlier`.
    fn shrunk_since(self, earlier: Self, replace: impl Fn(i64) -> i64) -> Self {
        let distance = |now, earlier| if now < earlier { replace(now) } else { now };
        Self { before: distance(self.before, earlier.before), after: distance(self.after, earlier.after), ..self }
    }
}

impl Fact {
    /// The low bits of `value`.
    pub fn integer(value: u64, bits: u32) -> Self {
        Self::Integer(Interval::exactly(value, bits))
    }

    pub fn between(min: u64, max: u64, bits: u32) -> Self {
        Self::Integer(Interval::of(Range { min: min.into(), max: max.into() }, bits))
    }

    pub(super) fn interval(self) -> Option<Interval> {
        if let Self::Integer(interval) = self { Some(interval) } else { None }
    }

    pub(super) fn place(self) -> Option<Placement> {
        if let Self::Pointer(place) = self { Some(place) } else { None }
    }

    pub(super) fn says_nothing(self) -> bool {
        self == Self::Unknown || self.interval().is_some_and(Interval::is_all)
    }

    pub(super) fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(one), Self::Integer(other)) if one.bits() == other.bits() => Self::Integer(one.join(other)),
            (Self::Pointer(one), Self::Pointer(other)) => Self::Pointer(one.join(other)),
            _ => Self::Unknown,
        }
    }

    /// Whether all that `other` allows is allowed here.
    pub fn covers(self, other: Self) -> bool {
        self.join(other) == self
    }

    /// A fact that covers both. It gives up on every end that `next` has passed, except that an integer stops at the
    /// nearest of `limits`.
    pub(super) fn widened(self, next: Self, limits: &[i128]) -> Self {
        match (self, self.join(next)) {
            (Self::Integer(earlier), Self::Integer(joined)) => {
                let before = earlier.signed();
                let now = joined.signed();
                let limits = limits.iter().copied();
                let min = limits.clone().filter(|&limit| limit <= now.min).max().unwrap_or(i128::MIN);
                let max = limits.filter(|&limit| limit >= now.max).min().unwrap_or(i128::MAX);
                Self::Integer(joined.stretched(Range {
                    min: if now.min < before.min { min } else { now.min },
                    max: if now.max > before.max { max } else { now.max },
                }))
            }
            (Self::Pointer(earlier), Self::Pointer(joined)) => Self::Pointer(joined.shrunk_since(earlier, |_| LOST)),
            (_, joined) => joined,
        }
    }

    /// A fact that covers both with room to spare, so that a sequence of launches can outgrow it only a few times.
    #[must_use]
    pub fn loosened(self, next: Self) -> Self {
        if let (Self::Pointer(earlier), Self::Pointer(joined)) = (self, self.join(next)) {
            let rounded_down = |distance: i64| distance.checked_ilog2().map_or(0, |bits| 1 << (bits & !3));
            return Self::Pointer(joined.shrunk_since(earlier, rounded_down));
        }
        self.widened(next, &[-(1 << 15), 0, 1, (1 << 8) - 1, (1 << 15) - 1, (1 << 24) - 1])
    }
}
