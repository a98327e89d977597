//! Finds the driver's own function behind the hook of an extension function.

use std::ffi::{CStr, c_void};

use opencl_sys::{cl_context, cl_int};

use super::ffi::put;
use crate::opencl::calls::Context;

/// The function with this name on the platform of `context`, or else the status for a bad handle.
///
/// # Safety
/// `F` must be that function's type, and `context` must be the program's.
pub unsafe fn next<F>(context: cl_context, name: &CStr) -> Result<F, cl_int> {
    // SAFETY: the program keeps its context alive during its call, and the caller vouches for `F`.
    unsafe { Context::borrow(&context).extension(name) }.map_err(|error| error.status)
}

/// Calls `next` for the platform of a queue, kernel or program.
macro_rules! next_of {
    ($get_info:ident($object:expr, $context:ident), $name:expr) => {
        $crate::opencl::calls::query_one!($get_info($object, $context))
            .map_err(|error| error.status)
            .and_then(|context| $crate::opencl::layer::lookup::next(context, $name))
    };
}

pub(super) use next_of;

/// A function's name as the guard takes it.
pub fn printed(name: &CStr) -> &str {
    name.to_str().unwrap_or_default()
}

/// What a function that creates an object answers to a bad handle.
///
/// # Safety
/// `status` must be null or writable.
pub unsafe fn refuse(status: *mut cl_int, why: cl_int) -> *mut c_void {
    // SAFETY: the caller promises that `status` is null or writable.
    unsafe { put(status, why) };
    std::ptr::null_mut()
}
