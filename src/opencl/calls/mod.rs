//! The few OpenCL calls that the host makes, wrapped safely.
//!
//! Every call goes through one dispatch table, filled at run time: in the executable from the
//! loader, so that it starts and rewrites on a machine without OpenCL, and in the layer from
//! whatever is below it.

mod callback;
mod device;
mod events;
mod library;
mod objects;
mod pinned;
mod shared;
mod status;

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_SUCCESS, cl_int};

pub use callback::{as_callback, is_in_callback, lock_patiently, outside_callback};
pub use device::Device;
pub use events::{Download, NewEvent, Progress};
pub use library::LoaderError;
pub use objects::{Buffer, Context, Event, Kernel, ModuleLoader, PointerSetter, Program, Queue, Value};
pub use pinned::PinnedMemory;
pub use shared::SharedMemory;
pub use status::CallError;

static TABLE: OnceLock<cl_icd_dispatch> = OnceLock::new();

/// Calls an OpenCL function by name, and gives what it returns.
macro_rules! raw {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::opencl::calls::table().$name.expect("the table is checked when it is filled")($($argument),*)
    };
}

/// Calls a function that returns a status.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::opencl::calls::check(stringify!($name), $crate::opencl::calls::raw!($name($($argument),*)))
    };
}

/// Calls a function that returns a new object, and puts its status in one more argument.
macro_rules! create {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut status = opencl_sys::CL_SUCCESS;
        let object = $crate::opencl::calls::raw!($name($($argument,)* &mut status));
        $crate::opencl::calls::check(stringify!($name), status).map(|()| object)
    }};
}

/// Calls one of the `clGet*Info` functions, and gives its answer as a `Vec`.
macro_rules! query {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::opencl::calls::query_vec(|size, value, size_ret| {
            $crate::opencl::calls::call!($name($($argument,)* size, value, size_ret))
        })
    };
}

/// As `query`, for an answer that is one number or handle.
macro_rules! query_one {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::opencl::calls::query_value(|size, value| {
            $crate::opencl::calls::call!($name($($argument,)* size, value, std::ptr::null_mut()))
        })
    };
}

pub(super) use {call, create, query, query_one, raw};

pub(super) fn use_table(table: cl_icd_dispatch) {
    TABLE.get_or_init(|| table);
}

pub(super) fn table() -> &'static cl_icd_dispatch {
    TABLE.get().expect("no handle exists before the table is filled")
}

pub(super) fn svm_setter() -> PointerSetter {
    table().clSetKernelArgSVMPointer.expect("the table is checked when it is filled")
}

pub(super) fn check(call: &'static str, status: cl_int) -> Result<(), CallError> {
    match status {
        CL_SUCCESS => Ok(()),
        _ => Err(CallError { call, status }),
    }
}

/// Asks for the size of an answer, then for the answer.
///
/// # Safety
/// `T` must be a plain C type for which any bytes, and zeros in particular, are a value.
pub(super) unsafe fn query_vec<T: Copy>(
    ask: impl Fn(usize, *mut c_void, *mut usize) -> Result<(), CallError>,
) -> Result<Vec<T>, CallError> {
    let mut size = 0;
    ask(0, null_mut(), &mut size)?;
    // SAFETY: the caller's promise about `T`.
    let mut answer = vec![unsafe { std::mem::zeroed::<T>() }; size.div_ceil(size_of::<T>())];
    if size > 0 {
        ask(size, answer.as_mut_ptr().cast(), null_mut())?;
    }
    Ok(answer)
}

/// # Safety
/// As for `query_vec`.
pub(super) unsafe fn query_value<T: Copy>(
    ask: impl Fn(usize, *mut c_void) -> Result<(), CallError>,
) -> Result<T, CallError> {
    // SAFETY: the caller's promise about `T`.
    let mut answer = unsafe { std::mem::zeroed::<T>() };
    ask(size_of::<T>(), (&raw mut answer).cast()).map(|()| answer)
}

pub(super) fn text(bytes: &[u8]) -> String {
    let text = bytes.split(|byte| *byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}
