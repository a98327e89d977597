//! An access to an SVM or USM allocation that has been freed. `buffer-bounds` finds these too when both are on.

use super::{Check, Group, Probe, bounds, buffer_bounds};

pub static CHECK: Check = Check {
    name: "use-after-free",
    group: Some(Group::Address),
    summary: "an access to an SVM or USM allocation that has been freed",
    inspect,
    word: bounds::word,
};

fn inspect(at: &mut Probe<'_, '_>) {
    if !at.setting.enabled.contains(&buffer_bounds::CHECK) {
        buffer_bounds::inspect(at, &CHECK);
    }
}
