//! Variants: builds of one kernel, with only the tests that some launches can fail.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use spirv::{Decoration, Op, StorageClass};

use crate::checks::{Check, CheckSet};
use crate::ir::{Inst, Module};

/// A build of one kernel for the launches that cannot fail its other tests.
#[derive(Clone, Copy)]
pub struct Variant<'a> {
    pub kernel: &'a str,
    pub tests: &'a RequiredTests,
    pub effort: Effort,
    /// Whether to tell the driver not to vectorise the kernel.
    pub stays_scalar: bool,
    /// Whether to mark the branches to reports as seldom taken, through SPV_KHR_expect_assume.
    pub hints_at_branches: bool,
}

/// Whether a variant is to build fast or to run fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Effort {
    Quick,
    Thorough,
}

impl Effort {
    /// Whether a variant has few enough tests, and a long enough run, to pay for larger and faster code.
    pub fn tunes(self, tests: &RequiredTests, checks: CheckSet) -> bool {
        self == Self::Thorough && tests.count().is_some() && !checks.watches_items()
    }
}

/// The tests that some launches of a kernel can fail.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequiredTests {
    /// Each test by its instruction's position and its check's number.
    Only(BTreeSet<(usize, u32)>),
    All,
}

impl RequiredTests {
    pub(super) fn has(&self, inst: Inst<'_>, check: &Check) -> bool {
        match self {
            Self::Only(tests) => tests.contains(&key(inst, check)),
            Self::All => true,
        }
    }

    pub fn is_within(&self, other: &Self) -> bool {
        match (self, other) {
            (_, Self::All) => true,
            (Self::All, Self::Only(_)) => false,
            (Self::Only(own), Self::Only(others)) => own.is_subset(others),
        }
    }

    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Only(own), Self::Only(others)) => Self::Only(own | others),
            _ => Self::All,
        }
    }

    /// `None` for all of a kernel's tests.
    pub fn count(&self) -> Option<usize> {
        match self {
            Self::Only(tests) => Some(tests.len()),
            Self::All => None,
        }
    }
}

pub(super) fn key(inst: Inst<'_>, check: &Check) -> (usize, u32) {
    (inst.at(), CheckSet::number_of(check))
}

/// Whether a launch can leave something for the next that another build would not share: a program-scope
/// variable's value, or a function's address.
pub fn keeps_state(module: &Module) -> bool {
    module.preamble().any(|inst| {
        let variable = inst.result().filter(|_| module.as_variable(inst).is_some());
        let is_mutable = |id| {
            module.storage_class(id).is_none_or(|class| {
                !matches!(class, StorageClass::Input | StorageClass::UniformConstant | StorageClass::Workgroup)
            }) && module.built_in(id).is_none()
                && !module.has_decoration(id, Decoration::Constant)
        };
        variable.is_some_and(is_mutable) || inst.op() == Op::ConstantFunctionPointerINTEL
    })
}
