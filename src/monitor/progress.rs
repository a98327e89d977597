//! Tells a waiting user what is being built.

use super::state::Monitor;

impl Monitor {
    /// Runs `build`, which may take long. `what` completes the words "building ...".
    pub fn building<T>(&self, _what: &str, build: impl FnOnce() -> T) -> T {
        build()
    }
}
