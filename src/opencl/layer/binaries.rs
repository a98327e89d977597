//! Sees through a program's own cache of device binaries.
//!
//! The binaries that it saves are the driver's plain ones, and stay good without the layer. The
//! layer remembers how each was made, and knows it again by its digest. Those from earlier plain
//! runs it cannot know, so it adds a word to the driver's version, which caches have in their key.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::origin::{Origin, Provenance};
use super::programs::{PROGRAMS, created};
use super::{answer, bytes, put, settings, slice};
use crate::host::cl::{Device, query, raw};
use crate::host::compiler::Compiler;
use crate::host::{cache, locked};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateProgramWithBinary = Some(with_binaries);
    table.clGetProgramInfo = Some(program_info);
    table.clGetDeviceInfo = Some(device_info);
}

fn key(binary: &[u8]) -> String {
    format!("binary-{}", cache::digest(binary))
}

fn recall(binary: &[u8]) -> Option<Provenance> {
    cache::load(&key(binary)).filter(Provenance::holds)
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
        let known = known.filter_map(|(&device, binary)| Some((Device::from_raw(device), recall(binary)?)));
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
    unsafe {
        let devices = query!(clGetProgramInfo(program, CL_PROGRAM_DEVICES)).unwrap_or_default();
        let sizes = query!(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES)).unwrap_or_default();
        for ((device, size), &binary) in devices.into_iter().zip(sizes).zip(binaries) {
            let provenance = locked(&state).provenance(Device::from_raw(device));
            let Some(provenance) = provenance.filter(|_| !binary.is_null()) else { continue };
            let binary = bytes(binary, size);
            // A run that could not compile must not replace what an earlier one could.
            if matches!(provenance, Provenance::Recipe(_)) || recall(binary).is_none() {
                cache::store(&key(binary), &provenance);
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
    unsafe {
        if name == CL_DRIVER_VERSION
            && let Ok(mut version) = query!(clGetDeviceInfo(device, name))
        {
            version.retain(|byte: &u8| *byte != 0);
            version.extend(format!(" spirv-san-{}\0", version_word(Device::from_raw(device))).as_bytes());
            return answer(&version, size, value, size_ret);
        }
        raw!(clGetDeviceInfo(device, name, size, value, size_ret))
    }
}

/// Changes when our cache is deleted, since we then know no binary any more. It also changes with the compilers, so that
/// the binaries of a run that could not compile are not those of a run that can.
fn version_word(device: Device) -> String {
    static WORDS: Mutex<BTreeMap<Device, String>> = Mutex::new(BTreeMap::new());
    let new_word = || {
        let working = Compiler::new(device).ok().filter(|compiler| compiler.try_out().is_ok());
        let stamp = working.map(|compiler| compiler.tools.stamp());
        cache::digest(format!("{:?} {stamp:?}", cache::identity()).as_bytes())[..8].to_owned()
    };
    locked(&WORDS).entry(device).or_insert_with(new_word).clone()
}
