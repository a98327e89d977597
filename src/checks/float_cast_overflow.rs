//! A conversion of a float to an integer type that cannot hold it once rounded, or of NaN.
//!
//! SPIR-V makes it undefined; OpenCL C calls the result implementation-defined.

use spirv::{Decoration, FPRoundingMode, Op};

use super::operation::{NumberType, Operation};
use super::{Check, Failure, Group, InShaders, Probe, Recover};
use crate::abi::Kind;
use crate::analysis::Range;
use crate::ir::Scalar;
use crate::runtime::Values;

pub static CHECK: Check = Check {
    name: "float-cast-overflow",
    group: Some(Group::Undefined),
    summary: "a float that is out of range, or NaN, converted to an integer without saturation",
    kinds: &[Kind::FLOAT_CAST_OVERFLOW],
    needs: &[],
    in_shaders: InShaders::Runs,
    inspect,
    message,
};

fn inspect(at: &mut Probe<'_, '_>) {
    let Some((result, (value, signed))) = at.computed().zip(at.inst.as_float_to_int()) else { return };
    if at.module.has_decoration(result, Decoration::SaturatedConversion) {
        return;
    }
    let Some(int_bits) = at.int_bits(result) else { return };
    let Some(Scalar::Float(bits)) = at.module.shape_of(value).map(|shape| shape.scalar) else {
        return at.cannot_check("the float is not an IEEE 754 scalar or vector");
    };
    let rounding = at.module.decoration_value(result, Decoration::FPRoundingMode).and_then(FPRoundingMode::from_u32);
    let target = if signed { Range::signed(int_bits) } else { Range::unsigned(int_bits) };
    let fits = |encoding| fits(decode(encoding, bits), rounding.unwrap_or(FPRoundingMode::RTZ), target);
    if at.module.is_constant_where(value, fits) {
        return at.proved_safe();
    }
    let sign = 1 << (bits - 1);
    let lowest = farthest(sign, sign, fits);
    let highest = farthest(0, sign, fits);
    let action = format!("to {}", NumberType::int(int_bits, signed));
    let operation = Operation::on(NumberType::float(bits), &action);
    at.report_if(Kind::FLOAT_CAST_OVERFLOW, operation, Recover::Proceed, move |b, _| {
        let too_low = b.compare_with(Op::FUnordLessThan, value, lowest);
        let too_high = b.compare_with(Op::FOrdGreaterThan, value, highest);
        Values::of(b.or(too_low, too_high), [value])
    })
    .only_spoils_result();
}

fn decode(encoding: u64, bits: u32) -> f64 {
    match bits {
        16 => half::f16::from_bits(encoding as u16).into(),
        32 => f32::from_bits(encoding as u32).into(),
        _ => f64::from_bits(encoding),
    }
}

fn fits(value: f64, rounding: FPRoundingMode, target: Range) -> bool {
    let rounded = match rounding {
        FPRoundingMode::RTE => value.round_ties_even(),
        FPRoundingMode::RTZ => value.trunc(),
        FPRoundingMode::RTP => value.ceil(),
        FPRoundingMode::RTN => value.floor(),
    };
    value.is_finite() && target.contains(rounded as i128)
}

/// The last of `count` encodings from `zero` that fits. Floats of one sign grow with their encoding.
fn farthest(zero: u64, count: u64, fits: impl Fn(u64) -> bool) -> u64 {
    let mut good = 0;
    let mut bad = count;
    while bad - good > 1 {
        let middle = good + (bad - good) / 2;
        if fits(zero + middle) {
            good = middle;
        } else {
            bad = middle;
        }
    }
    zero + good
}

fn message(failure: &Failure<'_>) -> String {
    let target = failure.action().trim_start_matches("to ");
    format!("{} does not fit in {target} (undefined in SPIR-V, implementation-defined in OpenCL C)", failure.number(0))
}
