//! Lists the Vulkan devices of this machine, for `doctor`.

use ash::vk;

use super::facts::name_of;

pub struct Survey {
    /// Its number for `launch`, which takes only devices of Vulkan 1.3.
    pub number: Option<usize>,
    pub name: String,
    pub version: (u32, u32),
    pub has_wide_atomics: bool,
}

pub fn has_loader() -> bool {
    // SAFETY: the library is Vulkan's loader.
    unsafe { ash::Entry::load() }.is_ok()
}

/// GPUs come first. There are none without a loader or a driver.
pub fn survey() -> Vec<Survey> {
    // SAFETY: the library is Vulkan's loader, and the instance outlives the questions about its devices.
    unsafe {
        let Ok(loader) = ash::Entry::load() else { return Vec::new() };
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        let Ok(instance) = loader.create_instance(&info, None) else { return Vec::new() };
        let mut devices = instance.enumerate_physical_devices().unwrap_or_default();
        let is_cpu =
            |device| instance.get_physical_device_properties(device).device_type == vk::PhysicalDeviceType::CPU;
        devices.sort_by_cached_key(|&device| usize::from(is_cpu(device)));

        let mut numbers = 0..;
        let describe = |device| {
            let properties = instance.get_physical_device_properties(device);
            let version = properties.api_version;
            let mut atomics = vk::PhysicalDeviceShaderAtomicInt64Features::default();
            if version >= vk::API_VERSION_1_1 {
                let mut features = vk::PhysicalDeviceFeatures2::default().push_next(&mut atomics);
                instance.get_physical_device_features2(device, &mut features);
            }
            Survey {
                number: if version >= vk::API_VERSION_1_3 { numbers.next() } else { None },
                name: name_of(&properties),
                version: (vk::api_version_major(version), vk::api_version_minor(version)),
                has_wide_atomics: atomics.shader_buffer_int64_atomics == vk::TRUE,
            }
        };
        let surveys = devices.into_iter().map(describe).collect();
        instance.destroy_instance(None);
        surveys
    }
}
