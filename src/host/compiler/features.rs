//! Makes source see the features of its device, where clang would claim all that SPIR-V has.
//!
//! Source that asks would otherwise take another path than in the driver's own build.

use crate::host::cl::Device;

/// What clang's header defines whatever the flags say.
const CLAIMED_BY_HEADER: [&str; 18] = [
    "cl_ext_float_atomics",
    "cl_khr_extended_bit_ops",
    "cl_khr_integer_dot_product",
    "cl_khr_kernel_clock",
    "cl_khr_subgroup_ballot",
    "cl_khr_subgroup_clustered_reduce",
    "cl_khr_subgroup_extended_types",
    "cl_khr_subgroup_non_uniform_arithmetic",
    "cl_khr_subgroup_non_uniform_vote",
    "cl_khr_subgroup_rotate",
    "cl_khr_subgroup_shuffle",
    "cl_khr_subgroup_shuffle_relative",
    "__opencl_c_ext_image_raw10_raw12",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_kernel_clock_scope_device",
    "__opencl_c_kernel_clock_scope_sub_group",
    "__opencl_c_kernel_clock_scope_work_group",
];

/// The header takes these back for OpenCL C 3.0 when asked. In 2.0 they are not optional.
const OPTIONAL_SINCE_3: [&str; 5] = [
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_read_write_images",
    "__opencl_c_work_group_collective_functions",
];

pub fn target(device: Device) -> &'static str {
    if device.address_bits() == 32 { "--target=spir" } else { "--target=spir64" }
}

pub fn flags(device: Device) -> Vec<String> {
    let names = names(device);
    let extensions = names.iter().filter(|name| name.starts_with("cl_"));
    let mut flags: Vec<_> = extensions.map(|name| format!("-D{name}=1")).collect();
    let enabled: String = names.iter().map(|name| format!(",+{name}")).collect();
    flags.extend(["-Xclang".to_owned(), format!("-cl-ext=-all{enabled}")]);
    flags.extend(missing(&OPTIONAL_SINCE_3, &names).map(|name| format!("-D__undef_{name}")));
    if let Some((major, minor)) = device.opencl_version() {
        flags.push(format!("-D__OPENCL_VERSION__={major}{minor}0"));
    }
    flags.push(format!("-{}__IMAGE_SUPPORT__", if device.has_images() { 'D' } else { 'U' }));
    flags
}

/// Lines to stand between clang's header and the source.
pub fn prelude(device: Device, standard: &str) -> String {
    let names = names(device);
    let mut lines: String = missing(&CLAIMED_BY_HEADER, &names).map(|name| format!("#undef {name}\n")).collect();
    if device.opencl_version() >= Some((3, 1)) {
        lines += "#undef CL_VERSION_3_1\n#define CL_VERSION_3_1 310\n";
    }
    if standard == "CL3.1" {
        lines += "#undef __OPENCL_C_VERSION__\n#define __OPENCL_C_VERSION__ 310\n";
    }
    lines
}

fn names(device: Device) -> Vec<String> {
    [device.extensions(), device.language_features()].concat()
}

fn missing(wanted: &[&'static str], names: &[String]) -> impl Iterator<Item = &'static str> {
    wanted.iter().copied().filter(|wanted| !names.iter().any(|name| name == wanted))
}
