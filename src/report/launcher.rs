//! Who asked for a launch: the process, its test and the host's call stack.

use serde::{Deserialize, Serialize};

/// The fields are those of the JSON report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launcher {
    pub process: u32,
}

impl Launcher {
    /// The notes under a finding. Each is a list of lines.
    pub(super) fn notes(&self) -> Vec<Vec<String>> {
        vec![vec![format!("launched by process {}", self.process)]]
    }
}
