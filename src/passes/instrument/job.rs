//! What one rewrite is to make.

use super::variant::Variant;
use crate::abi::OnError;
use crate::analysis::Analysis;
use crate::checks::FunctionFacts;
use crate::ir::Function;
use crate::options::{AbortMode, Options};
use crate::target::{Quirk, Target};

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

    /// What the checks are told about a function.
    pub(super) fn facts_of(&self, analysis: &Analysis<'_>, function: &Function) -> FunctionFacts {
        FunctionFacts {
            enabled: self.options.checks,
            has_launch_block: self.target.has_launch_block(),
            in_helper: analysis.is_helper(function.id),
            marks_no_wrap: true,
            waits_for_use: self.options.check_at.waits_for_use(analysis, function),
            has_cheap_branches: self.target.quirks.has(Quirk::CheapBranches)
                || self.variant.is_some_and(|variant| variant.stays_scalar),
            has_generic_null: !self.target.quirks.has(Quirk::NoGenericNull),
        }
    }
}
