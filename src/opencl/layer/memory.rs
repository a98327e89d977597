//! Follows SVM and USM from its allocation. The hooks for USM are handed out by `extensions`.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::hook;
use super::lookup::{next, printed, refuse};
use super::start::monitor;
use super::{buffers, quarantine, uses};
use crate::monitor::guard::guard;
use crate::monitor::{Contents, ContextId, Owned};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clSVMAlloc = Some(svm_allocate);
}

/// The host can write to memory that is `shared` with it without any call.
fn allocated(name: &'static str, context: cl_context, pointer: *mut c_void, size: usize, shared: bool) -> *mut c_void {
    if pointer.is_null() {
        return pointer;
    }
    let address = pointer as u64;
    let call = monitor().host_call(name);
    if let Some(mut leaks) = monitor().leaks() {
        leaks.add(Owned::Allocation(address), size as u64, call.clone());
    }
    if monitor().holds_frees() {
        monitor().commands.follow();
    }
    let is_written = shared || !monitor().follows_writes();
    let contents = Contents::new(ContextId(context as usize), size as u64, is_written);
    let mut allocations = monitor().allocations();
    allocations.add(address, contents);
    allocations.history_mut(address).allocated = Some(call);
    pointer
}

/// Allocates, and tries again without the quarantine: what is held back must not make an allocation fail.
fn with_room(context: cl_context, size: usize, allocate: impl Fn() -> *mut c_void) -> *mut c_void {
    quarantine::trim(context);
    let pointer = allocate();
    if pointer.is_null() && size > 0 && quarantine::empty(context) { allocate() } else { pointer }
}

unsafe extern "C" fn svm_allocate(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    align: cl_uint,
) -> *mut c_void {
    hook!(clSVMAlloc(context, flags, size, align), |call| {
        let pointer = with_room(context, size, || call.forward());
        let is_fine = flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0;
        allocated("clSVMAlloc", context, pointer, size, is_fine);
        monitor().allocations().limit(pointer as u64, |limits| {
            limits.permission = buffers::permission_of(flags);
            limits.is_coarse = !is_fine;
        });
        pointer
    })
}

type Properties = *const cl_mem_properties_intel;

/// Defines the hook for an allocating function with the given parameters ahead of the usual ones.
macro_rules! usm_allocate {
    ($hook:ident, $name:literal, shared: $shared:literal $(, $device:ident)?) => {
        pub unsafe extern "C" fn $hook(
            context: cl_context,
            $($device: cl_device_id,)?
            properties: Properties,
            size: usize,
            align: cl_uint,
            status: *mut cl_int,
        ) -> *mut c_void {
            type Allocate =
                unsafe extern "C" fn(cl_context, $($device: cl_device_id,)? Properties, usize, cl_uint, *mut cl_int) -> *mut c_void;
            // SAFETY: the function has the hook's own type, and gets the program's arguments.
            let plain = || unsafe {
                match next::<Allocate>(context, $name) {
                    Ok(allocate) => allocate(context, $($device,)? properties, size, align, status),
                    Err(why) => refuse(status, why),
                }
            };
            guard(printed($name), plain, |call| {
                uses::start();
                allocated(printed($name), context, with_room(context, size, || call.forward()), size, $shared)
            })
        }
    };
}

usm_allocate!(usm_host, c"clHostMemAllocINTEL", shared: true);
usm_allocate!(usm_device, c"clDeviceMemAllocINTEL", shared: false, device);
usm_allocate!(usm_shared, c"clSharedMemAllocINTEL", shared: true, device);
