//! Describes a Vulkan device to the monitor, for the layer and for `launch` alike.

use ash::vk;

use crate::monitor::shaders::ShaderDevice;
use crate::target::Quirks;

/// The last two arguments depend on the version of Vulkan and on the features that are in use.
pub fn describe(
    properties: &vk::PhysicalDeviceProperties,
    memory: &vk::PhysicalDeviceMemoryProperties,
    spirv_version: (u8, u8),
    has_wide_atomics: bool,
) -> ShaderDevice {
    let release = (vk::api_version_major(properties.driver_version), vk::api_version_minor(properties.driver_version));
    let is_local = |heap: &&vk::MemoryHeap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL);
    ShaderDevice {
        name: name_of(properties),
        is_cpu: properties.device_type == vk::PhysicalDeviceType::CPU,
        quirks: Quirks::of_vulkan_device(properties.vendor_id, release),
        spirv_version,
        shared_memory_bytes: properties.limits.max_compute_shared_memory_size,
        largest_range_bytes: properties.limits.max_storage_buffer_range.into(),
        memory_bytes: memory.memory_heaps_as_slice().iter().filter(is_local).map(|heap| heap.size).max().unwrap_or(0),
        has_wide_atomics,
    }
}

pub fn name_of(properties: &vk::PhysicalDeviceProperties) -> String {
    properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned()
}
