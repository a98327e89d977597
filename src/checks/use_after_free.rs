//! An access to an SVM or USM allocation that has been freed.

use super::{Check, Group, InShaders, Need, outside};
use crate::abi::Kind;

pub static CHECK: Check = Check {
    name: "use-after-free",
    group: Some(Group::Address),
    summary: "an access to an SVM or USM allocation that has been freed",
    kinds: &[Kind::USE_AFTER_FREE],
    needs: &[Need::FreedMemory],
    in_shaders: InShaders::CannotFail,
    inspect: |at| outside::inspect_buffers(at, &Kind::USE_AFTER_FREE),
    message: outside::message,
};
