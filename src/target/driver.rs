//! The drivers that we know: their names, what they lack, and how their devices tell them apart.

use super::Emit;
use crate::ir::Environment;

/// Who builds a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Driver {
    /// Not known: abort with OpAbortKHR, and take the precautions of both CPU runtimes
    #[default]
    Any,
    /// PoCL's CPU devices
    Pocl,
    /// Intel's OpenCL runtime for CPUs
    IntelCpu,
    /// Intel's GPU driver, through OpenCL, Level Zero or ocloc
    IntelGpu,
    /// Mesa's OpenCL driver
    Rusticl,
    /// NVIDIA's OpenCL driver, which takes only OpenCL C
    Nvidia,
    /// Mesa's Vulkan driver for CPUs, before release 26.2. Its quirk matters only under `run`, so users are not offered it.
    #[doc(hidden)]
    #[cfg_attr(feature = "cli", value(hide = true))]
    OldLavapipe,
}

/// What an OpenCL device says of itself.
pub struct DeviceIdentity<'a> {
    pub platform: &'a str,
    pub is_cpu: bool,
    pub extensions: &'a [String],
}

impl Driver {
    /// Returns `None` for a driver that we know nothing about.
    pub(crate) fn of(device: &DeviceIdentity<'_>) -> Option<Self> {
        match device.platform {
            // PoCL's other devices do not go through its own compiler for work-groups.
            "Portable Computing Language" if device.is_cpu => Some(Self::Pocl),
            "rusticl" => Some(Self::Rusticl),
            "NVIDIA CUDA" => Some(Self::Nvidia),
            // Older releases have the second name.
            "Intel(R) OpenCL Graphics" | "Intel(R) OpenCL HD Graphics" => Some(Self::IntelGpu),
            _ if device.extensions.iter().any(|extension| extension == "cl_intel_vec_len_hint") => Some(Self::IntelCpu),
            _ => None,
        }
    }

    /// As `of`, for a Vulkan device. `release` is the major and the minor number of its driver's version.
    pub(crate) fn of_vulkan(vendor_id: u32, release: (u32, u32)) -> Option<Self> {
        // Mesa's drivers for GPUs give the id of the GPU's vendor.
        const MESA: u32 = 0x10005;
        (vendor_id == MESA && release < (26, 2)).then_some(Self::OldLavapipe)
    }

    /// Whether a module for this driver may hold `OpAbortKHR`.
    pub(crate) fn takes_aborts(self) -> bool {
        matches!(self, Self::Any | Self::Nvidia)
    }

    /// The form in which this driver gets a module, unless the user asks for another.
    pub(crate) fn usual_form(self) -> Emit {
        if self == Self::Nvidia { Emit::OpenClC } else { Emit::Spirv }
    }

    pub(crate) fn has_program_scope_variables(self) -> bool {
        self != Self::Rusticl
    }
}

/// One line for a user who has chosen no driver, and whose output holds `OpAbortKHR`.
pub fn advice_on_aborts(environment: Environment) -> &'static str {
    match environment {
        Environment::OpenCl => {
            "the output has OpAbortKHR, which no OpenCL or Level Zero driver takes yet; \
             give --driver pocl, intel-cpu, intel-gpu, rusticl or nvidia"
        }
        Environment::Vulkan => {
            "the output has OpAbortKHR, which needs VK_KHR_shader_abort, as RADV has; \
             for other drivers, such as lavapipe, give --abort emulate"
        }
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn each_device_gives_its_driver_and_a_gpu_is_not_its_vendors_cpu_runtime() {
        let driver = |platform, is_cpu, extension: &str| {
            Driver::of(&DeviceIdentity { platform, is_cpu, extensions: &[extension.to_owned()] })
        };
        assert_eq!(driver("Portable Computing Language", true, "cl_intel_subgroups"), Some(Driver::Pocl));
        assert_eq!(driver("Portable Computing Language", false, "cl_khr_fp64"), None);
        assert_eq!(driver("Intel(R) OpenCL", true, "cl_intel_vec_len_hint"), Some(Driver::IntelCpu));
        assert_eq!(driver("Intel(R) OpenCL Graphics", false, "cl_intel_subgroups"), Some(Driver::IntelGpu));
        assert_eq!(driver("rusticl", true, "cl_khr_il_program"), Some(Driver::Rusticl));
        assert_eq!(driver("rusticl", false, "cl_khr_il_program"), Some(Driver::Rusticl));
        assert_eq!(driver("NVIDIA CUDA", false, "cl_nv_pragma_unroll"), Some(Driver::Nvidia));
    }

    #[test]
    fn lavapipe_is_told_by_its_vendor_and_its_release() {
        assert_eq!(Driver::of_vulkan(0x10005, (25, 3)), Some(Driver::OldLavapipe));
        assert_eq!(Driver::of_vulkan(0x10005, (26, 2)), None);
        assert_eq!(Driver::of_vulkan(0x1002, (25, 3)), None);
    }
}
