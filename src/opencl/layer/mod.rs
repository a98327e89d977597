//! The OpenCL loader layer: the entry points of the shared library.
//!
//! The program keeps the driver's own plain programs and kernels. Beside each the layer keeps a
//! twin with checks, and swaps it in at the launch.
//!
//! Every hook runs under the guard, mostly through `hook!`. It is `unsafe` on OpenCL's terms: it trusts the
//! program's pointers as far as the driver does, and where it can, only after the driver has accepted them.

mod binaries;
mod buffers;
mod callbacks;
mod commands;
mod contexts;
mod extensions;
mod ffi;
mod frees;
mod images;
mod kernels;
mod leaks;
mod loaders;
mod lookup;
mod memory;
mod native;
mod new_buffers;
mod origin;
mod programs;
mod quarantine;
mod registry;
mod spans;
mod start;
mod strays;
mod transfer;
mod transfers;
mod uses;
mod waits;

use std::ffi::c_void;
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::*;
use opencl_sys::*;

use super::calls;
use crate::monitor::Monitor;
use crate::monitor::guard::guard;
use crate::system::process::pin_library;
use ffi::{answer, put, slice};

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
    guard(
        "clGetLayerInfo",
        || CL_INVALID_VALUE,
        |_| {
            let bytes: &[u8] = match name {
                CL_LAYER_API_VERSION => &CL_LAYER_API_VERSION_100.to_ne_bytes(),
                CL_LAYER_NAME => b"spirv-san\0",
                _ => return CL_INVALID_VALUE,
            };
            // SAFETY: the loader passes room for `size` bytes, as for any query.
            unsafe { answer(bytes, size, value, size_ret) }
        },
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    below: *const cl_icd_dispatch,
    entries_ret: *mut cl_uint,
    table_ret: *mut *const cl_icd_dispatch,
) -> cl_int {
    guard(
        "clInitLayer",
        || CL_INVALID_VALUE,
        |_| {
            let entries = (entries as usize).min(size_of::<cl_icd_dispatch>() / ENTRY_SIZE);
            if below.is_null() || entries_ret.is_null() || table_ret.is_null() || entries < NEEDED_ENTRIES {
                return CL_INVALID_VALUE;
            }
            // SAFETY: the loader passes a table with so many entries, and room for the two results.
            unsafe {
                put(table_ret, hooks(slice(below.cast(), entries as cl_uint)));
                put(entries_ret, entries as cl_uint);
            }
            CL_SUCCESS
        },
    )
}

/// Starts the layer, and gives its table.
///
/// # Safety
/// `below` must be the start of a dispatch table, and no longer than ours.
unsafe fn hooks(below: &[*const c_void]) -> &'static cl_icd_dispatch {
    static HOOKS: OnceLock<cl_icd_dispatch> = OnceLock::new();
    // SAFETY: every field is an optional function or an integer.
    let mut table: cl_icd_dispatch = unsafe { std::mem::zeroed() };
    // SAFETY: the caller promises that the entries fit, and have the types of the fields.
    unsafe { below.as_ptr().copy_to((&raw mut table).cast(), below.len()) };
    // The table is used until the process ends, even if the program closes its loader and opens it again.
    for &function in below {
        pin_library(function);
    }
    // A process may hold two loaders. The first one's table reaches every driver for both.
    calls::use_table(table);
    Monitor::start_in_layer();
    loaders::note_start();
    HOOKS.get_or_init(|| {
        programs::install(&mut table);
        binaries::install(&mut table);
        kernels::install(&mut table);
        new_buffers::install(&mut table);
        memory::install(&mut table);
        frees::install(&mut table);
        leaks::install(&mut table);
        contexts::install(&mut table);
        transfers::install(&mut table);
        commands::install(&mut table);
        waits::install(&mut table);
        extensions::install(&mut table);
        callbacks::install(&mut table);
        native::install(&mut table);
        table
    })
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
    guard(
        "clInitLayerWithProperties",
        || CL_INVALID_VALUE,
        |_| {
            // SAFETY: the list is null, or has at least its terminator.
            if unsafe { properties.as_ref() }.is_some_and(|&first| first != 0) {
                return CL_INVALID_PROPERTY;
            }
            // SAFETY: the other parameters mean the same in both functions.
            unsafe { clInitLayer(entries, below, entries_ret, table_ret) }
        },
    )
}

/// The loader stays loaded, so `start::finish_at_exit` has had its turn by now.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> cl_int {
    guard("clDeinitLayer", || CL_SUCCESS, |call| call.forward())
}
