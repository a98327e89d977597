//! Runs checked kernels on OpenCL and Vulkan devices. The only module with `unsafe` code.
//!
//! `launch` and `layer` both run their kernels through `checked`. `run` starts a program with the
//! layer. A `supervisor` outlives either, and reads the findings from the `journals`.
#![allow(unsafe_code)]

mod cache;
pub mod case;
mod checked;
mod cl;
mod compiler;
pub mod doctor;
mod error;
mod journals;
mod launch;
mod layer;
mod layer_folder;
mod mapping;
mod output;
mod panics;
mod run;
mod settings;
mod signature;
mod stdout_tap;
mod stored_options;
mod supervisor;
mod vulkan;
mod watcher;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use cache::digest;
pub use compiler::SourceFile;
pub use compiler::glsl::compile as compile_shader;
pub use error::Error;
pub use launch::{Code, Launch, Launched};
pub use layer_folder::LayerFolder;
pub use output::open_output;
pub use run::run;
pub use settings::Settings;
pub use supervisor::Finished;
pub use watcher::watch;

/// The exit status when the failure is not the program's, or the program was not checked in full.
pub const OWN_FAILURE: u8 = 125;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the user's process without its exit handlers, which may wait for the thread we are on.
fn leave(status: u8) -> ! {
    stdout_tap::flush_c_stdout();
    // SAFETY: `_exit` may be called at any time.
    unsafe { libc::_exit(status.into()) }
}
