//! The floating-point operations. Every half and float is a double, so `f64` is an exact oracle.

use std::ops::RangeInclusive;

use super::{Expected, Row, all_pairs};
use crate::element::Element;

type Rounding = (Option<&'static str>, fn(f64) -> f64);

const ROUNDINGS: [Rounding; 5] = [
    (None, f64::trunc),
    (Some("RTZ"), f64::trunc),
    (Some("RTE"), f64::round_ties_even),
    (Some("RTP"), f64::ceil),
    (Some("RTN"), f64::floor),
];
const SPECIAL_VALUES: [f64; 9] = [0.0, -0.0, 1.0, -1.0, 0.001, -0.001, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];

pub fn rows(float: Element) -> Vec<Row> {
    let mut rows = vec![division(float), clamp(float)];
    for bits in [8, 16, 32, 64] {
        for signed in [true, false] {
            let integer = Element::Integer { bits };
            rows.extend(ROUNDINGS.map(|rounding| conversion(float, integer, signed, rounding)));
            rows.push(Row {
                decorations: vec!["SaturatedConversion".into()],
                oracle: Box::new(|_, _| Expected { faults: false, value: None }),
                ..conversion(float, integer, signed, ROUNDINGS[0])
            });
        }
    }
    rows
}

fn special_values(float: Element) -> Vec<u64> {
    SPECIAL_VALUES.iter().map(|&value| float.encode_float(value)).collect()
}

/// The floats nearest to each point where some rounding mode leaves the range, and their neighbours.
fn values_around(float: Element, range: &RangeInclusive<i128>) -> Vec<u64> {
    let low = *range.start() as f64;
    let high = *range.end() as f64;
    let points = [low - 1.0, low - 0.5, low, high, high + 0.5, high + 1.0];
    let nearest = points.into_iter().filter(|&point| point != 0.0).map(|point| float.encode_float(point));
    nearest.flat_map(|raw| [raw - 1, raw, raw + 1]).chain(special_values(float)).collect()
}

fn conversion(float: Element, integer: Element, signed: bool, (mode, round): Rounding) -> Row {
    let size = 1_i128 << integer.bits();
    let range = if signed { -size / 2..=size / 2 - 1 } else { 0..=size - 1 };
    Row {
        code: format!("OpConvertFTo{} %T %a", if signed { 'S' } else { 'U' }),
        decorations: mode.iter().map(|mode| format!("FPRoundingMode {mode}")).collect(),
        result: integer,
        inputs: all_pairs(&values_around(float, &range), &[0]),
        kind: "float-cast-overflow",
        only_poisons: true,
        oracle: Box::new(move |raw, _| {
            let rounded = round(float.decode_float(raw));
            let fits = rounded.is_finite() && range.contains(&(rounded as i128));
            Expected { faults: !fits, value: fits.then(|| integer.truncate(rounded as i128)) }
        }),
    }
}

fn on_special_values(float: Element, code: &str, kind: &'static str, faults: fn(f64, f64) -> bool) -> Row {
    Row {
        code: code.into(),
        decorations: Vec::new(),
        result: float,
        inputs: all_pairs(&special_values(float), &special_values(float)),
        kind,
        only_poisons: false,
        oracle: Box::new(move |a, b| Expected {
            faults: faults(float.decode_float(a), float.decode_float(b)),
            value: None,
        }),
    }
}

/// A float division cannot trap, so optimisers move it above its guard.
fn division(float: Element) -> Row {
    Row { only_poisons: true, ..on_special_values(float, "OpFDiv %T %a %b", "divrem-overflow", |_, b| b == 0.0) }
}

fn clamp(float: Element) -> Row {
    on_special_values(float, "OpExtInst %T %opencl fclamp %b %a %b", "invalid-builtin", |low, high| low > high)
}
