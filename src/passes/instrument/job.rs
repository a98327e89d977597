//! What one rewrite is to make.

use super::variant::{Effort, Variant};
use crate::abi::OnError;
use crate::abi::layout::shader::MOST_NOTED_SITES;
use crate::analysis::Analysis;
use crate::checks::FunctionFacts;
use crate::ir::{Environment, Function};
use crate::options::{AbortMode, Options};
use crate::target::{Quirk, Target};

/// With fewer sites, notes would save the driver nothing.
const FEWEST_NOTED_SITES: usize = 5;

/// The version of SPIR-V that brought ballots.
const BALLOT_VERSION: (u8, u8) = (1, 3);

pub struct Job<'j> {
    pub options: &'j Options,
    pub target: Target,
    /// `None` for a module with all its tests.
    pub variant: Option<Variant<'j>>,
}

impl Job<'_> {
    /// Whether a failure ends in `OpAbortKHR`.
    pub fn keeps_aborts(&self) -> bool {
        self.options.abort == AbortMode::Khr
            && self.options.on_error != OnError::Print
            && !self.target.has_launch_block()
    }

    /// Whether this is a variant that is to get larger and faster code.
    pub(super) fn is_tuned_variant(&self) -> bool {
        self.variant.is_some_and(|variant| variant.effort.tunes(variant.tests, self.options.checks))
    }

    /// Whether the driver's compiler is to take little time, even if the kernel then takes more.
    pub fn is_quick_variant(&self) -> bool {
        self.variant.is_some_and(|variant| variant.effort == Effort::Quick)
    }

    /// Whether the loops that run tests lose their requests to be unrolled, unless the variant is tuned.
    pub(super) fn keeps_loops_rolled(&self) -> bool {
        self.target.has_launch_block()
            || (self.options.is_to_build_fast && !self.target.quirks.has(Quirk::KeepUnrolling))
    }

    /// Whether a shader with so many sites keeps its failures until it ends. A crash would take them along, so its
    /// accesses must be tested.
    pub(super) fn takes_notes(&self, sites: usize) -> bool {
        let options = self.options;
        let may_wait = options.is_to_build_fast && options.on_error == OnError::Print && options.checks.needs_buffers();
        may_wait && (FEWEST_NOTED_SITES..MOST_NOTED_SITES as usize).contains(&sites)
    }

    /// Whether to mark the branches to reports as seldom taken.
    pub(super) fn hints_at_branches(&self) -> bool {
        match self.variant {
            Some(variant) => variant.hints_at_branches,
            None => self.is_tuned_by(Quirk::UnannouncedBranchHints) && self.options.on_error == OnError::Print,
        }
    }

    /// Whether a module that runs by itself heeds a quirk that only makes it faster.
    pub fn is_tuned_by(&self, quirk: Quirk) -> bool {
        self.target.quirks.has(quirk) && self.options.proofs && !self.target.has_launch_block() && !self.keeps_aborts()
    }

    /// Whether a function's tests get the quirk's gates. Those only help an access that may be skipped.
    pub(super) fn has_gates_in(&self, analysis: &Analysis<'_>, function: &Function, quirk: Quirk) -> bool {
        self.is_tuned_by(quirk) && self.options.on_error == OnError::Print && analysis.calls.is_kernel(function)
    }

    /// What the checks are told about a function.
    pub(super) fn facts_of(&self, analysis: &Analysis<'_>, function: &Function) -> FunctionFacts {
        FunctionFacts {
            enabled: self.options.checks,
            has_launch_block: self.target.has_launch_block(),
            has_host: self.target.has_host,
            robustness: self.options.robustness,
            has_proofs: self.options.proofs,
            in_helper: analysis.is_helper(function.id),
            marks_no_wrap: true,
            may_have_lost_marks: false,
            has_ballots: analysis.module.version() >= BALLOT_VERSION
                && (self.target.environment == Environment::Vulkan || self.target.quirks.has(Quirk::Ballots)),
            waits_for_use: self.options.check_at.waits_for_use(analysis, function),
            has_cheap_branches: self.target.quirks.has(Quirk::CheapBranches)
                || self.variant.is_some_and(|variant| variant.stays_scalar),
            has_address_gates: self.has_gates_in(analysis, function, Quirk::GateAddresses),
            has_generic_null: !self.target.quirks.has(Quirk::NoGenericNull),
        }
    }
}
