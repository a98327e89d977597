//! Rewrites compiled SPIR-V so that GPU kernels report their own undefined behaviour.
//!
//! [`rewrite`] adds the checks. A failure prints a [`ReportLine`] and aborts with an [`AbortMessage`]; the
//! [`SiteTable`] inside the module says where in the source it was.

#![warn(missing_docs)]

mod abi;
mod analysis;
mod checks;
#[doc(hidden)]
pub mod cli;
mod edit;
mod error;
mod host;
mod ir;
mod pipeline;
mod report;
mod runtime;
mod text;

pub use abi::{AbortMessage, Coverage, Descriptor, Frame, Location, OnError, ReportLine, Site, SiteTable, Tally};
pub use checks::CheckSet;
pub use error::Error;
pub use pipeline::{AbortMode, CheckAt, IgnoreList, Options, Rewritten, rewrite};
