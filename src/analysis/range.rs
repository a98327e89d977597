//! A range of whole numbers, wide enough for the exact result of any operation on 64 bits.

use crate::ir::{ChainStep, Id, Module};

/// A range with both ends included. That of a vector covers all its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i128,
    pub max: i128,
}

impl Range {
    pub fn exactly(value: i128) -> Self {
        Self { min: value, max: value }
    }

    /// Every value of a signed integer of 1 to 64 bits.
    pub fn signed(bits: u32) -> Self {
        let half = 1 << (bits.clamp(1, 64) - 1);
        Self { min: -half, max: half - 1 }
    }

    pub fn unsigned(bits: u32) -> Self {
        Self { min: 0, max: (1 << bits.clamp(1, 64)) - 1 }
    }

    pub fn contains(self, value: i128) -> bool {
        (self.min..=self.max).contains(&value)
    }

    /// The only number in the range, if it has just one.
    pub fn single(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn is_within(self, other: Self) -> bool {
        other.min <= self.min && self.max <= other.max
    }

    pub fn plus(self, other: Self) -> Self {
        Self { min: self.min.saturating_add(other.min), max: self.max.saturating_add(other.max) }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { min: self.min.saturating_sub(other.max), max: self.max.saturating_sub(other.min) }
    }

    pub fn times(self, other: Self) -> Self {
        let corner = |a: i128, b: i128| Self::exactly(a.saturating_mul(b));
        corner(self.min, other.min)
            .union(corner(self.min, other.max))
            .union(corner(self.max, other.min))
            .union(corner(self.max, other.max))
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// The range of a constant's lanes. For any other value, that of its type.
pub fn constant_range(module: &Module, value: Id, signed: bool) -> Range {
    let bits = module.shape_of(value).map_or(u32::MAX, |shape| shape.bits());
    let all = if signed { Range::signed(bits) } else { Range::unsigned(bits) };
    let read = |lane: u64| Range::exactly(i128::from(lane) - if all.contains(lane.into()) { 0 } else { 1 << bits });
    if let Some(constant) = module.constant(value) {
        return read(constant);
    }
    match module.constant_lanes(value) {
        Some(lanes) if bits <= 64 => lanes.into_iter().map(read).reduce(Range::union).unwrap_or(all),
        _ => all,
    }
}

/// The bytes that some steps add, given the range of each index.
pub fn offset_range(steps: impl IntoIterator<Item = ChainStep>, range: impl Fn(Id) -> Range) -> Range {
    steps.into_iter().fold(Range::exactly(0), |sum, step| {
        sum.plus(match step {
            ChainStep::Member { offset, .. } => Range::exactly(offset.into()),
            ChainStep::Across { index, stride } | ChainStep::Element { index, stride } => {
                range(index).times(Range::exactly(stride.into()))
            }
        })
    })
}
