//! The one test that `bounds`, `buffer-bounds` and `use-after-free` share: whether an access leaves its object.
//!
//! Which of them a failure belongs to may be known only at run time, from the object's word. So the first of them that
//! is on asks for the test, and the failures of those that are off or ignored are masked out of it.

use spirv::{Op, StorageClass};

use super::{Check, CheckSet, Probe, bounds, buffer_bounds, use_after_free};
use crate::abi::Kind;
use crate::abi::launch_block::ObjectWord;
use crate::analysis::{Derivation, Origin};
use crate::edit::Builder;
use crate::ir::{Access, Id, Length};
use crate::runtime::Values;

/// An offset within this many bytes of an object no larger fits in 32 bits.
const NEAR: u64 = 1 << 30;

/// Ends the operation of a site whose inner array may be a row.
pub(super) const IN_ROWS: &str = " in rows";

/// Whether the device may find a variable or a local argument by the pointer's address.
pub(super) fn may_be_listed(at: &Probe<'_, '_>, pointer: Id) -> bool {
    at.setting.has_launch_block
        && at.analysis.origins.of(pointer).intersects(Origin::LOOSE)
        && at.analysis.sharing().loose.may_list(at.module, pointer)
}

/// The checks that a failure of an access through the pointer may belong to, whether they are on or not.
pub(super) fn causes(at: &Probe<'_, '_>, pointer: Id) -> CheckSet {
    let origin = at.analysis.origins.of(pointer);
    let may_be_listed = may_be_listed(at, pointer);
    let is_sized_by_host = match at.module.storage_class(pointer) {
        Some(StorageClass::Function) => false,
        Some(StorageClass::Workgroup) => origin.intersects(Origin::LOCAL_ARGUMENT) || may_be_listed,
        _ => origin.intersects(Origin::HOSTED),
    };
    let mut causes = CheckSet::NONE;
    if origin.intersects(Origin::OBJECT) || may_be_listed {
        causes = CheckSet::of(&bounds::CHECK);
    }
    if is_sized_by_host && at.setting.has_launch_block {
        causes = causes.with(CheckSet::of(&buffer_bounds::CHECK)).with(CheckSet::of(&use_after_free::CHECK));
    }
    causes
}

/// `check` is the one that asks, and one of the `causes`.
pub(super) fn inspect(
    at: &mut Probe<'_, '_>,
    check: &Check,
    kind: Kind,
    causes: CheckSet,
    access: Access,
    derivation: &Derivation,
) {
    if at.is_within_bounds(access, derivation) {
        return at.proved_safe();
    }
    if matches!(access.length, Length::Unknown) {
        return at.cannot_check("the size of the access is not known");
    }
    let first = causes.iter().find(|cause| at.setting.enabled.contains(cause));
    if first.is_some_and(|first| std::ptr::eq(first, check)) {
        report_if_outside(at, kind, causes, access);
    }
}

fn report_if_outside(at: &mut Probe<'_, '_>, kind: Kind, causes: CheckSet, access: Access) {
    // Narrow lanes are cheaper. The place says nothing of the size, so that must be a constant.
    let is_near = access.displacement.is_none() && at.place(access.pointer).is_some_and(|place| place.is_near(NEAR));
    let rows = if at.analysis.origins.of(access.pointer).intersects(Origin::ROW) { IN_ROWS } else { "" };
    let operation = format!("i{} {}{rows}", at.module.pointer_bits(), access.verb());
    let hazard = at.report_if(kind, operation, at.without(access), move |b, bounds| {
        let (offset, length, mut failures) = b.extent(access, bounds);
        // One comparison with a limit that drivers compute once.
        let last_start = b.binary(Op::ISub, bounds.size, length);
        let is_too_long = b.compare(Op::ULessThan, bounds.size, length);
        let starts = b.binary_with(Op::IAdd, last_start, 1);
        let none = b.size(0);
        let starts = b.select(is_too_long, none, starts);
        let is_small = b.known(starts).is_some_and(|starts| starts < NEAR);
        let bits = if is_near && is_small { 32 } else { b.module.pointer_bits() };
        let [start, starts] = [offset, starts].map(|bytes| b.resize(bytes, bits, false));
        failures.push(b.compare(Op::UGreaterThanEqual, start, starts));
        let outside = b.or_all(failures);
        let outside = b.unless_empty(access, outside);
        Values { object: Some(bounds.object), ..Values::of(outside, [offset, length, bounds.size]) }
    });
    hazard.needs_bounds_of(access.pointer);
    hazard.causes = causes;
    if let (Length::Bytes(length), None) = (access.length, access.displacement) {
        hazard.depends_only_on(access, access.pointer, length);
    }
}

/// Restricts a shared test to the failures that belong to one of `checks`. `kind_of` in wording.rs has the same rule.
pub fn keep_faults_of(b: &mut Builder<'_, '_>, checks: CheckSet, values: &mut Values) {
    let Some(object) = values.object else { return };
    let mut has = |mask: u64, bits: u64| {
        let masked = b.binary_with(Op::BitwiseAnd, object, mask);
        b.compare_with(Op::IEqual, masked, bits)
    };
    let is_freed = has(ObjectWord::FREED, ObjectWord::FREED);
    let is_member = has(ObjectWord::MEMBER, ObjectWord::MEMBER);
    let is_variable = has(ObjectWord::CLASS, ObjectWord::VARIABLE);
    let is_sized_by_module = b.or(is_member, is_variable);
    let is_no_buffer = b.or(is_sized_by_module, is_freed);
    let is_buffer = b.not(is_no_buffer);
    let faults =
        [(&bounds::CHECK, is_sized_by_module), (&buffer_bounds::CHECK, is_buffer), (&use_after_free::CHECK, is_freed)];
    let is_wanted = b.or_all(faults.into_iter().filter(|(check, _)| checks.contains(check)).map(|(_, fault)| fault));
    values.when = b.and(values.when, is_wanted);
}
