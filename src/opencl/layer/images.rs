//! Asks the driver what the checks must know of a kernel's images and samplers.

use opencl_sys::*;

use crate::abi::{Addressing, SamplerMode};
use crate::opencl::calls::query_one;

/// # Safety
/// The driver must have accepted `sampler`.
pub unsafe fn sampler_mode(sampler: cl_sampler) -> Option<SamplerMode> {
    // SAFETY: the sampler is alive, and each answer has 32 bits.
    let ask = |name| -> Option<cl_uint> { unsafe { query_one!(clGetSamplerInfo(sampler, name)) }.ok() };
    let addressing = match ask(CL_SAMPLER_ADDRESSING_MODE)? {
        CL_ADDRESS_NONE => Addressing::None,
        CL_ADDRESS_REPEAT | CL_ADDRESS_MIRRORED_REPEAT => Addressing::Repeat,
        _ => Addressing::Clamp,
    };
    Some(SamplerMode::new(
        addressing,
        ask(CL_SAMPLER_NORMALIZED_COORDS)? != CL_FALSE,
        ask(CL_SAMPLER_FILTER_MODE)? == CL_FILTER_LINEAR,
    ))
}

/// The lanes of an image's size as a kernel gets them. One that is missing or not known is 0.
///
/// # Safety
/// `image` must be the program's.
pub unsafe fn size(image: cl_mem) -> [u32; 3] {
    // SAFETY: the driver validates the image, and each answer is a size.
    let ask = |name| -> usize { unsafe { query_one!(clGetImageInfo(image, name)) }.unwrap_or(0) };
    // SAFETY: the driver validates the image, and the answer is a number.
    let kind: cl_mem_object_type = unsafe { query_one!(clGetMemObjectInfo(image, CL_MEM_TYPE)) }.unwrap_or(0);
    let [second, third] = match kind {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => [ask(CL_IMAGE_ARRAY_SIZE), 0],
        CL_MEM_OBJECT_IMAGE2D => [ask(CL_IMAGE_HEIGHT), 0],
        CL_MEM_OBJECT_IMAGE2D_ARRAY => [ask(CL_IMAGE_HEIGHT), ask(CL_IMAGE_ARRAY_SIZE)],
        CL_MEM_OBJECT_IMAGE3D => [ask(CL_IMAGE_HEIGHT), ask(CL_IMAGE_DEPTH)],
        _ => [0, 0],
    };
    [ask(CL_IMAGE_WIDTH), second, third].map(|length| i32::try_from(length).map_or(0, i32::cast_unsigned))
}
