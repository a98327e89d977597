//! An access outside a buffer, sub-buffer, local argument or SVM or USM allocation. The host supplies the sizes.
//!
//! Freed memory has no accessible bytes, so the same test finds a use after free.

use super::{Check, Group, Probe, bounds, indices, outside};
use crate::abi::Kind;
use crate::analysis::Origin;

pub static CHECK: Check = Check {
    name: "buffer-bounds",
    group: Some(Group::Address),
    summary: "an access outside a buffer, a local argument or an SVM or USM allocation",
    inspect: |at| {
        if at.module.environment().has_logical_pointers() {
            indices::inspect(at, true)
        } else {
            inspect(at, &CHECK, &Kind::BUFFER_OVERFLOW)
        }
    },
    word: bounds::word,
};

/// `check` is the one of the two that asks.
pub(super) fn inspect(at: &mut Probe<'_, '_>, check: &Check, kind: &Kind) {
    at.for_each_access(|at, access, derivation| {
        let causes = outside::causes(at, access.pointer);
        let is_unknown = at.analysis.origins.of(access.pointer).intersects(Origin::OUTSIDE | Origin::NO_LAYOUT);
        if causes.contains(check) {
            outside::inspect(at, check, kind.clone(), causes, access, derivation);
        } else if is_unknown && !at.setting.enabled.contains(&bounds::CHECK) {
            at.cannot_check("the pointer's origin is not known");
        }
    });
}
