//! Makes the analyses and builds that `Variants` asks for.

use std::sync::Arc;

use super::arguments::LaunchRequest;
use super::builds::{Build, Builds, Toolchain};
use super::inputs::Inputs;
use super::kernel::KernelChecks;
use super::state::Monitor;
use super::variants::{Maker, log};
use crate::abi::OnError;
use crate::analysis::{Fact, KnownLaunch, LaunchInput};
use crate::options::Options;
use crate::passes::instrument::{RequiredTests, Variant};
use crate::pipeline::rewrite_hosted;
use crate::system::{locked, panics};
use crate::target::Quirk;
use crate::text::printable;

struct VariantMaker<'a, T: Toolchain> {
    monitor: &'a Monitor,
    toolchain: &'a T,
    builds: &'a Builds<T::Binary>,
    /// The kernel in the build that has all the tests.
    kernel: &'a KernelChecks,
}

impl<Binary> Builds<Binary> {
    /// A build without the tests that this launch cannot fail, if one is worth making.
    pub fn variant(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        kernel: &KernelChecks,
        request: &LaunchRequest<'_>,
    ) -> Option<Arc<Build<Binary>>> {
        // A callback may neither build nor wait for a thread that does.
        if !toolchain.may_build_now() {
            return None;
        }
        let variants = self.variants.get(kernel.variants_number?)?;
        let maker = VariantMaker { monitor, toolchain, builds: self, kernel };
        let inputs = Inputs { monitor, request };
        locked(variants).choose(&maker, request.work(), &|input| inputs.answer(input))
    }
}

impl<T: Toolchain> VariantMaker<'_, T> {
    fn name(&self) -> &str {
        &self.kernel.facts.signature.name
    }

    fn options(&self) -> Options {
        self.builds.options(self.monitor, self.toolchain, self.kernel.checks)
    }

    fn build_with(&self, variant: Variant<'_>, options: &Options) -> Option<Build<T::Binary>> {
        let rewrite = || rewrite_hosted(&self.builds.module.bytes(), options, self.builds.device.quirks, Some(variant));
        let rewritten = panics::contain(rewrite).ok()?.ok()?;
        let table = rewritten.sites.as_ref()?;
        log(|| {
            let kept = table.sites.iter().map(|site| format!("\n    {} ({}) {site}", site.kind, site.check));
            format!("a variant of `{}` keeps {} tests{}", printable(self.name()), kept.len(), kept.collect::<String>())
        });
        self.builds.build_from(self.toolchain, rewritten, self.kernel.checks).ok()
    }
}

/// After any failure here the launch gets all the tests, so nothing goes unchecked.
impl<T: Toolchain> Maker for VariantMaker<'_, T> {
    type Build = Build<T::Binary>;

    fn prove(&self, ask: &dyn Fn(LaunchInput) -> Fact) -> Option<RequiredTests> {
        let launch = KnownLaunch { kernel: self.name(), ask };
        let needed = panics::contain(|| RequiredTests::by(&self.builds.module, &launch, &self.options())).ok()?;
        log(|| format!("analysed a launch of `{}`", printable(self.name())));
        self.kernel.facts.reached_sites().any(|site| needed.drops(site)).then_some(needed)
    }

    fn build(&self, tests: &RequiredTests) -> Option<Self::Build> {
        let options = self.options();
        let device = &self.builds.device;
        let is_light = !options.checks.watches_items();
        // The hint that keeps a kernel scalar would contradict a subgroup size.
        let has_subgroups = self.toolchain.subgroup_sizes().iter().any(|(name, _)| name == self.name());
        let may_tip = device.quirks.has(Quirk::ScalarVariants) && tests.count() > 0 && is_light && !has_subgroups;
        let takes_hints = device.quirks.has(Quirk::UnannouncedBranchHints) || device.announces_branch_hints;
        let variant = Variant {
            tests,
            stays_scalar: may_tip && self.toolchain.is_scalar_when_plain(self.name()),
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
