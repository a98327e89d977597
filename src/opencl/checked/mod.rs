//! The one path by which a kernel gets its checks, is launched, and has its findings read.
//!
//! A `Recipe` says how to build a program. A `CheckedProgram` rewrites and builds it when first
//! needed. A `CheckedKernel` applies the `Arguments` only at the launch, so it is free to choose
//! its build then. The `Monitor` follows the launch to its end and words what it recorded. If the
//! process dies first, `salvage` does that from the `Ledger`.

mod allocations;
mod arena;
mod arguments;
mod blocks;
mod contents;
mod fallback;
mod geometry;
mod inputs;
mod kernel;
mod launches;
mod ledger;
mod monitor;
mod per_context;
mod printing;
mod program;
mod quiet;
mod recipe;
mod room;
mod salvage;
mod shadows;
mod subgroups;
mod user_events;
mod variant_maker;
mod variants;
mod wording;

pub use arguments::{Arguments, Binding, Reach, UsmKind};
pub use contents::Contents;
pub use geometry::Geometry;
pub use kernel::{CheckedKernel, Dispatch};
pub use ledger::{Ledger, Trace};
pub use monitor::{Monitor, Sink, log};
pub use program::{CheckedProgram, lowered};
pub use recipe::{Part, Recipe};
pub use room::extra_slots;
pub use salvage::salvage;
pub use wording::{KernelFacts, LaunchFacts, Sites};
