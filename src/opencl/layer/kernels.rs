//! Keeps a copy of each kernel's arguments, and launches its checked twin in its place.
//!
//! The program only ever holds the plain kernel, so whatever it asks about that is true.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_void};
use std::sync::{Arc, Mutex};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::commands::{CommandCall, WaitList};
use super::ffi::{bytes, hook, slice};
use super::origin::{Executables, PROGRAMS, WhyUnchecked, executables_of};
use super::registry::Registry;
use super::start::{finish_at_exit, monitor};
use super::{buffers, images, strays, uses};
use crate::monitor::commands::{CommandMemory, CommandRole, MemoryUse};
use crate::monitor::guard::{PlainCall, guard, has_failed};
use crate::monitor::{LaunchFacts, Parameter, Trace, ZonePlan};
use crate::opencl::calls::{self, Device, Event, Kernel, NewEvent, PointerSetter, Queue, query, query_one, raw};
use crate::opencl::checked::{Arguments, CheckedKernel, Dispatch};
use crate::system::locked;
use crate::text::demangled;

static KERNELS: Registry<KernelState> = Registry::new();

struct KernelState {
    name: String,
    program: usize,
    executables: Executables,
    /// This is empty if there is no module to tell the parameters.
    parameters: Vec<Parameter>,
    arguments: Arc<Arguments>,
    /// The checked twins that no launch has borrowed.
    twins: BTreeMap<Device, CheckedKernel>,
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
    work: impl FnOnce(&mut CheckedKernel) -> Result<T, WhyUnchecked>,
) -> Result<T, WhyUnchecked> {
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

fn new_twin(state: &Mutex<KernelState>, device: Device) -> Result<CheckedKernel, WhyUnchecked> {
    let (built, name) = {
        let state = locked(state);
        (device.lineage().find_map(|device| state.executables.get(&device)).cloned(), state.name.clone())
    };
    let program = built.unwrap_or(Err(WhyUnchecked::BuiltIn))?;
    CheckedKernel::new(monitor(), &program, &name).map_err(WhyUnchecked::failed)
}

impl Drop for KernelState {
    fn drop(&mut self) {
        PROGRAMS.release(self.program as cl_program);
    }
}

/// # Safety
/// `kernel` must be alive.
unsafe fn name_of(kernel: cl_kernel) -> String {
    // SAFETY: the kernel is alive, and the answer is bytes.
    calls::text(&unsafe { query!(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME)) }.unwrap_or_default())
}

/// # Safety
/// `kernel` must be null, or what the driver has just made.
unsafe fn created(kernel: cl_kernel, arguments: Arc<Arguments>) -> cl_kernel {
    if kernel.is_null() {
        return kernel;
    }
    // SAFETY: the kernel is alive, and the answer is a handle.
    let program: usize = unsafe { query_one!(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM)) }.unwrap_or_default();
    // SAFETY: the kernel is alive.
    let name = unsafe { name_of(kernel) };
    PROGRAMS.retain(program as cl_program);
    let executables = executables_of(program as cl_program);
    let signature = executables.values().flatten().find_map(|program| program.builds.interface.kernel(&name));
    let parameters = signature.map(|signature| signature.parameters.clone()).unwrap_or_default();
    let state = KernelState { name, program, executables, parameters, arguments, twins: BTreeMap::new() };
    KERNELS.insert(kernel, state);
    kernel
}

unsafe extern "C" fn create(program: cl_program, name: *const c_char, status: *mut cl_int) -> cl_kernel {
    hook!(clCreateKernel(program, name, status), |call| {
        // SAFETY: the driver has just made the kernel.
        unsafe { created(call.forward(), Arc::default()) }
    })
}

unsafe extern "C" fn create_all(
    program: cl_program,
    room: cl_uint,
    kernels: *mut cl_kernel,
    count_ret: *mut cl_uint,
) -> cl_int {
    hook!(clCreateKernelsInProgram(program, room, kernels, count_ret), |call| {
        let mut own_count = 0;
        let count = if count_ret.is_null() { &raw mut own_count } else { count_ret };
        // SAFETY: this is the program's call, with a place for the count in any case.
        let result = call.made(unsafe { raw!(clCreateKernelsInProgram(program, room, kernels, count)) });
        if result == CL_SUCCESS {
            // SAFETY: the driver has written the count, and as many new kernels as there is room for.
            unsafe {
                for &kernel in slice(kernels, room.min(*count)) {
                    created(kernel, Arc::default());
                }
            }
        }
        result
    })
}

unsafe extern "C" fn clone(kernel: cl_kernel, status: *mut cl_int) -> cl_kernel {
    hook!(clCloneKernel(kernel, status), |call| {
        let arguments = KERNELS.get(kernel).map(|state| locked(&state).arguments.clone());
        // SAFETY: the driver has just made the kernel.
        unsafe { created(call.forward(), arguments.unwrap_or_default()) }
    })
}

unsafe extern "C" fn retain(kernel: cl_kernel) -> cl_int {
    hook!(clRetainKernel(kernel), |call| {
        KERNELS.retain(kernel);
        call.forward()
    })
}

unsafe extern "C" fn release(kernel: cl_kernel) -> cl_int {
    hook!(clReleaseKernel(kernel), |call| {
        KERNELS.release(kernel);
        call.forward()
    })
}

/// Notes a change if the driver has accepted it for the plain kernel, and gives `result` back.
fn note(result: cl_int, kernel: cl_kernel, change: impl FnOnce(&mut KernelState)) -> cl_int {
    if let (CL_SUCCESS, Some(state)) = (result, KERNELS.get(kernel)) {
        change(&mut locked(&state));
    }
    result
}

unsafe extern "C" fn set_argument(kernel: cl_kernel, index: cl_uint, size: usize, value: *const c_void) -> cl_int {
    hook!(clSetKernelArg(kernel, index, size, value), |call| {
        // SAFETY: `note` calls this only if the driver has accepted the argument.
        note(call.forward(), kernel, |state| unsafe { state.set_argument(index as usize, size, value) })
    })
}

impl KernelState {
    /// # Safety
    /// The driver must have accepted the argument for the plain kernel.
    unsafe fn set_argument(&mut self, index: usize, size: usize, value: *const c_void) {
        let parameter = self.parameters.get(index);
        let arguments = Arc::make_mut(&mut self.arguments);
        if value.is_null() {
            match parameter {
                Some(Parameter::Local) => arguments.set_local(index, size),
                _ => arguments.set_null(index, size),
            }
            return;
        }
        // SAFETY: the driver has just read so many bytes there.
        let given = unsafe { bytes(value, size) };
        let handle = given.try_into().map_or(0, usize::from_ne_bytes) as cl_mem;
        if parameter == Some(&Parameter::Sampler)
            // SAFETY: the driver has accepted the handle for a sampler.
            && let Some(mode) = unsafe { images::sampler_mode(handle) }
        {
            return arguments.set_sampler(index, handle, mode);
        }
        let view = match parameter {
            _ if handle.is_null() => None,
            // SAFETY: the driver has accepted the handle for a buffer.
            Some(Parameter::Buffer) => unsafe { buffers::adopt(handle) },
            // SAFETY: the driver has accepted the handle for an image.
            Some(Parameter::Image { .. }) => unsafe { buffers::adopt_image(handle) },
            Some(_) => None,
            // A kernel without a module runs plain, and may write to whatever looks like a buffer.
            None => buffers::known(handle),
        };
        match view {
            Some(view) if matches!(parameter, Some(Parameter::Image { .. })) => {
                // SAFETY: the driver has accepted the handle for an image.
                arguments.set_image(index, handle, view, unsafe { images::size(handle) })
            }
            Some(view) => arguments.set_buffer(index, handle, view),
            None => arguments.set_bytes(index, given.to_vec()),
        }
    }
}

unsafe extern "C" fn set_svm_argument(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> cl_int {
    hook!(clSetKernelArgSVMPointer(kernel, index, pointer), |call| {
        // SAFETY: the kernel is the program's.
        unsafe { strays::check_argument("clSetKernelArgSVMPointer", kernel, pointer, Device::has_system_svm) };
        pointer_was_set(call.forward(), kernel, index, pointer, calls::svm_setter())
    })
}

/// Notes a pointer argument if `setter` has given a `result` of success for it, and gives that back.
pub fn pointer_was_set(
    result: cl_int,
    kernel: cl_kernel,
    index: cl_uint,
    pointer: *const c_void,
    setter: PointerSetter,
) -> cl_int {
    note(result, kernel, |state| {
        Arc::make_mut(&mut state.arguments).set_pointer(index as usize, pointer as u64, setter)
    })
}

unsafe extern "C" fn set_exec_info(
    kernel: cl_kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> cl_int {
    hook!(clSetKernelExecInfo(kernel, name, size, value), |call| {
        note(call.forward(), kernel, |state| {
            // SAFETY: the driver has just read so many bytes there.
            Arc::make_mut(&mut state.arguments).set_exec_info(name, unsafe { bytes(value, size) });
        })
    })
}

/// What the two commands that launch a kernel have in common.
struct LaunchCall<'a> {
    command: CommandCall,
    kernel: cl_kernel,
    global: &'a [usize],
    offset: &'a [usize],
    local: &'a [usize],
    /// Enqueues the command, with any kernel, wait list and place for its event.
    enqueue: &'a dyn Fn(cl_kernel, WaitList, *mut cl_event) -> cl_int,
}

unsafe extern "C" fn enqueue_range(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: cl_uint,
    events: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let waits = WaitList { count, events };
    // SAFETY: the sizes are the program's, and `LaunchCall` passes only the program's or valid values for the rest.
    let enqueue = &|kernel, waits: WaitList, event| unsafe {
        raw!(clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits.count, waits.events, event))
    };
    let command = CommandCall { call: "clEnqueueNDRangeKernel", queue, waits, event };
    let plain = || enqueue(kernel, waits, event);
    // SAFETY: each list of sizes is null or has one for each dimension, and all the rest is the program's too.
    guard(command.call, plain, |call| unsafe {
        let [global, offset, local] = [global, offset, local].map(|sizes| slice(sizes, dimensions.min(3)));
        LaunchCall { command, kernel, global, offset, local, enqueue }.run(call)
    })
}

unsafe extern "C" fn enqueue_task(
    queue: cl_command_queue,
    kernel: cl_kernel,
    count: cl_uint,
    events: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let waits = WaitList { count, events };
    // SAFETY: the queue is the program's, and `LaunchCall` passes only the program's or valid values for the rest.
    let enqueue = &|kernel, waits: WaitList, event| unsafe {
        raw!(clEnqueueTask(queue, kernel, waits.count, waits.events, event))
    };
    let command = CommandCall { call: "clEnqueueTask", queue, waits, event };
    let launch = LaunchCall { command, kernel, global: &[1], offset: &[], local: &[1], enqueue };
    // SAFETY: the handles and pointers are the program's.
    guard(command.call, || enqueue(kernel, waits, event), |call| unsafe { launch.run(call) })
}

impl LaunchCall<'_> {
    /// If the twin cannot go, the plain kernel does: that either works, or gives the program its error.
    ///
    /// # Safety
    /// The handles and pointers must be those of the program's call.
    unsafe fn run(&self, call: &PlainCall<'_, cl_int>) -> cl_int {
        finish_at_exit();
        // SAFETY: the program keeps its queue, its kernel and the events of its wait list alive during the call.
        let dispatch = unsafe {
            Dispatch {
                queue: Queue::borrow(&self.command.queue),
                global: self.global,
                offset: self.offset,
                local: self.local,
                after: Event::borrow_all(self.command.waits.events()),
                plain: Some(Kernel::borrow(&self.kernel)),
            }
        };
        // SAFETY: the caller promises the program's own handles and pointers.
        let Some(state) = KERNELS.get(self.kernel) else { return unsafe { self.run_unknown(call) } };
        let Ok(device) = dispatch.queue.device() else { return call.forward() };
        let arguments = locked(&state).arguments.clone();
        let mut zones = None;
        let twin_or_plain = |event: *mut cl_event| {
            let launched = if has_failed() {
                Err(WhyUnchecked::EarlierFailure)
            } else {
                // SAFETY: the arguments are those of this kernel, and `uses::note` passes a place for an event.
                with_twin(&state, device, |twin| unsafe { self.run_twin(call, twin, &arguments, &dispatch, event) })
            };
            let reason = match launched {
                Ok(plan) => {
                    zones = plan;
                    return CL_SUCCESS;
                }
                Err(reason) => reason,
            };
            // The kernel may end the process before the enqueue has returned.
            let name = locked(&state).name.clone();
            let _entry = monitor().ledger.enter(&LaunchFacts::unchecked(&name), Trace::Unchecked);
            ran_plain(call.made((self.enqueue)(self.kernel, self.command.waits, event)), self.kernel, &reason)
        };
        let used = arguments.used_memory();
        // SAFETY: the place for the event is the program's, and either launch fills the place that it is given.
        let status = unsafe { uses::note(&used, self.command.event, twin_or_plain) };
        if status == CL_SUCCESS {
            let mut name = None;
            let mut uses = Vec::new();
            if monitor().commands.may_race() {
                name = Some(locked(&state).name.clone());
                uses = match zones {
                    Some(plan) => plan.uses.clone(),
                    None => MemoryUse::of_unchecked_launch(monitor(), arguments.values()),
                };
            }
            let memory = CommandMemory { pointers: &used.pointers, uses: &uses };
            // SAFETY: the driver has accepted the call.
            unsafe { self.command.note(CommandRole::Work, name, memory) };
        }
        status
    }

    /// Launches a kernel that was made through a loader which did not have the layer yet.
    ///
    /// # Safety
    /// As for `run`.
    unsafe fn run_unknown(&self, call: &PlainCall<'_, cl_int>) -> cl_int {
        let status = call.forward();
        if status == CL_SUCCESS {
            // SAFETY: the driver has accepted the kernel.
            monitor().unchecked(&unsafe { name_of(self.kernel) }, "it was made out of the layer's sight");
            buffers::stop_following_writes("a kernel was made out of the layer's sight");
        }
        // SAFETY: these are the parameters of the call that has given the status.
        unsafe { self.command.note_bare(CommandRole::Work, status) }
    }

    /// # Safety
    /// The driver must have accepted `arguments` for the plain kernel, and `event` must be null or writable.
    unsafe fn run_twin(
        &self,
        call: &PlainCall<'_, cl_int>,
        twin: &mut CheckedKernel,
        arguments: &Arguments,
        dispatch: &Dispatch<'_>,
        event: *mut cl_event,
    ) -> Result<Option<Arc<ZonePlan>>, WhyUnchecked> {
        // SAFETY: the caller promises that `event` is null or writable.
        let new_event = unsafe { NewEvent::new(event) };
        let enqueue = |kernel: &Kernel, also_after: &[Event]| {
            let all: Vec<_> = dispatch.after.iter().chain(also_after).map(Event::raw).collect();
            // A list that is malformed stays so, for the driver to refuse.
            let mut waits = self.command.waits;
            let is_malformed = (waits.count == 0) != waits.events.is_null();
            if !is_malformed && !all.is_empty() {
                waits = WaitList { count: all.len() as cl_uint, events: all.as_ptr() };
            }
            // SAFETY: this never runs again after a success, and a launch that succeeds fills the place for its event.
            let done = unsafe { new_event.receive("the launch", |event| (self.enqueue)(kernel.raw(), waits, event)) }?;
            call.made(CL_SUCCESS);
            Ok(done)
        };
        // SAFETY: the twin has the parameters of the plain kernel, for which the driver has accepted the arguments.
        unsafe { twin.launch(arguments, dispatch, enqueue) }.map_err(WhyUnchecked::failed)
    }
}

/// Notes that the plain kernel was launched if `result` is a success, and gives that back.
pub fn ran_plain(result: cl_int, kernel: cl_kernel, reason: &WhyUnchecked) -> cl_int {
    note(result, kernel, |state| {
        monitor().assume_written(state.arguments.values());
        monitor().unchecked(&state.name, &reason.to_string());
        if state.executables.values().flatten().any(|program| program.builds.has_own_state()) {
            let name = demangled(&state.name);
            monitor()
                .warn(format!("`{name}` shared no program-scope variables with checked kernels; results may differ"));
        }
    })
}
