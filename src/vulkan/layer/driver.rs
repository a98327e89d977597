//! One device as the next layer shows it to us: its functions, and what it can do.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};

use ash::vk;

use super::calls::Calls;
use super::features::Enabled;
use super::ffi::slice;
use super::instance::{DeviceSupport, Instance};
use crate::monitor::Monitor;
use crate::monitor::shaders::ShaderDevice;
use crate::vulkan::facts::describe;

pub struct Driver {
    /// This is for our own calls, which are all from Vulkan 1.0.
    pub raw: ash::Device,
    pub below: Calls,
    pub support: DeviceSupport,
    pub enabled: Enabled,
    pub facts: ShaderDevice,
    /// How many queues the program has of each family.
    pub queue_counts: BTreeMap<u32, u32>,
}

pub fn monitor() -> &'static Monitor {
    Monitor::installed().expect("the first instance has started the monitor")
}

impl Driver {
    /// # Safety
    /// The next layer must just have made the device from `info`, and `find_below` must be its function.
    pub unsafe fn new(
        instance: &Instance,
        support: DeviceSupport,
        info: &vk::DeviceCreateInfo<'_>,
        handle: vk::Device,
        find_below: vk::PFN_vkGetDeviceProcAddr,
    ) -> Self {
        // SAFETY: the caller promises a live device and its description.
        unsafe {
            let of_device = |name: &CStr| find_below(handle, name.as_ptr());
            // That extension is an instance's, so older loaders know its functions only there.
            let of_instance = |name: &CStr| match name.to_string_lossy().contains("DebugUtils") {
                true => (instance.find_below)(instance.raw.handle(), name.as_ptr()),
                false => None,
            };
            let mut queue_counts = BTreeMap::new();
            for queues in slice(info.p_queue_create_infos, info.queue_create_info_count) {
                *queue_counts.entry(queues.queue_family_index).or_default() += queues.queue_count;
            }
            let enabled = Enabled::by(info);
            let below = Calls::load(|name| of_device(name).or_else(|| of_instance(name)));
            let address = |name: &CStr| of_device(name).map_or(std::ptr::null(), |function| function as *const c_void);
            Driver {
                raw: ash::Device::load_with(address, handle),
                below: Calls { vkGetDeviceProcAddr: Some(find_below), ..below },
                facts: facts(&support, &enabled),
                support,
                enabled,
                queue_counts,
            }
        }
    }

    pub fn limits(&self) -> &vk::PhysicalDeviceLimits {
        &self.support.properties.limits
    }
}

fn facts(support: &DeviceSupport, enabled: &Enabled) -> ShaderDevice {
    let spirv_version = match vk::api_version_minor(support.version) {
        0 => (1, 0),
        1 if enabled.spirv_1_4 => (1, 4),
        1 => (1, 3),
        2 => (1, 5),
        _ => (1, 6),
    };
    describe(&support.properties, &support.memory, spirv_version, enabled.int64 && enabled.int64_atomics)
}
