//! Makes source see the features of its device, where clang would claim all that SPIR-V has.
//!
//! Source that asks would otherwise take another path than in the driver's own build.

use super::extensions;
use crate::opencl::calls::Device;

/// Clang's header defines these features whatever the flags say. In OpenCL C 2.0 they are not optional.
const OPTIONAL_SINCE_3: [&str; 5] = [
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_read_write_images",
    "__opencl_c_work_group_collective_functions",
];

/// What a driver may take without announcing it, as NVIDIA's does. Clang's full header needs the images.
const OFTEN_UNANNOUNCED: [&str; 11] = [
    "cl_khr_fp16",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_generic_address_space",
    "__opencl_c_images",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
];

pub fn target(device: Device) -> &'static str {
    if device.address_bits() == 32 { "--target=spir" } else { "--target=spir64" }
}

/// Clang's flags that announce these extensions and features, and the device's version and support for images.
pub fn flags(device: Device, names: &[String]) -> Vec<String> {
    let extensions = names.iter().filter(|name| name.starts_with("cl_"));
    let mut flags: Vec<_> = extensions.map(|name| format!("-D{name}=1")).collect();
    let enabled: String = names.iter().map(|name| format!(",+{name}")).collect();
    flags.extend(["-Xclang".to_owned(), format!("-cl-ext=-all{enabled}")]);
    if let Some((major, minor)) = device.opencl_version() {
        flags.push(format!("-D__OPENCL_VERSION__={major}{minor}0"));
    }
    flags.push(if device.has_images() { "-D__IMAGE_SUPPORT__" } else { "-U__IMAGE_SUPPORT__" }.to_owned());
    flags
}

/// The lines that go between clang's header and the source.
pub fn prelude(device: Device, names: &[String], standard: &str) -> String {
    let mut false_claims = extensions::false_claims(names);
    if standard.starts_with("CL3.") {
        false_claims.extend(OPTIONAL_SINCE_3.iter().filter(|feature| !names.iter().any(|name| name == *feature)));
    }
    let mut lines: String = false_claims.iter().map(|name| format!("#undef {name}\n")).collect();
    if device.has_extension("cl_khr_work_group_uniform_arithmetic") {
        lines += include_str!("uniform_arithmetic.h");
    }
    if device.opencl_version() >= Some((3, 1)) {
        lines += "#undef CL_VERSION_3_1\n#define CL_VERSION_3_1 310\n";
    }
    if standard == "CL3.1" {
        lines += "#undef __OPENCL_C_VERSION__\n#define __OPENCL_C_VERSION__ 310\n";
    }
    lines
}

/// The device's extensions and its optional features of OpenCL C.
pub fn announced(device: Device) -> Vec<String> {
    [device.extensions(), device.language_features()].concat()
}

/// As `announced`, for source that needs more and that the driver has taken all the same.
pub fn lenient(device: Device) -> Vec<String> {
    let mut names = announced(device);
    names.extend(OFTEN_UNANNOUNCED.map(String::from));
    names
}
