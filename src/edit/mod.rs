//! Collects edits against the original module, and applies them once. Existing ids never change,
//! except where `join` links modules.
//!
//! `Editor` holds the edits, `Builder` emits code at a cursor, and `Body` rebuilds one function. Emitting never fails
//! on the spot: the editor remembers a problem, and `Editor::finish` returns it.

mod aggregates;
mod annotate;
mod bodies;
mod body;
mod builder;
mod built_ins;
mod editor;
#[cfg(hosted)]
mod freeze;
mod funnel;
mod group_size;
mod hints;
mod interned;
mod join;
mod link;
mod meeting;
mod namesakes;
mod operations;
mod prune;
mod reshape;
mod shader;
mod signature;
mod single_exits;
mod spill;
mod stages;
mod strings;
mod strip;
mod subgroups;
mod unaligned;
mod write;

pub use body::Body;
pub use builder::Builder;
pub use built_ins::{BuiltInReads, merge_linked_built_ins, share_built_ins};
pub use editor::Editor;
#[cfg(hosted)]
pub use freeze::freeze;
pub use funnel::Funnel;
pub use group_size::with_group_size;
pub use hints::{forbid_contraction, keep_scalar};
pub use join::join;
pub use link::{Linked, Linker};
pub use namesakes::rename_namesakes;
pub use prune::only_kernel;
pub use shader::merge_built_ins;
pub use signature::Caller;
pub use strings::file_with_strings;
pub use strip::{strip, without_debug};
pub use subgroups::{has_subgroups, kernels_that_see_subgroups, kernels_without_subgroups, with_subgroup_sizes};
