//! Keeps a copy of each kernel's arguments, and launches its checked twin in its place.
//!
//! The program only ever holds the plain kernel, so whatever it asks about that is true.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::programs::PROGRAMS;
use super::registry::Registry;
use super::{buffers, bytes, monitor, put, slice, start, uses};
use crate::host::checked::{Arguments, Binding, CheckedKernel, CheckedProgram, Dispatch, LaunchFacts, Trace};
use crate::host::cl::{self, Device, Event, Kernel, PointerSetter, Queue, Value, check, query, query_one, raw};
use crate::host::signature::Parameter;
use crate::host::{Error, locked};
use crate::text::demangled;

static KERNELS: Registry<KernelState> = Registry::new();

struct KernelState {
    name: String,
    program: usize,
    executables: BTreeMap<Device, Result<Arc<CheckedProgram>, String>>,
    /// Empty if there is no module to tell.
    parameters: Vec<Parameter>,
    arguments: Arc<Arguments>,
    /// Those that no launch has borrowed.
    twins: BTreeMap<Device, CheckedKernel>,
    /// Why a device can have none.
    refusals: BTreeMap<Device, String>,
}

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateKernel = Some(create);
    table.clCreateKernelsInProgram = Some(create_all);
    table.clCloneKernel = Some(clone);
    table.clRetainKernel = Some(retain);
    table.clReleaseKernel = Some(release);
    table.clSetKernelArg = Some(set_argument);
    table.clSetKernelArgSVMPointer = Some(set_svm_argument);
    table.clSetKernelExecInfo = Some(set_exec_info);
    table.clEnqueueNDRangeKernel = Some(enqueue_range);
    table.clEnqueueTask = Some(enqueue_task);
}

/// Lends the kernel's twin with no lock held, since a launch may build, and a callback must not wait for that. A second
/// thread that comes meanwhile makes a twin of its own.
fn with_twin<T>(
    state: &Mutex<KernelState>,
    device: Device,
    work: impl FnOnce(&mut CheckedKernel) -> Result<T, String>,
) -> Result<T, String> {
    let idle = locked(state).twins.remove(&device);
    let mut twin = match idle {
        Some(twin) => twin,
        None => new_twin(state, device)?,
    };
    let done = work(&mut twin);
    let spare = locked(state).twins.insert(device, twin);
    drop(spare);
    done
}

fn new_twin(state: &Mutex<KernelState>, device: Device) -> Result<CheckedKernel, String> {
    let (built, name) = {
        let state = locked(state);
        if let Some(reason) = state.refusals.get(&device) {
            return Err(reason.clone());
        }
        (device.lineage().find_map(|device| state.executables.get(&device)).cloned(), state.name.clone())
    };
    let program = built.unwrap_or_else(|| Err("it is built into the driver".to_owned()))?;
    CheckedKernel::new(monitor(), &program, &name).map_err(|error| {
        // A launch from elsewhere may still build what a callback must not.
        if !matches!(error, Error::InCallback) {
            locked(state).refusals.insert(device, error.to_string());
        }
        error.to_string()
    })
}

impl Drop for KernelState {
    fn drop(&mut self) {
        PROGRAMS.release(self.program as cl_program);
    }
}

unsafe fn created(kernel: cl_kernel, arguments: Arc<Arguments>) -> cl_kernel {
    if kernel.is_null() {
        return kernel;
    }
    let program: usize = unsafe { query_one!(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM)) }.unwrap_or_default();
    let name = cl::text(&unsafe { query!(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME)) }.unwrap_or_default());
    PROGRAMS.retain(program as cl_program);
    let executables = PROGRAMS.get(program as cl_program).map(|state| locked(&state).executables()).unwrap_or_default();
    let signature = executables.values().flatten().find_map(|program| program.interface.kernel(&name));
    let parameters = signature.map(|signature| signature.parameters.clone()).unwrap_or_default();
    let (twins, refusals) = Default::default();
    KERNELS.insert(kernel, KernelState { name, program, executables, parameters, arguments, twins, refusals });
    kernel
}

unsafe extern "C" fn create(program: cl_program, name: *const std::ffi::c_char, status: *mut cl_int) -> cl_kernel {
    unsafe { created(raw!(clCreateKernel(program, name, status)), Arc::default()) }
}

unsafe extern "C" fn create_all(
    program: cl_program,
    room: cl_uint,
    kernels: *mut cl_kernel,
    count_ret: *mut cl_uint,
) -> cl_int {
    unsafe {
        let mut count = 0;
        let result = raw!(clCreateKernelsInProgram(program, room, kernels, &mut count));
        if result == CL_SUCCESS {
            put(count_ret, count);
            for &kernel in slice(kernels, count.min(room)) {
                created(kernel, Arc::default());
            }
        }
        result
    }
}

unsafe extern "C" fn clone(kernel: cl_kernel, status: *mut cl_int) -> cl_kernel {
    let arguments = KERNELS.get(kernel).map(|state| locked(&state).arguments.clone());
    unsafe { created(raw!(clCloneKernel(kernel, status)), arguments.unwrap_or_default()) }
}

unsafe extern "C" fn retain(kernel: cl_kernel) -> cl_int {
    KERNELS.retain(kernel);
    unsafe { raw!(clRetainKernel(kernel)) }
}

unsafe extern "C" fn release(kernel: cl_kernel) -> cl_int {
    KERNELS.release(kernel);
    unsafe { raw!(clReleaseKernel(kernel)) }
}

/// Notes a change that the driver has accepted for the plain kernel.
fn note(result: cl_int, kernel: cl_kernel, change: impl FnOnce(&mut KernelState)) -> cl_int {
    if let (CL_SUCCESS, Some(state)) = (result, KERNELS.get(kernel)) {
        change(&mut locked(&state));
    }
    result
}

unsafe extern "C" fn set_argument(kernel: cl_kernel, index: cl_uint, size: usize, value: *const c_void) -> cl_int {
    note(unsafe { raw!(clSetKernelArg(kernel, index, size, value)) }, kernel, |state| {
        let given = unsafe { bytes(value, size) };
        let parameter = state.parameters.get(index as usize);
        let view = match (parameter, given.try_into().map(usize::from_ne_bytes)) {
            (Some(Parameter::Buffer), Ok(buffer @ 1..)) => unsafe { buffers::adopt(buffer as cl_mem) },
            // A kernel without a module runs plain, and may write to whatever looks like a buffer.
            (None, Ok(handle)) => buffers::known(handle as cl_mem),
            _ => None,
        };
        let binding = Binding {
            value: if value.is_null() { Value::Local(size) } else { Value::Bytes(given.to_vec()) },
            size: if parameter == Some(&Parameter::Local) {
                Some(size as u64)
            } else {
                view.as_ref().map(|view| view.size)
            },
            memory: view.map(|view| (view.contents, view.offset)),
        };
        Arc::make_mut(&mut state.arguments).set(index as usize, binding);
    })
}

unsafe extern "C" fn set_svm_argument(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
    unsafe { set_pointer(cl::svm_setter(), kernel, index, pointer) }
}

pub unsafe fn set_pointer(setter: PointerSetter, kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
    note(unsafe { setter(kernel, index, pointer) }, kernel, |state| {
        let value = Value::Pointer { address: pointer as u64, setter };
        Arc::make_mut(&mut state.arguments).set(index as usize, Binding { value, size: None, memory: None });
    })
}

unsafe extern "C" fn set_exec_info(
    kernel: cl_kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> cl_int {
    note(unsafe { raw!(clSetKernelExecInfo(kernel, name, size, value)) }, kernel, |state| {
        Arc::make_mut(&mut state.arguments).set_exec_info(name, unsafe { bytes(value, size) });
    })
}

unsafe extern "C" fn enqueue_range(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    wait_count: cl_uint,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    unsafe {
        let [global_size, global_offset, local_size] =
            [global, offset, local].map(|sizes| slice(sizes, dimensions.min(3)));
        let after = Event::borrow_all(slice(wait_list, wait_count));
        let plain = Some(Kernel::borrow(&kernel));
        let dispatch = Dispatch { global: global_size, offset: global_offset, local: local_size, after, plain };
        launch(queue, kernel, &dispatch, (wait_count, wait_list), event, |kernel, (count, after), event| {
            raw!(clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, after, event))
        })
    }
}

unsafe extern "C" fn enqueue_task(
    queue: cl_command_queue,
    kernel: cl_kernel,
    wait_count: cl_uint,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    unsafe {
        let after = Event::borrow_all(slice(wait_list, wait_count));
        let dispatch = Dispatch { global: &[1], offset: &[], local: &[1], after, plain: Some(Kernel::borrow(&kernel)) };
        launch(queue, kernel, &dispatch, (wait_count, wait_list), event, |kernel, (count, after), event| {
            raw!(clEnqueueTask(queue, kernel, count, after, event))
        })
    }
}

type WaitList = (cl_uint, *const cl_event);

/// If the twin cannot go, the plain kernel does: that either works, or gives the program its error.
unsafe fn launch(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dispatch: &Dispatch<'_>,
    waits: WaitList,
    event: *mut cl_event,
    enqueue: impl Fn(cl_kernel, WaitList, *mut cl_event) -> cl_int,
) -> cl_int {
    start::finish_at_exit();
    let queue = unsafe { Queue::borrow(&queue) };
    let (Some(state), Ok(device)) = (KERNELS.get(kernel), queue.device()) else { return enqueue(kernel, waits, event) };
    let enqueue_twin = |twin: &Kernel, also_after: &[Event]| {
        let all: Vec<_> = dispatch.after.iter().chain(also_after).map(Event::raw).collect();
        // A list that is malformed stays so, for the driver to refuse.
        let is_malformed = (waits.0 == 0) != waits.1.is_null();
        let waits = if is_malformed || all.is_empty() { waits } else { (all.len() as cl_uint, all.as_ptr()) };
        unsafe { Event::of(|event| check("the launch", enqueue(twin.raw(), waits, event))) }
    };
    let arguments = locked(&state).arguments.clone();
    let either = |event: *mut cl_event| {
        let launched = with_twin(&state, device, |twin| {
            unsafe { twin.launch(queue, &arguments, dispatch, enqueue_twin) }.map_err(|error| error.to_string())
        });
        match launched {
            Ok(done) if !event.is_null() => unsafe { event.write(done.into_raw()) },
            Ok(_) => {}
            Err(reason) => {
                // The kernel may end the process before the enqueue has returned.
                let name = locked(&state).name.clone();
                let _entry = monitor().ledger.enter(&LaunchFacts::unchecked(&name), Trace::Unchecked);
                return ran_plain(enqueue(kernel, waits, event), kernel, &reason);
            }
        }
        CL_SUCCESS
    };
    unsafe { uses::note(arguments.reach(), event, either) }
}

pub fn ran_plain(result: cl_int, kernel: cl_kernel, reason: &str) -> cl_int {
    note(result, kernel, |state| {
        state.arguments.write_all(monitor());
        monitor().unchecked(&state.name, reason);
        if state.executables.values().flatten().any(|program| program.has_own_state()) {
            let name = demangled(&state.name);
            monitor()
                .warn(format!("`{name}` shared no program-scope variables with checked kernels; results may differ"));
        }
    })
}
