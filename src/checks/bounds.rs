//! An access outside a variable or past a struct's array member, and a dynamic index outside a vector.

use spirv::Op;

use super::{Bounds, Check, Failure, Group, Probe, Recover, Tracking, indices};
use crate::abi::Kind;
use crate::analysis::Origin;
use crate::edit::Builder;
use crate::ir::{Access, DynamicLane, Effect, Id, Length};
use crate::runtime::Values;

pub static CHECK: Check = Check {
    name: "bounds",
    group: Some(Group::Undefined),
    summary: "an access outside a private, local, constant or program-scope object or an array member; a bad vector index",
    inspect,
    word,
};

/// An offset within this many bytes of an object no larger fits in 32 bits.
const NEAR: u64 = 1 << 30;

/// Why a pointer has no bounds, by its origin.
const GAPS: [(Origin, &str); 6] = [
    (
        Origin::BUFFER.or(Origin::LOCAL_ARGUMENT),
        "only the host knows the size of a kernel's argument: use `spirv-san run`",
    ),
    (Origin::MEMORY, "the pointer was loaded from memory"),
    (Origin::INTEGER, "the pointer was made from an integer"),
    (Origin::NO_LAYOUT, "the layout of the type is not known"),
    (Origin::OUTSIDE, "the pointer comes from outside the module"),
    (Origin::OTHER_CALLER, "the pointer is an argument of an exported function"),
];

fn inspect(at: &mut Probe<'_, '_>) {
    if let Some(lane) = at.inst.as_dynamic_lane() {
        return inspect_lane(at, lane);
    }
    if at.module.is_shader() {
        return indices::inspect(at, false);
    }
    at.for_each_access(|at, access, derivation| {
        let origin = at.analysis.origins.of(access.pointer);
        if origin.intersects(Tracking::HOSTED) && at.setting.enabled.tracking().buffers {
            return;
        }
        let has_bounds = origin.intersects(Origin::OBJECT);
        // In a linked module, a function that has callers has no others.
        let is_linked = has_bounds && !at.module.entry_points().is_empty();
        let gaps =
            GAPS.iter().filter(|&&(gap, _)| origin.intersects(gap) && !(is_linked && gap == Origin::OTHER_CALLER));
        let gap = gaps.map(|&(_, reason)| reason).next();
        match (has_bounds, gap) {
            _ if at.is_within_bounds(access, derivation) => at.proved_safe(),
            (false, None) if origin == Origin::NULL => at.cannot_check("the pointer was made from null"),
            (false, gap) => at.cannot_check(gap.unwrap_or("the pointer's origin is not known")),
            (true, gap) => {
                gap.into_iter().for_each(|reason| at.cannot_check(reason));
                report_if_outside(at, Kind::OUT_OF_BOUNDS, access);
            }
        }
    });
    if let Some(reason) = hidden_access(at) {
        at.cannot_check(reason);
    }
}

/// Why the instruction may touch memory in a way that `Access` does not describe.
fn hidden_access(at: &Probe<'_, '_>) -> Option<&'static str> {
    let (module, inst) = (at.module, at.inst);
    if let Some(reason) = inst.opaque_access() {
        return Some(reason);
    }
    if let Some((call, callee)) = inst.as_call().zip(module.defined_callee(inst)) {
        let is_indexed = |arg| at.analysis.derivation(arg).steps().any(|step| step.scaled().is_some());
        let mut passed = callee.params.iter().zip(call.args());
        return passed
            .any(|(&param, arg)| module.is_by_value(param) && is_indexed(arg))
            .then_some("a call copies an array's element");
    }
    let is_opaque = !matches!(inst.op(), Op::Load | Op::Store)
        && module.effect(inst) == Effect::Acts
        && !inst.is_terminator()
        && module.accesses(inst).is_empty()
        && module.as_builtin(inst).is_none()
        && module.uses(inst).iter().any(|operand| module.is_pointer(operand.id));
    is_opaque.then_some("an import or an instruction of unknown reach gets the pointer")
}

pub(super) fn report_if_outside(at: &mut Probe<'_, '_>, kind: Kind, access: Access) {
    report_if(at, kind, access, |_, outside, _| outside);
}

/// `narrow` may restrict the condition, given the bounds.
pub(super) fn report_if(
    at: &mut Probe<'_, '_>,
    kind: Kind,
    access: Access,
    narrow: impl FnOnce(&mut Builder<'_, '_>, Id, Bounds) -> Id + Send + 'static,
) {
    if matches!(access.length, Length::Unknown) {
        return at.cannot_check("the size of the access is not known");
    }
    // Narrow lanes are cheaper. The place says nothing of the size, so that must be a constant.
    let is_near = access.displacement.is_none() && at.place(access.pointer).is_some_and(|place| place.is_near(NEAR));
    let operation = format!("i{} {}", at.module.pointer_bits(), access.verb());
    let hazard = at.report_if(kind, operation, at.without(access), move |b, bounds| {
        let (offset, length, mut failures) = b.extent(access, bounds);
        // One comparison with a limit that drivers compute once.
        let (last_start, zero) = (b.binary(Op::ISub, bounds.size, length), b.size(0));
        let (is_too_long, starts) =
            (b.compare(Op::ULessThan, bounds.size, length), b.binary_with(Op::IAdd, last_start, 1));
        let starts = b.select(is_too_long, zero, starts);
        let is_small = b.known(starts).is_some_and(|starts| starts < NEAR);
        let bits = if is_near && is_small { 32 } else { b.module.pointer_bits() };
        let [start, starts] = [offset, starts].map(|bytes| b.resize(bytes, bits, false));
        failures.push(b.compare(Op::UGreaterThanEqual, start, starts));
        let outside = b.or_all(failures);
        let outside = b.unless_empty(access, outside);
        Values { object: Some(bounds.object), ..Values::of(narrow(b, outside, bounds), [offset, length, bounds.size]) }
    });
    hazard.needs_bounds_of(access.pointer);
    if let (Length::Bytes(length), None) = (access.length, access.displacement) {
        hazard.depends_only_on(access, access.pointer, length);
    }
}

fn inspect_lane(at: &mut Probe<'_, '_>, lane: DynamicLane) {
    let Some(bits) = at.int_bits(lane.index) else { return };
    let Some(lanes) = at.module.shape_of(lane.vector).map(|shape| shape.lanes) else {
        return at.cannot_check("the type is neither a scalar nor a vector");
    };
    if at.unsigned_range(lane.index).max < lanes.into() {
        return at.proved_safe();
    }
    let unchanged = lane.inserted.map(|_| lane.vector);
    at.report_if(Kind::VECTOR_INDEX_OUT_OF_BOUNDS, format!("i{bits} lane"), Recover::Skip(unchanged), move |b, _| {
        let count = b.uint(lanes);
        Values::of(b.compare_with(Op::UGreaterThan, lane.index, lanes - 1), [lane.index, count])
    })
    .only_spoils_result();
}

pub(super) fn word(failure: &Failure<'_>) -> String {
    if let Some(message) = indices::word(failure) {
        return message;
    }
    let (offset, [_, length, size, _], object) = (failure.int(0, true), failure.values, failure.object);
    let bytes = |count| if count == 1 { "1 byte".into() } else { format!("{count} bytes") };
    match failure.symbol() {
        "lane" => format!("index {offset} is outside a vector of {length} lanes"),
        verb if failure.freed => {
            format!("{verb} of {} at offset {offset} of {object}, which has been freed", bytes(length))
        }
        verb => {
            format!("{verb} of {} at offset {offset} is outside {object}, which has {}", bytes(length), bytes(size))
        }
    }
}
