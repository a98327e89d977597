//! Variants: builds of one kernel with only the tests that some launches can fail.

use rustc_hash::FxHashSet;
use spirv::{Decoration, Op, StorageClass};

use crate::abi::Site;
use crate::checks::Check;
use crate::ir::{Inst, Module};

/// A build of one kernel for the launches that cannot fail its other tests.
#[derive(Clone, Copy)]
pub struct Variant<'a> {
    pub tests: &'a RequiredTests,
    /// Whether to tell the driver not to vectorise the kernel.
    pub stays_scalar: bool,
    /// Whether to mark the branches to reports as seldom taken, through SPV_KHR_expect_assume.
    pub hints_at_branches: bool,
}

impl<'a> Variant<'a> {
    pub fn kernel(self) -> &'a str {
        &self.tests.kernel
    }
}

/// The tests that one launch of a kernel can fail.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RequiredTests {
    /// The one kernel that the variant is for.
    pub(super) kernel: String,
    /// Each test by its instruction's byte offset and its check.
    pub(super) tests: FxHashSet<(u64, &'static str)>,
}

impl RequiredTests {
    pub(super) fn has(&self, inst: Inst<'_>, check: &Check) -> bool {
        self.tests.contains(&key(inst, check))
    }

    /// Whether a variant lacks a site of the full build.
    pub fn drops(&self, site: &Site) -> bool {
        let check = Check::named(&site.check);
        check.is_some_and(|check| !self.tests.contains(&(site.caller, check.name)))
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.tests.is_subset(&other.tests)
    }

    pub fn count(&self) -> usize {
        self.tests.len()
    }
}

pub(super) fn key(inst: Inst<'_>, check: &Check) -> (u64, &'static str) {
    (4 * inst.at() as u64, check.name)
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
