//! OpenCL's side of a checked launch. What needs no OpenCL is in `monitor`.
//!
//! `calls` wraps the API, and `compiler` makes SPIR-V of OpenCL C. `checked` builds checked programs and launches their
//! kernels. It serves both the loader `layer`, inside the user's program, and the `launch` command.

mod calls;
mod checked;
pub mod compiler;
#[cfg(feature = "cli")]
pub mod launch;
#[cfg(not(embedded_layer))]
mod layer;

pub use calls::{Device, LoaderError};
