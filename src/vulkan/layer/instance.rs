//! The program's instances, and what their physical devices support.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use ash::khr;
use ash::vk::{self, Handle};

use super::ffi::dispatch_key;
use crate::system::locked;

static INSTANCES: Mutex<BTreeMap<usize, Arc<Instance>>> = Mutex::new(BTreeMap::new());

pub struct Instance {
    pub raw: ash::Instance,
    /// The `vkGetInstanceProcAddr` of the next layer.
    pub find_below: vk::PFN_vkGetInstanceProcAddr,
    version: u32,
}

/// What a physical device has, as far as it matters to the checks.
pub struct DeviceSupport {
    /// The version of Vulkan that both the instance and the device have.
    pub version: u32,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub has_int64: bool,
    pub has_wide_atomics: bool,
    pub has_device_scope: bool,
    pub subgroup_operations: vk::SubgroupFeatureFlags,
}

impl Instance {
    /// # Safety
    /// The next layer must just have made the instance, for that version of Vulkan.
    pub unsafe fn add(handle: vk::Instance, find_below: vk::PFN_vkGetInstanceProcAddr, version: u32) {
        // SAFETY: the instance is alive, and the function is that of its next layer.
        unsafe {
            let raw = ash::Instance::load(&ash::StaticFn { get_instance_proc_addr: find_below }, handle);
            locked(&INSTANCES).insert(dispatch_key(handle), Arc::new(Instance { raw, find_below, version }));
        }
    }

    /// # Safety
    /// The object must be a live instance or physical device.
    pub unsafe fn of(object: impl Handle) -> Option<Arc<Self>> {
        // SAFETY: the caller promises such an object.
        locked(&INSTANCES).get(&unsafe { dispatch_key(object) }).cloned()
    }

    pub fn forget(self: &Arc<Self>) {
        locked(&INSTANCES).retain(|_, known| !Arc::ptr_eq(known, self));
    }

    /// # Safety
    /// The device must be one of this instance's.
    pub unsafe fn support(&self, physical: vk::PhysicalDevice) -> DeviceSupport {
        // SAFETY: each query is made only where the version or an extension provides it.
        unsafe {
            let properties = self.raw.get_physical_device_properties(physical);
            let mut support = DeviceSupport {
                version: self.version.min(properties.api_version),
                properties,
                memory: self.raw.get_physical_device_memory_properties(physical),
                has_int64: self.raw.get_physical_device_features(physical).shader_int64 == vk::TRUE,
                has_wide_atomics: false,
                has_device_scope: false,
                subgroup_operations: vk::SubgroupFeatureFlags::empty(),
            };
            if support.version < vk::API_VERSION_1_1 {
                return support;
            }
            let extensions = self.raw.enumerate_device_extension_properties(physical).unwrap_or_default();
            let has = |since: u32, name: &CStr| {
                support.version >= since || extensions.iter().any(|it| it.extension_name_as_c_str() == Ok(name))
            };

            let mut atomics = vk::PhysicalDeviceShaderAtomicInt64Features::default();
            let mut model = vk::PhysicalDeviceVulkanMemoryModelFeatures::default();
            let mut features = vk::PhysicalDeviceFeatures2::default();
            if has(vk::API_VERSION_1_2, khr::shader_atomic_int64::NAME) {
                features = features.push_next(&mut atomics);
            }
            if has(vk::API_VERSION_1_2, khr::vulkan_memory_model::NAME) {
                features = features.push_next(&mut model);
            }
            self.raw.get_physical_device_features2(physical, &mut features);

            let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
            let mut more = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups);
            self.raw.get_physical_device_properties2(physical, &mut more);

            support.has_wide_atomics = support.has_int64 && atomics.shader_buffer_int64_atomics == vk::TRUE;
            support.has_device_scope = model.vulkan_memory_model_device_scope == vk::TRUE;
            support.subgroup_operations = subgroups.supported_operations;
            support
        }
    }
}
