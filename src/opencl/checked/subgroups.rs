//! Finds the subgroup sizes that a program's kernels have without checks, which they must keep with them.

use crate::edit::kernels_that_see_subgroups;
use crate::ir::Module;
use crate::opencl::calls::{Device, Program};

/// The sizes of the kernels that can tell theirs, if the device lets us fix them. `plain` builds the plain program.
pub fn plain_sizes(module: &Module, device: Device, plain: impl FnOnce() -> Option<Program>) -> Vec<(String, u32)> {
    let offered = device.subgroup_sizes();
    if offered.is_empty() {
        return Vec::new();
    }
    let kernels = kernels_that_see_subgroups(module);
    if kernels.is_empty() {
        return Vec::new();
    }
    let Some(plain) = plain() else { return Vec::new() };
    let mut sizes = Vec::new();
    for name in kernels {
        if let Some(size) = fixed_size(&plain, &name, device).filter(|size| offered.contains(size)) {
            sizes.push((name, size as u32));
        }
    }
    sizes
}

/// `None` if the size follows from the group's, as on PoCL. The checks do not change that rule.
fn fixed_size(program: &Program, name: &str, device: Device) -> Option<usize> {
    let kernel = program.kernel(name).ok()?;
    let largest = kernel.largest_group(device).ok()?;
    let size = kernel.sub_group_size(device, &[largest])?;
    (kernel.sub_group_size(device, &[largest / 2]).is_none_or(|other| other == size)).then_some(size)
}
