//! An access to an SVM or USM allocation that has been freed.

use super::{Check, Group, bounds, buffer_bounds};
use crate::abi::Kind;

pub static CHECK: Check = Check {
    name: "use-after-free",
    group: Some(Group::Address),
    summary: "an access to an SVM or USM allocation that has been freed",
    inspect: |at| buffer_bounds::inspect(at, &CHECK, &Kind::USE_AFTER_FREE),
    word: bounds::word,
};
