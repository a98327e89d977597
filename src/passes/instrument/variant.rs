//! Which tests one launch can fail. A variant of the module has no others.

use rustc_hash::FxHashSet;
use spirv::{Decoration, Op, StorageClass};

use super::job::Job;
use crate::abi::{OnError, Site};
use crate::analysis::{Analysis, Launch, Ranges};
use crate::checks::{Check, Inspection};
use crate::ir::{Inst, Module};
use crate::options::Options;
use crate::target::{Delivery, Quirks, Target};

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
    kernel: String,
    /// Each by its instruction's byte offset and its check.
    tests: FxHashSet<(u64, &'static str)>,
}

impl RequiredTests {
    pub fn by(module: &Module, launch: &Launch<'_>, options: &Options) -> Self {
        let analysis = Analysis::new(module);
        let target =
            Target { environment: module.environment(), delivery: Delivery::LaunchBlock, quirks: Quirks::NONE };
        let job = Job { options, target, variant: None };
        let ranges = Ranges::new(&analysis, Some(launch), options.on_error != OnError::Print);
        let mut needed = FxHashSet::default();
        let mut found = Inspection::default();
        for function in module.functions() {
            let facts = job.facts_of(&analysis, function);
            for (index, block) in function.blocks.iter().enumerate() {
                let known = ranges.in_block(module, function, index);
                for inst in module.insts(block.body..block.terminator + 1).take_while(|_| known.is_reached) {
                    found.inspect(&analysis, facts, known, inst);
                    found.untested.clear();
                    let tested = found.hazards.drain(..).flat_map(|hazard| hazard.checks(options.checks));
                    let checks = tested.chain(found.observed.drain(..).map(|it| it.check));
                    needed.extend(checks.map(|check| (4 * inst.at() as u64, check.name)));
                }
            }
        }
        Self { kernel: launch.kernel.into(), tests: needed }
    }

    pub(super) fn has(&self, inst: Inst<'_>, check: &Check) -> bool {
        self.tests.contains(&(4 * inst.at() as u64, check.name))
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
