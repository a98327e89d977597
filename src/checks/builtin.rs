//! A built-in function whose arguments break its precondition.

use spirv::{BuiltIn, Op, OpenclStd100Op as Cl};

use super::operation::{NumberClass, NumberType, Operation};
use super::{Check, Failure, Group, InShaders, Probe, Recover};
use crate::abi::Kind;
use crate::analysis::Range;
use crate::edit::Builder;
use crate::ir::{Broadcast, GroupScope, Id, Scalar, Shape};
use crate::runtime::Values;

pub static CHECK: Check = Check {
    name: "builtin",
    group: Some(Group::Undefined),
    summary: "clamp with min > max, mul24 or mad24 out of range, a false assumption, a broadcast from outside the group",
    kinds: &[Kind::INVALID_BUILTIN],
    needs: &[],
    in_shaders: InShaders::Runs,
    inspect,
    message,
};

fn inspect(at: &mut Probe<'_, '_>) {
    if let Some(condition) = at.inst.as_assumption() {
        if at.unsigned_range(condition) == Range::exactly(1) {
            return at.proved_safe();
        }
        // A false assumption must not run, or the driver may remove the test.
        at.report_if(Kind::INVALID_BUILTIN, "assume", Recover::Skip(None), move |b, _| {
            Values::of(b.not(condition), [])
        });
    } else if let Some(broadcast) = at.module.as_broadcast(at.inst) {
        inspect_broadcast(at, broadcast);
    } else if let Some(builtin) = at.module.as_builtin(at.inst) {
        match (builtin.function, builtin.args.as_slice()) {
            (Cl::s_clamp, &[_, min, max]) => inspect_clamp(at, NumberClass::Signed, min, max),
            (Cl::u_clamp, &[_, min, max]) => inspect_clamp(at, NumberClass::Unsigned, min, max),
            (Cl::fclamp, &[_, min, max]) => inspect_clamp(at, NumberClass::Float, min, max),
            (Cl::s_mul24 | Cl::s_mad24, &[left, right, ..]) => inspect_mul24(at, true, [left, right]),
            (Cl::u_mul24 | Cl::u_mad24, &[left, right, ..]) => inspect_mul24(at, false, [left, right]),
            _ => {}
        }
    }
}

fn inspect_clamp(at: &mut Probe<'_, '_>, class: NumberClass, min: Id, max: Id) {
    let Some(shape) = at.module.shape_of(min).filter(|&shape| Some(shape) == at.module.shape_of(max)) else {
        return at.cannot_check("the limits differ in type");
    };
    let (above, is_safe) = match class {
        NumberClass::Signed => (Op::SGreaterThan, at.range(min).max <= at.range(max).min),
        NumberClass::Unsigned => (Op::UGreaterThan, at.unsigned_range(min).max <= at.unsigned_range(max).min),
        NumberClass::Float => (Op::FOrdGreaterThan, are_ordered_floats(at, min, max, shape.bits()).unwrap_or(false)),
    };
    if is_safe {
        return at.proved_safe();
    }
    let operation = Operation::on(NumberType { class, bits: shape.bits() }, "clamp");
    at.report_if(Kind::INVALID_BUILTIN, operation, Recover::Proceed, move |b, _| {
        Values::of(b.compare(above, min, max), [min, max])
    })
    .only_spoils_result();
}

fn are_ordered_floats(at: &Probe<'_, '_>, min: Id, max: Id, bits: u32) -> Option<bool> {
    let sign = 1u64.checked_shl(bits.checked_sub(1)?)?;
    let rank = |encoding: u64| if encoding & sign == 0 { i128::from(encoding) } else { -i128::from(encoding & !sign) };
    Some(
        at.module
            .constant_lanes(min)?
            .into_iter()
            .zip(at.module.constant_lanes(max)?)
            .all(|(min, max)| rank(min) <= rank(max)),
    )
}

fn inspect_mul24(at: &mut Probe<'_, '_>, signed: bool, factors: [Id; 2]) {
    let Some(bits) = at.int_bits(factors[0]) else { return };
    let allowed = if signed { Range::signed(24) } else { Range::unsigned(24) };
    let range = |value| if signed { at.range(value) } else { at.unsigned_range(value) };
    let doubtful: Vec<_> = factors.into_iter().filter(|&factor| !range(factor).is_within(allowed)).collect();
    if doubtful.is_empty() {
        return at.proved_safe();
    }
    let operation = Operation::on(NumberType::int(bits, signed), "mul24");
    at.report_if(Kind::INVALID_BUILTIN, operation, Recover::Proceed, move |b, _| {
        let outside: Vec<_> = doubtful.into_iter().map(|factor| b.is_outside(factor, allowed)).collect();
        Values::of(b.or_all(outside), factors)
    })
    .only_spoils_result();
}

fn inspect_broadcast(at: &mut Probe<'_, '_>, broadcast: Broadcast) {
    let lanes_of = |&id: &Id| at.module.shape_of(id).map_or(0, |shape| shape.lanes);
    let ids: Vec<_> = broadcast.from.iter().flat_map(|id| (0..lanes_of(id)).map(|lane| (*id, lane))).take(3).collect();
    if !broadcast.has_known_scope {
        return at.cannot_check("the broadcast's scope is not a constant");
    }
    if ids.is_empty() {
        return at.cannot_check("the id is neither a scalar nor a vector");
    }
    if broadcast.from.iter().all(|&id| at.module.is_constant_where(id, |lane| lane == 0)) {
        return at.proved_safe();
    }
    at.report_if(Kind::INVALID_BUILTIN, "broadcast", Recover::Proceed, move |b, _| {
        let sizes = match broadcast.scope {
            GroupScope::Subgroup => b.load_built_in(BuiltIn::SubgroupSize, Scalar::Int(32).into()),
            GroupScope::Workgroup => b.load_built_in(
                BuiltIn::WorkgroupSize,
                Shape { scalar: Scalar::Int(b.module.pointer_bits()), lanes: 3 },
            ),
        };
        // A lone id may count through all dimensions, as SYCL's does.
        let size_of = |b: &mut Builder<'_, '_>, dimension| match (broadcast.scope, ids.len()) {
            (GroupScope::Workgroup, 1) => {
                let [x, y, z] = [0, 1, 2].map(|dimension| b.lane(sizes, dimension));
                let area = b.binary(Op::IMul, x, y);
                b.binary(Op::IMul, area, z)
            }
            _ => b.lane(sizes, dimension),
        };
        let mut found = Values::of(b.boolean(false), []);
        for (&(id, lane), dimension) in ids.iter().zip(0..) {
            let id = b.lane(id, lane);
            let size = size_of(b, dimension);
            let bits = b.shape_of(id).bits().max(b.shape_of(size).bits());
            let id = b.resize(id, bits, false);
            let size = b.resize(size, bits, false);
            let outside = b.compare(Op::UGreaterThanEqual, id, size);
            found.when = b.or(found.when, outside);
            found.operands.push(id);
        }
        found
    })
    .only_spoils = broadcast.only_spoils;
}

fn message(failure: &Failure<'_>) -> String {
    let first = failure.number(0);
    let second = failure.number(1);
    match failure.action() {
        "clamp" => format!("clamp's minimum, {first}, is above its maximum, {second}"),
        "mul24" => {
            format!("a factor of mul24({first}, {second}) does not fit in 24 bits (implementation-defined in OpenCL C)")
        }
        "broadcast" => {
            format!("a broadcast from item [{first},{second},{}], which is not in the group", failure.number(2))
        }
        _ => "an assumption is false".into(),
    }
}
