//! Collects edits against the original module, and applies them once. Existing ids never change,
//! except where `join` links modules.
//!
//! `Editor` holds the edits, `Builder` emits code at a cursor, and `Body` rebuilds one function. Emitting never fails
//! on the spot: the editor remembers a problem, and `Editor::finish` returns it.

mod annotate;
mod body;
mod builder;
mod built_ins;
mod editor;
mod funnel;
mod join;
mod link;
mod meeting;
mod operations;
mod reshape;
mod shader;
mod signature;
mod spill;
mod stages;
mod strings;
mod strip;
mod subgroups;
mod unaligned;
mod write;

pub use body::Body;
pub use builder::Builder;
pub use built_ins::{merge_linked_built_ins, share_built_ins};
pub use editor::Editor;
pub use funnel::Funnel;
pub use join::join;
pub use link::{Linked, Linker};
pub use shader::merge_built_ins;
pub use signature::Caller;
pub use strings::with_strings;
pub use strip::{for_driver, without_debug};
pub use subgroups::{kernels_that_see_subgroups, kernels_without_subgroups, with_subgroup_sizes};
