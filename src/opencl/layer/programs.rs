//! Follows each program from its text, module or binary to something that can be checked.
//!
//! The driver always builds the program as it was given, so logs, errors, callbacks and binaries
//! are the driver's own.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Arc, Once};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::callbacks::{self, Notify};
use super::ffi::{bytes, hook, os_text, slice};
use super::lookup::{next, printed, refuse};
use super::origin::{PROGRAMS, ProgramOrigin, ProgramState, created, executables_of};
use crate::monitor::guard::{PlainCall, guard};
use crate::monitor::lowered;
use crate::opencl::calls::{Context, Device, ModuleLoader, Program, query, query_one, raw};
use crate::opencl::compiler::SourceFile;
use crate::system::locked;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateProgramWithSource = Some(with_source);
    table.clCreateProgramWithIL = Some(with_module);
    table.clSetProgramSpecializationConstant = Some(set_constant);
    table.clBuildProgram = Some(build);
    table.clCompileProgram = Some(compile);
    table.clLinkProgram = Some(link);
    table.clRetainProgram = Some(retain);
    table.clReleaseProgram = Some(release);
}

unsafe extern "C" fn with_source(
    context: cl_context,
    count: cl_uint,
    strings: *mut *const c_char,
    lengths: *const usize,
    status: *mut cl_int,
) -> cl_program {
    hook!(clCreateProgramWithSource(context, count, strings, lengths, status), |call| {
        created(call.forward(), || {
            // SAFETY: `created` asks for the origin only if the driver has accepted the strings.
            ProgramOrigin::Source(SourceFile::unnamed(unsafe { joined(count, strings, lengths) }))
        })
    })
}

/// # Safety
/// The driver must have accepted these as the source of a program.
unsafe fn joined(count: cl_uint, strings: *const *const c_char, lengths: *const usize) -> Vec<u8> {
    let mut text = Vec::new();
    // SAFETY: there are `count` strings, and each has its length or else a terminator.
    unsafe {
        for (index, &string) in slice(strings, count).iter().enumerate() {
            let part = match slice(lengths, count).get(index) {
                None | Some(0) => CStr::from_ptr(string).to_bytes(),
                Some(&length) => bytes(string.cast(), length),
            };
            // Programs often count the terminator in the length.
            text.extend(part.split(|byte| *byte == 0).next().unwrap_or_default());
        }
    }
    text
}

unsafe extern "C" fn with_module(
    context: cl_context,
    module: *const c_void,
    size: usize,
    status: *mut cl_int,
) -> cl_program {
    // SAFETY: this is the program's call, with its own module or with one that `load` has made.
    let create = |module, size| unsafe { raw!(clCreateProgramWithIL(context, module, size, status)) };
    // SAFETY: the program passes `size` bytes.
    guard("clCreateProgramWithIL", || create(module, size), |call| load(call, unsafe { bytes(module, size) }, create))
}

/// A driver from before OpenCL 2.1 has only this function.
pub unsafe extern "C" fn with_module_khr(
    context: cl_context,
    module: *const c_void,
    size: usize,
    status: *mut cl_int,
) -> cl_program {
    const NAME: &CStr = c"clCreateProgramWithILKHR";
    // SAFETY: the function has the hook's own type, and gets the program's module or one that `load` has made.
    let create = |module, size| unsafe {
        match next::<ModuleLoader>(context, NAME) {
            Ok(create) => create(context, module, size, status),
            Err(why) => refuse(status, why),
        }
    };
    // SAFETY: the program passes `size` bytes.
    guard(printed(NAME), || create(module, size), |call| load(call, unsafe { bytes(module, size) }, create))
}

fn load(
    call: &PlainCall<'_, cl_program>,
    module: &[u8],
    create: impl FnOnce(*const c_void, usize) -> cl_program,
) -> cl_program {
    let program = match lowered(module) {
        Some(lowered) => call.made(create(lowered.as_ptr().cast(), lowered.len())),
        None => call.forward(),
    };
    created(program, || ProgramOrigin::Module(module.to_vec()))
}

pub unsafe extern "C" fn set_constant(program: cl_program, id: cl_uint, size: usize, value: *const c_void) -> cl_int {
    hook!(clSetProgramSpecializationConstant(program, id, size, value), |call| {
        let result = call.forward();
        if let (CL_SUCCESS, Some(state)) = (result, PROGRAMS.get(program)) {
            // SAFETY: the driver has just read so many bytes there.
            locked(&state).constants.insert(id, unsafe { bytes(value, size) }.to_vec());
        }
        result
    })
}

unsafe extern "C" fn build(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    hook!(clBuildProgram(program, count, devices, options, notify, data), |call| {
        let drivers_step = || {
            let (notify, data) = callbacks::marked(notify, data);
            // SAFETY: this is the program's call, with a callback that wraps its own.
            let result = call.made(unsafe { raw!(clBuildProgram(program, count, devices, options, notify, data)) });
            if notify.is_none() && result == CL_SUCCESS {
                built(program);
            }
            result
        };
        // SAFETY: the program passes `count` devices, and its options as a C string.
        unsafe {
            change(
                program,
                slice(devices, count),
                |state, context, device| state.build(context, device, &os_text(options)),
                drivers_step,
            )
        }
    })
}

/// Call this when the driver has finished its own build of a program.
fn built(program: cl_program) {
    for checked in executables_of(program).values().flatten() {
        // SAFETY: only a program that the user still holds has executables.
        checked.match_subgroups_of(unsafe { Program::borrow(&program) });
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
    hook!(clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data), |call| {
        let (notify, data) = callbacks::marked(notify, data);
        // SAFETY: the program passes `header_count` headers, each with its name as a C string.
        let files = unsafe { header_files(slice(headers, header_count), slice(names, header_count)) };
        let drivers_step = || {
            // SAFETY: this is the program's call, with a callback that wraps its own.
            call.made(unsafe {
                raw!(clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data))
            })
        };
        // SAFETY: the program passes `count` devices, and its options as a C string.
        unsafe {
            change(
                program,
                slice(devices, count),
                |state, context, device| state.compile(context, device, &files, &os_text(options)),
                drivers_step,
            )
        }
    })
}

/// # Safety
/// Each name must be null or a C string.
unsafe fn header_files(headers: &[cl_program], names: &[*const c_char]) -> Vec<SourceFile> {
    let mut files = Vec::new();
    for (&header, &name) in headers.iter().zip(names) {
        if let Some(state) = PROGRAMS.get(header)
            && let ProgramOrigin::Source(file) = &locked(&state).origin
        {
            // SAFETY: the caller promises a C string.
            files.push(SourceFile { name: unsafe { os_text(name) }, text: file.text.clone() });
        }
    }
    files
}

/// Takes our step ahead of the driver's, whose callback may already create kernels.
fn change(
    program: cl_program,
    devices: &[cl_device_id],
    our_step: impl Fn(&mut ProgramState, &Context, Device),
    drivers_step: impl FnOnce() -> cl_int,
) -> cl_int {
    let Some(state) = PROGRAMS.get(program) else { return drivers_step() };
    // SAFETY: a program that we know is alive, and the answer is a handle.
    let Ok(context) = (unsafe { query_one!(clGetProgramInfo(program, CL_PROGRAM_CONTEXT)) }) else {
        return drivers_step();
    };
    // SAFETY: the program is alive, and the answer is a list of handles.
    let own_devices = unsafe { query!(clGetProgramInfo(program, CL_PROGRAM_DEVICES)) }.unwrap_or_default();
    let before = locked(&state).results.clone();
    // SAFETY: the program keeps its devices and its context alive.
    unsafe {
        for device in chosen(own_devices, devices) {
            our_step(&mut locked(&state), Context::borrow(&context), device);
        }
    }
    let result = drivers_step();
    match result {
        CL_SUCCESS => {}
        // The other devices have their new code.
        CL_BUILD_PROGRAM_FAILURE | CL_COMPILE_PROGRAM_FAILURE => {
            // SAFETY: the program is alive.
            locked(&state).results.retain(|&device, _| unsafe { is_built(program, device) });
        }
        _ => locked(&state).results = before,
    }
    result
}

/// # Safety
/// The program must be alive.
unsafe fn is_built(program: cl_program, device: Device) -> bool {
    // SAFETY: the caller promises a live program, and the answer is a number.
    let status = unsafe { query_one!(clGetProgramBuildInfo(program, device.raw(), CL_PROGRAM_BUILD_STATUS)) };
    status.is_ok_and(|status: cl_build_status| status == CL_BUILD_SUCCESS)
}

/// An empty list means all. A device that is not among `known` is for the driver to refuse.
///
/// # Safety
/// The `known` devices must stay alive.
unsafe fn chosen(known: Vec<cl_device_id>, listed: &[cl_device_id]) -> impl Iterator<Item = Device> {
    let wanted = known.into_iter().filter(|device| listed.is_empty() || listed.contains(device));
    // SAFETY: the caller promises that the devices stay alive.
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
// SAFETY: nothing here follows `data`, and the other fields are `Sync`.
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
    hook!(clLinkProgram(context, count, devices, options, input_count, inputs, notify, data, status), |call| {
        let results_of = |&input| PROGRAMS.get(input).map(|state| locked(&state).results.clone()).unwrap_or_default();
        let mut state = ProgramState::new(ProgramOrigin::Linked);
        // SAFETY: the program passes lists of these lengths and a C string, and its context keeps the devices alive.
        unsafe {
            let parts: Vec<_> = slice(inputs, input_count).iter().map(results_of).collect();
            let known = query!(clGetContextInfo(context, CL_CONTEXT_DEVICES)).unwrap_or_default();
            for device in chosen(known, slice(devices, count)) {
                state.link(Context::borrow(&context), device, &parts, &os_text(options).to_string_lossy());
            }
        }
        let (notify, data) = callbacks::marked(notify, data);
        let linking = Arc::new(Linking { state, registered: Once::new(), notify, data });
        let (notify, data): (Notify, _) = match notify {
            Some(_) => (Some(linked), Arc::into_raw(linking.clone()).cast_mut().cast()),
            None => (None, data),
        };
        // SAFETY: this is the program's call, with a callback that wraps its own.
        let program =
            unsafe { raw!(clLinkProgram(context, count, devices, options, input_count, inputs, notify, data, status)) };
        linking.register(call.made(program));
        if notify.is_none() {
            built(program);
        }
        program
    })
}

unsafe extern "C" fn linked(program: cl_program, linking: *mut c_void) {
    // SAFETY: this is the reference that `link` gave away, and the driver calls once.
    let linking = unsafe { Arc::from_raw(linking.cast::<Linking>()) };
    let Linking { notify, data, .. } = *linking;
    let plain = || {
        if let Some(notify) = notify {
            // SAFETY: `marked` gave the two together.
            unsafe { notify(program, data) };
        }
    };
    guard("the callback of a link", plain, |call| {
        linking.register(program);
        drop(linking);
        call.forward();
    });
}

unsafe extern "C" fn retain(program: cl_program) -> cl_int {
    hook!(clRetainProgram(program), |call| {
        PROGRAMS.retain(program);
        call.forward()
    })
}

unsafe extern "C" fn release(program: cl_program) -> cl_int {
    hook!(clReleaseProgram(program), |call| {
        PROGRAMS.release(program);
        call.forward()
    })
}
