//! The one path by which a kernel gets its checks, is launched, and has its findings read.
//!
//! A `Recipe` says how to build a program. A `CheckedProgram` rewrites and builds it when first
//! needed. A `CheckedKernel` applies the `Arguments` only at the launch, so it is free to choose
//! its build then. The `Monitor` follows the launch to its end and words what it recorded.

mod allocations;
mod arena;
mod arguments;
mod blocks;
mod contents;
mod inputs;
mod kernel;
mod launches;
mod monitor;
mod per_context;
mod printing;
mod program;
mod recipe;
mod shadows;
mod variant_maker;
mod variants;
mod wording;

pub use arguments::{Arguments, Binding, Reach, UsmKind};
pub use contents::Contents;
pub use kernel::{CheckedKernel, Dispatch};
pub use monitor::{Monitor, Sink};
pub use program::{CheckedProgram, lowered};
pub use recipe::{Part, Recipe};
pub use wording::{KernelFacts, LaunchFacts, Sites};
