//! Marks the program's callbacks, from which it may launch kernels although nothing may be built there.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::hook;
use super::start::monitor;
use crate::monitor::commands::Order;
use crate::monitor::guard::guard;
use crate::opencl::calls::{as_callback, raw};

/// A callback that gets one object, and the program's data.
pub type Notify = Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clSetMemObjectDestructorCallback = Some(set_destructor);
    table.clSetProgramReleaseCallback = Some(set_program_destructor);
    // A loader from before OpenCL 3.0 has no such entry.
    if table.clSetContextDestructorCallback.is_some() {
        table.clSetContextDestructorCallback = Some(set_context_destructor);
    }
}

/// Runs a callback of the program's, as the plain call of a function of ours that the driver has called.
pub fn call_program(notify: impl Fn()) {
    guard(
        "a callback of the program's",
        || as_callback(&notify),
        |call| {
            // A destructor or a native kernel shows that commands have ended, but not which.
            monitor().note_ended(Order::guess_all);
            call.forward();
        },
    );
}

/// What to give the driver in the place of a callback that it calls once at most.
pub fn marked(notify: Notify, data: *mut c_void) -> (Notify, *mut c_void) {
    unsafe extern "C" fn call(object: *mut c_void, boxed: *mut c_void) {
        // SAFETY: this is the box from below.
        let (notify, data) = *unsafe { Box::from_raw(boxed.cast::<(Notify, *mut c_void)>()) };
        if let Some(notify) = notify {
            // SAFETY: the program gave the two together.
            call_program(|| unsafe { notify(object, data) });
        }
    }
    if notify.is_none() {
        return (notify, data);
    }
    // A call that fails may or may not have called back, so its box is not taken back.
    (Some(call), Box::into_raw(Box::new((notify, data))).cast())
}

unsafe extern "C" fn set_destructor(buffer: cl_mem, notify: Notify, data: *mut c_void) -> cl_int {
    hook!(clSetMemObjectDestructorCallback(buffer, notify, data), |call| {
        let (notify, data) = marked(notify, data);
        // SAFETY: this is the program's call, with a callback that wraps its own.
        call.made(unsafe { raw!(clSetMemObjectDestructorCallback(buffer, notify, data)) })
    })
}

unsafe extern "C" fn set_program_destructor(program: cl_program, notify: Notify, data: *mut c_void) -> cl_int {
    hook!(clSetProgramReleaseCallback(program, notify, data), |call| {
        let (notify, data) = marked(notify, data);
        // SAFETY: this is the program's call, with a callback that wraps its own.
        call.made(unsafe { raw!(clSetProgramReleaseCallback(program, notify, data)) })
    })
}

unsafe extern "C" fn set_context_destructor(context: cl_context, notify: Notify, data: *mut c_void) -> cl_int {
    hook!(clSetContextDestructorCallback(context, notify, data), |call| {
        let (notify, data) = marked(notify, data);
        // SAFETY: this is the program's call, with a callback that wraps its own.
        call.made(unsafe { raw!(clSetContextDestructorCallback(context, notify, data)) })
    })
}
