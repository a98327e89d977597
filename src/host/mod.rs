//! Runs checked kernels on OpenCL devices. The only module with `unsafe` code.
#![allow(unsafe_code)]

pub mod case;
mod cl;
mod error;
mod launch;
mod signature;
mod stdout_tap;

pub use error::Error;
pub use launch::Launch;
