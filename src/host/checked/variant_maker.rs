//! Makes the analyses and builds that `Variants` asks for.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::program::{Build, Route};
use super::variants::{Maker, log};
use super::{CheckedProgram, Monitor, lowered};
use crate::abi::SiteTable;
use crate::analysis::{Fact, Input, Launch};
use crate::pipeline::{Needed, rewrite_hosted};
use crate::text::printable;

pub struct VariantMaker<'a> {
    pub monitor: &'a Monitor,
    pub program: &'a CheckedProgram,
    pub kernel: &'a str,
    /// Those of the build with all the tests.
    pub sites: &'a SiteTable,
}

impl VariantMaker<'_> {
    /// The tests' arithmetic can tip Intel's CPU runtime into vectorising a kernel that is three times slower so.
    fn is_scalar_when_plain(&self) -> bool {
        let CheckedProgram { recipe, context, device, .. } = self.program;
        let plain = lowered(&recipe.main.module).and_then(|it| recipe.build(context, *device, it).ok());
        let verdict = format!("Kernel \"{}\" was not vectorized", self.kernel);
        plain.is_some_and(|plain| plain.build_log(*device).contains(&verdict))
    }
}

/// After any failure the launch gets all the tests.
impl Maker for VariantMaker<'_> {
    type Build = Build;

    fn prove(&self, ask: &dyn Fn(Input) -> Fact) -> Option<Needed> {
        let options = self.program.options(self.monitor);
        let prove = || Needed::by(&self.program.module, &Launch { kernel: self.kernel, ask }, &options);
        let needed = catch_unwind(AssertUnwindSafe(prove)).ok()?;
        log(|| format!("analysed a launch of `{}`", printable(self.kernel)));
        let mut reached = self.sites.sites.iter().filter(|site| site.may_be_reached_by(self.kernel));
        reached.any(|site| needed.drops(site)).then_some(needed)
    }

    fn build(&self, needed: &Needed) -> Option<Build> {
        let mut options = self.program.options(self.monitor);
        let may_tip = options.defers_reports && needed.count() > 0 && !options.checks.watches_items();
        options.scalar_kernel = (may_tip && self.is_scalar_when_plain()).then(|| self.kernel.into());
        options.defers_reports &= options.scalar_kernel.is_none();
        let rewrite = || rewrite_hosted(&self.program.recipe.main.module, &options, Some(needed));
        let rewritten = catch_unwind(AssertUnwindSafe(rewrite)).ok()?.ok()?;
        let table = rewritten.sites.as_ref()?;
        log(|| {
            let kept = table.sites.iter().map(|site| format!("\n    {} ({}) {site}", site.kind, site.check));
            format!("a variant of `{}` keeps {} tests{}", printable(self.kernel), kept.len(), kept.collect::<String>())
        });
        self.program.build_from(rewritten, Route::Records).ok()
    }
}
