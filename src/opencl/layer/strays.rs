//! Finds pointers to no allocation, where the device cannot use the host's own memory.

use std::ffi::c_void;

use opencl_sys::*;

use super::start::monitor;
use crate::opencl::calls::{Device, Queue, query, query_one};

/// Checks the pointer of a call that sets an argument. `takes_any` says whether a device takes any pointer that way.
///
/// # Safety
/// `kernel` must be the program's.
pub unsafe fn check_argument(
    call: &'static str,
    kernel: cl_kernel,
    pointer: *const c_void,
    takes_any: fn(Device) -> bool,
) {
    if pointer.is_null() || monitor().allocations().contents(pointer as u64).is_some() {
        return;
    }
    monitor().commands.note_shared_memory();
    // SAFETY: the driver validates the kernel, which keeps its context and devices alive. The answers are handles.
    let is_refused = unsafe {
        let Ok::<cl_context, _>(context) = query_one!(clGetKernelInfo(kernel, CL_KERNEL_CONTEXT)) else { return };
        let Ok(devices) = query!(clGetContextInfo(context, CL_CONTEXT_DEVICES)) else { return };
        !devices.into_iter().any(|device| takes_any(Device::from_raw(device)))
    };
    if is_refused {
        monitor().found_stray_pointer(call);
    }
}

/// Call this for a fill of USM whose pointer is to no allocation.
///
/// # Safety
/// `queue` must be the program's.
pub unsafe fn check_usm_fill(call: &'static str, queue: cl_command_queue) {
    // SAFETY: the program keeps its queue alive during the call.
    if unsafe { Queue::borrow(&queue) }.device().is_ok_and(|device| !device.has_system_usm()) {
        monitor().found_stray_pointer(call);
    }
}
