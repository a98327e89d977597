//! Hooks the functions that a program gets by name from its platform, past the dispatch table.

use std::ffi::{CStr, c_char, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::programs::PROGRAMS;
use super::{buffers, kernels, memory, monitor, programs, put, transfers, uses, waits};
use crate::host::cl::{Context, Device, Queue, query_one, raw};
use crate::host::locked;

/// Parts of the names of commands that write to no memory whose writes are followed. Any other may.
const HARMLESS_COMMANDS: [&str; 7] =
    ["Acquire", "Release", "Migrate", "Advise", "Semaphores", "Mipmap", "CommandBuffer"];

pub fn install(table: &mut cl_icd_dispatch) {
    table.clGetExtensionFunctionAddress = Some(address);
    table.clGetExtensionFunctionAddressForPlatform = Some(address_for_platform);
}

unsafe extern "C" fn address(name: *const c_char) -> *mut c_void {
    unsafe { hooked(raw!(clGetExtensionFunctionAddress(name)), name) }
}

unsafe extern "C" fn address_for_platform(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
    unsafe { hooked(raw!(clGetExtensionFunctionAddressForPlatform(platform, name)), name) }
}

unsafe fn hooked(found: *mut c_void, name: *const c_char) -> *mut c_void {
    if found.is_null() {
        return found;
    }
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"clHostMemAllocINTEL" => memory::usm_host as _,
        b"clDeviceMemAllocINTEL" => memory::usm_device as _,
        b"clSharedMemAllocINTEL" => memory::usm_shared as _,
        b"clMemFreeINTEL" => memory::usm_free as _,
        b"clMemBlockingFreeINTEL" => memory::usm_blocking_free as _,
        b"clSVMFreeWithPropertiesKHR" => memory::svm_free_with_properties as _,
        b"clCreateProgramWithILKHR" => programs::with_module_khr as _,
        b"clSetProgramSpecializationConstant" => programs::set_constant as _,
        b"clSetKernelArgMemPointerINTEL" => set_usm_argument as _,
        b"clSetKernelArgDevicePointerEXT" => set_device_address as _,
        b"clSetKernelArgSVMPointerARM" => set_arm_argument as _,
        b"clEnqueueMemcpyINTEL" => usm_copy as _,
        b"clEnqueueMemFillINTEL" => usm_fill as _,
        b"clEnqueueMemsetINTEL" => usm_set as _,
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
            found
        }
    }
}

/// The function that a hook stands for, on the platform of `context`, or else the status for a bad handle.
///
/// # Safety
/// `F` must be that function's type.
pub unsafe fn next<F>(context: cl_context, name: &CStr) -> Result<F, cl_int> {
    unsafe { Context::borrow(&context).extension(name) }.map_err(|error| error.status)
}

/// `next`, for the platform of a queue, kernel or program.
macro_rules! next_of {
    ($get_info:ident($object:expr, $context:ident), $name:expr) => {
        query_one!($get_info($object, $context)).map_err(|error| error.status).and_then(|context| next(context, $name))
    };
}

unsafe extern "C" fn set_usm_argument(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
    unsafe { set_pointer_with(c"clSetKernelArgMemPointerINTEL", kernel, index, pointer) }
}

unsafe extern "C" fn set_device_address(kernel: cl_kernel, index: cl_uint, address: *const c_void) -> cl_int {
    unsafe { set_pointer_with(c"clSetKernelArgDevicePointerEXT", kernel, index, address) }
}

unsafe extern "C" fn set_arm_argument(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
    unsafe { set_pointer_with(c"clSetKernelArgSVMPointerARM", kernel, index, pointer) }
}

unsafe fn set_pointer_with(name: &CStr, kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
    unsafe {
        let setter = next_of!(clGetKernelInfo(kernel, CL_KERNEL_CONTEXT), name);
        setter.map_or_else(|why| why, |setter| kernels::set_pointer(setter, kernel, index, pointer))
    }
}

/// Defines a hook that finds the function `$name` through one of its parameters, and runs `$body`.
macro_rules! hook {
    (fn $hook:ident($($parameter:ident: $type:ty),*) for $name:literal of $get_info:ident $through:tt, |$next:ident| $body:expr) => {
        unsafe extern "C" fn $hook($($parameter: $type),*) -> cl_int {
            unsafe {
                let found: Result<unsafe extern "C" fn($($type),*) -> cl_int, _> = next_of!($get_info $through, $name);
                found.map_or_else(|why| why, |$next| $body)
            }
        }
    };
}

/// A pointer that is only passed on.
type Opaque = *mut c_void;

hook! {
    fn usm_copy(queue: Opaque, blocking: cl_bool, to: Opaque, from: Opaque, size: usize, count: cl_uint, after: Opaque, event: Opaque)
    for c"clEnqueueMemcpyINTEL" of clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT), |next| {
        let result = uses::note(uses::through([to, from]), event.cast(), |event| {
            next(queue, blocking, to, from, size, count, after, event.cast())
        });
        transfers::wrote(result, to, size);
        waits::after_command(blocking);
        result
    }
}

hook! {
    fn usm_fill(queue: Opaque, to: Opaque, pattern: Opaque, length: usize, size: usize, count: cl_uint, after: Opaque, event: Opaque)
    for c"clEnqueueMemFillINTEL" of clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT), |next| {
        let fill = |event: *mut cl_event| next(queue, to, pattern, length, size, count, after, event.cast());
        transfers::wrote(uses::note(uses::through([to]), event.cast(), fill), to, size)
    }
}

hook! {
    fn usm_set(queue: Opaque, to: Opaque, value: cl_int, size: usize, count: cl_uint, after: Opaque, event: Opaque)
    for c"clEnqueueMemsetINTEL" of clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT), |next| {
        let set = |event: *mut cl_event| next(queue, to, value, size, count, after, event.cast());
        transfers::wrote(uses::note(uses::through([to]), event.cast(), set), to, size)
    }
}

/// What a function that creates an object answers to a bad handle.
pub unsafe fn refuse(status: *mut cl_int, why: cl_int) -> Opaque {
    unsafe { put(status, why) };
    std::ptr::null_mut()
}

unsafe extern "C" fn create_buffer(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: Opaque,
    status: *mut cl_int,
) -> cl_mem {
    type Create =
        unsafe extern "C" fn(cl_context, *const cl_mem_properties, cl_mem_flags, usize, Opaque, *mut cl_int) -> cl_mem;
    unsafe {
        match next::<Create>(context, c"clCreateBufferWithPropertiesINTEL") {
            Ok(create) => buffers::created(create(context, properties, flags, size, host, status), properties, flags),
            Err(why) => refuse(status, why),
        }
    }
}

/// A command buffer can be changed after it was recorded, and so may write anything.
unsafe extern "C" fn create_command_buffer(
    count: cl_uint,
    queues: *const cl_command_queue,
    properties: Opaque,
    status: *mut cl_int,
) -> Opaque {
    type Create = unsafe extern "C" fn(cl_uint, *const cl_command_queue, Opaque, *mut cl_int) -> Opaque;
    buffers::stop_following_writes("the program made a command buffer");
    unsafe {
        let Some(&queue) = super::slice(queues, count).first() else { return refuse(status, CL_INVALID_VALUE) };
        let found: Result<Create, _> =
            next_of!(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT), c"clCreateCommandBufferKHR");
        match found {
            Ok(create) => create(count, queues, properties, status),
            Err(why) => refuse(status, why),
        }
    }
}

hook! {
    fn record_launch(
        commands: Opaque, queue: Opaque, properties: Opaque, kernel: Opaque, dimensions: cl_uint, offset: Opaque,
        global: Opaque, local: Opaque, count: cl_uint, after: Opaque, point: Opaque, handle: Opaque
    )
    for c"clCommandNDRangeKernelKHR" of clGetKernelInfo(kernel, CL_KERNEL_CONTEXT), |next| {
        let result = next(commands, queue, properties, kernel, dimensions, offset, global, local, count, after, point, handle);
        kernels::ran_plain(result, kernel, "it was recorded in a command buffer")
    }
}

/// Kernels use the variables and functions of their device's checked build, so the host must too.
fn checked_build(program: cl_program, device: Option<Device>) -> cl_program {
    let executables = PROGRAMS.get(program).map(|state| locked(&state).executables()).unwrap_or_default();
    match device.and_then(|device| device.lineage().find_map(|device| executables.get(&device))) {
        Some(Ok(checked)) => checked.shared_build(monitor()).unwrap_or(program),
        _ => program,
    }
}

macro_rules! variable_copy {
    ($hook:ident, $name:literal, reads: $reads:literal) => {
        hook! {
            fn $hook(
                queue: Opaque, program: Opaque, name: Opaque, blocking: cl_bool, size: usize, offset: usize,
                host: Opaque, count: cl_uint, after: Opaque, event: Opaque
            )
            for $name of clGetProgramInfo(program, CL_PROGRAM_CONTEXT),
            |next| {
                let result = next(queue, checked_build(program, Queue::borrow(&queue).device().ok()), name, blocking, size, offset, host, count, after, event);
                transfers::wrote(result, host, if $reads { size } else { 0 });
                waits::after_command(blocking);
                result
            }
        }
    };
}

variable_copy!(read_variable, c"clEnqueueReadGlobalVariableINTEL", reads: true);
variable_copy!(write_variable, c"clEnqueueWriteGlobalVariableINTEL", reads: false);

hook! {
    fn variable_address(device: Opaque, program: Opaque, name: Opaque, size: Opaque, address: Opaque)
    for c"clGetDeviceGlobalVariablePointerINTEL" of clGetProgramInfo(program, CL_PROGRAM_CONTEXT),
    |next| next(device, checked_build(program, Some(Device::from_raw(device))), name, size, address)
}

hook! {
    fn function_address(device: Opaque, program: Opaque, name: Opaque, address: Opaque)
    for c"clGetDeviceFunctionPointerINTEL" of clGetProgramInfo(program, CL_PROGRAM_CONTEXT),
    |next| next(device, checked_build(program, Some(Device::from_raw(device))), name, address)
}
