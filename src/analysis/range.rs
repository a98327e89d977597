//! The values that an integer can take, as far as a few instructions back show.
//!
//! No-wrap decorations are not believed: they are what the checks test.

use spirv::{BuiltIn, Op};

use super::Analysis;
use crate::ir::{Id, Inst, Scalar};

/// How many instructions back to look.
const DEPTH: u32 = 6;

/// No device comes near this many items in one dimension of a work-group.
const MOST_LOCAL_ID: i128 = (1 << 20) - 1;

/// Both ends included. For a vector, over all lanes.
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

    fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// The same bits read as unsigned.
    fn as_unsigned(self, bits: u32) -> Self {
        if self.min >= 0 { self } else { Self::unsigned(bits) }
    }
}

impl Analysis<'_> {
    /// The range of an integer of up to 64 bits, read as signed.
    pub fn range(&self, value: Id) -> Range {
        self.range_within(value, DEPTH)
    }

    pub fn unsigned_range(&self, value: Id) -> Range {
        self.range(value).as_unsigned(self.bits(value))
    }

    fn bits(&self, value: Id) -> u32 {
        self.module.shape_of(value).map_or(64, |shape| shape.bits())
    }

    fn range_within(&self, value: Id, depth: u32) -> Range {
        let bits = self.bits(value);
        let everything = Range::signed(bits);
        let is_small_int = |value| self.module.shape_of(value).is_some_and(|s| matches!(s.scalar, Scalar::Int(1..=64)));
        if !is_small_int(value) {
            return Range::signed(64);
        }
        if let Some(lanes) = self.module.constant_lanes(value) {
            let signed = |lane: u64| Range::exactly(i128::from((lane << (64 - bits)) as i64 >> (64 - bits)));
            return lanes.into_iter().map(signed).reduce(Range::union).unwrap_or(everything);
        }
        let found = self.module.def(value).filter(|_| depth > 0).and_then(|def| self.range_of(def, bits, depth - 1));
        // A result that does not fit has wrapped.
        found.filter(|range| range.is_within(everything)).unwrap_or(everything)
    }

    fn range_of(&self, inst: Inst<'_>, bits: u32, depth: u32) -> Option<Range> {
        let operands = inst.binary();
        let of = |value| self.range_within(value, depth);
        let (left, right) = (|| of(operands.left), || of(operands.right));
        let positive = |range: Range| Some(range).filter(|range| range.min > 0);
        let count =
            || Some(right()).filter(|count| count.min == count.max && (0..i128::from(bits)).contains(&count.min));
        Some(match inst.op() {
            Op::Load => match self.variables.forwarded(inst.result()?) {
                Some(stored) => of(stored),
                None if self.module.built_in(inst.unary())? == BuiltIn::LocalInvocationId => {
                    Range { min: 0, max: MOST_LOCAL_ID }
                }
                None => return None,
            },
            Op::CompositeExtract if self.module.shape_of(operands.left).is_some() => left(),
            Op::SConvert | Op::UConvert if self.bits(operands.left) > 64 => return None,
            Op::SConvert | Op::CopyObject => left(),
            Op::UConvert => left().as_unsigned(self.bits(operands.left)),
            Op::IAdd => left().plus(right()),
            Op::ISub => left().minus(right()),
            Op::IMul => left().times(right()),
            Op::ShiftLeftLogical => left().times(Range::exactly(1 << count()?.min)),
            Op::ShiftRightArithmetic | Op::ShiftRightLogical => {
                let base = if inst.op() == Op::ShiftRightLogical { left().as_unsigned(bits) } else { left() };
                let count = count()?.min;
                Range { min: base.min >> count, max: base.max >> count }
            }
            Op::BitwiseAnd => Range {
                min: 0,
                max: [left(), right()].iter().filter(|range| range.min >= 0).map(|range| range.max).min()?,
            },
            Op::UMod => Range { min: 0, max: positive(right())?.max - 1 },
            Op::SRem => {
                let largest = positive(right())?.max - 1;
                Range { min: if left().min >= 0 { 0 } else { -largest }, max: largest }
            }
            Op::Select => {
                let select = inst.as_select()?;
                match self.module.constant(select.condition) {
                    Some(1) => of(select.if_true),
                    _ => of(select.if_true).union(of(select.if_false)),
                }
            }
            _ => return None,
        })
    }
}
