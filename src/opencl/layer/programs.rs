//! Follows each program from its text, module or binary to something that can be checked.
//!
//! The driver always builds the program as it was given, so logs, errors, callbacks and binaries
//! are the driver's own.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Arc, Once};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::callbacks::{self, Notify};
use super::extensions::{next, refuse};
use super::origin::{Origin, ProgramState};
use super::registry::Registry;
use super::{binaries, bytes, os_text, slice, text};
use crate::host::cl::{Context, Device, ModuleLoader, Program, query, query_one, raw};
use crate::host::compiler::SourceFile;
use crate::host::{checked, locked};

/// A kernel counts as a reference to its program.
pub static PROGRAMS: Registry<ProgramState> = Registry::new();

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateProgramWithSource = Some(with_source);
    table.clCreateProgramWithIL = Some(with_module);
    table.clSetProgramSpecializationConstant = Some(set_constant);
    table.clBuildProgram = Some(build);
    table.clCompileProgram = Some(compile);
    table.clLinkProgram = Some(link);
    table.clRetainProgram = Some(retain);
    table.clReleaseProgram = Some(release);
    binaries::install(table);
}

pub fn created(program: cl_program, origin: impl FnOnce() -> Origin) -> cl_program {
    if !program.is_null() {
        PROGRAMS.insert(program, ProgramState::new(origin()));
    }
    program
}

unsafe extern "C" fn with_source(
    context: cl_context,
    count: cl_uint,
    strings: *mut *const c_char,
    lengths: *const usize,
    status: *mut cl_int,
) -> cl_program {
    created(unsafe { raw!(clCreateProgramWithSource(context, count, strings, lengths, status)) }, || {
        let (strings, lengths) = unsafe { (slice(strings, count), slice(lengths, count)) };
        let mut text = Vec::new();
        for (index, &string) in strings.iter().enumerate() {
            let part = match lengths.get(index) {
                None | Some(0) => unsafe { CStr::from_ptr(string) }.to_bytes(),
                Some(&length) => unsafe { bytes(string.cast(), length) },
            };
            // Programs often count the terminator in the length.
            text.extend(part.split(|byte| *byte == 0).next().unwrap_or_default());
        }
        Origin::Source(SourceFile::unnamed(text))
    })
}

unsafe extern "C" fn with_module(
    context: cl_context,
    module: *const c_void,
    size: usize,
    status: *mut cl_int,
) -> cl_program {
    unsafe { load(bytes(module, size), |module, size| raw!(clCreateProgramWithIL(context, module, size, status))) }
}

/// A driver from before OpenCL 2.1 has only this function.
pub unsafe extern "C" fn with_module_khr(
    context: cl_context,
    module: *const c_void,
    size: usize,
    status: *mut cl_int,
) -> cl_program {
    unsafe {
        match next::<ModuleLoader>(context, c"clCreateProgramWithILKHR") {
            Ok(create) => load(bytes(module, size), |module, size| create(context, module, size, status)),
            Err(why) => refuse(status, why),
        }
    }
}

fn load(module: &[u8], create: impl FnOnce(*const c_void, usize) -> cl_program) -> cl_program {
    let lowered = checked::lowered(module);
    let given = lowered.as_deref().unwrap_or(module);
    created(create(given.as_ptr().cast(), given.len()), || Origin::Module(module.to_vec()))
}

pub unsafe extern "C" fn set_constant(program: cl_program, id: cl_uint, size: usize, value: *const c_void) -> cl_int {
    let result = unsafe { raw!(clSetProgramSpecializationConstant(program, id, size, value)) };
    if let (CL_SUCCESS, Some(state)) = (result, PROGRAMS.get(program)) {
        locked(&state).constants.insert(id, unsafe { bytes(value, size) }.to_vec());
    }
    result
}

unsafe extern "C" fn build(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    unsafe {
        change(
            program,
            slice(devices, count),
            |state, context, device| state.build(context, device, &os_text(options)),
            || {
                let (notify, data) = callbacks::marked(notify, data);
                if notify.is_some() {
                    prepare(program);
                }
                let result = raw!(clBuildProgram(program, count, devices, options, notify, data));
                if notify.is_none() && result == CL_SUCCESS {
                    built(program);
                }
                result
            },
        )
    }
}

/// The driver has finished its own build of a program.
unsafe fn built(program: cl_program) {
    let executables = PROGRAMS.get(program).map(|state| locked(&state).executables()).unwrap_or_default();
    for checked in executables.values().flatten() {
        checked.match_subgroups_of(unsafe { Program::borrow(&program) });
    }
    prepare(program);
}

fn prepare(program: cl_program) {
    if let Some(state) = PROGRAMS.get(program) {
        callbacks::prepare(&state);
    }
}

unsafe extern "C" fn compile(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    header_count: cl_uint,
    headers: *const cl_program,
    names: *mut *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    unsafe {
        let (notify, data) = callbacks::marked(notify, data);
        let named = slice(headers, header_count).iter().zip(slice(names, header_count));
        let files: Vec<_> = named
            .filter_map(|(&header, &name)| match &locked(&*PROGRAMS.get(header)?).origin {
                Origin::Source(file) => Some(SourceFile { name: os_text(name), text: file.text.clone() }),
                _ => None,
            })
            .collect();
        change(
            program,
            slice(devices, count),
            |state, _, device| state.compile(device, &files, &os_text(options)),
            || raw!(clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data)),
        )
    }
}

/// Takes our `step` ahead of the driver's, whose callback may already create kernels.
unsafe fn change(
    program: cl_program,
    devices: &[cl_device_id],
    step: impl Fn(&mut ProgramState, &Context, Device),
    forward: impl FnOnce() -> cl_int,
) -> cl_int {
    let Some(state) = PROGRAMS.get(program) else { return forward() };
    let Ok(context) = (unsafe { query_one!(clGetProgramInfo(program, CL_PROGRAM_CONTEXT)) }) else { return forward() };
    let own_devices = unsafe { query!(clGetProgramInfo(program, CL_PROGRAM_DEVICES)) }.unwrap_or_default();
    let before = locked(&state).results.clone();
    for device in unsafe { chosen(own_devices, devices) } {
        step(&mut locked(&state), unsafe { Context::borrow(&context) }, device);
    }
    let result = forward();
    match result {
        CL_SUCCESS => {}
        // The other devices have their new code.
        CL_BUILD_PROGRAM_FAILURE | CL_COMPILE_PROGRAM_FAILURE => {
            locked(&state).results.retain(|&device, _| unsafe { is_built(program, device) });
        }
        _ => locked(&state).results = before,
    }
    result
}

unsafe fn is_built(program: cl_program, device: Device) -> bool {
    let status = unsafe { query_one!(clGetProgramBuildInfo(program, device.raw(), CL_PROGRAM_BUILD_STATUS)) };
    status.is_ok_and(|status: cl_build_status| status == CL_BUILD_SUCCESS)
}

/// An empty list means all. A device that is not among `known` is for the driver to refuse.
unsafe fn chosen(known: Vec<cl_device_id>, listed: &[cl_device_id]) -> impl Iterator<Item = Device> {
    let wanted = known.into_iter().filter(|device| listed.is_empty() || listed.contains(device));
    wanted.map(|device| unsafe { Device::from_raw(device) })
}

/// A link's callback gets the new program before the layer does.
struct Linking {
    state: ProgramState,
    registered: Once,
    notify: Notify,
    data: *mut c_void,
}

// SAFETY: `data` is only handed back to the program.
unsafe impl Send for Linking {}
unsafe impl Sync for Linking {}

impl Linking {
    fn register(&self, program: cl_program) {
        if !program.is_null() {
            self.registered.call_once(|| PROGRAMS.insert(program, self.state.clone()));
        }
    }
}

unsafe extern "C" fn link(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    input_count: cl_uint,
    inputs: *const cl_program,
    notify: Notify,
    data: *mut c_void,
    status: *mut cl_int,
) -> cl_program {
    unsafe extern "C" fn linked(program: cl_program, linking: *mut c_void) {
        let linking = unsafe { Arc::from_raw(linking.cast::<Linking>()) };
        linking.register(program);
        let (notify, data) = (linking.notify, linking.data);
        drop(linking);
        notify.inspect(|notify| unsafe { notify(program, data) });
    }
    unsafe {
        let parts =
            slice(inputs, input_count).iter().map(|&input| Some(locked(&*PROGRAMS.get(input)?).results.clone()));
        let parts: Vec<_> = parts.map(Option::unwrap_or_default).collect();
        let known = query!(clGetContextInfo(context, CL_CONTEXT_DEVICES)).unwrap_or_default();
        let mut state = ProgramState::new(Origin::Linked);
        for device in chosen(known, slice(devices, count)) {
            state.link(Context::borrow(&context), device, &parts, &text(options));
        }
        let (notify, data) = callbacks::marked(notify, data);
        if notify.is_some() {
            callbacks::prepare(&state.clone().into());
        }
        let linking = Arc::new(Linking { state, registered: Once::new(), notify, data });
        let (notify, data): (Notify, _) = match notify {
            Some(_) => (Some(linked), Arc::into_raw(linking.clone()).cast_mut().cast()),
            None => (None, data),
        };
        let program = raw!(clLinkProgram(context, count, devices, options, input_count, inputs, notify, data, status));
        linking.register(program);
        if notify.is_none() {
            built(program);
        }
        program
    }
}

unsafe extern "C" fn retain(program: cl_program) -> cl_int {
    PROGRAMS.retain(program);
    unsafe { raw!(clRetainProgram(program)) }
}

unsafe extern "C" fn release(program: cl_program) -> cl_int {
    PROGRAMS.release(program);
    unsafe { raw!(clReleaseProgram(program)) }
}
