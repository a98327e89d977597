//! An access outside a buffer, sub-buffer, local argument or SVM or USM allocation. The host supplies the sizes.
//!
//! Freed memory has no accessible bytes, so the same test finds a use after free.

use spirv::Op;

use super::{Check, Group, Probe, Tracking, bounds, indices, use_after_free};
use crate::abi::Kind;
use crate::abi::launch_block::ObjectWord;
use crate::analysis::Origin;

pub static CHECK: Check = Check {
    name: "buffer-bounds",
    group: Some(Group::Address),
    summary: "an access outside a buffer, a local argument or an SVM or USM allocation",
    inspect: |at| if at.module.is_shader() { indices::inspect(at, true) } else { inspect(at, &CHECK) },
    word: bounds::word,
};

/// `only` is the one check of the two that asks.
pub(super) fn inspect(at: &mut Probe<'_, '_>, only: &Check) {
    at.for_each_access(|at, access, derivation| {
        let both = at.setting.enabled.contains(&CHECK) && at.setting.enabled.contains(&use_after_free::CHECK);
        let wants_freed = only.name == use_after_free::CHECK.name;
        let origin = at.analysis.origins.of(access.pointer);
        if !origin.intersects(Tracking::HOSTED) {
            if !at.setting.enabled.contains(&bounds::CHECK) && origin.intersects(Origin::OUTSIDE | Origin::NO_LAYOUT) {
                at.cannot_check("the pointer's origin is not known");
            }
        } else if at.is_within_bounds(access, derivation) {
            at.proved_safe();
        } else if both {
            bounds::report_if_outside(at, Kind::BUFFER_OVERFLOW, access);
        } else {
            let kind = if wants_freed { Kind::USE_AFTER_FREE } else { Kind::BUFFER_OVERFLOW };
            bounds::report_if(at, kind, access, move |b, outside, bounds| {
                let flag = b.binary_with(Op::BitwiseAnd, bounds.object, ObjectWord::FREED);
                let is_wanted = b.compare_with(if wants_freed { Op::INotEqual } else { Op::IEqual }, flag, 0);
                b.and(outside, is_wanted)
            });
        }
    });
}
