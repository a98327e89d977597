//! Counts the program's references to its contexts, apart from those that the layer adds.

use std::ffi::{c_char, c_void};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::{answer, hook};
use super::loaders;
use super::quarantine::{CONTEXTS, Quarantine};
use crate::opencl::checked::LAUNCHES;

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateContext = Some(create);
    table.clCreateContextFromType = Some(create_from_type);
    table.clRetainContext = Some(retain);
    table.clReleaseContext = Some(release);
    table.clGetContextInfo = Some(info);
}

fn created(context: cl_context) -> cl_context {
    loaders::load_layer_everywhere();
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
    hook!(clCreateContext(properties, count, devices, notify, data, status), |call| created(call.forward()))
}

unsafe extern "C" fn create_from_type(
    properties: *const cl_context_properties,
    kind: cl_device_type,
    notify: Notify,
    data: *mut c_void,
    status: *mut cl_int,
) -> cl_context {
    hook!(clCreateContextFromType(properties, kind, notify, data, status), |call| created(call.forward()))
}

unsafe extern "C" fn retain(context: cl_context) -> cl_int {
    hook!(clRetainContext(context), |call| {
        let result = call.forward();
        if result == CL_SUCCESS {
            CONTEXTS.retain_or_insert(context, || Quarantine::new(context));
        }
        result
    })
}

unsafe extern "C" fn release(context: cl_context) -> cl_int {
    hook!(clReleaseContext(context), |call| {
        if CONTEXTS.references(context) == Some(1) {
            // The events of idle launches would keep the context alive.
            LAUNCHES.idle.forget_all();
        }
        CONTEXTS.release(context);
        call.forward()
    })
}

unsafe extern "C" fn info(
    context: cl_context,
    name: cl_context_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    hook!(clGetContextInfo(context, name, size, value, size_ret), |call| match (name, CONTEXTS.references(context)) {
        (CL_CONTEXT_REFERENCE_COUNT, Some(count)) => {
            // SAFETY: the program passes room for `size` bytes.
            unsafe { answer(&(count as cl_uint).to_ne_bytes(), size, value, size_ret) }
        }
        _ => call.forward(),
    })
}
