//! The calls by which a program learns that a kernel has ended, and by which it holds one back.
//!
//! None of the first returns before that kernel's findings are written out, so the program may crash or
//! `_exit` in its next statement.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::{hook, slice, status};
use super::start::monitor;
use super::uses;
use crate::monitor::commands::{Clock, Order};
use crate::monitor::guard::guard;
use crate::opencl::calls::{Event, as_callback};
use crate::opencl::checked::LAUNCHES;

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
    LAUNCHES.settle();
    uses::forget_ended();
}

/// The commands that have ended once an event has this status. A command runs only after all that it follows.
fn ended_by(order: &Order, event: cl_event, status: cl_int) -> Clock {
    if status > CL_RUNNING { Clock::default() } else { order.ended_with(event as usize, status <= CL_COMPLETE) }
}

unsafe extern "C" fn finish(queue: cl_command_queue) -> cl_int {
    hook!(clFinish(queue), |call| {
        let result = call.forward();
        monitor().note_ended(|order| order.commands_of(queue as usize));
        waited();
        result
    })
}

unsafe extern "C" fn wait(count: cl_uint, events: *const cl_event) -> cl_int {
    hook!(clWaitForEvents(count, events), |call| {
        let result = call.forward();
        if matches!(result, CL_INVALID_VALUE | CL_INVALID_EVENT | CL_INVALID_CONTEXT) {
            // The driver has refused the list, and waited for none of it.
            return result;
        }
        // SAFETY: the program passes `count` events.
        for &event in unsafe { slice(events, count) } {
            monitor().note_ended(|order| order.ended_with(event as usize, true));
        }
        waited();
        result
    })
}

unsafe extern "C" fn create_user_event(context: cl_context, status: *mut cl_int) -> cl_event {
    hook!(clCreateUserEvent(context, status), |call| {
        let event = call.forward();
        if !event.is_null() {
            monitor().user_events.created();
        }
        event
    })
}

unsafe extern "C" fn set_user_event(event: cl_event, status: cl_int) -> cl_int {
    hook!(clSetUserEventStatus(event, status), |call| {
        let mut result = CL_SUCCESS;
        monitor().note_user_event(status < CL_COMPLETE);
        monitor().user_events.set(status < CL_COMPLETE, || {
            result = call.forward();
            result == CL_SUCCESS
        });
        monitor().judge_commands();
        result
    })
}

unsafe extern "C" fn event_info(
    event: cl_event,
    name: cl_event_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    hook!(clGetEventInfo(event, name, size, value, size_ret), |call| {
        let result = call.forward();
        if name == CL_EVENT_COMMAND_EXECUTION_STATUS {
            // SAFETY: a query that succeeds has put the status at any place that it was given.
            if let Some(&status) = unsafe { value.cast::<cl_int>().as_ref() }.filter(|_| result == CL_SUCCESS) {
                monitor().note_ended(|order| ended_by(order, event, status));
            }
            LAUNCHES.settle_without_blocking(event);
        }
        result
    })
}

/// This query succeeds only for a command that is complete.
unsafe extern "C" fn profiling_info(
    event: cl_event,
    name: cl_profiling_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    hook!(clGetEventProfilingInfo(event, name, size, value, size_ret), |call| {
        let result = call.forward();
        if result == CL_SUCCESS {
            monitor().note_ended(|order| ended_by(order, event, CL_COMPLETE));
        }
        LAUNCHES.settle_without_blocking(event);
        result
    })
}

type Callback = unsafe extern "C" fn(cl_event, cl_int, *mut c_void);

unsafe extern "C" fn set_callback(
    event: cl_event,
    when: cl_int,
    notify: Option<Callback>,
    data: *mut c_void,
) -> cl_int {
    hook!(clSetEventCallback(event, when, notify, data), |call| {
        let Some(notify) = notify else { return call.forward() };
        let handle = event as usize;
        let data = data as usize;
        // The program may release the event before it is called back.
        let ended = ended_by(&monitor().commands.order(), event, when);
        let then = move |status| {
            // SAFETY: the driver, or else the launch, keeps the event alive until this has run.
            let plain = || as_callback(|| unsafe { notify(handle as _, status, data as _) });
            guard("a callback of the program's", plain, |call| {
                monitor().note_ended(|_| ended.clone());
                // Any event may be one that follows a kernel, and a callback must wait for none.
                LAUNCHES.settle_without_blocking(std::ptr::null_mut());
                call.forward();
            });
        };
        call.made(status(match LAUNCHES.find(event) {
            Some(launch) if when == CL_COMPLETE => launch.when_reported(then),
            // SAFETY: the program keeps its event alive during the call.
            _ => unsafe { Event::borrow(&event) }.when(when, then),
        }))
    })
}
