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
    table.clFinish = Some(finish);
    table.clWaitForEvents = Some(wait);
    table.clGetEventInfo = Some(event_info);
    table.clSetEventCallback = Some(set_callback);
}

/// A command that blocked has waited for those ahead of it, too.
pub fn after_command(blocking: cl_bool) {
    if blocking != CL_FALSE {
        monitor().launches.settle();
    }
}

unsafe extern "C" fn finish(queue: cl_command_queue) -> cl_int {
    let result = unsafe { raw!(clFinish(queue)) };
    monitor().launches.settle();
    result
}

unsafe extern "C" fn wait(count: cl_uint, events: *const cl_event) -> cl_int {
    let result = unsafe { raw!(clWaitForEvents(count, events)) };
    monitor().launches.settle();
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
