//! Follows SVM and USM from its allocation, and gives it a red zone. The hooks for USM are handed out by `extensions`.

use std::ffi::{CStr, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::hook;
use super::lookup::{next, printed, refuse};
use super::start::monitor;
use super::{buffers, loaders, quarantine};
use crate::abi::Kind;
use crate::monitor::guard::{PlainCall, guard};
use crate::monitor::{Contents, ContextId, Owned};
use crate::opencl::calls::raw;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clSVMAlloc = Some(svm_allocate);
}

struct Request {
    call: &'static str,
    context: cl_context,
    size: usize,
    /// Whether the host can write to the memory without any call.
    is_shared: bool,
    /// Whether the driver may be asked for more bytes.
    may_grow: bool,
}

/// `allocate` makes the program's call with a size of ours.
fn allocate_and_follow(request: Request, allocate: impl Fn(usize) -> *mut c_void) -> *mut c_void {
    let Request { call, context, size, is_shared, may_grow } = request;
    loaders::load_layer_everywhere();
    quarantine::trim(context);
    let wants_red_zone = may_grow && monitor().reports(&Kind::BUFFER_OVERFLOW);
    let mut red_zone = if wants_red_zone { monitor().allocations().red_zone_for(size as u64) } else { 0 };
    let mut pointer = allocate(size + red_zone as usize);
    // Neither the red zone nor what is held back may make an allocation fail.
    if pointer.is_null() && size > 0 && (quarantine::empty(context) || red_zone > 0) {
        red_zone = 0;
        pointer = allocate(size);
    }
    if pointer.is_null() {
        return pointer;
    }
    let address = pointer as u64;
    let call = monitor().host_call(call);
    if let Some(mut leaks) = monitor().leaks() {
        leaks.add(Owned::Allocation(address), size as u64, call.clone());
    }
    if monitor().holds_frees() {
        monitor().commands.follow();
    }
    let is_written = is_shared || !monitor().follows_writes();
    let contents = Contents::new(ContextId(context as usize), size as u64, is_written);
    let mut allocations = monitor().allocations();
    allocations.add(address, contents);
    allocations.set_red_zone(address, red_zone);
    allocations.history_mut(address).allocated = Some(call);
    pointer
}

unsafe extern "C" fn svm_allocate(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    align: cl_uint,
) -> *mut c_void {
    hook!(clSVMAlloc(context, flags, size, align), |call| {
        // SAFETY: this is the program's call, with a size that is at least its own.
        let allocate = |size| call.made(unsafe { raw!(clSVMAlloc(context, flags, size, align)) });
        let is_fine = flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0;
        let request = Request { call: "clSVMAlloc", context, size, is_shared: is_fine, may_grow: true };
        let pointer = allocate_and_follow(request, allocate);
        if flags & CL_MEM_SVM_ATOMICS != 0 && !pointer.is_null() {
            monitor().commands.note_unseen_waits("the program may wait through atomics in SVM");
        }
        monitor().allocations().limit(pointer as u64, |limits| {
            limits.permission = buffers::permission_of(flags);
            limits.is_coarse = !is_fine;
        });
        pointer
    })
}

type Properties = *const cl_mem_properties_intel;

/// Any other property may tie the size to memory that exists already.
///
/// # Safety
/// The list must be null, or pairs of a name and a value that end with a 0.
unsafe fn has_only_flags(properties: Properties) -> bool {
    // SAFETY: the caller promises a first word, and two more after one that is not 0.
    unsafe {
        let Some(&first) = properties.as_ref() else { return true };
        first == 0 || (first == CL_MEM_ALLOC_FLAGS_INTEL && *properties.add(2) == 0)
    }
}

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
            // SAFETY: the function has the hook's own type, and gets the program's arguments with at least its size.
            let allocate = |size| unsafe {
                match next::<Allocate>(context, $name) {
                    Ok(allocate) => allocate(context, $($device,)? properties, size, align, status),
                    Err(why) => refuse(status, why),
                }
            };
            guard(printed($name), || allocate(size), |call| {
                // SAFETY: the list is the program's.
                let may_grow = unsafe { has_only_flags(properties) };
                if $shared {
                    monitor().commands.note_shared_memory();
                }
                let request = Request { call: printed($name), context, size, is_shared: $shared, may_grow };
                allocate_and_follow(request, |size| call.made(allocate(size)))
            })
        }
    };
}

usm_allocate!(usm_host, c"clHostMemAllocINTEL", shared: true);
usm_allocate!(usm_device, c"clDeviceMemAllocINTEL", shared: false, device);
usm_allocate!(usm_shared, c"clSharedMemAllocINTEL", shared: true, device);

/// Answers as if there were no red zones.
pub unsafe extern "C" fn usm_info(
    context: cl_context,
    pointer: *const c_void,
    name: cl_uint,
    room: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    const NAME: &CStr = c"clGetMemAllocInfoINTEL";
    static NO_USM: u8 = 0;
    type Ask = unsafe extern "C" fn(cl_context, *const c_void, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    // SAFETY: the function has the hook's own type, and only looks the pointer up.
    let ask = |pointer| unsafe {
        next::<Ask>(context, NAME).map_or_else(|why| why, |ask| ask(context, pointer, name, room, value, size_ret))
    };
    let hook = |call: &PlainCall<'_, cl_int>| {
        if monitor().allocations().with_red_zone_at(pointer as u64).is_some() {
            return call.made(ask((&raw const NO_USM).cast()));
        }
        let result = call.forward();
        if result == CL_SUCCESS
            && name == CL_MEM_ALLOC_SIZE_INTEL
            && !value.is_null()
            && let Some((contents, offset)) = monitor().allocations().contents(pointer as u64)
            && offset < contents.size()
        {
            let size = value.cast::<usize>();
            // SAFETY: the driver has just written a size there.
            unsafe { size.write_unaligned(size.read_unaligned().min(contents.size() as usize)) };
        }
        result
    };
    guard(printed(NAME), || ask(pointer), hook)
}
