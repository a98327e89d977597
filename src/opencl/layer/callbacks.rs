//! Marks the program's callbacks, from which it may launch kernels although nothing may be built there.
//!
//! So once a program has a callback, its kernels get their checks when it builds them, not at their first launch.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, OnceLock};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::origin::ProgramState;
use super::programs::PROGRAMS;
use super::{bytes, monitor, slice};
use crate::host::cl::{as_callback, is_in_callback, raw};
use crate::host::locked;

static HAS_CALLBACKS: AtomicBool = AtomicBool::new(false);

/// A callback that gets one object, and the program's data.
pub type Notify = Option<unsafe extern "C" fn(*mut c_void, *mut c_void)>;

/// To be called last, because the hook for native kernels wraps another.
pub fn install(table: &mut cl_icd_dispatch) {
    table.clSetMemObjectDestructorCallback = Some(set_destructor);
    table.clSetProgramReleaseCallback = Some(set_program_destructor);
    // A loader from before OpenCL 3.0 has no such entry.
    if table.clSetContextDestructorCallback.is_some() {
        table.clSetContextDestructorCallback = Some(set_context_destructor);
    }
    if let Some(inner) = table.clEnqueueNativeKernel.replace(enqueue_native_kernel) {
        ENQUEUE_NATIVE_KERNEL.get_or_init(|| inner);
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
            checked.prepare(monitor());
        }
    }
}

/// What to give the driver in the place of a callback that it calls once at most.
pub fn marked(notify: Notify, data: *mut c_void) -> (Notify, *mut c_void) {
    unsafe extern "C" fn call(object: *mut c_void, boxed: *mut c_void) {
        // SAFETY: this is the box from below.
        let (notify, data) = *unsafe { Box::from_raw(boxed.cast::<(Notify, *mut c_void)>()) };
        if let Some(notify) = notify {
            // SAFETY: the program gave the two together.
            as_callback(|| unsafe { notify(object, data) });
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
    let (notify, data) = marked(notify, data);
    unsafe { raw!(clSetMemObjectDestructorCallback(buffer, notify, data)) }
}

unsafe extern "C" fn set_program_destructor(program: cl_program, notify: Notify, data: *mut c_void) -> cl_int {
    let (notify, data) = marked(notify, data);
    unsafe { raw!(clSetProgramReleaseCallback(program, notify, data)) }
}

unsafe extern "C" fn set_context_destructor(context: cl_context, notify: Notify, data: *mut c_void) -> cl_int {
    let (notify, data) = marked(notify, data);
    unsafe { raw!(clSetContextDestructorCallback(context, notify, data)) }
}

type NativeKernel = unsafe extern "C" fn(*mut c_void);
type EnqueueNativeKernel = unsafe extern "C" fn(
    cl_command_queue,
    Option<NativeKernel>,
    *mut c_void,
    usize,
    cl_uint,
    *const cl_mem,
    *mut *const c_void,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> cl_int;

static ENQUEUE_NATIVE_KERNEL: OnceLock<EnqueueNativeKernel> = OnceLock::new();

/// Goes ahead of a native kernel's arguments, which keep the alignment of the driver's copy.
type NativeHeader = (NativeKernel, bool);
const NATIVE_HEADER_BYTES: usize = 128;

unsafe extern "C" fn enqueue_native_kernel(
    queue: cl_command_queue,
    function: Option<NativeKernel>,
    arguments: *mut c_void,
    size: usize,
    count: cl_uint,
    buffers: *const cl_mem,
    places: *mut *const c_void,
    wait_count: cl_uint,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    unsafe extern "C" fn call(header: *mut c_void) {
        // SAFETY: this is the driver's copy of the block from below.
        unsafe {
            let (function, has_arguments) = header.cast::<NativeHeader>().read_unaligned();
            let arguments = if has_arguments { header.byte_add(NATIVE_HEADER_BYTES) } else { std::ptr::null_mut() };
            as_callback(|| function(arguments));
        }
    }
    let Some(inner) = ENQUEUE_NATIVE_KERNEL.get() else { return CL_INVALID_OPERATION };
    let forward = |function, arguments, size, places| unsafe {
        inner(queue, function, arguments, size, count, buffers, places, wait_count, wait_list, event)
    };
    // What is malformed stays so, for the driver to refuse.
    let is_sound = arguments.is_null() == (size == 0) && places.is_null() == (count == 0) && (size > 0 || count == 0);
    let Some(function) = function.filter(|_| is_sound) else { return forward(function, arguments, size, places) };
    expect();
    let mut block = vec![0; NATIVE_HEADER_BYTES];
    block.extend(unsafe { bytes(arguments, size) });
    let start = block.as_mut_ptr().cast::<c_void>();
    // SAFETY: the block has room for the header.
    unsafe { start.cast::<NativeHeader>().write_unaligned((function, size > 0)) };
    let moved = |place: &*const c_void| {
        let offset = place.addr().wrapping_sub(arguments.addr());
        start.wrapping_byte_add(NATIVE_HEADER_BYTES).wrapping_byte_add(offset).cast_const()
    };
    let mut moved: Vec<_> = unsafe { slice(places, count) }.iter().map(moved).collect();
    forward(Some(call), start, block.len(), if count == 0 { places } else { moved.as_mut_ptr() })
}
