//! The commands by which the host moves data: what each writes, and whether it has waited.
//!
//! A write is noted once the driver has accepted it. No kernel can be ordered after it until its call returns.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::{hook, slice};
use super::start::monitor;
use super::{buffers, waits};
use crate::opencl::calls::query_one;

/// A rectangle with more rows is noted as one range.
const ROW_LIMIT: usize = 4096;

type Handle = *mut c_void;
type Sizes = *const usize;
type WaitList = *const cl_event;

/// What a command returns: a status, or the address of a mapping.
trait Outcome {
    fn is_accepted(&self) -> bool;
}

impl Outcome for cl_int {
    fn is_accepted(&self) -> bool {
        *self == CL_SUCCESS
    }
}

impl Outcome for *mut c_void {
    fn is_accepted(&self) -> bool {
        !self.is_null()
    }
}

pub fn install(table: &mut cl_icd_dispatch) {
    /// Hooks commands on a queue. Their wait list and event, and what follows those, are only passed on.
    macro_rules! commands {
        ($(
            $name:ident($($parameter:ident: $type:ty),* $(; $status:ident)?) -> $result:ty,
            $(waits if $blocking:ident,)? writes $writes:expr;
        )*) => {$({
            unsafe extern "C" fn command(
                queue: Handle, $($parameter: $type,)* count: cl_uint, after: WaitList, event: *mut cl_event,
                $($status: *mut cl_int)?
            ) -> $result {
                hook!($name(queue, $($parameter,)* count, after, event $(, $status)?), |call| {
                    let result = call.forward();
                    if result.is_accepted() {
                        #[allow(unused_unsafe, reason = "only some commands have sizes behind pointers")]
                        // SAFETY: the driver has accepted the command, and so its handles and its lists of sizes.
                        unsafe { $writes };
                    }
                    $(waits::after_command($blocking);)?
                    result
                })
            }
            table.$name = Some(command);
        })*};
    }
    commands! {
        clEnqueueReadBuffer(buffer: Handle, blocking: cl_bool, offset: usize, size: usize, to: *mut c_void) -> cl_int,
            waits if blocking, writes pointer(to, size);
        clEnqueueReadBufferRect(
            buffer: Handle, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
            row: usize, slice: usize, host_row: usize, host_slice: usize, to: *mut c_void
        ) -> cl_int,
            waits if blocking, writes pointer(to, usize::MAX);
        clEnqueueReadImage(
            image: Handle, blocking: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, to: *mut c_void
        ) -> cl_int,
            waits if blocking, writes pointer(to, usize::MAX);
        clEnqueueWriteBuffer(to: Handle, blocking: cl_bool, offset: usize, size: usize, from: *const c_void) -> cl_int,
            waits if blocking, writes buffer(to, offset, size);
        clEnqueueWriteBufferRect(
            to: Handle, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
            row: usize, slice: usize, host_row: usize, host_slice: usize, from: *const c_void
        ) -> cl_int,
            waits if blocking, writes rectangle(to, origin, region, row, slice);
        clEnqueueWriteImage(
            image: Handle, blocking: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize,
            from: *const c_void
        ) -> cl_int,
            waits if blocking, writes {};
        clEnqueueFillBuffer(to: Handle, pattern: *const c_void, length: usize, offset: usize, size: usize) -> cl_int,
            writes buffer(to, offset, size);
        clEnqueueCopyBuffer(from: Handle, to: Handle, from_offset: usize, offset: usize, size: usize) -> cl_int,
            writes buffer(to, offset, size);
        clEnqueueCopyBufferRect(
            from: Handle, to: Handle, from_origin: Sizes, origin: Sizes, region: Sizes,
            from_row: usize, from_slice: usize, row: usize, slice: usize
        ) -> cl_int,
            writes rectangle(to, origin, region, row, slice);
        clEnqueueCopyImageToBuffer(image: Handle, to: Handle, origin: Sizes, region: Sizes, offset: usize) -> cl_int,
            writes buffer(to, offset, image_bytes(image, region).unwrap_or(usize::MAX));
        clEnqueueMapBuffer(
            mapped: Handle, blocking: cl_bool, flags: cl_map_flags, offset: usize, size: usize; status
        ) -> *mut c_void,
            waits if blocking, writes buffer(mapped, offset, if flags == CL_MAP_READ { 0 } else { size });
        clEnqueueMapImage(
            image: Handle, blocking: cl_bool, flags: cl_map_flags, origin: Sizes, region: Sizes,
            row: *mut usize, slice: *mut usize; status
        ) -> *mut c_void,
            waits if blocking, writes {};
        clEnqueueSVMMap(blocking: cl_bool, flags: cl_map_flags, mapped: *mut c_void, size: usize) -> cl_int,
            waits if blocking, writes pointer(mapped, if flags == CL_MAP_READ { 0 } else { size });
        clEnqueueSVMMemcpy(blocking: cl_bool, to: *mut c_void, from: *const c_void, size: usize) -> cl_int,
            waits if blocking, writes pointer(to, size);
        clEnqueueSVMMemFill(to: *mut c_void, pattern: *const c_void, length: usize, size: usize) -> cl_int,
            writes pointer(to, size);
    }
}

/// Notes the write of a command through a pointer if `result` is a success, and gives that back.
pub fn wrote(result: cl_int, to: *mut c_void, size: usize) -> cl_int {
    if result.is_accepted() {
        pointer(to, size);
    }
    result
}

/// Notes a write through a pointer, which matters if that is to SVM or USM.
fn pointer(to: *mut c_void, size: usize) {
    if monitor().follows_writes() {
        monitor().allocations().write(to as u64, size as u64);
    }
}

fn buffer(to: cl_mem, offset: usize, size: usize) {
    if let Some(view) = buffers::known(to).filter(|view| (offset as u64) < view.size) {
        view.contents.write(view.offset + offset as u64, (size as u64).min(view.size - offset as u64));
    }
}

/// # Safety
/// The driver must have accepted `origin` and `region`.
unsafe fn rectangle(to: cl_mem, origin: Sizes, region: Sizes, row_pitch: usize, slice_pitch: usize) {
    // SAFETY: an origin and a region that the driver accepts have three numbers each.
    if let (Ok(origin), Ok(region)) = unsafe { (slice(origin, 3).try_into(), slice(region, 3).try_into()) } {
        for (offset, size) in rows(origin, region, row_pitch, slice_pitch) {
            buffer(to, offset, size);
        }
    }
}

/// Each row's offset and size. A pitch of 0 means that there is no gap.
fn rows(origin: [usize; 3], region: [usize; 3], row_pitch: usize, slice_pitch: usize) -> Vec<(usize, usize)> {
    let [width, height, depth] = region;
    let row_pitch = if row_pitch == 0 { width } else { row_pitch };
    let slice_pitch = if slice_pitch == 0 { height.wrapping_mul(row_pitch) } else { slice_pitch };
    // A driver may accept numbers so large that they wrap.
    let start = |y: usize, z: usize| {
        let row = origin[1].wrapping_add(y).wrapping_mul(row_pitch);
        origin[2].wrapping_add(z).wrapping_mul(slice_pitch).wrapping_add(row).wrapping_add(origin[0])
    };
    match height.saturating_mul(depth) {
        count @ ..=ROW_LIMIT => (0..count).map(|row| (start(row % height, row / height), width)).collect(),
        _ => vec![(start(0, 0), start(height - 1, depth - 1).wrapping_sub(start(0, 0)).wrapping_add(width))],
    }
}

/// # Safety
/// The driver must have accepted `image` and `region`.
unsafe fn image_bytes(image: cl_mem, region: Sizes) -> Option<usize> {
    // SAFETY: the image is alive, and the answer is a number.
    let pixel = unsafe { query_one!(clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE)) }.ok()?;
    // SAFETY: a region that the driver accepts has three numbers.
    unsafe { slice(region, 3) }.iter().copied().try_fold(pixel, usize::checked_mul)
}

/// A native kernel may write to the buffers that it is given, and to any allocation.
pub fn native_kernel(given: &[cl_mem]) {
    for &to in given {
        buffer(to, 0, usize::MAX);
    }
    monitor().allocations().write_all();
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn a_rectangle_is_its_rows() {
        assert_eq!(rows([2, 1, 1], [4, 2, 2], 10, 100), [(112, 4), (122, 4), (212, 4), (222, 4)]);
        assert_eq!(rows([0, 0, 1], [4, 2, 1], 0, 0), [(8, 4), (12, 4)]);
        assert_eq!(rows([1, 0, 0], [4, 5000, 1], 10, 0), [(1, 49_994)]);
        assert_eq!(rows([0; 3], [4, 0, 1], 0, 0), []);
    }
}
