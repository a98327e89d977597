//! One file for each check: what it matches, its test, how to go on, and how to word a failure.
//!
//! A check knows nothing of blocks, error modes or how a report travels. To add one, write its file and add it
//! to the list below.

mod extent;
mod indices;
pub mod names;
mod observation;
mod outside;
mod overflow;
mod probe;
mod proofs;
mod set;
mod wording;

pub use bounds::CHECK as BOUNDS;
pub use observation::{Observation, Observed, Tolerance};
pub use outside::keep_faults_of;
pub use probe::{Bounds, Findings, Hazard, Outcome, Probe, Recover, Setting, Tracking};
pub use set::{CheckSet, Shadows};
pub use wording::{Failure, check_of, describe, inner_array};

macro_rules! checks {
    ($($file:ident),* $(,)?) => {
        $(mod $file;)*

        /// Checks of one instruction report in this order.
        pub static ALL: &[&Check] = &[$(&$file::CHECK),*];
    };
}

checks![
    signed_integer_overflow,
    integer_divide_by_zero,
    shift,
    float_cast_overflow,
    null,
    bounds,
    alignment,
    pointer_overflow,
    unreachable,
    builtin,
    float_divide_by_zero,
    buffer_bounds,
    use_after_free,
    race,
    barrier,
    uninit,
    concurrency,
];

pub struct Check {
    /// As `--sanitize` takes it.
    pub name: &'static str,
    pub group: Option<Group>,
    /// One line for `--help`.
    pub summary: &'static str,
    pub inspect: fn(&mut Probe<'_, '_>),
    /// The message for a failure whose values the device recorded.
    pub word: fn(&Failure<'_>) -> String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Undefined,
    Address,
    Thread,
    /// Has one check, of the same name, so that `all` has it.
    Uninit,
}

impl Group {
    pub fn name(self) -> &'static str {
        match self {
            Self::Undefined => "undefined",
            Self::Address => "address",
            Self::Thread => "thread",
            Self::Uninit => "uninit",
        }
    }
}
