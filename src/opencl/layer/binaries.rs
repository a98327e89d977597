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

use super::ffi::{answer, bytes, hook, put, slice};
use super::origin::{PROGRAMS, ProgramOrigin, Provenance, compiler, created};
use super::start::monitor;
use crate::opencl::calls::{Device, query, raw};
use crate::system::cache::{self, Miss};
use crate::system::locked;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateProgramWithBinary = Some(with_binaries);
    table.clGetProgramInfo = Some(program_info);
    table.clGetDeviceInfo = Some(device_info);
}

fn key(binary: &[u8]) -> String {
    cache::key("binary", &cache::digest(binary))
}

fn recall(binary: &[u8]) -> Result<Provenance, Miss> {
    let provenance: Provenance = cache::load_lasting(&key(binary))?;
    if provenance.holds() { Ok(provenance) } else { Err(Miss::Absent) }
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
    hook!(clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, status), |call| {
        let program = call.forward();
        if program.is_null() {
            return program;
        }
        // SAFETY: the driver has accepted `count` binaries of these sizes.
        let given: Vec<_> = unsafe {
            slice(binaries, count)
                .iter()
                .zip(slice(sizes, count))
                .map(|(&start, &size)| bytes(start.cast(), size))
                .collect()
        };
        // Some drivers take SPIR-V here too.
        if let Some(module) = given.first().filter(|first| first.starts_with(&spirv::MAGIC_NUMBER.to_ne_bytes())) {
            return created(program, || ProgramOrigin::Module(module.to_vec()));
        }
        let mut known = BTreeMap::new();
        let mut is_damaged = false;
        // SAFETY: the driver has accepted `count` devices.
        for (&device, binary) in unsafe { slice(devices, count) }.iter().zip(&given) {
            match recall(binary) {
                Ok(provenance) => {
                    // SAFETY: the program keeps its devices alive.
                    known.insert(unsafe { Device::from_raw(device) }, provenance);
                }
                Err(Miss::Damaged) => is_damaged = true,
                Err(Miss::Absent) => {}
            }
        }
        // A binary with an entry is from the program's own cache, so a damaged entry can be a miss in that.
        if is_damaged || (monitor().settings.reject_binaries && known.len() < given.len()) {
            // SAFETY: nobody else has seen the program, and `statuses` is null or has room for each binary.
            unsafe {
                raw!(clReleaseProgram(program));
                if !statuses.is_null() {
                    std::slice::from_raw_parts_mut(statuses, given.len()).fill(CL_INVALID_BINARY);
                }
                put(status, CL_INVALID_BINARY);
            }
            return call.made(null_mut());
        }
        created(program, || ProgramOrigin::Binaries(known))
    })
}

unsafe extern "C" fn program_info(
    program: cl_program,
    name: cl_program_info,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    hook!(clGetProgramInfo(program, name, size, value, size_ret), |call| {
        let result = call.forward();
        if result == CL_SUCCESS && name == CL_PROGRAM_BINARIES {
            // SAFETY: `value` is a list of `size` bytes, whose pointers the driver has just written the binaries to.
            unsafe { remember(program, slice(value.cast(), (size / size_of::<*const u8>()) as cl_uint)) };
        }
        result
    })
}

/// # Safety
/// Each of `binaries` must be null, or hold the program's binary for one of its devices, in their order.
unsafe fn remember(program: cl_program, binaries: &[*const c_void]) {
    let Some(state) = PROGRAMS.get(program) else { return };
    if binaries.is_empty() {
        return;
    }
    // SAFETY: the program is alive, and the answer is a list of handles.
    let devices = unsafe { query!(clGetProgramInfo(program, CL_PROGRAM_DEVICES)) }.unwrap_or_default();
    // SAFETY: the program is alive, and the answer is a list of numbers.
    let sizes = unsafe { query!(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES)) }.unwrap_or_default();
    for ((device, size), &binary) in devices.into_iter().zip(sizes).zip(binaries) {
        if binary.is_null() {
            continue;
        }
        // SAFETY: the program keeps its devices alive.
        let Some(provenance) = locked(&state).provenance(unsafe { Device::from_raw(device) }) else { continue };
        // SAFETY: the caller promises the whole binary, whose size the driver has just told.
        let binary = unsafe { bytes(binary, size) };
        // A run that could not compile must not replace what an earlier one could.
        if matches!(provenance, Provenance::Recipe(_)) || recall(binary).is_err() {
            cache::store_lasting(&key(binary), &provenance);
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
    hook!(clGetDeviceInfo(device, name, size, value, size_ret), |call| {
        if name != CL_DRIVER_VERSION {
            return call.forward();
        }
        // SAFETY: the driver validates the device, and the answer is bytes.
        let Ok(mut version) = (unsafe { query!(clGetDeviceInfo(device, name)) }) else { return call.forward() };
        version.retain(|byte: &u8| *byte != 0);
        // SAFETY: the driver has just accepted the device.
        let word = version_word(unsafe { Device::from_raw(device) });
        version.extend(format!(" spirv-san-{word}\0").as_bytes());
        // SAFETY: the program passes room for `size` bytes.
        unsafe { answer(&version, size, value, size_ret) }
    })
}

/// The word changes whenever we may have forgotten a binary: with the cache's identity, which covers our own build. It
/// also changes with the compilers, so that the binaries of a run that could not compile are not those of a run that
/// can, and with the form that they compile for.
fn version_word(device: Device) -> String {
    static WORDS: Mutex<BTreeMap<Device, String>> = Mutex::new(BTreeMap::new());
    let new_word = || {
        let working = compiler(device).ok().filter(|compiler| compiler.try_out().is_ok());
        let stamp = working.map(|compiler| (compiler.tools.stamp(), compiler.emit));
        cache::digest(format!("{} {stamp:?}", cache::identity()).as_bytes())[..8].to_owned()
    };
    locked(&WORDS).entry(device).or_insert_with(new_word).clone()
}
