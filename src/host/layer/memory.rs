//! Follows SVM and USM allocations. The hooks for USM are handed out by `extensions`.

use std::ffi::{CStr, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::extensions::{next, refuse};
use super::{monitor, quarantine, slice, uses, waits};
use crate::host::checked::Contents;
use crate::host::cl::{Context, Queue, query_one, raw};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clSVMAlloc = Some(svm_allocate);
    table.clSVMFree = Some(svm_free);
    table.clEnqueueSVMFree = Some(svm_enqueue_free);
}

/// The host can write to memory that is `shared` with it without any call.
unsafe fn allocated(context: cl_context, pointer: *mut c_void, size: usize, shared: bool) -> *mut c_void {
    if !pointer.is_null() {
        let is_written = shared || !monitor().follows_writes();
        let contents = Contents::new(unsafe { Context::borrow(&context) }, size as u64, is_written);
        monitor().allocations().add(pointer as u64, contents);
    }
    pointer
}

/// What is held back must not make an allocation fail.
fn with_room(context: cl_context, allocate: impl Fn() -> *mut c_void) -> *mut c_void {
    quarantine::trim(context);
    let pointer = allocate();
    if pointer.is_null() && quarantine::empty(context) { allocate() } else { pointer }
}

unsafe extern "C" fn svm_allocate(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    align: cl_uint,
) -> *mut c_void {
    let pointer = with_room(context, || unsafe { raw!(clSVMAlloc(context, flags, size, align)) });
    unsafe { allocated(context, pointer, size, flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0) }
}

unsafe extern "C" fn really_free_svm(context: cl_context, pointer: *mut c_void) -> cl_int {
    unsafe { raw!(clSVMFree(context, pointer)) };
    CL_SUCCESS
}

unsafe extern "C" fn svm_free(context: cl_context, pointer: *mut c_void) {
    unsafe { quarantine::hold(context, pointer, really_free_svm) };
    quarantine::trim(context);
}

unsafe extern "C" fn svm_enqueue_free(
    queue: cl_command_queue,
    count: cl_uint,
    pointers: *mut *mut c_void,
    free: Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>,
    data: *mut c_void,
    wait_count: cl_uint,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    unsafe extern "C" fn hold_all(
        _: cl_command_queue,
        count: cl_uint,
        pointers: *mut *mut c_void,
        context: *mut c_void,
    ) {
        for &pointer in unsafe { slice(pointers, count) } {
            unsafe { quarantine::hold(context, pointer, really_free_svm) };
        }
    }
    unsafe {
        let forward =
            |free, data| raw!(clEnqueueSVMFree(queue, count, pointers, free, data, wait_count, wait_list, event));
        // A function of the program's own either calls `clSVMFree` or keeps the memory.
        let (None, Ok(context)) = (free, query_one!(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT))) else {
            return forward(free, data);
        };
        // Otherwise a kernel that is enqueued later may still run first.
        if Queue::borrow(&queue).is_in_order() && !monitor().may_hold_back() {
            slice(pointers, count).iter().for_each(|&pointer| _ = monitor().allocations().free(pointer as u64));
        }
        forward(Some(hold_all), context)
    }
}

type Properties = *const cl_mem_properties_intel;

/// Defines the hook for an allocating function with the given parameters ahead of the usual ones.
macro_rules! usm_allocate {
    ($hook:ident, $name:literal, shared: $shared:literal $(, $device:ident)?) => {
        pub unsafe extern "C" fn $hook(
            context: cl_context,
            $($device: cl_device_id,)?
            properties: Properties,
            size: usize,
            align: cl_uint,
            status: *mut cl_int,
        ) -> *mut c_void {
            type Allocate =
                unsafe extern "C" fn(cl_context, $($device: cl_device_id,)? Properties, usize, cl_uint, *mut cl_int) -> *mut c_void;
            unsafe {
                match next::<Allocate>(context, $name) {
                    Ok(allocate) => {
                        let pointer = with_room(context, || allocate(context, $($device,)? properties, size, align, status));
                        allocated(context, pointer, size, $shared)
                    }
                    Err(why) => refuse(status, why),
                }
            }
        }
    };
}

usm_allocate!(usm_host, c"clHostMemAllocINTEL", shared: true);
usm_allocate!(usm_device, c"clDeviceMemAllocINTEL", shared: false, device);
usm_allocate!(usm_shared, c"clSharedMemAllocINTEL", shared: true, device);

pub unsafe extern "C" fn usm_free(context: cl_context, pointer: *mut c_void) -> cl_int {
    unsafe { free_with(c"clMemFreeINTEL", context, pointer) }
}

pub unsafe extern "C" fn usm_blocking_free(context: cl_context, pointer: *mut c_void) -> cl_int {
    let size = monitor().allocations().contents(pointer as u64).map_or(0, |(contents, _)| contents.size());
    uses::wait_for(pointer as u64..pointer as u64 + size);
    let result = unsafe { free_with(c"clMemBlockingFreeINTEL", context, pointer) };
    waits::waited();
    result
}

unsafe fn free_with(name: &CStr, context: cl_context, pointer: *mut c_void) -> cl_int {
    let Ok(free) = (unsafe { next(context, name) }) else { return CL_INVALID_CONTEXT };
    let result = unsafe { quarantine::hold(context, pointer, free) };
    quarantine::trim(context);
    result
}
