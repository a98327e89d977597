//! Each operation on intervals must allow whatever it makes of their members.

use fastrand::Rng;
use spirv::{Op, OpenclStd100Op as Cl};

use super::interpreter::{self, signed};
use crate::analysis::Range;
use crate::analysis::values::Fact;
use crate::analysis::values::arithmetic::{self, Comparison};
use crate::analysis::values::interval::Interval;

const ROUNDS: usize = 20_000;
const BUILTINS: [(Cl, usize); 9] = [
    (Cl::s_min, 2),
    (Cl::u_min, 2),
    (Cl::s_max, 2),
    (Cl::u_max, 2),
    (Cl::s_clamp, 3),
    (Cl::u_clamp, 3),
    (Cl::s_abs, 1),
    (Cl::popcount, 1),
    (Cl::clz, 1),
];

/// An interval that starts near 0 or near an end of the width, and the bits of one of its members.
fn sample(rng: &mut Rng, bits: u32) -> (Interval, u64) {
    let mut magnitude = |most: u32| rng.u64(..) >> (64 - rng.u32(1..=most));
    let near = magnitude(bits);
    let stride = magnitude(bits).max(1);
    let count = magnitude(bits.min(62));
    let stride = [1, stride][rng.usize(..2)];
    let count = [0, count % 8, count][rng.usize(..3)];
    let min = [0, 1 << (bits - 1)][rng.usize(..4) / 3] + i128::from(near) * [1, 1, -1][rng.usize(..3)];
    let at = |index: u64| min + i128::from(index) * i128::from(stride);
    let member = at([0, count, rng.u64(..=count)][rng.usize(..3)]);
    (Interval::spaced(Range { min, max: at(count) }, stride, bits), member as u64 & (u64::MAX >> (64 - bits)))
}

fn has(interval: Interval, value: impl Into<i128>) -> bool {
    interval.contains(signed(value.into() as u64, interval.bits()) as i64)
}

fn for_samples(mut test: impl FnMut(&mut Rng, [(Interval, u64); 3], u32)) {
    let mut rng = Rng::with_seed(1);
    for bits in [4, 8, 32, 64].into_iter().cycle().take(ROUNDS) {
        let samples = [(); 3].map(|()| sample(&mut rng, bits));
        assert!(samples.iter().all(|&(interval, member)| has(interval, member)), "{samples:?}");
        test(&mut rng, samples, bits);
    }
}

#[test]
fn arithmetic_allows_every_result() {
    for_samples(|_, samples @ [(a, x), (b, y), _], bits| {
        let is_on_integers = |op: &Op| !(Op::LogicalEqual as u32..=Op::LogicalAnd as u32).contains(&(*op as u32));
        for op in (Op::IAdd as u32..=Op::BitwiseAnd as u32).filter_map(Op::from_u32).filter(is_on_integers) {
            let Some(result) = arithmetic::binary(op, a, b) else { continue };
            assert!(
                interpreter::binary(op, x, y, bits).map_or(result.is_all(), |it| has(result, it)),
                "{op:?} {samples:?}"
            );
        }
        for (function, count) in BUILTINS {
            let Some(result) = arithmetic::builtin(function, &samples.map(|it| it.0)[..count], bits) else { continue };
            let real = interpreter::builtin(function, &samples.map(|it| it.1)[..count], bits);
            assert!(real.is_some_and(|real| has(result, real)), "{function:?} {samples:?}");
        }
        for to in [3, 8, 16, 64] {
            assert!(has(a.resized(to, true), signed(x, bits)) && has(a.resized(to, false), x), "{to} {samples:?}");
        }
    });
}

#[test]
fn a_comparison_keeps_the_values_for_which_it_holds() {
    for_samples(|_, samples @ [(a, x), (b, y), _], bits| {
        for op in (Op::IEqual as u32..=Op::SLessThanEqual as u32).filter_map(Op::from_u32) {
            let comparison = Comparison::of(op).unwrap();
            let true_one =
                if interpreter::binary(op, x, y, bits) == Some(1) { comparison } else { comparison.negated() };
            assert!(true_one.narrow(a, b).is_some_and(|(a, b)| has(a, x) && has(b, y)), "{op:?} {samples:?}");
        }
    });
}

#[test]
fn a_result_keeps_the_operands_that_give_it() {
    const OPS: [Op; 6] =
        [Op::IMul, Op::SDiv, Op::UDiv, Op::ShiftLeftLogical, Op::ShiftRightLogical, Op::ShiftRightArithmetic];
    let mut narrowed = 0;
    for_samples(|rng, samples @ [(a, x), (other, _), (_, y)], bits| {
        let by = [y, rng.u64(..u64::from(bits))][rng.usize(..2)];
        let mut check = |op, real, operands: &dyn Fn(Interval) -> Option<Range>| {
            let exact = Interval::exactly(real, bits);
            for range in [exact, exact.join(other)].into_iter().filter_map(operands) {
                assert!(range.contains(signed(x, bits)), "{op:?} by {by}: {range:?} {samples:?}");
                narrowed += usize::from(!a.signed().is_within(range));
            }
        };
        for op in OPS {
            let Some(real) = interpreter::binary(op, x, by, bits) else { continue };
            check(op, real, &|result| arithmetic::left_operand(op, a, signed(by, bits) as i64, result));
        }
        let square = interpreter::binary(Op::IMul, x, x, bits).unwrap();
        assert!(has(arithmetic::square(a), square), "{samples:?}");
        check(Op::IMul, square, &|result| arithmetic::roots(a, result));
    });
    assert!(narrowed > ROUNDS, "{narrowed}");
}

#[test]
fn joins_and_widenings_cover_both_sides() {
    for_samples(|rng, samples @ [(a, x), (b, y), _], _| {
        let one = Fact::Integer(a);
        let other = Fact::Integer(b);
        for wide in [one.join(other), one.widened(other, &[rng.i128(-300..300)]), one.loosened(other)] {
            assert!(wide.covers(one) && wide.covers(other), "{wide:?} {samples:?}");
            assert!(wide.interval().is_some_and(|wide| has(wide, x) && has(wide, y)), "{wide:?} {samples:?}");
        }
        assert!(!one.covers(other) || has(a, y), "{samples:?}");
        assert!(!has(b, x) || a.meet(b).is_some_and(|both| has(both, x)), "{samples:?}");
    });
}
