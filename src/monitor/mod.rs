//! Everything about a checked launch that needs no device API. Its input and its output are plain data.
//!
//! An API's folder takes a launch through these steps:
//!
//! 1. [`Builds`] rewrites a module, and has the API's [`Toolchain`] build it: one kernel at a time, with as many
//!    checks as it can have, and without the tests that its launches cannot fail.
//! 2. [`KernelChecks::prepare`] takes a [`LaunchRequest`], and gives the bytes of the launch block and the size of the
//!    scratch buffer. For a shader, [`shaders::CheckedShader`] gives the bytes of the record buffer.
//! 3. The API enters the launch in the [`Ledger`], puts those bytes on the device, and runs the kernel. It may do so
//!    again and again with the same bytes.
//! 4. [`LaunchFacts::harvest`] takes the bytes that come back, and hands their findings to the [`Monitor`].
//!
//! If the process dies before step 4, `salvage` does that from the ledger.
#![forbid(unsafe_code)]

mod allocations;
mod arguments;
mod build;
mod builds;
mod byte_ranges;
pub mod commands;
mod contents;
mod device;
mod early_frees;
mod error;
mod exit;
mod facts;
mod fallback;
mod folder;
mod geometry;
pub mod guard;
mod harvest;
mod host_calls;
mod host_memory;
mod in_layer;
mod inputs;
mod journals;
mod kept_sources;
mod kernel;
mod launchers;
mod leaks;
mod ledger;
mod limits;
mod listing;
mod maker;
mod own_checks;
mod parts;
pub mod printing;
mod progress;
mod proofs;
mod room;
mod rounding;
mod salvage;
mod secrets;
mod settings;
pub mod shaders;
mod shadows;
mod signature;
mod sink;
mod state;
mod stored_options;
mod subject;
mod switches;
#[cfg(test)]
mod tests;
mod toolchain;
mod user_events;
mod variants;
mod wording;
mod zones;

pub use arguments::{Argument, BufferView, LaunchRequest};
pub use build::Build;
pub use builds::{Builds, Choice, Demand};
pub use byte_ranges::ByteRanges;
pub use contents::{Contents, ContextId, DeviceBits};
pub use device::{DeviceFacts, LaunchDevice};
pub use early_frees::FreedAllocation;
pub use error::Error;
pub use exit::{ExitHandler, report_leaks_at_exit};
pub use facts::LaunchFacts;
pub use folder::{LayerFolder, TemporaryFolder};
pub use geometry::Geometry;
pub use host_memory::{Freeing, Reach};
pub use journals::{Follower, Journals};
pub use kernel::{KernelChecks, LaunchMemory, Prepared, Reporting, ScratchSize};
pub use launchers::HostCall;
pub use leaks::Owned;
pub use ledger::{Entry, Ledger, Trace};
pub use limits::{Mapping, Permission};
pub use maker::{kernel_alone, lowered};
pub use parts::Joined;
pub use progress::ERASE_PROGRESS;
pub use settings::{EmitChoice, Settings};
pub use signature::{Interface, Parameter, Signature};
pub use sink::{OWN_FAILURE, log};
pub use state::Monitor;
pub use toolchain::{Optimiser, Toolchain};
pub use user_events::Exposure;
pub use zones::ZonePlan;
