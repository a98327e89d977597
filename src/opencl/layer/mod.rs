//! The OpenCL loader layer: the entry points of the shared library, and what its hooks share.
//!
//! The program keeps the driver's own plain programs and kernels. Beside each the layer keeps a
//! twin with checks, and swaps it in at the launch.
//!
//! Every hook is `unsafe` on OpenCL's terms: it trusts the program's pointers as far as the driver
//! does, and where it can, only after the driver has accepted them.

mod binaries;
mod buffers;
mod callbacks;
mod contexts;
mod extensions;
mod kernels;
mod memory;
mod origin;
mod programs;
mod quarantine;
mod registry;
mod start;
mod transfers;
mod uses;
mod waits;

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::*;
use opencl_sys::*;

use super::cl::{self, CallError};
use start::{monitor, settings};

const ENTRY_SIZE: usize = size_of::<*const c_void>();
/// The table up to the last function that the layer needs, which is from OpenCL 2.2.
const NEEDED_ENTRIES: usize =
    std::mem::offset_of!(cl_icd_dispatch, clSetProgramSpecializationConstant) / ENTRY_SIZE + 1;

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: cl_layer_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    match name {
        CL_LAYER_API_VERSION => unsafe { answer(&CL_LAYER_API_VERSION_100.to_ne_bytes(), size, value, size_ret) },
        CL_LAYER_NAME => unsafe { answer(b"spirv-san\0", size, value, size_ret) },
        _ => CL_INVALID_VALUE,
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    below: *const cl_icd_dispatch,
    entries_ret: *mut cl_uint,
    table_ret: *mut *const cl_icd_dispatch,
) -> cl_int {
    static HOOKS: OnceLock<cl_icd_dispatch> = OnceLock::new();
    let entries = (entries as usize).min(size_of::<cl_icd_dispatch>() / ENTRY_SIZE);
    if below.is_null() || entries_ret.is_null() || table_ret.is_null() || entries < NEEDED_ENTRIES {
        return CL_INVALID_VALUE;
    }
    // SAFETY: every field is an optional function or an integer, and `below` has so many.
    let mut table: cl_icd_dispatch = unsafe { std::mem::zeroed() };
    unsafe { below.cast::<u8>().copy_to((&raw mut table).cast(), entries * ENTRY_SIZE) };
    // The table is used until the process ends, even if the program closes its loader and opens it again.
    let functions = unsafe { slice(below.cast::<*const c_void>(), entries as cl_uint) };
    functions.iter().for_each(|&function| _ = start::pin_library(function));
    // A process may hold two loaders. The first one's table reaches every driver for both.
    cl::use_table(table);
    start::start();
    let hooks = HOOKS.get_or_init(|| {
        for install in [
            programs::install,
            kernels::install,
            buffers::install,
            memory::install,
            contexts::install,
            transfers::install,
            waits::install,
            extensions::install,
            callbacks::install,
        ] {
            install(&mut table);
        }
        table
    });
    unsafe {
        put(entries_ret, entries as cl_uint);
        put(table_ret, hooks);
    }
    CL_SUCCESS
}

/// Newer loaders pass over a layer that lacks this function or the next, without a word.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    entries: cl_uint,
    below: *const cl_icd_dispatch,
    entries_ret: *mut cl_uint,
    table_ret: *mut *const cl_icd_dispatch,
    properties: *const cl_layer_properties,
) -> cl_int {
    if unsafe { properties.as_ref() }.is_some_and(|&first| first != 0) {
        return CL_INVALID_PROPERTY;
    }
    unsafe { clInitLayer(entries, below, entries_ret, table_ret) }
}

/// The loader stays loaded, so `start::finish_at_exit` has had its turn by now.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> cl_int {
    CL_SUCCESS
}

/// A null pointer is an empty list.
unsafe fn slice<'a, T>(start: *const T, count: cl_uint) -> &'a [T] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count as usize) } }
}

unsafe fn bytes<'a>(start: *const c_void, size: usize) -> &'a [u8] {
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), size) } }
}

unsafe fn text(string: *const c_char) -> String {
    if string.is_null() { String::new() } else { unsafe { CStr::from_ptr(string) }.to_string_lossy().into_owned() }
}

/// For what reaches a compiler, which takes any encoding.
unsafe fn os_text(string: *const c_char) -> std::ffi::OsString {
    let bytes = if string.is_null() { &[] } else { unsafe { CStr::from_ptr(string) }.to_bytes() };
    std::os::unix::ffi::OsStringExt::from_vec(bytes.to_vec())
}

/// Fills an optional result parameter.
unsafe fn put<T>(place: *mut T, value: T) {
    if !place.is_null() {
        unsafe { place.write(value) };
    }
}

/// Answers as the `clGet*Info` functions do.
unsafe fn answer(bytes: &[u8], size: usize, value: *mut c_void, size_ret: *mut usize) -> cl_int {
    if !value.is_null() {
        if size < bytes.len() {
            return CL_INVALID_VALUE;
        }
        unsafe { bytes.as_ptr().copy_to(value.cast(), bytes.len()) };
    }
    unsafe { put(size_ret, bytes.len()) };
    CL_SUCCESS
}

fn status(result: Result<(), CallError>) -> cl_int {
    result.map_or_else(|error| error.status, |()| CL_SUCCESS)
}
