//! The calls that make buffers and images. Each tells `buffers` of its object, and whether that starts unwritten.

use std::ffi::c_void;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::hook;
use super::start::monitor;
use super::{buffers, leaks, loaders};
use crate::monitor::ByteRanges;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateBuffer = Some(create);
    table.clCreateBufferWithProperties = Some(create_with_properties);
    table.clCreateSubBuffer = Some(create_part);
    table.clCreateImage = Some(create_image);
    table.clCreateImageWithProperties = Some(create_image_with_properties);

    /// What these make is adopted later, and must not get the entry of an object that had its handle before.
    /// The parameters leave out the context, the flags and the place for the status.
    macro_rules! other_makers {
        ($($name:ident($($parameter:ident: $type:ty),*);)*) => {$({
            unsafe extern "C" fn make(
                context: cl_context, flags: cl_mem_flags, $($parameter: $type,)* status: *mut cl_int,
            ) -> cl_mem {
                hook!($name(context, flags, $($parameter,)* status), |call| {
                    let object = call.forward();
                    buffers::forget(object, None);
                    object
                })
            }
            if table.$name.is_some() {
                table.$name = Some(make);
            }
        })*};
    }
    other_makers! {
        clCreateImage2D(format: *const cl_image_format, width: usize, height: usize, row: usize, host: *mut c_void);
        clCreateImage3D(
            format: *const cl_image_format, width: usize, height: usize, depth: usize, row: usize, slice: usize,
            host: *mut c_void
        );
        clCreateFromGLBuffer(buffer: cl_uint);
        clCreateFromGLRenderbuffer(buffer: cl_uint);
        clCreateFromGLTexture(target: cl_uint, level: cl_int, texture: cl_uint);
        clCreateFromGLTexture2D(target: cl_uint, level: cl_int, texture: cl_uint);
        clCreateFromGLTexture3D(target: cl_uint, level: cl_int, texture: cl_uint);
    }
}

/// Properties may bring in memory from elsewhere, or give the buffer an address.
///
/// # Safety
/// `buffer` must be what the driver has made of these properties.
pub unsafe fn created(
    call: &'static str,
    buffer: cl_mem,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
) -> cl_mem {
    loaders::load_layer_everywhere();
    buffers::forget(buffer, None);
    // SAFETY: the driver has just made the buffer.
    unsafe { leaks::buffer_created(call, buffer) };
    if !buffer.is_null() && monitor().follows_writes() {
        // SAFETY: the driver has accepted the list, so it is null or has at least its terminator.
        let has_properties = unsafe { properties.as_ref() }.is_some_and(|&first| first != 0);
        let has_data = flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0;
        // SAFETY: the driver has just made the buffer.
        unsafe { buffers::register(buffer, has_properties || has_data) };
    }
    buffer
}

/// Checks the SVM or USM that a new buffer is to be made of.
pub fn check_source(call: &'static str, flags: cl_mem_flags, host: *mut c_void, size: usize) {
    if flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0 && !host.is_null() && size > 0 {
        monitor().check_host_access(call, "takes", host as u64, ByteRanges::run(0, size));
    }
}

unsafe extern "C" fn create(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateBuffer(context, flags, size, host, status), |call| {
        check_source("clCreateBuffer", flags, host, size);
        // SAFETY: the buffer is what the driver has just made of these parameters.
        unsafe { created("clCreateBuffer", call.forward(), std::ptr::null(), flags) }
    })
}

unsafe extern "C" fn create_with_properties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateBufferWithProperties(context, properties, flags, size, host, status), |call| {
        check_source("clCreateBufferWithProperties", flags, host, size);
        // SAFETY: the buffer is what the driver has just made of these parameters.
        unsafe { created("clCreateBufferWithProperties", call.forward(), properties, flags) }
    })
}

unsafe extern "C" fn create_part(
    parent: cl_mem,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateSubBuffer(parent, flags, kind, region, status), |call| {
        // SAFETY: the buffer is what the driver has just made of these parameters.
        unsafe { created("clCreateSubBuffer", call.forward(), std::ptr::null(), flags) }
    })
}

/// Writes to images are not followed, so the memory under one counts as written.
///
/// # Safety
/// `image` must be what the driver has made of this description.
unsafe fn image_created(image: cl_mem, description: *const cl_image_desc, host: *mut c_void) -> cl_mem {
    buffers::forget(image, None);
    if !image.is_null() && monitor().follows_writes() {
        monitor().allocations().write(host as u64, u64::MAX);
        // SAFETY: the driver has accepted the description.
        if let Some(view) = unsafe { description.as_ref() }.and_then(|description| buffers::known(description.buffer)) {
            view.contents.write(view.offset, view.size);
        }
    }
    image
}

unsafe extern "C" fn create_image(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateImage(context, flags, format, description, host, status), |call| {
        // SAFETY: the image is what the driver has just made of these parameters.
        unsafe { image_created(call.forward(), description, host) }
    })
}

unsafe extern "C" fn create_image_with_properties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateImageWithProperties(context, properties, flags, format, description, host, status), |call| {
        // SAFETY: the image is what the driver has just made of these parameters.
        unsafe { image_created(call.forward(), description, host) }
    })
}
