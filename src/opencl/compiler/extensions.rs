//! What clang and llvm-spirv must be told for the built-ins of a device's extensions.
//!
//! An extension that is not named here needs nothing but its own macro.

use crate::opencl::calls::Device;
use crate::target::Emit;

pub const NO_WRAP: &str = "SPV_KHR_no_integer_wrap_decoration";

/// Each row has an OpenCL extension, a SPIR-V extension that its built-ins need, and the first llvm-spirv that has it.
const TRANSLATIONS: [(&str, &str, u32); 15] = [
    ("cl_ext_float_atomics", "SPV_EXT_shader_atomic_float_add", 14),
    ("cl_ext_float_atomics", "SPV_EXT_shader_atomic_float_min_max", 14),
    ("cl_ext_float_atomics", "SPV_EXT_shader_atomic_float16_add", 18),
    ("cl_intel_bfloat16_conversions", "SPV_INTEL_bfloat16_conversion", 14),
    ("cl_intel_device_side_avc_motion_estimation", "SPV_INTEL_device_side_avc_motion_estimation", 14),
    ("cl_intel_media_block_io", "SPV_INTEL_media_block_io", 14),
    ("cl_intel_spirv_subgroups", "SPV_INTEL_subgroups", 14),
    ("cl_intel_split_work_group_barrier", "SPV_INTEL_split_barrier", 16),
    ("cl_intel_subgroups", "SPV_INTEL_subgroups", 14),
    ("cl_khr_expect_assume", "SPV_KHR_expect_assume", 14),
    ("cl_khr_extended_bit_ops", "SPV_KHR_bit_instructions", 14),
    ("cl_khr_integer_dot_product", "SPV_KHR_integer_dot_product", 14),
    ("cl_khr_kernel_clock", "SPV_KHR_shader_clock", 19),
    ("cl_khr_subgroup_rotate", "SPV_KHR_subgroup_rotate", 15),
    ("cl_khr_work_group_uniform_arithmetic", "SPV_KHR_uniform_group_instructions", 15),
];

/// The macros that clang's header defines whatever the flags say, by the extension that they belong to.
const CLAIMED_BY_HEADER: [(&str, &[&str]); 13] = [
    ("cl_ext_float_atomics", &FLOAT_ATOMICS),
    ("cl_ext_image_raw10_raw12", &["__opencl_c_ext_image_raw10_raw12"]),
    ("cl_khr_extended_bit_ops", &[]),
    (
        "cl_khr_integer_dot_product",
        &["__opencl_c_integer_dot_product_input_4x8bit", "__opencl_c_integer_dot_product_input_4x8bit_packed"],
    ),
    (
        "cl_khr_kernel_clock",
        &[
            "__opencl_c_kernel_clock_scope_device",
            "__opencl_c_kernel_clock_scope_sub_group",
            "__opencl_c_kernel_clock_scope_work_group",
        ],
    ),
    ("cl_khr_subgroup_ballot", &[]),
    ("cl_khr_subgroup_clustered_reduce", &[]),
    ("cl_khr_subgroup_extended_types", &[]),
    ("cl_khr_subgroup_non_uniform_arithmetic", &[]),
    ("cl_khr_subgroup_non_uniform_vote", &[]),
    ("cl_khr_subgroup_rotate", &[]),
    ("cl_khr_subgroup_shuffle", &[]),
    ("cl_khr_subgroup_shuffle_relative", &[]),
];

const FLOAT_ATOMICS: [&str; 14] = [
    "__opencl_c_ext_fp16_global_atomic_add",
    "__opencl_c_ext_fp16_global_atomic_load_store",
    "__opencl_c_ext_fp16_global_atomic_min_max",
    "__opencl_c_ext_fp16_local_atomic_add",
    "__opencl_c_ext_fp16_local_atomic_load_store",
    "__opencl_c_ext_fp16_local_atomic_min_max",
    "__opencl_c_ext_fp32_global_atomic_add",
    "__opencl_c_ext_fp32_global_atomic_min_max",
    "__opencl_c_ext_fp32_local_atomic_add",
    "__opencl_c_ext_fp32_local_atomic_min_max",
    "__opencl_c_ext_fp64_global_atomic_add",
    "__opencl_c_ext_fp64_global_atomic_min_max",
    "__opencl_c_ext_fp64_local_atomic_add",
    "__opencl_c_ext_fp64_local_atomic_min_max",
];

/// The option that lets llvm-spirv use the device's extensions. It names only those that this release knows, since
/// any other is an error.
pub fn translator_option(device: Device, emit: Emit, release: u32) -> String {
    let announced = device.extensions();
    let mut option = format!("--spirv-ext=-all,+{NO_WRAP}");
    if emit == Emit::OpenClC {
        option += ",+SPV_INTEL_inline_assembly";
    }
    for (opencl, spirv, since) in TRANSLATIONS {
        if release >= since && announced.iter().any(|name| name == opencl) {
            option += &format!(",+{spirv}");
        }
    }
    option
}

/// The macros that clang's header defines although the device has not `announced` them.
///
/// A device that lists none of an extension's features is taken to have them all, as Intel's CPU runtime does.
pub fn false_claims(announced: &[String]) -> Vec<&'static str> {
    let has = |wanted: &str| announced.iter().any(|name| name == wanted);
    let mut claims = Vec::new();
    for (extension, features) in CLAIMED_BY_HEADER {
        if !has(extension) {
            claims.push(extension);
        }
        if !has(extension) || features.iter().any(|feature| has(feature)) {
            claims.extend(features.iter().filter(|feature| !has(feature)));
        }
    }
    claims
}
