//! Works out the bytes that a command covers from the parameters of its call.
//!
//! A caller of the `unsafe` functions promises that its handles are the program's, and that each list of sizes is null or
//! has three numbers. What the driver would refuse covers no bytes.

use std::ffi::c_void;

use opencl_sys::*;

use super::ffi::slice;
use super::images;
use super::transfer::{Memory, Span};
use crate::monitor::ByteRanges;
use crate::opencl::calls::query_one;

pub type Sizes = *const usize;

pub fn pointer(start: *const c_void, size: usize) -> Span {
    Span { memory: Memory::Pointer(start as u64), bytes: ByteRanges::run(0, size) }
}

pub fn buffer(buffer: cl_mem, offset: usize, size: usize) -> Span {
    Span { memory: Memory::Buffer(buffer), bytes: ByteRanges::run(offset, size) }
}

pub unsafe fn rectangle(memory: Memory, origin: Sizes, region: Sizes, row_pitch: usize, slice_pitch: usize) -> Span {
    // SAFETY: the caller's promise about the lists.
    let (origin, region) = unsafe { (three(origin), three(region)) };
    Span { memory, bytes: ByteRanges::rectangle(origin, region, row_pitch, slice_pitch) }
}

pub unsafe fn buffer_or_image(handle: cl_mem) -> Memory {
    // SAFETY: the caller's promise about the handle.
    match unsafe { type_of(handle) } {
        Some(CL_MEM_OBJECT_BUFFER) | None => Memory::Buffer(handle),
        Some(_) => Memory::Image(handle),
    }
}

/// A part of an image.
pub struct Pixels {
    image: cl_mem,
    pixel_bytes: usize,
    /// The first numbers of these two count bytes.
    origin: [usize; 3],
    region: [usize; 3],
    row_bytes: usize,
    rows: usize,
    /// In an array of 1D images each row is a slice of its own.
    rows_are_slices: bool,
}

impl Pixels {
    pub unsafe fn of(image: cl_mem, origin: Sizes, region: Sizes) -> Self {
        // SAFETY: the driver validates the image, and each answer is a size.
        let ask = |name| -> usize { unsafe { query_one!(clGetImageInfo(image, name)) }.unwrap_or(0) };
        let pixel_bytes = ask(CL_IMAGE_ELEMENT_SIZE);
        let in_bytes = |[x, y, z]: [usize; 3]| [x.saturating_mul(pixel_bytes), y, z];
        // SAFETY: the caller's promise about the lists.
        let (origin, mut region) = unsafe { (three(origin), three(region)) };
        // SAFETY: the caller's promise about the handle.
        let size = unsafe { images::size(image) }.map(|length| length as usize);
        // On an axis that the image lacks, the origin may pick a mip level.
        let leaves = |axis: usize| match size[axis] {
            0 => axis > 0 && region[axis] > 1,
            length => origin[axis].saturating_add(region[axis]) > length,
        };
        if (0..3).any(leaves) {
            region = [0; 3];
        }
        let [origin, region] = [origin, region].map(in_bytes);
        // SAFETY: the caller's promise about the handle.
        let rows_are_slices = unsafe { type_of(image) } == Some(CL_MEM_OBJECT_IMAGE1D_ARRAY);
        let rows = ask(if rows_are_slices { CL_IMAGE_ARRAY_SIZE } else { CL_IMAGE_HEIGHT }).max(1);
        let row_bytes = ask(CL_IMAGE_WIDTH).saturating_mul(pixel_bytes);
        Pixels { image, pixel_bytes, origin, region, row_bytes, rows, rows_are_slices }
    }

    pub fn pixel_bytes(&self) -> usize {
        self.pixel_bytes
    }

    pub fn in_image(&self) -> Span {
        let slice_bytes = self.row_bytes.saturating_mul(self.rows);
        let bytes = ByteRanges::rectangle(self.origin, self.region, self.row_bytes, slice_bytes);
        Span { memory: Memory::Image(self.image), bytes }
    }

    /// Where a read or a write has them on the host.
    pub fn on_host(&self, start: *const c_void, row_pitch: usize, slice_pitch: usize) -> Span {
        let row_pitch = if self.rows_are_slices && slice_pitch != 0 { slice_pitch } else { row_pitch };
        Span {
            memory: Memory::Pointer(start as u64),
            bytes: ByteRanges::rectangle([0; 3], self.region, row_pitch, slice_pitch),
        }
    }

    /// In a buffer they have no gaps.
    pub fn in_buffer(&self, handle: cl_mem, offset: usize) -> Span {
        buffer(handle, offset, self.region.into_iter().fold(1, usize::saturating_mul))
    }
}

unsafe fn type_of(handle: cl_mem) -> Option<cl_mem_object_type> {
    // SAFETY: the driver validates the handle, and the answer is a number.
    unsafe { query_one!(clGetMemObjectInfo(handle, CL_MEM_TYPE)) }.ok()
}

unsafe fn three(sizes: Sizes) -> [usize; 3] {
    // SAFETY: the caller promises three numbers or null.
    unsafe { slice(sizes, 3) }.try_into().unwrap_or_default()
}
