//! Follows SVM and USM allocations. The hooks for USM are handed out by `extensions`.

use std::ffi::{CStr, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::extensions::{next, refuse};
use super::{callbacks, monitor, quarantine, slice, uses, waits};
use crate::host::checked::{Contents, UsmKind};
use crate::host::cl::{Context, Queue, as_callback, query_one, raw};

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
fn with_room(context: cl_context, size: usize, allocate: impl Fn() -> *mut c_void) -> *mut c_void {
    quarantine::trim(context);
    let pointer = allocate();
    if pointer.is_null() && size > 0 && quarantine::empty(context) { allocate() } else { pointer }
}

unsafe extern "C" fn svm_allocate(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    align: cl_uint,
) -> *mut c_void {
    let pointer = with_room(context, size, || unsafe { raw!(clSVMAlloc(context, flags, size, align)) });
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

/// The memory is not held back, but its bounds must not outlive it.
pub unsafe extern "C" fn svm_free_with_properties(
    context: cl_context,
    properties: *const cl_properties,
    flags: cl_bitfield,
    pointer: *mut c_void,
) -> cl_int {
    type Free = unsafe extern "C" fn(cl_context, *const cl_properties, cl_bitfield, *mut c_void) -> cl_int;
    monitor().allocations().forget(pointer as u64);
    let free = unsafe { next::<Free>(context, c"clSVMFreeWithPropertiesKHR") };
    free.map_or_else(|why| why, |free| unsafe { free(context, properties, flags, pointer) })
}

type FreeAll = unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void);

/// Calls the program's own function, which comes boxed with its data.
unsafe extern "C" fn free_in_callback(
    queue: cl_command_queue,
    count: cl_uint,
    list: *mut *mut c_void,
    boxed: *mut c_void,
) {
    // SAFETY: this is the box from `svm_enqueue_free`, and the driver calls once.
    let (free, data) = *unsafe { Box::from_raw(boxed.cast::<(FreeAll, *mut c_void)>()) };
    as_callback(|| unsafe { free(queue, count, list, data) });
}

unsafe extern "C" fn svm_enqueue_free(
    queue: cl_command_queue,
    count: cl_uint,
    pointers: *mut *mut c_void,
    free: Option<FreeAll>,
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
        if let Some(free) = free {
            callbacks::expect();
            return forward(Some(free_in_callback), Box::into_raw(Box::new((free, data))).cast());
        }
        let Ok(context) = query_one!(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT)) else {
            return forward(free, data);
        };
        // Otherwise a kernel that is enqueued later may still run first.
        let ends_now = Queue::borrow(&queue).is_in_order() && !monitor().user_events.may_hold_back();
        let contents = |pointer| Some((pointer, monitor().allocations().contents(pointer)?.0.clone()));
        let listed: Vec<_> = slice(pointers, count).iter().filter_map(|&pointer| contents(pointer as u64)).collect();
        let result = forward(Some(hold_all), context);
        if result == CL_SUCCESS && ends_now {
            listed.iter().for_each(|(pointer, contents)| monitor().allocations().free_unless_gone(*pointer, contents));
        }
        result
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
                        let pointer = with_room(context, size, ||
                            allocate(context, $($device,)? properties, size, align, status));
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
    unsafe { free_with(c"clMemFreeINTEL", context, pointer, |_| ()) }
}

pub unsafe extern "C" fn usm_blocking_free(context: cl_context, pointer: *mut c_void) -> cl_int {
    let size = monitor().allocations().contents(pointer as u64).map_or(0, |(contents, _)| contents.size());
    let wait = |kind| uses::wait_for(context, pointer as u64..pointer as u64 + size, kind);
    let result = unsafe { free_with(c"clMemBlockingFreeINTEL", context, pointer, wait) };
    waits::waited();
    result
}

unsafe fn free_with(name: &CStr, context: cl_context, pointer: *mut c_void, wait: impl FnOnce(UsmKind)) -> cl_int {
    let free: quarantine::Free = match unsafe { next(context, name) } {
        Ok(free) => free,
        Err(why) => return why,
    };
    let Some(kind) = (unsafe { usm_kind(context, pointer) }) else {
        // It may be SVM, which is for the driver to refuse.
        let result = unsafe { free(context, pointer) };
        if result == CL_SUCCESS {
            monitor().allocations().forget(pointer as u64);
        }
        return result;
    };
    wait(kind);
    let result = unsafe { quarantine::hold(context, pointer, free) };
    quarantine::trim(context);
    result
}

unsafe fn usm_kind(context: cl_context, pointer: *mut c_void) -> Option<UsmKind> {
    type Ask = unsafe extern "C" fn(cl_context, *mut c_void, cl_uint, usize, *mut UsmKind, *mut usize) -> cl_int;
    let mut kind = CL_MEM_TYPE_UNKNOWN_INTEL;
    unsafe {
        let ask: Ask = next(context, c"clGetMemAllocInfoINTEL").ok()?;
        ask(context, pointer, CL_MEM_ALLOC_TYPE_INTEL, size_of::<UsmKind>(), &mut kind, std::ptr::null_mut());
    }
    (kind != CL_MEM_TYPE_UNKNOWN_INTEL).then_some(kind)
}
