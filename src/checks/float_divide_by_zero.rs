//! A floating-point division or remainder by zero. IEEE 754 defines it, so this check is in no group.

use spirv::Op;

use super::operation::{NumberType, Operation};
use super::{Check, Failure, InShaders, Probe, Recover};
use crate::abi::Kind;
use crate::ir::Scalar;
use crate::runtime::Values;

pub static CHECK: Check = Check {
    name: "float-divide-by-zero",
    group: None,
    summary: "a floating-point division or remainder by zero",
    kinds: &[Kind::DIVREM_OVERFLOW],
    needs: &[],
    in_shaders: InShaders::Runs,
    inspect,
    message,
};

fn inspect(at: &mut Probe<'_, '_>) {
    let Some((result, division)) = at.computed().zip(at.inst.as_float_division()) else { return };
    let Some(Scalar::Float(bits)) = at.module.shape_of(result).map(|shape| shape.scalar) else {
        return at.cannot_check("the float is not an IEEE 754 scalar or vector");
    };
    let without_sign = |lane: u64| lane & !(1 << (bits - 1));
    if at.module.is_constant_where(division.right, |lane| without_sign(lane) != 0) {
        return at.proved_safe();
    }
    let operation = Operation::on(NumberType::float(bits), if at.inst.op() == Op::FDiv { "/" } else { "%" });
    at.report_if(Kind::DIVREM_OVERFLOW, operation, Recover::Proceed, move |b, _| {
        Values::of(b.compare_with(Op::FOrdEqual, division.right, 0), [division.left, division.right])
    })
    .only_spoils_result();
}

fn message(failure: &Failure<'_>) -> String {
    format!("{} {} {} divides by zero", failure.number(0), failure.action(), failure.number(1))
}
