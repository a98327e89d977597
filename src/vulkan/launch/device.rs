//! Opens a Vulkan device with every feature that it has, since a shader may need any.

use ash::vk;

use super::error::VulkanError;
use super::features::Features;
use crate::case::device_number;
use crate::monitor::Error;
use crate::monitor::shaders::{Robustness, ShaderDevice};
use crate::vulkan::facts::{describe, name_of};

pub struct Device {
    pub raw: ash::Device,
    pub queue: vk::Queue,
    pub family: u32,
    /// 0 if the queue has no timestamps.
    pub timestamp_bits: u32,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub features: Features,
    physical: vk::PhysicalDevice,
    /// Whether it was opened with robust buffer access.
    is_robust: bool,
    instance: Instance,
}

struct Instance {
    raw: ash::Instance,
    _loader: ash::Entry,
}

impl Instance {
    fn new() -> Result<Self, Error> {
        // SAFETY: the library is Vulkan's loader, and the description outlives the call.
        unsafe {
            let loader = ash::Entry::load().map_err(|_| VulkanError::NoDevice)?;
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
            let raw = loader.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None);
            Ok(Self { raw: raw.map_err(|_| VulkanError::NoDevice)?, _loader: loader })
        }
    }

    /// Those of Vulkan 1.3, GPUs first.
    fn devices(&self) -> Result<Vec<(vk::PhysicalDevice, vk::PhysicalDeviceProperties)>, Error> {
        // SAFETY: the instance is alive.
        let all = unsafe { self.raw.enumerate_physical_devices() }.map_err(|_| VulkanError::NoDevice)?;
        // SAFETY: the instance has just listed the device.
        let described =
            all.into_iter().map(|device| (device, unsafe { self.raw.get_physical_device_properties(device) }));
        let mut devices: Vec<_> =
            described.filter(|(_, properties)| properties.api_version >= vk::API_VERSION_1_3).collect();
        devices
            .sort_by_cached_key(|(_, properties)| usize::from(properties.device_type == vk::PhysicalDeviceType::CPU));
        Ok(devices)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: its device has gone first.
        unsafe { self.raw.destroy_instance(None) }
    }
}

impl Device {
    pub fn open(wanted: Option<&str>, is_robust: bool) -> Result<Self, Error> {
        let instance = Instance::new()?;
        let devices = instance.devices()?;
        let names: Vec<_> = devices.iter().map(|(_, properties)| name_of(properties)).collect();
        let number = wanted.map_or(Ok(0), |wanted| device_number(&names, wanted))?;
        let &(physical, properties) = devices.get(number).ok_or(VulkanError::NoDevice)?;
        // SAFETY: the instance is alive, and every description outlives the call that takes it.
        unsafe {
            let families = instance.raw.get_physical_device_queue_family_properties(physical);
            let computes = |&index: &usize| families[index].queue_flags.contains(vk::QueueFlags::COMPUTE);
            let draws = |&index: &usize| families[index].queue_flags.contains(vk::QueueFlags::GRAPHICS);
            let family = (0..families.len()).filter(computes).min_by_key(draws);
            let family =
                family.ok_or_else(|| Error::Unsuitable(format!("{} runs no compute shaders", names[number])))? as u32;
            let offered = instance.raw.enumerate_device_extension_properties(physical)?;
            let mut features = Features::with_extensions(&offered);
            let extensions: Vec<_> = features.extensions.iter().map(|name| name.as_ptr()).collect();
            let more = vk::PhysicalDeviceProperties2::default();
            let mut more = more.push_next(&mut features.subgroups).push_next(&mut features.floats);
            instance.raw.get_physical_device_properties2(physical, &mut more);
            let mut enabled = features.chain();
            instance.raw.get_physical_device_features2(physical, &mut enabled);
            // Unasked, it would hide what a shader without checks does, and what that costs.
            enabled.features.robust_buffer_access = is_robust.into();
            let core = enabled.features;
            let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
            let description =
                vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
            let raw = instance.raw.create_device(physical, &description.push_next(&mut enabled), None)?;
            features.core = core;
            let memory = instance.raw.get_physical_device_memory_properties(physical);
            Ok(Self {
                queue: raw.get_device_queue(family, 0),
                raw,
                family,
                timestamp_bits: families[family as usize].timestamp_valid_bits,
                properties,
                memory,
                features,
                physical,
                is_robust,
                instance,
            })
        }
    }

    pub fn facts(&self) -> ShaderDevice {
        let has_wide_atomics =
            self.features.core.shader_int64 == vk::TRUE && self.features.v12.shader_buffer_int64_atomics == vk::TRUE;
        describe(&self.properties, &self.memory, (1, 6), has_wide_atomics)
    }

    pub fn robustness(&self) -> Robustness {
        let is_robust = self.is_robust;
        Robustness {
            storage_buffers: is_robust,
            uniform_buffers: is_robust,
            texel_buffers: is_robust,
            images: is_robust && self.features.v13.robust_image_access == vk::TRUE,
            null_descriptors: false,
            cooperative_matrices: self.features.matrices.cooperative_matrix_robust_buffer_access == vk::TRUE,
        }
    }

    pub fn has_texel_buffers(&self, format: vk::Format, are_uniform: bool) -> bool {
        use vk::FormatFeatureFlags as Feature;
        // SAFETY: the instance is alive.
        let properties = unsafe { self.instance.raw.get_physical_device_format_properties(self.physical, format) };
        let wanted = if are_uniform { Feature::UNIFORM_TEXEL_BUFFER } else { Feature::STORAGE_TEXEL_BUFFER };
        properties.buffer_features.contains(wanted)
    }

    pub fn has_image(&self, image: &vk::ImageCreateInfo<'_>) -> bool {
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, extent, .. } = *image;
        let instance = &self.instance.raw;
        // SAFETY: the instance is alive.
        let limits = unsafe {
            instance.get_physical_device_image_format_properties(
                self.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        };
        limits.is_ok_and(|most| {
            extent.width <= most.max_extent.width
                && extent.height <= most.max_extent.height
                && extent.depth <= most.max_extent.depth
                && image.array_layers <= most.max_array_layers
                && image.mip_levels <= most.max_mip_levels
        })
    }

    pub fn name(&self) -> String {
        name_of(&self.properties)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: all that borrows the device has gone, and the instance goes after this.
        unsafe { self.raw.destroy_device(None) }
    }
}
