//! The passes, each from one finished module to the next. `pipeline` has their order.
//!
//! A pass returns `None` if it has nothing to change, or takes the module and hands it back.

pub mod halts;
pub mod instrument;
pub mod loop_guard;
pub mod scalar;
pub mod searches;
pub mod stages;
pub mod votes;
