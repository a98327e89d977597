//! Marks the program's callbacks, from which it may launch kernels although nothing may be built there.
//!
//! So once a program has a callback, its kernels get their checks when it builds them, not at their first launch.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::{bytes, hook, slice};
use super::origin::{PROGRAMS, ProgramState};
use super::start::monitor;
use super::transfers;
use crate::monitor::guard::{PlainCall, guard};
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
    table.clEnqueueNativeKernel = Some(enqueue_native_kernel);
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

type NativeKernel = unsafe extern "C" fn(*mut c_void);

/// This goes ahead of a native kernel's arguments.
struct NativeHeader {
    function: NativeKernel,
    has_arguments: bool,
}

/// The header has so much room that the arguments keep the alignment of the driver's copy.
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
    unsafe extern "C" fn run(header: *mut c_void) {
        // SAFETY: this is the driver's copy of the block from below, and the program gave the function its arguments.
        call_program(|| unsafe {
            let NativeHeader { function, has_arguments } = header.cast::<NativeHeader>().read_unaligned();
            function(if has_arguments { header.byte_add(NATIVE_HEADER_BYTES) } else { std::ptr::null_mut() });
        });
    }
    let enqueue = |function, arguments, size, places| {
        // SAFETY: this is the program's call, either as it came or with a header ahead of its arguments.
        unsafe {
            raw!(clEnqueueNativeKernel(
                queue, function, arguments, size, count, buffers, places, wait_count, wait_list, event
            ))
        }
    };
    let hook = |call: &PlainCall<'_, cl_int>| {
        // The function may launch a kernel before this call returns, so its writes are noted first.
        // SAFETY: the program passes `count` buffers.
        transfers::native_kernel(unsafe { slice(buffers, count) });
        // What is malformed stays so, for the driver to refuse.
        let is_sound =
            arguments.is_null() == (size == 0) && places.is_null() == (count == 0) && (size > 0 || count == 0);
        let function = match function {
            Some(function) if is_sound => function,
            _ => return call.forward(),
        };
        expect();
        let mut block = vec![0; NATIVE_HEADER_BYTES];
        // SAFETY: the program passes `size` bytes of arguments.
        block.extend(unsafe { bytes(arguments, size) });
        let start = block.as_mut_ptr().cast::<c_void>();
        // SAFETY: the block has room for the header.
        unsafe { start.cast::<NativeHeader>().write_unaligned(NativeHeader { function, has_arguments: size > 0 }) };
        let moved = |place: &*const c_void| {
            let offset = place.addr().wrapping_sub(arguments.addr());
            start.wrapping_byte_add(NATIVE_HEADER_BYTES).wrapping_byte_add(offset).cast_const()
        };
        // SAFETY: the program passes `count` places.
        let mut moved: Vec<_> = unsafe { slice(places, count) }.iter().map(moved).collect();
        call.made(enqueue(Some(run), start, block.len(), if count == 0 { places } else { moved.as_mut_ptr() }))
    };
    guard("clEnqueueNativeKernel", || enqueue(function, arguments, size, places), hook)
}
