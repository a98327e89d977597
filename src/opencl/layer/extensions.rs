//! Hooks the functions that a program gets by name from its platform, past the dispatch table.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::commands::{CommandCall, WaitList};
use super::ffi::{hook, slice};
use super::lookup::{next, next_of, printed, refuse};
use super::origin::{WhyUnchecked, executables_of};
use super::start::monitor;
use super::transfer::{Action, Memory, Span, Transfer};
use super::{buffers, frees, kernels, memory, new_buffers, programs, spans, strays};
use crate::monitor::ByteRanges;
use crate::monitor::commands::CommandRole;
use crate::monitor::guard::guard;
use crate::opencl::calls::{Device, PointerSetter, Queue};

/// Parts of the names of commands that write to no memory whose writes are followed. Any other may.
const HARMLESS_COMMANDS: [&str; 7] =
    ["Acquire", "Release", "Migrate", "Advise", "Semaphores", "Mipmap", "CommandBuffer"];

pub fn install(table: &mut cl_icd_dispatch) {
    table.clGetExtensionFunctionAddress = Some(address);
    table.clGetExtensionFunctionAddressForPlatform = Some(address_for_platform);
}

unsafe extern "C" fn address(name: *const c_char) -> *mut c_void {
    hook!(clGetExtensionFunctionAddress(name), |call| {
        // SAFETY: the driver has found a function only if the name is a C string.
        unsafe { hooked(call.forward(), name) }
    })
}

unsafe extern "C" fn address_for_platform(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
    hook!(clGetExtensionFunctionAddressForPlatform(platform, name), |call| {
        // SAFETY: the driver has found a function only if the name is a C string.
        unsafe { hooked(call.forward(), name) }
    })
}

/// # Safety
/// `name` must be a C string, unless `found` is null.
unsafe fn hooked(found: *mut c_void, name: *const c_char) -> *mut c_void {
    if found.is_null() {
        return found;
    }
    // SAFETY: the caller promises a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"clHostMemAllocINTEL" => memory::usm_host as _,
        b"clDeviceMemAllocINTEL" => memory::usm_device as _,
        b"clSharedMemAllocINTEL" => memory::usm_shared as _,
        b"clGetMemAllocInfoINTEL" => memory::usm_info as _,
        b"clMemFreeINTEL" => frees::usm_free as _,
        b"clMemBlockingFreeINTEL" => frees::usm_blocking_free as _,
        b"clSVMFreeWithPropertiesKHR" => frees::svm_free_with_properties as _,
        b"clCreateProgramWithILKHR" => programs::with_module_khr as _,
        b"clSetProgramSpecializationConstant" => programs::set_constant as _,
        b"clSetKernelArgMemPointerINTEL" => set_usm_argument as _,
        b"clSetKernelArgDevicePointerEXT" => set_device_address as _,
        b"clSetKernelArgSVMPointerARM" => set_arm_argument as _,
        b"clEnqueueMemcpyINTEL" => usm_copy as _,
        b"clEnqueueMemFillINTEL" => usm_fill as _,
        b"clEnqueueMemsetINTEL" => usm_set as _,
        b"clEnqueueMigrateMemINTEL" => usm_migrate as _,
        b"clEnqueueMemAdviseINTEL" => usm_advise as _,
        b"clCreateBufferWithPropertiesINTEL" => create_buffer as _,
        b"clCreateCommandBufferKHR" => create_command_buffer as _,
        b"clCommandNDRangeKernelKHR" => record_launch as _,
        b"clEnqueueReadGlobalVariableINTEL" => read_variable as _,
        b"clEnqueueWriteGlobalVariableINTEL" => write_variable as _,
        b"clGetDeviceGlobalVariablePointerINTEL" => variable_address as _,
        b"clGetDeviceFunctionPointerINTEL" => function_address as _,
        name => {
            let name = String::from_utf8_lossy(name);
            if name.starts_with("clEnqueue") && !HARMLESS_COMMANDS.iter().any(|part| name.contains(part)) {
                buffers::stop_following_writes(&format!("the program asked for `{name}`"));
            }
            if name.starts_with("clEnqueue") {
                monitor().note_unseen_commands(&format!("the program asked for `{name}`"));
            }
            if name.contains("Alloc") && !name.contains("Info") {
                monitor().note_unseen_allocations();
            }
            found
        }
    }
}

/// Defines the hook for an extension function that sets a pointer argument. With a condition on the device, the
/// pointer must otherwise be to an allocation.
macro_rules! pointer_setter {
    ($hook:ident, $name:literal $(, takes any if $takes_any:expr)?) => {
        unsafe extern "C" fn $hook(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
            let find = || -> Result<PointerSetter, _> {
                // SAFETY: the driver validates the kernel, and every such function is a `PointerSetter`.
                unsafe { next_of!(clGetKernelInfo(kernel, CL_KERNEL_CONTEXT), $name) }
            };
            // SAFETY: this is the very call that the program has made.
            let set = |setter: PointerSetter| unsafe { setter(kernel, index, pointer) };
            guard(
                printed($name),
                || find().map_or_else(|why| why, set),
                |call| match find() {
                    Ok(setter) => {
                        // SAFETY: the kernel is the program's.
                        $(unsafe { strays::check_argument(printed($name), kernel, pointer, $takes_any) };)?
                        kernels::pointer_was_set(call.made(set(setter)), kernel, index, pointer, setter)
                    }
                    Err(why) => why,
                },
            )
        }
    };
}

pointer_setter!(set_usm_argument, c"clSetKernelArgMemPointerINTEL", takes any if Device::takes_any_usm_argument);
pointer_setter!(set_device_address, c"clSetKernelArgDevicePointerEXT");
pointer_setter!(set_arm_argument, c"clSetKernelArgSVMPointerARM");

/// Defines a hook that runs `$body` under the guard. `$next` calls the driver's function `$name`, which it finds through
/// one of the parameters.
macro_rules! extension_hook {
    (
        fn $hook:ident($($parameter:ident: $type:ty),*)
        for $name:literal of $get_info:ident $through:tt, |$call:ident, $next:ident| $body:expr
    ) => {
        unsafe extern "C" fn $hook($($parameter: $type),*) -> cl_int {
            let $next = |$($parameter: $type),*| {
                // SAFETY: the function has the hook's own type. A body passes it the program's arguments, and replaces
                // only a handle or the place for an event by one of the same kind.
                unsafe {
                    let found: Result<unsafe extern "C" fn($($type),*) -> cl_int, _> = next_of!($get_info $through, $name);
                    found.map_or_else(|why| why, |function| function($($parameter),*))
                }
            };
            guard(printed($name), || $next($($parameter),*), |$call| $body)
        }
    };
}

/// A pointer that is only passed on.
type Opaque = *mut c_void;

/// Defines the hook for a command that moves `size` bytes of USM. The parameters leave out the queue, that size, the wait
/// list and the event.
macro_rules! usm_transfer {
    (fn $hook:ident($($parameter:ident: $type:ty),*) for $name:literal, blocks if $blocks:expr, |$size:ident| $action:expr) => {
        extension_hook! {
            fn $hook(
                queue: Opaque, $($parameter: $type,)* $size: usize,
                count: cl_uint, events: *const cl_event, event: *mut cl_event
            )
            for $name of clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT), |call, next| {
                let command = CommandCall { call: printed($name), queue, waits: WaitList { count, events }, event };
                let transfer = Transfer { command, blocks: $blocks, action: $action };
                let enqueue = |limit, event| next(queue, $($parameter,)* $size.min(limit), count, events, event).into();
                // SAFETY: the handles and pointers are the program's, and the driver fills the place for the event.
                unsafe { transfer.run(&enqueue, &|outcome| _ = call.made(outcome.status)) }.status
            }
        }
    };
}

usm_transfer! {
    fn usm_copy(blocking: cl_bool, to: Opaque, from: Opaque) for c"clEnqueueMemcpyINTEL", blocks if blocking != CL_FALSE,
    |size| Action::Copy { from: spans::pointer(from, size), to: spans::pointer(to, size) }
}

usm_transfer! {
    fn usm_fill(to: Opaque, pattern: Opaque, pattern_bytes: usize) for c"clEnqueueMemFillINTEL", blocks if false,
    |size| Action::Fill { to: spans::pointer(to, size), pattern_bytes, must_be_usm: true }
}

usm_transfer! {
    fn usm_set(to: Opaque, value: cl_int) for c"clEnqueueMemsetINTEL", blocks if false,
    |size| Action::Fill { to: spans::pointer(to, size), pattern_bytes: 1, must_be_usm: true }
}

/// Defines the hook for a command that only gives a hint about USM, but has its place in the order of commands.
macro_rules! usm_hint {
    ($hook:ident, $name:literal, $hint:ty) => {
        extension_hook! {
            fn $hook(
                queue: Opaque, pointer: Opaque, size: usize, hint: $hint,
                count: cl_uint, events: *const cl_event, event: *mut cl_event
            )
            for $name of clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT), |call, next| {
                let command = CommandCall { call: printed($name), queue, waits: WaitList { count, events }, event };
                // SAFETY: these are the parameters of the call that is forwarded.
                unsafe { command.note_bare(CommandRole::Work, call.forward()) }
            }
        }
    };
}

usm_hint!(usm_migrate, c"clEnqueueMigrateMemINTEL", cl_mem_migration_flags);
usm_hint!(usm_advise, c"clEnqueueMemAdviseINTEL", cl_uint);

unsafe extern "C" fn create_buffer(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: Opaque,
    status: *mut cl_int,
) -> cl_mem {
    const NAME: &CStr = c"clCreateBufferWithPropertiesINTEL";
    type Create =
        unsafe extern "C" fn(cl_context, *const cl_mem_properties, cl_mem_flags, usize, Opaque, *mut cl_int) -> cl_mem;
    // SAFETY: the function has the hook's own type, and gets the program's arguments.
    let plain = || unsafe {
        match next::<Create>(context, NAME) {
            Ok(create) => create(context, properties, flags, size, host, status),
            Err(why) => refuse(status, why),
        }
    };
    guard(printed(NAME), plain, |call| {
        new_buffers::check_source(printed(NAME), flags, host, size);
        // SAFETY: the buffer is what the driver has just made of these parameters.
        unsafe { new_buffers::created(printed(NAME), call.forward(), properties, flags) }
    })
}

/// A command buffer can be changed after it was recorded, and so may write anything.
unsafe extern "C" fn create_command_buffer(
    count: cl_uint,
    queues: *const cl_command_queue,
    properties: Opaque,
    status: *mut cl_int,
) -> Opaque {
    const NAME: &CStr = c"clCreateCommandBufferKHR";
    type Create = unsafe extern "C" fn(cl_uint, *const cl_command_queue, Opaque, *mut cl_int) -> Opaque;
    // SAFETY: the program passes `count` queues. The function has the hook's own type, and gets the program's arguments.
    let plain = || unsafe {
        let Some(&queue) = slice(queues, count).first() else { return refuse(status, CL_INVALID_VALUE) };
        let found: Result<Create, _> = next_of!(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT), NAME);
        match found {
            Ok(create) => create(count, queues, properties, status),
            Err(why) => refuse(status, why),
        }
    };
    guard(printed(NAME), plain, |call| {
        buffers::stop_following_writes("the program made a command buffer");
        call.forward()
    })
}

extension_hook! {
    fn record_launch(
        commands: Opaque, queue: Opaque, properties: Opaque, kernel: Opaque, dimensions: cl_uint, offset: Opaque,
        global: Opaque, local: Opaque, count: cl_uint, after: Opaque, point: Opaque, handle: Opaque
    )
    for c"clCommandNDRangeKernelKHR" of clGetKernelInfo(kernel, CL_KERNEL_CONTEXT),
    |call, next| kernels::ran_plain(call.forward(), kernel, &WhyUnchecked::InCommandBuffer)
}

/// Kernels use the variables and functions of their device's checked build, so the host must too.
fn checked_build(program: cl_program, device: Option<Device>) -> cl_program {
    let executables = executables_of(program);
    match device.and_then(|device| device.lineage().find_map(|device| executables.get(&device))) {
        Some(Ok(checked)) => checked.shared_build(monitor()).unwrap_or(program),
        _ => program,
    }
}

macro_rules! variable_copy {
    ($hook:ident, $name:literal, reads: $reads:literal) => {
        extension_hook! {
            fn $hook(
                queue: Opaque, program: Opaque, name: Opaque, blocking: cl_bool, size: usize, offset: usize,
                host: Opaque, count: cl_uint, events: *const cl_event, event: *mut cl_event
            )
            for $name of clGetProgramInfo(program, CL_PROGRAM_CONTEXT), |call, next| {
                // SAFETY: the program keeps its queue alive during the call.
                let checked = checked_build(program, unsafe { Queue::borrow(&queue) }.device().ok());
                let variable = Span { memory: Memory::Variable, bytes: ByteRanges::run(offset, size) };
                let on_host = spans::pointer(host, size);
                let (from, to) = if $reads { (variable, on_host) } else { (on_host, variable) };
                let action = Action::Copy { from, to };
                let command = CommandCall { call: printed($name), queue, waits: WaitList { count, events }, event };
                let transfer = Transfer { command, blocks: blocking != CL_FALSE, action };
                let enqueue = |limit, event| {
                    next(queue, checked, name, blocking, size.min(limit), offset, host, count, events, event).into()
                };
                // SAFETY: the handles and pointers are the program's, and the driver fills the place for the event.
                unsafe { transfer.run(&enqueue, &|outcome| _ = call.made(outcome.status)) }.status
            }
        }
    };
}

variable_copy!(read_variable, c"clEnqueueReadGlobalVariableINTEL", reads: true);
variable_copy!(write_variable, c"clEnqueueWriteGlobalVariableINTEL", reads: false);

extension_hook! {
    fn variable_address(device: Opaque, program: Opaque, name: Opaque, size: Opaque, address: Opaque)
    for c"clGetDeviceGlobalVariablePointerINTEL" of clGetProgramInfo(program, CL_PROGRAM_CONTEXT), |call, next| {
        // SAFETY: the program keeps its device alive during the call.
        let checked = checked_build(program, Some(unsafe { Device::from_raw(device) }));
        // The program may use the address like one of USM.
        monitor().note_unseen_allocations();
        call.made(next(device, checked, name, size, address))
    }
}

extension_hook! {
    fn function_address(device: Opaque, program: Opaque, name: Opaque, address: Opaque)
    for c"clGetDeviceFunctionPointerINTEL" of clGetProgramInfo(program, CL_PROGRAM_CONTEXT), |call, next| {
        // SAFETY: the program keeps its device alive during the call.
        let checked = checked_build(program, Some(unsafe { Device::from_raw(device) }));
        call.made(next(device, checked, name, address))
    }
}
