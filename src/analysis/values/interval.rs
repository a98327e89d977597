//! A set of integers of one width: evenly spaced, between two ends, and read as signed.
//!
//! Every operation wraps as the device does. No-wrap decorations are not believed: they are what the checks test.

use serde::{Deserialize, Serialize};

use crate::analysis::Range;

/// A boolean is 0 or 1 of this width.
pub const BOOLEAN_BITS: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Interval {
    min: i64,
    max: i64,
    /// The distance between neighbours; 0 for a single value.
    stride: u32,
    bits: u8,
}

pub fn gcd(mut a: u64, mut b: u64) -> u64 {
    while b > 1 {
        (a, b) = (b, a % b);
    }
    if b == 1 { 1 } else { a }
}

fn wrap(value: i128, bits: u32) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

impl Interval {
    /// Every value of 2 to 64 bits.
    pub fn all(bits: u32) -> Self {
        Self { min: i64::MIN >> (64 - bits), max: i64::MAX >> (64 - bits), stride: 1, bits: bits as u8 }
    }

    /// The low bits of `value`.
    pub fn exactly(value: impl Into<i128>, bits: u32) -> Self {
        let value = wrap(value.into(), bits);
        Self { min: value, max: value, stride: 0, bits: bits as u8 }
    }

    /// A Boolean, which may have either value if `value` is `None`.
    pub fn boolean(value: Option<bool>) -> Self {
        value.map_or(Self::of(Range { min: 0, max: 1 }, BOOLEAN_BITS), |value| Self::exactly(value, BOOLEAN_BITS))
    }

    /// The low bits of each number of `range`.
    pub fn of(range: Range, bits: u32) -> Self {
        Self::spaced(range, 1, bits)
    }

    /// As `of`, for every `stride`th number from the first.
    pub fn spaced(range: Range, stride: u64, bits: u32) -> Self {
        let all = Self::all(bits);
        let min = wrap(range.min, bits);
        let span = range.max.abs_diff(range.min);
        let two_adic = || 1 << stride.max(1).trailing_zeros().min(bits - 1).min(31);
        if span > all.max.abs_diff(min).into() {
            let stride: i64 = two_adic();
            let residue = min & (stride - 1);
            return Self {
                min: all.min + residue,
                max: all.max - (stride - 1) + residue,
                stride: stride as u32,
                ..all
            };
        }
        let stride = u32::try_from(stride.max(1)).unwrap_or_else(|_| two_adic() as u32);
        let span = if stride == 1 { span as u64 } else { span as u64 - span as u64 % u64::from(stride) };
        Self { min, max: min.wrapping_add_unsigned(span), stride: if span == 0 { 0 } else { stride }, ..all }
    }

    pub fn bits(self) -> u32 {
        self.bits.into()
    }

    pub fn stride(self) -> u64 {
        self.stride.into()
    }

    pub fn signed(self) -> Range {
        Range { min: self.min.into(), max: self.max.into() }
    }

    pub fn unsigned(self) -> Range {
        match (self.min < 0, self.max < 0) {
            (false, _) => self.signed(),
            (true, true) => self.signed().plus(Range::exactly(1 << self.bits)),
            (true, false) => Range::unsigned(self.bits()),
        }
    }

    pub fn single(self) -> Option<i64> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn is_all(self) -> bool {
        self == Self::all(self.bits())
    }

    pub fn is_natural(self) -> bool {
        self.min >= 0
    }

    pub fn contains(self, value: i64) -> bool {
        (self.min..=self.max).contains(&value) && value.abs_diff(self.min).is_multiple_of(self.stride())
    }

    /// The largest number that divides every value.
    pub fn divisor(self) -> u64 {
        gcd(self.min.unsigned_abs(), self.stride())
    }

    /// How many low bits are 0 in every value.
    pub fn zero_bits(self) -> u32 {
        (self.min as u64 | self.stride()).trailing_zeros()
    }

    pub fn join(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        let stride = gcd(self.min.abs_diff(other.min), gcd(self.stride(), other.stride()));
        Self::spaced(self.signed().union(other.signed()), stride, self.bits())
    }

    /// The values inside `range`, if there are any.
    pub fn within(self, range: Range) -> Option<Self> {
        if self.signed().is_within(range) {
            return Some(self);
        }
        let min = range.min.max(self.min.into());
        let max = range.max.min(self.max.into());
        let skipped = u64::try_from(min - i128::from(self.min)).ok()?.checked_next_multiple_of(self.stride().max(1))?;
        let min = i128::from(self.min) + i128::from(skipped);
        (min <= max).then(|| Self::spaced(Range { min, max }, self.stride(), self.bits()))
    }

    /// An interval with at least the values that are in both. It is `None` only if there are none.
    pub fn meet(self, other: Self) -> Option<Self> {
        let (sparse, dense) = if self.stride >= other.stride { (self, other) } else { (other, self) };
        sparse.within(dense.signed()).filter(|met| met.single().is_none_or(|value| dense.contains(value)))
    }

    /// Drops `value` if it is at an end.
    pub fn without(self, value: i64) -> Option<Self> {
        let all = self.signed();
        let next = i128::from(value);
        match value {
            _ if value == self.min => self.within(Range { min: next + 1, ..all }),
            _ if value == self.max => self.within(Range { max: next - 1, ..all }),
            _ => Some(self),
        }
    }

    /// Continues the values down and up as far as `range` and the width allow.
    pub fn stretched(self, range: Range) -> Self {
        let all = Self::all(self.bits()).signed();
        let own = self.signed();
        let below = (own.min - range.min.clamp(all.min, own.min)) as u64;
        let min = own.min - i128::from(below - below % self.stride().max(1));
        Self::spaced(Range { min, max: range.max.clamp(own.max, all.max) }, self.stride(), self.bits())
    }

    pub fn plus(self, other: Self) -> Self {
        Self::spaced(self.signed().plus(other.signed()), gcd(self.stride(), other.stride()), self.bits())
    }

    pub fn minus(self, other: Self) -> Self {
        Self::spaced(self.signed().minus(other.signed()), gcd(self.stride(), other.stride()), self.bits())
    }

    pub fn times(self, other: Self) -> Self {
        let (left, right) = match (self.single(), other.single()) {
            (Some(factor), _) => (factor.unsigned_abs(), other.stride()),
            (_, Some(factor)) => (self.stride(), factor.unsigned_abs()),
            _ => (self.divisor(), other.divisor()),
        };
        let stride = left.checked_mul(right).unwrap_or(1 << (left.trailing_zeros() + right.trailing_zeros()).min(31));
        Self::spaced(self.signed().times(other.signed()), stride, self.bits())
    }

    pub fn resized(self, bits: u32, signed: bool) -> Self {
        if signed || bits <= self.bits() || self.is_natural() {
            return Self::spaced(self.signed(), self.stride(), bits);
        }
        Self::of(self.unsigned(), bits)
    }
}
