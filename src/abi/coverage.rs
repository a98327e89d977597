//! How much of a module each check covers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The reason for a gap that a host closes. It reads this in stored tables, so the words must stay.
pub const ONLY_HOST_KNOWS: &str = "only the host knows the size of a kernel's argument: use `spirv-san run`";

/// What became of every instruction that an enabled check applies to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coverage {
    /// By the check's name. Clang's own checks count under `clang`.
    pub checks: BTreeMap<String, Tally>,
    /// Gaps that concern the module as a whole.
    pub notes: Vec<String>,
}

/// The counts of one check.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// Tested at run time.
    pub checked: u64,
    /// Shown to need no test.
    pub proved_safe: u64,
    /// Neither, by reason.
    pub unchecked: BTreeMap<String, u64>,
}
