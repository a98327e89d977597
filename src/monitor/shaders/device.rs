//! What the monitor knows of a Vulkan device.

use crate::target::Quirks;

/// The features are those that are enabled, by the program or for the checks.
#[derive(Clone, Debug)]
pub struct ShaderDevice {
    pub name: String,
    pub is_cpu: bool,
    pub quirks: Quirks,
    /// The newest version that the device takes, as major and minor.
    pub spirv_version: (u8, u8),
    pub shared_memory_bytes: u32,
    /// The most bytes that one descriptor of a storage buffer can have.
    pub largest_range_bytes: u64,
    pub memory_bytes: u64,
    /// Whether shaders have 64-bit integers, and atomics on them in storage buffers.
    pub has_wide_atomics: bool,
}
