//! What the monitor knows of a device.

use std::sync::Arc;

use super::contents::{ContextId, DeviceBits};
use super::error::Error;
use super::settings::Settings;
use crate::target::{Emit, Quirk, Quirks};

/// How many reads `concurrency` waits for. On a GPU each goes to global memory, and holds up a whole group.
pub(super) const GPU_SAMPLE_DELAY: u32 = 16;

/// The driver is asked for these once, so that no launch has to ask.
#[derive(Clone)]
pub struct DeviceFacts {
    pub name: String,
    pub quirks: Quirks,
    pub is_cpu: bool,
    pub compute_units: u32,
    /// The form in which it gets checked modules.
    pub emit: Emit,
    /// The newest version that the device takes, as major and minor.
    pub spirv_version: Option<(u8, u8)>,
    pub address_bits: u32,
    pub global_memory_bytes: u64,
    pub largest_buffer_bytes: u64,
    pub most_arguments: usize,
    pub most_argument_bytes: u64,
    pub announces_wide_atomics: bool,
    /// Whether the device announces that it takes `OpExpectKHR`.
    pub announces_branch_hints: bool,
}

impl DeviceFacts {
    /// The most bytes of shadow memory for one launch.
    pub fn shadow_budget(&self, settings: &Settings) -> u64 {
        let asked = settings.threads.max_shadow_mb.map(|megabytes| megabytes.saturating_mul(1 << 20));
        asked.unwrap_or(self.global_memory_bytes / 2).min(self.largest_buffer_bytes)
    }

    pub fn has_wide_atomics(&self) -> bool {
        self.announces_wide_atomics || (self.is_cpu && self.quirks.has(Quirk::UnannouncedWideAtomics))
    }
}

/// Gives at least so many bits of device memory, which are zero before a launch uses them.
pub type NewBits<'a> = &'a dyn Fn(u64) -> Result<Arc<dyn DeviceBits>, Error>;

/// The device as one launch finds it.
pub struct LaunchDevice<'a> {
    pub facts: &'a DeviceFacts,
    /// The launch can reach only the allocations of this context.
    pub context: ContextId,
    /// Whether its kernels run in this process, and so can follow any address.
    pub reads_host_memory: bool,
    /// The largest subgroup of the launch, if the driver can tell. See `KernelChecks::needs_subgroup_size`.
    pub subgroup_size: Option<usize>,
    pub new_bits: NewBits<'a>,
}

#[cfg(test)]
impl DeviceFacts {
    pub(super) fn example() -> Self {
        DeviceFacts {
            name: "an example".into(),
            quirks: Quirks::NONE,
            is_cpu: true,
            compute_units: 2,
            emit: Emit::Spirv,
            spirv_version: Some((1, 6)),
            address_bits: 64,
            global_memory_bytes: 1 << 30,
            largest_buffer_bytes: 1 << 28,
            most_arguments: 128,
            most_argument_bytes: 1024,
            announces_wide_atomics: true,
            announces_branch_hints: false,
        }
    }
}
