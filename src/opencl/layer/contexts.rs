//! Counts the program's references to its contexts, apart from those that the layer adds.

use std::ffi::{c_char, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::quarantine::{CONTEXTS, Quarantine};
use super::{answer, monitor};
use crate::host::cl::raw;

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateContext = Some(create);
    table.clCreateContextFromType = Some(create_from_type);
    table.clRetainContext = Some(retain);
    table.clReleaseContext = Some(release);
    table.clGetContextInfo = Some(info);
}

fn created(context: cl_context) -> cl_context {
    if !context.is_null() {
        CONTEXTS.insert(context, Quarantine::new(context));
    }
    context
}

unsafe extern "C" fn create(
    properties: *const cl_context_properties,
    count: cl_uint,
    devices: *const cl_device_id,
    notify: Notify,
    data: *mut c_void,
    status: *mut cl_int,
) -> cl_context {
    created(unsafe { raw!(clCreateContext(properties, count, devices, notify, data, status)) })
}

unsafe extern "C" fn create_from_type(
    properties: *const cl_context_properties,
    kind: cl_device_type,
    notify: Notify,
    data: *mut c_void,
    status: *mut cl_int,
) -> cl_context {
    created(unsafe { raw!(clCreateContextFromType(properties, kind, notify, data, status)) })
}

unsafe extern "C" fn retain(context: cl_context) -> cl_int {
    let result = unsafe { raw!(clRetainContext(context)) };
    if result == CL_SUCCESS {
        CONTEXTS.retain_or_insert(context, || Quarantine::new(context));
    }
    result
}

unsafe extern "C" fn release(context: cl_context) -> cl_int {
    if CONTEXTS.references(context) == Some(1) {
        // Their events would keep the context alive.
        monitor().launches.quiet.forget_all();
    }
    CONTEXTS.release(context);
    unsafe { raw!(clReleaseContext(context)) }
}

unsafe extern "C" fn info(
    context: cl_context,
    name: cl_context_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    match (name, CONTEXTS.references(context)) {
        (CL_CONTEXT_REFERENCE_COUNT, Some(count)) => unsafe {
            answer(&(count as cl_uint).to_ne_bytes(), size, value, size_ret)
        },
        _ => unsafe { raw!(clGetContextInfo(context, name, size, value, size_ret)) },
    }
}
