//! Collects edits against the original module, and applies them once. Existing ids never change.

mod annotate;
mod body;
mod builder;
mod editor;
mod funnel;
mod link;
mod operations;
mod reshape;
mod shader;
mod signature;
mod strip;
mod unaligned;
mod write;

pub use body::Body;
pub use builder::Builder;
pub use editor::Editor;
pub use funnel::Funnel;
pub use link::{Linked, Linker};
pub use shader::merge_built_ins;
pub use signature::Caller;
pub use strip::{for_driver, without_debug};
