//! Stops our own panics. A bug of ours should cost the user some checks, and never the process.

use std::panic::{AssertUnwindSafe, catch_unwind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Panicked;

/// Whatever `work` was changing may be half changed after a panic, so the caller must stop relying on it.
pub fn contain<T>(work: impl FnOnce() -> T) -> Result<T, Panicked> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| Panicked)
}

/// Lets a test cause a real panic: a debug build panics here if `SPIRV_SAN_PANIC` is `MOMENT PLACE`.
#[cfg(debug_assertions)]
pub fn inject(moment: &str, place: &str) {
    use std::sync::LazyLock;

    static WANTED: LazyLock<String> = LazyLock::new(|| std::env::var("SPIRV_SAN_PANIC").unwrap_or_default());
    assert!(WANTED.split_once(' ') != Some((moment, place)), "SPIRV_SAN_PANIC asks for a panic {moment} {place}");
}

#[cfg(not(debug_assertions))]
pub fn inject(_moment: &str, _place: &str) {}
