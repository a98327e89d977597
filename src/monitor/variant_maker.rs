//! Makes the analyses and builds that `Variants` asks for.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::program::Build;
use super::variants::{Maker, log};
use super::{CheckedProgram, Monitor, lowered};
use crate::abi::{OnError, SiteTable};
use crate::analysis::{Fact, Input, Launch};
use crate::checks::CheckSet;
use crate::edit::for_driver;
use crate::ir::Module;
use crate::options::Options;
use crate::passes::instrument::RequiredTests;
use crate::passes::instrument::Variant;
use crate::pipeline::rewrite_hosted;
use crate::target::Quirk;
use crate::text::printable;

pub struct VariantMaker<'a> {
    pub monitor: &'a Monitor,
    pub program: &'a CheckedProgram,
    pub kernel: &'a str,
    pub checks: CheckSet,
    /// Those of the build with all the tests.
    pub sites: &'a SiteTable,
}

impl VariantMaker<'_> {
    /// Builds the plain kernel, and reads the driver's verdict from the log.
    fn is_scalar_when_plain(&self) -> bool {
        let CheckedProgram { recipe, context, device, .. } = self.program;
        let plain = lowered(&recipe.main.module).and_then(|it| Module::parse(&it).ok());
        let alone = plain.map(|plain| plain.bytes_of(&for_driver(&plain, Some(self.kernel))));
        let plain = alone.and_then(|it| recipe.build(context, *device, it).ok());
        let verdict = format!("Kernel \"{}\" was not vectorized", self.kernel);
        plain.is_some_and(|plain| plain.build_log(*device).contains(&verdict))
    }

    fn build_with(&self, variant: Variant<'_>, options: &Options) -> Option<Build> {
        let rewrite =
            || rewrite_hosted(&self.program.recipe.main.module, options, self.program.device.quirks(), Some(variant));
        let rewritten = catch_unwind(AssertUnwindSafe(rewrite)).ok()?.ok()?;
        let table = rewritten.sites.as_ref()?;
        log(|| {
            let kept = table.sites.iter().map(|site| format!("\n    {} ({}) {site}", site.kind, site.check));
            format!("a variant of `{}` keeps {} tests{}", printable(self.kernel), kept.len(), kept.collect::<String>())
        });
        self.program.build_from(rewritten, self.checks).ok()
    }
}

/// After any failure the launch gets all the tests.
impl Maker for VariantMaker<'_> {
    type Build = Build;

    fn prove(&self, ask: &dyn Fn(Input) -> Fact) -> Option<RequiredTests> {
        let options = self.program.options(self.monitor, self.checks);
        let prove = || RequiredTests::by(&self.program.module, &Launch { kernel: self.kernel, ask }, &options);
        let needed = catch_unwind(AssertUnwindSafe(prove)).ok()?;
        log(|| format!("analysed a launch of `{}`", printable(self.kernel)));
        let mut reached = self.sites.sites.iter().filter(|site| site.may_be_reached_by(self.kernel));
        reached.any(|site| needed.drops(site)).then_some(needed)
    }

    fn build(&self, tests: &RequiredTests) -> Option<Build> {
        let options = self.program.options(self.monitor, self.checks);
        let device = self.program.device;
        let quirks = device.quirks();
        let is_light = !options.checks.watches_items();
        // The hint that keeps a kernel scalar would contradict a subgroup size.
        let has_subgroups = self.program.subgroup_sizes().iter().any(|(name, _)| name == self.kernel);
        let may_tip = quirks.has(Quirk::ScalarVariants) && tests.count() > 0 && is_light && !has_subgroups;
        let takes_hints = quirks.has(Quirk::UnannouncedBranchHints) || device.has_extension("cl_khr_expect_assume");
        let variant = Variant {
            tests,
            stays_scalar: may_tip && self.is_scalar_when_plain(),
            hints_at_branches: takes_hints && options.on_error == OnError::Print && is_light,
        };
        match self.build_with(variant, &options) {
            None if variant.hints_at_branches => {
                self.build_with(Variant { hints_at_branches: false, ..variant }, &options)
            }
            built => built,
        }
    }
}
