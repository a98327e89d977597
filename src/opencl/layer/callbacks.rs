//! Marks the program's callbacks, from which it may launch kernels although nothing may be built there.
//!
//! So once a program has a callback, its kernels get their checks when it builds them, not at their first launch.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::hook;
use super::origin::{PROGRAMS, ProgramState};
use super::start::monitor;
use crate::monitor::guard::guard;
use crate::opencl::calls::{as_callback, is_in_callback, raw};
use crate::system::locked;

static HAS_CALLBACKS: AtomicBool = AtomicBool::new(false);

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

/// Call this before the driver gets a callback, which may come at once.
pub fn expect() {
    static PREPARED: Once = Once::new();
    HAS_CALLBACKS.store(true, Ordering::SeqCst);
    if !is_in_callback() {
        PREPARED.call_once(|| {
            for state in PROGRAMS.all() {
                prepare(&state);
            }
        });
    }
}

/// Builds a program's checks now, if a callback may need them.
pub fn prepare(program: &Mutex<ProgramState>) {
    if HAS_CALLBACKS.load(Ordering::SeqCst) && !is_in_callback() {
        let executables = locked(program).executables();
        for checked in executables.values().flatten() {
            checked.build_ahead(monitor());
        }
    }
}

/// Runs a callback of the program's, as the plain call of a function of ours that the driver has called.
pub fn call_program(notify: impl Fn()) {
    guard("a callback of the program's", || as_callback(&notify), |call| call.forward());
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
    expect();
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
