//! Tells the drivers apart. Only the table of quirks acts on the answer.

/// Who builds a module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Driver {
    /// Not known, so the module must be right on every driver.
    #[default]
    Any,
    /// PoCL's CPU devices.
    Pocl,
    /// Intel's CPU runtime.
    IntelCpu,
    /// A driver that has no known quirk.
    Other,
}

/// What an OpenCL device says of itself.
pub struct DeviceIdentity<'a> {
    pub platform: &'a str,
    pub is_cpu: bool,
    pub extensions: &'a [String],
}

impl Driver {
    pub(crate) fn of(device: &DeviceIdentity<'_>) -> Self {
        // PoCL's other devices do not go through its own compiler for work-groups.
        if device.is_cpu && device.platform == "Portable Computing Language" {
            Self::Pocl
        } else if device.extensions.iter().any(|extension| extension == "cl_intel_vec_len_hint") {
            Self::IntelCpu
        } else {
            Self::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn a_gpu_is_not_taken_for_its_vendors_cpu_runtime() {
        let driver = |platform, is_cpu, extension: &str| {
            Driver::of(&DeviceIdentity { platform, is_cpu, extensions: &[extension.to_owned()] })
        };
        assert_eq!(driver("Portable Computing Language", true, "cl_intel_subgroups"), Driver::Pocl);
        assert_eq!(driver("Portable Computing Language", false, "cl_khr_fp64"), Driver::Other);
        assert_eq!(driver("Intel(R) OpenCL", true, "cl_intel_vec_len_hint"), Driver::IntelCpu);
        assert_eq!(driver("Intel(R) OpenCL Graphics", false, "cl_intel_subgroups"), Driver::Other);
    }
}
