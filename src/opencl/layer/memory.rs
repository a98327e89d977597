//! Follows SVM and USM allocations. The hooks for USM are handed out by `extensions`.

use std::ffi::{CStr, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::{hook, slice};
use super::lookup::{next, printed, refuse};
use super::start::monitor;
use super::{callbacks, quarantine, uses, waits};
use crate::monitor::guard::{PlainCall, guard};
use crate::monitor::{Contents, ContextId};
use crate::opencl::calls::{Queue, query_one, raw};
use crate::opencl::checked::UsmKind;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clSVMAlloc = Some(svm_allocate);
    table.clSVMFree = Some(svm_free);
    table.clEnqueueSVMFree = Some(svm_enqueue_free);
}

/// The host can write to memory that is `shared` with it without any call.
fn allocated(context: cl_context, pointer: *mut c_void, size: usize, shared: bool) -> *mut c_void {
    if !pointer.is_null() {
        let is_written = shared || !monitor().follows_writes();
        let contents = Contents::new(ContextId(context as usize), size as u64, is_written);
        monitor().allocations().add(pointer as u64, contents);
    }
    pointer
}

/// Allocates, and tries again without the quarantine: what is held back must not make an allocation fail.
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
    hook!(clSVMAlloc(context, flags, size, align), |call| {
        let pointer = with_room(context, size, || call.forward());
        allocated(context, pointer, size, flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0)
    })
}

unsafe extern "C" fn svm_free(context: cl_context, pointer: *mut c_void) {
    hook!(clSVMFree(context, pointer), |call| {
        // SAFETY: the program has asked for this free.
        unsafe { quarantine::hold(context, pointer, quarantine::Free::Svm) };
        call.made(());
        quarantine::trim(context);
    });
}

/// The memory is not held back, but its bounds must not outlive it.
pub unsafe extern "C" fn svm_free_with_properties(
    context: cl_context,
    properties: *const cl_properties,
    flags: cl_bitfield,
    pointer: *mut c_void,
) -> cl_int {
    const NAME: &CStr = c"clSVMFreeWithPropertiesKHR";
    type Free = unsafe extern "C" fn(cl_context, *const cl_properties, cl_bitfield, *mut c_void) -> cl_int;
    // SAFETY: the function has the hook's own type, and gets the program's arguments.
    let plain = || unsafe {
        next::<Free>(context, NAME).map_or_else(|why| why, |free| free(context, properties, flags, pointer))
    };
    guard(printed(NAME), plain, |call| {
        monitor().allocations().forget(pointer as u64);
        call.forward()
    })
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
    // SAFETY: the program gave the two together.
    callbacks::call_program(|| unsafe { free(queue, count, list, data) });
}

/// Takes the place of the driver's own frees when an enqueued free runs.
unsafe extern "C" fn hold_all(_: cl_command_queue, count: cl_uint, list: *mut *mut c_void, context: *mut c_void) {
    // SAFETY: the driver passes its copy of the program's list.
    for &pointer in unsafe { slice(list, count) } {
        hook!(clSVMFree(context, pointer), |call| {
            // SAFETY: the program has asked for this free.
            unsafe { quarantine::hold(context, pointer, quarantine::Free::Svm) };
            call.made(());
        });
    }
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
    let enqueue = |free, data| {
        // SAFETY: this is the program's call, with its own function and data or with a pair of ours.
        unsafe { raw!(clEnqueueSVMFree(queue, count, pointers, free, data, wait_count, wait_list, event)) }
    };
    let hook = |call: &PlainCall<'_, cl_int>| {
        // A function of the program's own either calls `clSVMFree` or keeps the memory.
        if let Some(free) = free {
            return call.made(enqueue(Some(free_in_callback), Box::into_raw(Box::new((free, data))).cast()));
        }
        // SAFETY: the driver validates the queue, and the answer is a handle.
        let Ok(context) = (unsafe { query_one!(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT)) }) else {
            return call.forward();
        };
        // The memory counts as freed from now on, unless a kernel that is enqueued later may still run first.
        // SAFETY: the program keeps its queue alive during the call.
        let ends_now = unsafe { Queue::borrow(&queue) }.is_in_order() && !monitor().user_events.may_hold_back();
        let contents = |pointer| Some((pointer, monitor().allocations().contents(pointer)?.0.clone()));
        // SAFETY: the program passes `count` pointers.
        let listed: Vec<_> =
            unsafe { slice(pointers, count) }.iter().filter_map(|&pointer| contents(pointer as u64)).collect();
        let result = call.made(enqueue(Some(hold_all), context));
        if result == CL_SUCCESS && ends_now {
            for (pointer, contents) in &listed {
                monitor().allocations().free_unless_gone(*pointer, contents);
            }
        }
        result
    };
    guard("clEnqueueSVMFree", || enqueue(free, data), hook)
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
            // SAFETY: the function has the hook's own type, and gets the program's arguments.
            let plain = || unsafe {
                match next::<Allocate>(context, $name) {
                    Ok(allocate) => allocate(context, $($device,)? properties, size, align, status),
                    Err(why) => refuse(status, why),
                }
            };
            guard(printed($name), plain, |call| {
                allocated(context, with_room(context, size, || call.forward()), size, $shared)
            })
        }
    };
}

usm_allocate!(usm_host, c"clHostMemAllocINTEL", shared: true);
usm_allocate!(usm_device, c"clDeviceMemAllocINTEL", shared: false, device);
usm_allocate!(usm_shared, c"clSharedMemAllocINTEL", shared: true, device);

/// Defines the hook for a function that frees USM.
macro_rules! usm_free {
    ($hook:ident, $name:literal, blocks: $blocks:literal) => {
        pub unsafe extern "C" fn $hook(context: cl_context, pointer: *mut c_void) -> cl_int {
            // SAFETY: both functions that free USM have this type.
            let find = || unsafe { next::<quarantine::FreeUsm>(context, $name) };
            // SAFETY: this is the very call that the program has made.
            let plain = || find().map_or_else(|why| why, |free| unsafe { free(context, pointer) });
            guard(printed($name), plain, |call| {
                let result = match find() {
                    // SAFETY: `free` is the function that the program has called.
                    Ok(free) => unsafe { free_usm(call, free, context, pointer, $blocks) },
                    Err(why) => why,
                };
                if $blocks {
                    waits::waited();
                }
                result
            })
        }
    };
}

usm_free!(usm_free, c"clMemFreeINTEL", blocks: false);
usm_free!(usm_blocking_free, c"clMemBlockingFreeINTEL", blocks: true);

/// # Safety
/// The program must have called `free` with this context and this pointer.
unsafe fn free_usm(
    call: &PlainCall<'_, cl_int>,
    free: quarantine::FreeUsm,
    context: cl_context,
    pointer: *mut c_void,
    blocks: bool,
) -> cl_int {
    let address = pointer as u64;
    // SAFETY: the context is the program's.
    let Some(kind) = (unsafe { usm_kind(context, pointer) }) else {
        // The pointer may be SVM, which is for the driver to refuse.
        let result = call.forward();
        if result == CL_SUCCESS {
            monitor().allocations().forget(address);
        }
        return result;
    };
    if blocks {
        let size = monitor().allocations().contents(address).map_or(0, |(contents, _)| contents.size());
        uses::wait_for(context, address..address + size, kind);
    }
    // SAFETY: the program has asked for this free.
    let result = call.made(unsafe { quarantine::hold(context, pointer, quarantine::Free::Usm(free)) });
    quarantine::trim(context);
    result
}

/// # Safety
/// `context` must be the program's.
unsafe fn usm_kind(context: cl_context, pointer: *mut c_void) -> Option<UsmKind> {
    type Ask = unsafe extern "C" fn(cl_context, *mut c_void, cl_uint, usize, *mut UsmKind, *mut usize) -> cl_int;
    let mut kind = CL_MEM_TYPE_UNKNOWN_INTEL;
    // SAFETY: `Ask` is the type of that function, which only looks the pointer up, and `kind` has the size given.
    unsafe {
        let ask: Ask = next(context, c"clGetMemAllocInfoINTEL").ok()?;
        ask(context, pointer, CL_MEM_ALLOC_TYPE_INTEL, size_of::<UsmKind>(), &mut kind, std::ptr::null_mut());
    }
    (kind != CL_MEM_TYPE_UNKNOWN_INTEL).then_some(kind)
}
