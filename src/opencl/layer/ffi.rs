//! Reads the parameters of the program's calls, and fills their results.
//!
//! A caller of these functions promises what OpenCL demands of the program: that a pointer which is not null points
//! to as much as the call says, until the call returns.

use std::ffi::{CStr, OsString, c_char, c_void};
use std::os::unix::ffi::OsStringExt;

use opencl_sys::{CL_INVALID_VALUE, CL_SUCCESS, cl_int, cl_uint};

use crate::opencl::calls::CallError;

/// Runs the body of a hook under the guard. The first part is the plain call, with the program's own arguments.
macro_rules! hook {
    ($name:ident($($argument:expr),* $(,)?), $body:expr $(,)?) => {{
        let plain = || {
            // SAFETY: this is the very call that the program has made.
            unsafe { $crate::opencl::calls::raw!($name($($argument),*)) }
        };
        $crate::monitor::guard::guard(stringify!($name), plain, $body)
    }};
}

pub(super) use hook;

/// A null pointer is an empty list.
pub unsafe fn slice<'a, T>(start: *const T, count: cl_uint) -> &'a [T] {
    // SAFETY: the caller promises `count` elements.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count as usize) } }
}

pub unsafe fn bytes<'a>(start: *const c_void, size: usize) -> &'a [u8] {
    // SAFETY: the caller promises `size` bytes.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start.cast(), size) } }
}

/// The text keeps its encoding, since a compiler takes any.
pub unsafe fn os_text(string: *const c_char) -> OsString {
    // SAFETY: the caller promises a C string.
    let bytes = if string.is_null() { &[] } else { unsafe { CStr::from_ptr(string) }.to_bytes() };
    OsString::from_vec(bytes.to_vec())
}

/// Fills an optional result parameter.
pub unsafe fn put<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: the caller promises room for a `T`.
        unsafe { place.write(value) };
    }
}

/// Answers as the `clGet*Info` functions do.
pub unsafe fn answer(bytes: &[u8], size: usize, value: *mut c_void, size_ret: *mut usize) -> cl_int {
    if !value.is_null() {
        if size < bytes.len() {
            return CL_INVALID_VALUE;
        }
        // SAFETY: the caller promises room for `size` bytes, which is enough.
        unsafe { bytes.as_ptr().copy_to(value.cast(), bytes.len()) };
    }
    // SAFETY: the caller promises that `size_ret` is null or writable.
    unsafe { put(size_ret, bytes.len()) };
    CL_SUCCESS
}

pub fn status(result: Result<(), CallError>) -> cl_int {
    result.map_or_else(|error| error.status, |()| CL_SUCCESS)
}
