//! The calls by which a program learns that a kernel has ended.
//!
//! None of them returns before that kernel's findings are written out, so the program may crash or
//! `_exit` in its next statement.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::{monitor, status};
use crate::host::cl::raw;

pub fn install(table: &mut cl_icd_dispatch) {
    /// Hooks a function that has waited if `$blocked`. Only the types that matter are named.
    macro_rules! settle_after {
        ($($name:ident($($parameter:ident: $type:ty),*) -> $result:ty, if $blocked:expr;)*) => {$({
            unsafe extern "C" fn hook($($parameter: $type),*) -> $result {
                let result = unsafe { raw!($name($($parameter),*)) };
                if $blocked {
                    monitor().launches.settle();
                }
                result
            }
            table.$name = Some(hook);
        })*};
    }
    type Handle = *mut c_void;
    type Sizes = *const usize;
    type WaitList = *const cl_event;
    type NewEvent = *mut cl_event;
    settle_after! {
        clFinish(queue: Handle) -> cl_int, if true;
        clWaitForEvents(count: cl_uint, events: WaitList) -> cl_int, if true;
        clEnqueueReadBuffer(
            queue: Handle, buffer: Handle, blocking: cl_bool, offset: usize, size: usize, to: *mut c_void,
            count: cl_uint, after: WaitList, event: NewEvent
        ) -> cl_int, if blocking != CL_FALSE;
        clEnqueueReadBufferRect(
            queue: Handle, buffer: Handle, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
            row: usize, slice: usize, host_row: usize, host_slice: usize, to: *mut c_void,
            count: cl_uint, after: WaitList, event: NewEvent
        ) -> cl_int, if blocking != CL_FALSE;
        clEnqueueReadImage(
            queue: Handle, image: Handle, blocking: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize,
            to: *mut c_void, count: cl_uint, after: WaitList, event: NewEvent
        ) -> cl_int, if blocking != CL_FALSE;
        clEnqueueMapBuffer(
            queue: Handle, buffer: Handle, blocking: cl_bool, flags: cl_map_flags, offset: usize, size: usize,
            count: cl_uint, after: WaitList, event: NewEvent, status: *mut cl_int
        ) -> *mut c_void, if blocking != CL_FALSE;
        clEnqueueMapImage(
            queue: Handle, image: Handle, blocking: cl_bool, flags: cl_map_flags, origin: Sizes, region: Sizes,
            row: *mut usize, slice: *mut usize, count: cl_uint, after: WaitList, event: NewEvent, status: *mut cl_int
        ) -> *mut c_void, if blocking != CL_FALSE;
        clEnqueueSVMMap(
            queue: Handle, blocking: cl_bool, flags: cl_map_flags, pointer: *mut c_void, size: usize,
            count: cl_uint, after: WaitList, event: NewEvent
        ) -> cl_int, if blocking != CL_FALSE;
        clEnqueueSVMMemcpy(
            queue: Handle, blocking: cl_bool, to: *mut c_void, from: *const c_void, size: usize,
            count: cl_uint, after: WaitList, event: NewEvent
        ) -> cl_int, if blocking != CL_FALSE;
    }
    table.clGetEventInfo = Some(event_info);
    table.clSetEventCallback = Some(set_callback);
}

unsafe extern "C" fn event_info(
    event: cl_event,
    name: cl_event_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    let result = unsafe { raw!(clGetEventInfo(event, name, size, value, size_ret)) };
    if name == CL_EVENT_COMMAND_EXECUTION_STATUS {
        monitor().launches.settle_without_blocking(event);
    }
    result
}

type Callback = unsafe extern "C" fn(cl_event, cl_int, *mut c_void);

unsafe extern "C" fn set_callback(
    event: cl_event,
    when: cl_int,
    notify: Option<Callback>,
    data: *mut c_void,
) -> cl_int {
    if let (CL_COMPLETE, Some(notify)) = (when, notify)
        && let Some(launch) = monitor().launches.find(event)
    {
        let (event, data) = (event as usize, data as usize);
        // SAFETY: the launch keeps the event alive until this has run.
        return status(launch.when_reported(move |status| unsafe { notify(event as _, status, data as _) }));
    }
    unsafe { raw!(clSetEventCallback(event, when, notify, data)) }
}
