//! What the user can ask of a rewrite.

mod filter;
mod ignorelist;

pub use filter::selected_functions;
pub use ignorelist::IgnoreList;

use crate::abi::{Descriptor, OnError, Robustness};
use crate::analysis::Analysis;
use crate::checks::CheckSet;
use crate::ir::Function;
use crate::target::{Driver, Emit};

/// How to rewrite a module. Start from the default, which is the command line's, or from [`Options::for_driver`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The checks to add.
    pub checks: CheckSet,
    /// What a failed check does.
    pub on_error: OnError,
    /// How to abort.
    pub abort: AbortMode,
    /// When a bad value counts.
    pub check_at: CheckAt,
    /// Whether the device has program-scope variables. Without them every failure prints, with no limit.
    pub program_scope_variables: bool,
    /// Whether to leave out the tests that value ranges show to be needless, and to move reports out of loops.
    /// The findings are the same.
    pub proofs: bool,
    /// Globs. If there are any, only the kernels that match one, and what they call, get checks.
    pub kernels: Vec<String>,
    /// The functions and files that get no checks.
    pub ignorelist: IgnoreList,
    /// A storage buffer into which a shader records its faults, in place of printing them.
    pub record_buffer: Option<Descriptor>,
    /// What a shader's program has switched on. Only a host knows.
    pub(crate) robustness: Robustness,
    /// Whether to drop `OpLine` and the debug instructions. The site table keeps the lines.
    pub strip_debug: bool,
    /// The form of the output.
    pub emit: Emit,
    /// Whose workarounds go in. Only `for_driver` sets it, so that no user gets them without that driver's defaults.
    pub(crate) driver: Driver,
    /// Whether a shader leaves its checks none of the device's shared memory. Only a host can tell.
    pub(crate) is_shared_memory_full: bool,
    /// Whether a shader is to build fast, even if its loops then stay rolled and some of its records lack their values.
    pub(crate) is_to_build_fast: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self::for_driver(Driver::Any)
    }
}

impl Options {
    /// The options for a module that this driver will build, as with `--driver`. The driver chooses the workarounds, and
    /// the first values of [`abort`](Self::abort) and [`program_scope_variables`](Self::program_scope_variables).
    ///
    /// ```
    /// use spirv_san::{AbortMode, Driver, Options};
    ///
    /// assert_eq!(Options::for_driver(Driver::IntelGpu).abort, AbortMode::Emulate);
    /// ```
    pub fn for_driver(driver: Driver) -> Self {
        Self {
            checks: CheckSet::default(),
            on_error: OnError::default(),
            abort: if driver.takes_aborts() { AbortMode::Khr } else { AbortMode::Emulate },
            check_at: CheckAt::default(),
            program_scope_variables: driver.has_program_scope_variables(),
            proofs: true,
            kernels: Vec::new(),
            ignorelist: IgnoreList::default(),
            record_buffer: None,
            robustness: Robustness::default(),
            strip_debug: false,
            emit: driver.usual_form(),
            driver,
            is_shared_memory_full: false,
            is_to_build_fast: false,
        }
    }
}

/// How a work-item aborts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum AbortMode {
    /// With `OpAbortKHR`.
    #[default]
    Khr,
    /// By halting, for drivers without SPV_KHR_abort. The output holds no `OpAbortKHR`.
    Emulate,
}

/// When a fault that only spoils a value counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CheckAt {
    /// At the operation in unoptimised functions, otherwise at the use.
    #[default]
    Auto,
    /// At the operation. Optimised code gives false alarms.
    Operation,
    /// When the value is stored, branched on, dereferenced, passed or returned.
    Use,
}

impl CheckAt {
    pub(crate) fn waits_for_use(self, analysis: &Analysis<'_>, function: &Function) -> bool {
        let module = analysis.module;
        let may_discard = || {
            module.environment().guards_with_selects()
                && module.insts(function.range.clone()).any(|inst| module.may_discard_fault(inst))
        };
        self == Self::Use || (self == Self::Auto && (!analysis.variables.is_unoptimised(function) || may_discard()))
    }
}
