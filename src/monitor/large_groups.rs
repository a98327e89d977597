//! Builds a kernel for one size of group, when the checks have taken so many registers that such groups no longer fit.
//!
//! A compiler that knows the size keeps within the registers, so the kernel keeps its checks.

use std::sync::Arc;

use super::builds::{Build, Builds, Toolchain};
use super::geometry::Geometry;
use super::kernel::{KernelChecks, Route};
use super::state::Monitor;
use super::variants::SizedBuild;
use crate::edit::{for_driver, with_group_size};
use crate::ir::Module;
use crate::pipeline::rewrite_hosted;
use crate::system::{locked, panics};

/// The most such builds of one kernel.
const MOST_SIZES: usize = 16;

impl<Binary> Builds<Binary> {
    /// A build with the kernel's checks that takes only groups of this launch's size.
    pub fn for_group_size(
        &self,
        monitor: &Monitor,
        toolchain: &impl Toolchain<Binary = Binary>,
        kernel: &KernelChecks,
        geometry: &Geometry,
    ) -> Option<Arc<Build<Binary>>> {
        // A second build would have program-scope variables of its own.
        if !toolchain.may_build_now() || self.has_own_state() || kernel.route != Route::Records {
            return None;
        }
        let size = geometry.local.filter(|_| geometry.has_uniform_groups())?;
        let name = &kernel.facts.signature.name;
        let number = self.interface.kernels.iter().position(|known| known.name == *name)?;
        let sized = &mut locked(&self.variants[number]).sized;
        if let Some(known) = sized.iter().find(|known| known.size == size && known.checks == kernel.checks) {
            return known.build.clone();
        }
        if sized.len() >= MOST_SIZES {
            return None;
        }
        let build = || {
            let options = self.options(monitor, toolchain, kernel.checks);
            let mut rewritten = rewrite_hosted(&self.module.bytes(), &options, self.device.quirks, None).ok()?;
            let all = Module::parse(&rewritten.bytes).ok()?;
            let alone = Module::parse(&all.bytes_of(&for_driver(&all, Some(name)))).ok()?;
            rewritten.bytes = with_group_size(&alone, size.map(|items| items as u32)).ok()?;
            self.build_from(toolchain, rewritten, kernel.checks).ok()
        };
        let build = panics::contain(build).ok().flatten().map(Arc::new);
        sized.push(SizedBuild { checks: kernel.checks, size, build: build.clone() });
        build
    }
}
