//! Sees through a program's own cache of device binaries.
//!
//! The binaries that it saves are the driver's plain ones, and stay good without the layer. The
//! layer remembers how each was made, and knows it again by its digest. Those from earlier plain
//! runs it cannot know, so it adds a word to the driver's version, which caches have in their key.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::LazyLock;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::origin::Origin;
use super::programs::{PROGRAMS, created};
use super::{answer, bytes, put, settings, slice};
use crate::host::cl::{Device, query, raw};
use crate::host::{cache, locked};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateProgramWithBinary = Some(with_binaries);
    table.clGetProgramInfo = Some(program_info);
    table.clGetDeviceInfo = Some(device_info);
}

fn key(binary: &[u8]) -> String {
    format!("binary-{}", cache::digest(binary))
}

unsafe extern "C" fn with_binaries(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    sizes: *const usize,
    binaries: *mut *const u8,
    statuses: *mut cl_int,
    status: *mut cl_int,
) -> cl_program {
    unsafe {
        let program = raw!(clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, status));
        if program.is_null() {
            return program;
        }
        let given = slice(binaries, count).iter().zip(slice(sizes, count));
        let given: Vec<_> = given.map(|(&binary, &size)| bytes(binary.cast(), size)).collect();
        // Intel's runtimes take SPIR-V here too.
        if let Some(module) = given.first().filter(|first| first.starts_with(&spirv::MAGIC_NUMBER.to_ne_bytes())) {
            return created(program, || Origin::Module(module.to_vec()));
        }
        let known = slice(devices, count).iter().zip(&given);
        let known = known.filter_map(|(&device, binary)| Some((Device::from_raw(device), cache::load(&key(binary))?)));
        let known: BTreeMap<_, _> = known.collect();
        if settings().reject_binaries && known.len() < given.len() {
            raw!(clReleaseProgram(program));
            if !statuses.is_null() {
                std::slice::from_raw_parts_mut(statuses, given.len()).fill(CL_INVALID_BINARY);
            }
            put(status, CL_INVALID_BINARY);
            return null_mut();
        }
        created(program, || Origin::Binaries(known))
    }
}

unsafe extern "C" fn program_info(
    program: cl_program,
    name: cl_program_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    let result = unsafe { raw!(clGetProgramInfo(program, name, size, value, size_ret)) };
    if (result, name) == (CL_SUCCESS, CL_PROGRAM_BINARIES) {
        unsafe { remember(program, slice(value.cast(), (size / size_of::<*const u8>()) as cl_uint)) };
    }
    result
}

unsafe fn remember(program: cl_program, binaries: &[*const c_void]) {
    let Some(state) = PROGRAMS.get(program).filter(|_| !binaries.is_empty()) else { return };
    let executables = locked(&state).executables();
    unsafe {
        let devices = query!(clGetProgramInfo(program, CL_PROGRAM_DEVICES)).unwrap_or_default();
        let sizes = query!(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES)).unwrap_or_default();
        for ((device, size), &binary) in devices.into_iter().zip(sizes).zip(binaries) {
            if let (Some(Ok(checked)), false) = (executables.get(&Device::from_raw(device)), binary.is_null()) {
                cache::store(&key(bytes(binary, size)), &checked.recipe);
            }
        }
    }
}

unsafe extern "C" fn device_info(
    device: cl_device_id,
    name: cl_device_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    // When our cache is deleted we know no binary any more, and the word must change.
    static WORD: LazyLock<String> = LazyLock::new(|| format!(" spirv-san-{}\0", cache::identity().unwrap_or_default()));
    unsafe {
        if name == CL_DRIVER_VERSION
            && let Ok(mut version) = query!(clGetDeviceInfo(device, name))
        {
            version.retain(|byte: &u8| *byte != 0);
            version.extend(WORD.as_bytes());
            return answer(&version, size, value, size_ret);
        }
        raw!(clGetDeviceInfo(device, name, size, value, size_ret))
    }
}
