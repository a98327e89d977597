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
use crate::pipeline::{Needed, Options, rewrite_hosted};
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
    /// The tests' arithmetic can tip Intel's CPU runtime into vectorising a kernel that is three times slower so.
    fn is_scalar_when_plain(&self) -> bool {
        let CheckedProgram { recipe, context, device, .. } = self.program;
        let plain = lowered(&recipe.main.module).and_then(|it| Module::parse(&it).ok());
        let alone = plain.map(|plain| plain.bytes_of(&for_driver(&plain, Some(self.kernel))));
        let plain = alone.and_then(|it| recipe.build(context, *device, it).ok());
        let verdict = format!("Kernel \"{}\" was not vectorized", self.kernel);
        plain.is_some_and(|plain| plain.build_log(*device).contains(&verdict))
    }

    fn build_with(&self, needed: &Needed, options: &Options) -> Option<Build> {
        let rewrite = || rewrite_hosted(&self.program.recipe.main.module, options, Some(needed));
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

    fn prove(&self, ask: &dyn Fn(Input) -> Fact) -> Option<Needed> {
        let options = self.program.options(self.monitor, self.checks);
        let prove = || Needed::by(&self.program.module, &Launch { kernel: self.kernel, ask }, &options);
        let needed = catch_unwind(AssertUnwindSafe(prove)).ok()?;
        log(|| format!("analysed a launch of `{}`", printable(self.kernel)));
        let mut reached = self.sites.sites.iter().filter(|site| site.may_be_reached_by(self.kernel));
        reached.any(|site| needed.drops(site)).then_some(needed)
    }

    fn build(&self, needed: &Needed) -> Option<Build> {
        let mut options = self.program.options(self.monitor, self.checks);
        // The hint that keeps a kernel scalar would contradict a subgroup size.
        let has_subgroups = self.program.subgroup_sizes().iter().any(|(name, _)| name == self.kernel);
        let may_tip =
            options.tuning.vectorises && needed.count() > 0 && !options.checks.watches_items() && !has_subgroups;
        options.tuning.scalar_kernel = (may_tip && self.is_scalar_when_plain()).then(|| self.kernel.into());
        options.tuning.vectorises &= options.tuning.scalar_kernel.is_none();
        // The CPU runtimes take the hints without saying so. If one does not, it gets the variant without them.
        let device = self.program.device;
        options.tuning.hints_at_branches = (device.is_cpu() || device.has_extension("cl_khr_expect_assume"))
            && options.on_error == OnError::Print
            && !options.checks.watches_items();
        self.build_with(needed, &options).or_else(|| {
            std::mem::take(&mut options.tuning.hints_at_branches).then(|| self.build_with(needed, &options))?
        })
    }
}
