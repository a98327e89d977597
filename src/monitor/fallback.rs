//! The sets of checks to try for a kernel, so that one that it cannot have does not cost it the others.

use crate::checks::CheckSet;
use crate::host::cl::Device;
use crate::host::signature::Signature;

/// The launch block, then the scratch buffer and the arena.
const HIDDEN_WITH_SHADOWS: usize = 3;

/// Each step gives up these checks too, the most demanding first.
const STEPS: [&str; MOST_SETS] = ["none", "race,concurrency", "uninit", "barrier"];
pub const MOST_SETS: usize = 4;

/// `wanted`, then smaller and smaller sets, as long as they have any check.
pub fn sets_to_try(wanted: CheckSet) -> Vec<CheckSet> {
    let mut sets = vec![wanted];
    let mut left = wanted;
    for step in STEPS {
        left = left.without(step.parse().expect("the steps name checks"));
        if left != CheckSet::NONE && !sets.contains(&left) {
            sets.push(left);
        }
    }
    sets
}

/// Why one of the kernels cannot have these checks, as far as that is known without a build.
pub fn obstacle(checks: CheckSet, kernels: &[Signature], device: Device) -> Option<String> {
    let shadows = checks.shadows();
    if (shadows.cells || shadows.samples) && !device.has_64_bit_atomics() {
        return Some("`race` and `concurrency` need cl_khr_int64_base_atomics, which the device lacks".into());
    }
    if !shadows.any() {
        return None;
    }
    // One without room for a launch block runs plain whatever the others get.
    for kernel in kernels.iter().filter(|kernel| kernel.check_room(1, device).is_ok()) {
        let name = crate::text::demangled(&kernel.name);
        if kernel.is_called {
            return Some(format!("another kernel calls `{name}`, so it can keep no shadows"));
        }
        if kernel.check_room(HIDDEN_WITH_SHADOWS, device).is_err() {
            return Some(format!("the arguments of `{name}` leave no room for those of the shadows"));
        }
    }
    None
}
