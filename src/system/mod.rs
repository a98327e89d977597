//! What checked processes need from Linux and its C library. It knows no device API.
//!
//! Its `unsafe` code is here so that `monitor` needs none.

pub mod cache;
pub mod compilers;
pub mod doorbell;
pub mod file_lock;
pub mod libraries;
pub mod mapping;
mod output;
pub mod panics;
pub mod process;
pub mod stack;
pub mod stdout_tap;
pub mod symbolizer;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cache::digest;
pub use output::{is_inherited, open_output, terminal};

/// A lock that a panic has poisoned still opens, since the user's program must go on.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
