//! What integer operations make of intervals. An operation that may be undefined may give anything.

use spirv::{Op, OpenclStd100Op as Cl};

use super::interval::Interval;
use crate::analysis::Range;

/// The result of an operation on two integers. It is `None` for an unknown operation, or if it may be anything.
pub fn binary(op: Op, left: Interval, right: Interval) -> Option<Interval> {
    match op {
        Op::IAdd => Some(left.plus(right)),
        Op::ISub => Some(left.minus(right)),
        Op::IMul => Some(left.times(right)),
        Op::SDiv | Op::UDiv => quotient(left, right, op == Op::SDiv),
        Op::SRem | Op::SMod | Op::UMod => remainder(op, left, right),
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => shift(op, left, right),
        Op::BitwiseAnd | Op::LogicalAnd => and(left, right),
        Op::BitwiseOr | Op::BitwiseXor | Op::LogicalOr => or(op != Op::BitwiseXor, left, right),
        _ => Comparison::of(op).map(|comparison| Interval::boolean(comparison.decide(left, right))),
    }
}

/// The product of a value with itself, which is not negative unless it wraps.
pub fn square(value: Interval) -> Interval {
    let product = value.times(value);
    let natural = Range { min: 0, ..product.signed() };
    if product_fits(value, value.signed()) { product.within(natural).unwrap_or(product) } else { product }
}

fn product_fits(value: Interval, factor: Range) -> bool {
    value.signed().times(factor).is_within(Range::signed(value.bits()))
}

/// Where `value` lies, read as signed, if its square is in `result`. It is `None` if that tells nothing.
pub fn roots(value: Interval, result: Interval) -> Option<Range> {
    let root = result.signed().max.checked_isqrt()?;
    product_fits(value, value.signed()).then_some(Range { min: -root, max: root })
}

/// Where `value` lies, read as signed, if `op` makes `result` of it and the constant `by`. It is `None` if that tells
/// nothing.
pub fn left_operand(op: Op, value: Interval, by: i64, result: Interval) -> Option<Range> {
    let factor = match op {
        Op::IMul | Op::SDiv | Op::UDiv => Some(i128::from(by)).filter(|&factor| factor > 0)?,
        Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => {
            1 << u32::try_from(by).ok().filter(|&count| count < value.bits())?
        }
        _ => return None,
    };
    let rounding_down_to = |Range { min, max }| Range { min: min * factor, max: max * factor + (factor - 1) };
    let Range { min, max } = result.signed();
    match op {
        Op::IMul | Op::ShiftLeftLogical => {
            let range = Range { min: (min + factor - 1).div_euclid(factor), max: max.div_euclid(factor) };
            product_fits(value, Range::exactly(factor)).then_some(range)
        }
        Op::ShiftRightArithmetic => Some(rounding_down_to(result.signed())),
        // A negative quotient was rounded up.
        Op::SDiv => Some(Range {
            min: min * factor - if min <= 0 { factor - 1 } else { 0 },
            max: max * factor + if max >= 0 { factor - 1 } else { 0 },
        }),
        _ => {
            let range = rounding_down_to(result.unsigned());
            (value.is_natural() || range.is_within(Range::signed(value.bits()))).then_some(range)
        }
    }
}

fn read(value: Interval, signed: bool) -> Range {
    if signed { value.signed() } else { value.unsigned() }
}

/// The range of a function that is monotonic in each operand, from its values at the corners.
fn corners(left: Range, right: Range, apply: impl Fn(i128, i128) -> i128) -> Range {
    let at = |left, right| Range::exactly(apply(left, right));
    at(left.min, right.min).union(at(left.min, right.max)).union(at(left.max, right.min)).union(at(left.max, right.max))
}

fn quotient(left: Interval, right: Interval, signed: bool) -> Option<Interval> {
    let divisor = Some(read(right, signed)).filter(|divisor| divisor.min > 0)?;
    let is_exact = divisor.min == divisor.max && left.is_natural() && left.stride().is_multiple_of(divisor.min as u64);
    let stride = if is_exact { left.stride() / divisor.min as u64 } else { 1 };
    Some(Interval::spaced(corners(read(left, signed), divisor, |a, b| a / b), stride, left.bits()))
}

fn remainder(op: Op, left: Interval, right: Interval) -> Option<Interval> {
    let dividend = read(left, op != Op::UMod);
    let divisor = Some(read(right, op != Op::UMod)).filter(|divisor| divisor.min > 0)?;
    let largest = divisor.max - 1;
    let range = match op {
        _ if dividend.min >= 0 && dividend.max < divisor.min => return Some(left),
        _ if dividend.min >= 0 && dividend.min == dividend.max && divisor.min == divisor.max => {
            Range::exactly(dividend.min % divisor.min)
        }
        Op::SMod if dividend.min < 0 => Range { min: 0, max: largest },
        _ => Range { min: dividend.min.clamp(-largest, 0), max: dividend.max.clamp(0, largest) },
    };
    Some(Interval::of(range, left.bits()))
}

fn shift(op: Op, base: Interval, count: Interval) -> Option<Interval> {
    let count = Some(count.unsigned()).filter(|count| count.max < base.bits().into())?;
    if op == Op::ShiftLeftLogical {
        let factors = Range { min: 1 << count.min, max: 1 << count.max };
        return Some(base.times(Interval::spaced(factors, 1 << count.min, 64)));
    }
    let is_exact = count.min == count.max && base.is_natural() && base.stride().is_multiple_of(1 << count.min);
    let stride = if is_exact { base.stride() >> count.min } else { 1 };
    let range = corners(read(base, op == Op::ShiftRightArithmetic), count, |base, count| base >> count);
    Some(Interval::spaced(range, stride, base.bits()))
}

fn and(left: Interval, right: Interval) -> Option<Interval> {
    let bits = left.bits();
    if let Some((left, right)) = left.single().zip(right.single()) {
        return Some(Interval::exactly(left & right, bits));
    }
    let keeps = |mask: Interval, value: Interval| {
        let is_low_bits = |mask: i64| mask >= 0 && mask & mask.wrapping_add(1) == 0;
        mask.single().is_some_and(|mask| is_low_bits(mask) && value.unsigned().max <= mask.into())
    };
    if keeps(left, right) {
        return Some(right);
    }
    if keeps(right, left) {
        return Some(left);
    }
    let largest = [left, right].into_iter().filter(|value| value.is_natural()).map(|value| value.signed().max).min();
    let range = largest.map_or(Range::signed(bits), |max| Range { min: 0, max });
    Some(Interval::spaced(range, 1 << left.zero_bits().max(right.zero_bits()).min(bits - 1), bits))
}

fn or(inclusive: bool, left: Interval, right: Interval) -> Option<Interval> {
    if let Some((a, b)) = left.single().zip(right.single()) {
        return Some(Interval::exactly(if inclusive { a | b } else { a ^ b }, left.bits()));
    }
    // Optimisers write a sum without carries as an `or`.
    let fits_below = |low: Interval, high: Interval| low.is_natural() && low.signed().max >> high.zero_bits() == 0;
    if fits_below(left, right) || fits_below(right, left) {
        return Some(left.plus(right));
    }
    let a = left.signed();
    let b = right.signed();
    if a.min < 0 || b.min < 0 {
        return None;
    }
    let max = (a.max.max(b.max) as u128 + 1).next_power_of_two() as i128 - 1;
    Some(Interval::of(Range { min: if inclusive { a.min.max(b.min) } else { 0 }, max }, left.bits()))
}

/// A function of `OpenCL.std` whose arguments are all integers.
pub fn builtin(function: Cl, args: &[Interval], bits: u32) -> Option<Interval> {
    let signed = matches!(function, Cl::s_min | Cl::s_max | Cl::s_clamp | Cl::s_mul24 | Cl::s_mad24);
    let read = |value| read(value, signed);
    let range = match (function, args) {
        (Cl::s_min | Cl::u_min, &[a, b]) => corners(read(a), read(b), i128::min),
        (Cl::s_max | Cl::u_max, &[a, b]) => corners(read(a), read(b), i128::max),
        (Cl::s_clamp | Cl::u_clamp, &[value, low, high]) if read(low).max <= read(high).min => {
            corners(corners(read(value), read(low), i128::max), read(high), i128::min)
        }
        (Cl::s_abs, &[value]) => {
            let Range { min, max } = value.signed();
            Range { min: min.max(-max).max(0), max: max.max(-min) }
        }
        (Cl::clz | Cl::ctz | Cl::popcount, _) => Range { min: 0, max: bits.into() },
        (Cl::s_mul24 | Cl::u_mul24 | Cl::s_mad24 | Cl::u_mad24, &[a, b, ref addend @ ..]) => {
            let allowed = if signed { Range::signed(24) } else { Range::unsigned(24) };
            if !read(a).is_within(allowed) || !read(b).is_within(allowed) {
                return None;
            }
            let product = a.times(b);
            return Some(addend.iter().fold(product, |sum, &addend| sum.plus(addend)));
        }
        _ => return None,
    };
    Some(Interval::of(range, bits))
}

#[derive(Clone, Copy)]
pub enum Comparison {
    Equal(bool),
    /// One operand is at least `gap` below the other: the left one, unless `swapped`.
    Below {
        signed: bool,
        gap: i128,
        swapped: bool,
    },
}

impl Comparison {
    pub fn of(op: Op) -> Option<Self> {
        let below = |signed, gap, swapped| Self::Below { signed, gap, swapped };
        Some(match op {
            Op::IEqual | Op::LogicalEqual => Self::Equal(true),
            Op::INotEqual | Op::LogicalNotEqual => Self::Equal(false),
            Op::SLessThan | Op::ULessThan => below(op == Op::SLessThan, 1, false),
            Op::SLessThanEqual | Op::ULessThanEqual => below(op == Op::SLessThanEqual, 0, false),
            Op::SGreaterThan | Op::UGreaterThan => below(op == Op::SGreaterThan, 1, true),
            Op::SGreaterThanEqual | Op::UGreaterThanEqual => below(op == Op::SGreaterThanEqual, 0, true),
            _ => return None,
        })
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Equal(equal) => Self::Equal(!equal),
            Self::Below { signed, gap, swapped } => Self::Below { signed, gap: 1 - gap, swapped: !swapped },
        }
    }

    fn decide(self, left: Interval, right: Interval) -> Option<bool> {
        match (self.narrow(left, right), self.negated().narrow(left, right)) {
            (None, _) => Some(false),
            (_, None) => Some(true),
            _ => None,
        }
    }

    /// Narrows both operands to the values for which the comparison may hold. Returns `None` if it cannot hold.
    pub fn narrow(self, left: Interval, right: Interval) -> Option<(Interval, Interval)> {
        match self {
            Self::Equal(true) => left.meet(right).map(|both| (both, both)),
            Self::Equal(false) => {
                let apart = |one: Interval, other: Interval| other.single().map_or(Some(one), |it| one.without(it));
                apart(left, right).zip(apart(right, left))
            }
            Self::Below { signed, gap, swapped: true } => {
                Self::Below { signed, gap, swapped: false }.narrow(right, left).map(|(right, left)| (left, right))
            }
            Self::Below { signed, gap, swapped: false } => {
                let low = read(left, signed);
                let high = read(right, signed);
                let keep = |value: Interval, range: Range| {
                    let range = Some(range).filter(|range| range.min <= range.max)?;
                    value.within(Interval::of(range, value.bits()).signed())
                };
                keep(left, Range { max: low.max.min(high.max - gap), ..low })
                    .zip(keep(right, Range { min: high.min.max(low.min + gap), ..high }))
            }
        }
    }
}
