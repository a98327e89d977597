//! Collects edits against the original module, and applies them once. Existing ids never change.

mod body;
mod builder;
mod editor;
mod link;
mod operations;
mod signature;
mod write;

pub use body::Body;
pub use builder::Builder;
pub use editor::Editor;
pub use link::Linker;
pub use signature::Caller;
pub use write::without_debug;
