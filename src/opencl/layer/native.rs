//! Native kernels: functions of the program's that a queue runs. Each is a callback, and may write to device memory.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::callbacks::call_program;
use super::commands::{CommandCall, WaitList};
use super::ffi::{bytes, slice};
use super::spans::buffer;
use super::start::monitor;
use super::transfer::note_write;
use crate::monitor::commands::CommandRole;
use crate::monitor::guard::{PlainCall, guard};
use crate::opencl::calls::raw;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clEnqueueNativeKernel = Some(enqueue_native_kernel);
}

type NativeKernel = unsafe extern "C" fn(*mut c_void);

/// This goes ahead of a native kernel's arguments.
struct NativeHeader {
    function: NativeKernel,
    has_arguments: bool,
}

/// The header has so much room that the arguments keep the alignment of the driver's copy.
const NATIVE_HEADER_BYTES: usize = 128;

unsafe extern "C" fn enqueue_native_kernel(
    queue: cl_command_queue,
    function: Option<NativeKernel>,
    arguments: *mut c_void,
    size: usize,
    count: cl_uint,
    buffers: *const cl_mem,
    places: *mut *const c_void,
    wait_count: cl_uint,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    unsafe extern "C" fn run(header: *mut c_void) {
        // SAFETY: this is the driver's copy of the block from below, and the program gave the function its arguments.
        call_program(|| unsafe {
            let NativeHeader { function, has_arguments } = header.cast::<NativeHeader>().read_unaligned();
            function(if has_arguments { header.byte_add(NATIVE_HEADER_BYTES) } else { std::ptr::null_mut() });
        });
    }
    let enqueue = |function, arguments, size, places| {
        // SAFETY: this is the program's call, either as it came or with a header ahead of its arguments.
        unsafe {
            raw!(clEnqueueNativeKernel(
                queue, function, arguments, size, count, buffers, places, wait_count, wait_list, event
            ))
        }
    };
    let hook = |call: &PlainCall<'_, cl_int>| {
        // The function may launch a kernel before this call returns, so its writes are noted first.
        // SAFETY: the program passes `count` buffers.
        for &given in unsafe { slice(buffers, count) } {
            note_write(buffer(given, 0, usize::MAX));
        }
        monitor().allocations().write_all();
        // What is malformed stays so, for the driver to refuse.
        let is_sound =
            arguments.is_null() == (size == 0) && places.is_null() == (count == 0) && (size > 0 || count == 0);
        let function = match function {
            Some(function) if is_sound => function,
            _ => return call.forward(),
        };
        let mut block = vec![0; NATIVE_HEADER_BYTES];
        // SAFETY: the program passes `size` bytes of arguments.
        block.extend(unsafe { bytes(arguments, size) });
        let start = block.as_mut_ptr().cast::<c_void>();
        // SAFETY: the block has room for the header.
        unsafe { start.cast::<NativeHeader>().write_unaligned(NativeHeader { function, has_arguments: size > 0 }) };
        let moved = |place: &*const c_void| {
            let offset = place.addr().wrapping_sub(arguments.addr());
            start.wrapping_byte_add(NATIVE_HEADER_BYTES).wrapping_byte_add(offset).cast_const()
        };
        // SAFETY: the program passes `count` places.
        let mut moved: Vec<_> = unsafe { slice(places, count) }.iter().map(moved).collect();
        call.made(enqueue(Some(run), start, block.len(), if count == 0 { places } else { moved.as_mut_ptr() }))
    };
    let waits = WaitList { count: wait_count, events: wait_list };
    let command = CommandCall { call: "clEnqueueNativeKernel", queue, waits, event };
    let plain = || enqueue(function, arguments, size, places);
    // SAFETY: these are the parameters of the call that the hook makes.
    guard(command.call, plain, |call| unsafe { command.note_bare(CommandRole::Work, hook(call)) })
}
