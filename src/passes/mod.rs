//! The passes, each from one finished module to the next. `pipeline` has their order.
//!
//! A pass returns `None` if it has nothing to change, or takes the module and hands it back.

#[cfg(hosted)]
pub mod contraction;
pub mod dead_returns;
pub mod epilogue;
pub mod halts;
mod inlining;
pub mod instrument;
pub mod loop_guard;
pub mod opencl_c;
pub mod out_of_line;
pub mod scalar;
pub mod searches;
pub mod shader_votes;
pub mod stages;
pub mod votes;
