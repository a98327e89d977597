//! The calls that free SVM and USM. Each is checked, and then hands its memory to the quarantine.

use std::ffi::{CStr, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::commands::{CommandCall, WaitList};
use super::ffi::{hook, slice};
use super::lookup::{next, printed};
use super::quarantine::{self, Free};
use super::start::monitor;
use super::{callbacks, loaders, uses, waits};
use crate::monitor::commands::{CommandRole, Order};
use crate::monitor::guard::{PlainCall, guard, guard_own};
use crate::monitor::{ContextId, FreedAllocation, Freeing, HostCall, Owned};
use crate::opencl::calls::{Queue, is_in_callback, query_one, raw};
use crate::opencl::checked::UsmKind;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clSVMFree = Some(svm_free);
    table.clEnqueueSVMFree = Some(svm_enqueue_free);
}

fn begin(call: &HostCall, context: cl_context, pointer: *mut c_void) -> Freeing {
    loaders::load_layer_everywhere();
    let freeing = monitor().begin_free(call, ContextId(context as usize), pointer as u64);
    if freeing != Freeing::Faulty {
        no_longer_leaks(pointer);
    }
    freeing
}

fn no_longer_leaks(pointer: *mut c_void) {
    if let Some(mut leaks) = monitor().leaks() {
        leaks.release(Owned::Allocation(pointer as u64));
    }
}

/// Checks a free that waits for no command.
fn check_immediate(free: &HostCall, address: u64, size: u64) {
    // A driver may call a buffer's destructor before it marks the buffer's last command complete.
    let is_in_use = || !is_in_callback() && uses::is_any_under_way(address..address + size);
    monitor().check_free(free, address, size, is_in_use);
}

unsafe extern "C" fn svm_free(context: cl_context, pointer: *mut c_void) {
    hook!(clSVMFree(context, pointer), |call| {
        let free = monitor().host_call("clSVMFree");
        match begin(&free, context, pointer) {
            Freeing::Faulty => return call.made(()),
            Freeing::Live(size) => check_immediate(&free, pointer as u64, size),
            Freeing::Unknown => {}
        }
        // SAFETY: the program has asked for this free.
        unsafe { quarantine::hold(context, pointer, Free::Svm) };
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
        no_longer_leaks(pointer);
        monitor().allocations().forget(pointer as u64);
        let result = call.forward();
        // Its flags may have asked it to wait.
        monitor().note_ended(Order::guess_all);
        waits::waited();
        result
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

/// An enqueued free, between its call and its turn.
struct EnqueuedFree {
    call: HostCall,
    context: cl_context,
    /// The program's list without the pointers that have been reported.
    pointers: Vec<*mut c_void>,
    /// The allocations whose verdict waits for its turn, since a user event may hold it back until their commands have ended.
    undecided: Vec<FreedAllocation>,
}

/// Takes the place of the driver's own frees when an enqueued free runs.
unsafe extern "C" fn hold_all(_: cl_command_queue, _: cl_uint, _: *mut *mut c_void, boxed: *mut c_void) {
    // SAFETY: this is the box from `svm_enqueue_free`, and the driver calls once.
    let free = unsafe { Box::from_raw(boxed.cast::<EnqueuedFree>()) };
    guard_own("an enqueued free", || {
        for freed in &free.undecided {
            monitor().check_enqueued_free(&free.call, freed);
        }
    });
    for &pointer in &free.pointers {
        hook!(clSVMFree(free.context, pointer), |call| {
            // SAFETY: the program has asked for this free.
            unsafe { quarantine::hold(free.context, pointer, Free::Svm) };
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
    let waits = WaitList { count: wait_count, events: wait_list };
    let command = CommandCall { call: "clEnqueueSVMFree", queue, waits, event };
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
        // SAFETY: the program keeps its queue alive during the call.
        let is_in_order = unsafe { Queue::borrow(&queue) }.is_in_order();
        let may_be_held_back = monitor().user_events.may_hold_back();
        // The memory counts as freed from now on, unless a kernel that is enqueued later may still run first.
        let ends_now = is_in_order && !may_be_held_back;
        // SAFETY: these are the parameters of the program's call.
        let after = unsafe { command.predecessors() };
        let mut free = EnqueuedFree {
            call: monitor().host_call(command.call),
            context,
            pointers: Vec::new(),
            undecided: Vec::new(),
        };
        let mut live = Vec::new();
        // SAFETY: the program passes `count` pointers.
        for &pointer in unsafe { slice(pointers, count) } {
            let address = pointer as u64;
            match begin(&free.call, context, pointer) {
                Freeing::Faulty => continue,
                Freeing::Live(size) => {
                    live.extend(monitor().allocations().contents(address).map(|(it, _)| (address, it.clone())));
                    let freed = monitor().plan_enqueued_free(address, size, &after);
                    if may_be_held_back {
                        free.undecided.push(freed);
                    } else {
                        monitor().check_enqueued_free(&free.call, &freed);
                    }
                }
                Freeing::Unknown => {}
            }
            free.pointers.push(pointer);
        }
        let boxed = Box::into_raw(Box::new(free));
        let result = call.made(enqueue(Some(hold_all), boxed.cast()));
        for (address, contents) in &live {
            if result != CL_SUCCESS {
                monitor().allocations().history_mut(*address).freed = None;
            } else if ends_now {
                monitor().allocations().free_unless_gone(*address, contents);
            }
        }
        if result != CL_SUCCESS {
            // SAFETY: the driver has refused the command, so it will not call back.
            drop(unsafe { Box::from_raw(boxed) });
        }
        result
    };
    // SAFETY: these are the parameters of the call that the hook makes.
    guard(command.call, || enqueue(free, data), |call| unsafe { command.note_bare(CommandRole::Work, hook(call)) })
}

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
                    Ok(free) => unsafe { free_usm(call, printed($name), free, context, pointer, $blocks) },
                    Err(why) => why,
                };
                if $blocks {
                    // A driver may wait for any command.
                    monitor().note_ended(Order::guess_all);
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
/// The program must have called `function` with this context and this pointer.
unsafe fn free_usm(
    call: &PlainCall<'_, cl_int>,
    name: &'static str,
    function: quarantine::FreeUsm,
    context: cl_context,
    pointer: *mut c_void,
    blocks: bool,
) -> cl_int {
    let address = pointer as u64;
    let free = monitor().host_call(name);
    let size = match begin(&free, context, pointer) {
        Freeing::Faulty => return call.made(CL_INVALID_VALUE),
        Freeing::Live(size) => size,
        Freeing::Unknown => 0,
    };
    // SAFETY: the context is the program's.
    let Some(kind) = (unsafe { usm_kind(context, pointer) }) else {
        // The pointer may be SVM, which is for the driver to refuse.
        let result = call.forward();
        if result == CL_SUCCESS {
            monitor().allocations().forget(address);
        } else if size > 0 {
            monitor().allocations().history_mut(address).freed = None;
        }
        return result;
    };
    if !blocks {
        check_immediate(&free, address, size);
    } else if !is_in_callback() {
        // In a callback, the command may be waiting for this very thread. The quarantine keeps its memory meanwhile.
        uses::wait_for(context, address..address + size, kind);
    }
    // SAFETY: the program has asked for this free.
    let result = call.made(unsafe { quarantine::hold(context, pointer, Free::Usm(function)) });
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
