//! Finds the subgroup sizes that a program's kernels have without checks, which they must keep with them.

use super::{CheckedProgram, lowered};
use crate::edit::{kernels_that_see_subgroups, without_debug};
use crate::host::cl::{Device, Program};
use crate::ir::Module;

impl CheckedProgram {
    /// `plain` is the user's own build, which is the one to match. Without this call we make one of our own.
    pub fn match_subgroups_of(&self, plain: &Program) {
        if self.subgroup_sizes.get().is_none() {
            let _ = self.subgroup_sizes.set(self.ask_for_sizes(|| Some(plain.clone())));
        }
    }

    /// Those of the kernels that can tell theirs, and that the device lets us fix.
    pub(super) fn subgroup_sizes(&self) -> &[(String, u32)] {
        let build_plain = || {
            let module = Module::parse(&lowered(&self.recipe.main.module)?).ok()?;
            self.recipe.build(&self.context, self.device, module.bytes_of(&without_debug(&module))).ok()
        };
        self.subgroup_sizes.get_or_init(|| self.ask_for_sizes(build_plain))
    }

    fn ask_for_sizes(&self, plain: impl FnOnce() -> Option<Program>) -> Vec<(String, u32)> {
        let offered = self.device.subgroup_sizes();
        if offered.is_empty() {
            return Vec::new();
        }
        let kernels = kernels_that_see_subgroups(&self.module);
        let Some(plain) = (!kernels.is_empty()).then(plain).flatten() else { return Vec::new() };
        let mut sizes = Vec::new();
        for name in kernels {
            if let Some(size) = fixed_size(&plain, &name, self.device).filter(|size| offered.contains(size)) {
                sizes.push((name, size as u32));
            }
        }
        sizes
    }
}

/// `None` if the size follows from the group's, as on PoCL. The checks do not change that rule.
fn fixed_size(program: &Program, name: &str, device: Device) -> Option<usize> {
    let kernel = program.kernel(name).ok()?;
    let largest = kernel.largest_group(device).ok()?;
    let size = kernel.sub_group_size(device, &[largest])?;
    (kernel.sub_group_size(device, &[largest / 2]).is_none_or(|other| other == size)).then_some(size)
}
