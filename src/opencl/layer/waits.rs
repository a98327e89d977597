//! The calls by which a program learns that a kernel has ended, and by which it holds one back.
//!
//! None of the first returns before that kernel's findings are written out, so the program may crash or
//! `_exit` in its next statement.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::{callbacks, monitor, status, uses};
use crate::host::cl::{Event, as_callback, raw};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateUserEvent = Some(create_user_event);
    table.clSetUserEventStatus = Some(set_user_event);
    table.clFinish = Some(finish);
    table.clWaitForEvents = Some(wait);
    table.clGetEventInfo = Some(event_info);
    table.clGetEventProfilingInfo = Some(profiling_info);
    table.clSetEventCallback = Some(set_callback);
}

pub fn waited() {
    monitor().launches.settle();
    uses::forget_ended();
}

/// A command that blocked may have waited for those ahead of it, too.
pub fn after_command(blocking: cl_bool) {
    if blocking != CL_FALSE {
        waited();
    }
}

unsafe extern "C" fn finish(queue: cl_command_queue) -> cl_int {
    let result = unsafe { raw!(clFinish(queue)) };
    waited();
    result
}

unsafe extern "C" fn wait(count: cl_uint, events: *const cl_event) -> cl_int {
    let result = unsafe { raw!(clWaitForEvents(count, events)) };
    waited();
    result
}

unsafe extern "C" fn create_user_event(context: cl_context, status: *mut cl_int) -> cl_event {
    let event = unsafe { raw!(clCreateUserEvent(context, status)) };
    if !event.is_null() {
        monitor().user_events.created();
    }
    event
}

unsafe extern "C" fn set_user_event(event: cl_event, status: cl_int) -> cl_int {
    let mut result = CL_SUCCESS;
    monitor().user_events.set(status < CL_COMPLETE, || {
        result = unsafe { raw!(clSetUserEventStatus(event, status)) };
        result == CL_SUCCESS
    });
    result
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

/// It succeeds only for a command that is complete.
unsafe extern "C" fn profiling_info(
    event: cl_event,
    name: cl_profiling_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    let result = unsafe { raw!(clGetEventProfilingInfo(event, name, size, value, size_ret)) };
    monitor().launches.settle_without_blocking(event);
    result
}

type Callback = unsafe extern "C" fn(cl_event, cl_int, *mut c_void);

unsafe extern "C" fn set_callback(
    event: cl_event,
    when: cl_int,
    notify: Option<Callback>,
    data: *mut c_void,
) -> cl_int {
    let Some(notify) = notify else { return unsafe { raw!(clSetEventCallback(event, when, None, data)) } };
    callbacks::expect();
    let (handle, data) = (event as usize, data as usize);
    let then = move |status| {
        // Any event may be one that follows a kernel.
        monitor().launches.settle_without_blocking(std::ptr::null_mut());
        // SAFETY: the driver, or else the launch, keeps the event alive until this has run.
        as_callback(|| unsafe { notify(handle as _, status, data as _) });
    };
    status(match monitor().launches.find(event) {
        Some(launch) if when == CL_COMPLETE => launch.when_reported(then),
        _ => unsafe { Event::borrow(&event) }.when(when, then),
    })
}
