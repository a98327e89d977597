//! The hooks of the commands by which the host moves data. Each only describes its command as a `Transfer`.
//!
//! Those that a program gets by name are in `extensions`.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::commands::{CommandCall, WaitList};
use super::ffi::hook;
use super::spans::{Pixels, Sizes, buffer, buffer_or_image, pointer, rectangle};
use super::transfer::Action::{Copy, Fill, Map, Unmap};
use super::transfer::{Memory, Transfer};
use crate::opencl::calls::raw;

type Handle = *mut c_void;

pub fn install(table: &mut cl_icd_dispatch) {
    /// Hooks commands on a queue. The parameters leave out the queue, the wait list and the event.
    /// `cuts` names the size that may be made smaller.
    macro_rules! commands {
        ($(
            $name:ident($($parameter:ident: $type:ty),* $(; $status:ident)?) -> $result:ty,
            $(waits if $blocking:ident,)? $(cuts $size:ident,)? is $action:expr;
        )*) => {$({
            unsafe extern "C" fn command(
                queue: Handle, $($parameter: $type,)* count: cl_uint, events: *const cl_event, event: *mut cl_event,
                $($status: *mut cl_int)?
            ) -> $result {
                // SAFETY: the handles and pointers are the program's, and the driver fills the place for the event.
                hook!($name(queue, $($parameter,)* count, events, event $(, $status)?), |call| unsafe {
                    let command = CommandCall { call: stringify!($name), queue, waits: WaitList { count, events }, event };
                    let blocks = false $(|| $blocking != CL_FALSE)?;
                    let transfer = Transfer { command, blocks, action: $action };
                    let enqueue = |_limit: usize, event| {
                        $(let $size = $size.min(_limit);)?
                        raw!($name(queue, $($parameter,)* count, events, event $(, $status)?)).into()
                    };
                    transfer.run(&enqueue, &|outcome| _ = call.made(outcome.into())).into()
                })
            }
            table.$name = Some(command);
        })*};
    }
    commands! {
        clEnqueueReadBuffer(from: Handle, blocking: cl_bool, offset: usize, size: usize, to: *mut c_void) -> cl_int,
            waits if blocking, cuts size, is Copy { from: buffer(from, offset, size), to: pointer(to, size) };
        clEnqueueWriteBuffer(to: Handle, blocking: cl_bool, offset: usize, size: usize, from: *const c_void) -> cl_int,
            waits if blocking, cuts size, is Copy { from: pointer(from, size), to: buffer(to, offset, size) };
        clEnqueueCopyBuffer(from: Handle, to: Handle, from_offset: usize, offset: usize, size: usize) -> cl_int,
            is Copy { from: buffer(from, from_offset, size), to: buffer(to, offset, size) };
        clEnqueueFillBuffer(
            to: Handle, pattern: *const c_void, pattern_bytes: usize, offset: usize, size: usize
        ) -> cl_int,
            is Fill { to: buffer(to, offset, size), pattern_bytes, must_be_usm: false };
        clEnqueueMapBuffer(
            mapped: Handle, blocking: cl_bool, flags: cl_map_flags, offset: usize, size: usize; status
        ) -> *mut c_void,
            waits if blocking, is Map { span: buffer(mapped, offset, size), flags };
        clEnqueueUnmapMemObject(mapped: Handle, mapping: *mut c_void) -> cl_int,
            is Unmap { memory: buffer_or_image(mapped), mapping: mapping as u64 };

        clEnqueueReadBufferRect(
            from: Handle, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
            row: usize, slice: usize, host_row: usize, host_slice: usize, to: *mut c_void
        ) -> cl_int,
            waits if blocking, is Copy {
                from: rectangle(Memory::Buffer(from), origin, region, row, slice),
                to: rectangle(Memory::Pointer(to as u64), host_origin, region, host_row, host_slice),
            };
        clEnqueueWriteBufferRect(
            to: Handle, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
            row: usize, slice: usize, host_row: usize, host_slice: usize, from: *const c_void
        ) -> cl_int,
            waits if blocking, is Copy {
                from: rectangle(Memory::Pointer(from as u64), host_origin, region, host_row, host_slice),
                to: rectangle(Memory::Buffer(to), origin, region, row, slice),
            };
        clEnqueueCopyBufferRect(
            from: Handle, to: Handle, from_origin: Sizes, origin: Sizes, region: Sizes,
            from_row: usize, from_slice: usize, row: usize, slice: usize
        ) -> cl_int,
            is Copy {
                from: rectangle(Memory::Buffer(from), from_origin, region, from_row, from_slice),
                to: rectangle(Memory::Buffer(to), origin, region, row, slice),
            };

        clEnqueueReadImage(
            from: Handle, blocking: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, to: *mut c_void
        ) -> cl_int,
            waits if blocking, is {
                let pixels = Pixels::of(from, origin, region);
                Copy { from: pixels.in_image(), to: pixels.on_host(to, row, slice) }
            };
        clEnqueueWriteImage(
            to: Handle, blocking: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, from: *const c_void
        ) -> cl_int,
            waits if blocking, is {
                let pixels = Pixels::of(to, origin, region);
                Copy { from: pixels.on_host(from, row, slice), to: pixels.in_image() }
            };
        clEnqueueCopyImage(from: Handle, to: Handle, from_origin: Sizes, origin: Sizes, region: Sizes) -> cl_int,
            is Copy {
                from: Pixels::of(from, from_origin, region).in_image(),
                to: Pixels::of(to, origin, region).in_image(),
            };
        clEnqueueCopyImageToBuffer(from: Handle, to: Handle, origin: Sizes, region: Sizes, offset: usize) -> cl_int,
            is {
                let pixels = Pixels::of(from, origin, region);
                Copy { from: pixels.in_image(), to: pixels.in_buffer(to, offset) }
            };
        clEnqueueCopyBufferToImage(from: Handle, to: Handle, offset: usize, origin: Sizes, region: Sizes) -> cl_int,
            is {
                let pixels = Pixels::of(to, origin, region);
                Copy { from: pixels.in_buffer(from, offset), to: pixels.in_image() }
            };
        clEnqueueFillImage(to: Handle, colour: *const c_void, origin: Sizes, region: Sizes) -> cl_int,
            is {
                let pixels = Pixels::of(to, origin, region);
                Fill { to: pixels.in_image(), pattern_bytes: pixels.pixel_bytes(), must_be_usm: false }
            };
        clEnqueueMapImage(
            mapped: Handle, blocking: cl_bool, flags: cl_map_flags, origin: Sizes, region: Sizes,
            row: *mut usize, slice: *mut usize; status
        ) -> *mut c_void,
            waits if blocking, is Map { span: Pixels::of(mapped, origin, region).in_image(), flags };

        clEnqueueSVMMemcpy(blocking: cl_bool, to: *mut c_void, from: *const c_void, size: usize) -> cl_int,
            waits if blocking, cuts size, is Copy { from: pointer(from, size), to: pointer(to, size) };
        clEnqueueSVMMemFill(to: *mut c_void, pattern: *const c_void, pattern_bytes: usize, size: usize) -> cl_int,
            cuts size, is Fill { to: pointer(to, size), pattern_bytes, must_be_usm: false };
        clEnqueueSVMMap(blocking: cl_bool, flags: cl_map_flags, mapped: *mut c_void, size: usize) -> cl_int,
            waits if blocking, cuts size, is Map { span: pointer(mapped, size), flags };
        clEnqueueSVMUnmap(mapped: *mut c_void) -> cl_int,
            is Unmap { memory: Memory::Pointer(mapped as u64), mapping: mapped as u64 };
    }
}
