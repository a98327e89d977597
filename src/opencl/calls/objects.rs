//! Counted references to OpenCL objects.

use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::ptr::{null, null_mut};

use opencl_sys::*;

use super::{CallError, Device, call, check, create, query, query_one, raw, text};
use crate::monitor::ContextId;

type Result<T> = std::result::Result<T, CallError>;

macro_rules! handle {
    ($name:ident, $raw:ty, $retain:ident, $release:ident) => {
        #[repr(transparent)]
        pub struct $name(pub(super) $raw);

        // SAFETY: OpenCL handles may be used from any thread.
        unsafe impl Send for $name {}
        // SAFETY: the one call that is not thread-safe, setting a kernel's arguments, takes `&mut self`.
        unsafe impl Sync for $name {}

        impl Clone for $name {
            fn clone(&self) -> Self {
                // SAFETY: `self` holds a reference, so the object is alive.
                unsafe { raw!($retain(self.0)) };
                Self(self.0)
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives up the one reference that `self` holds.
                unsafe { raw!($release(self.0)) };
            }
        }
    };
}

handle!(Context, cl_context, clRetainContext, clReleaseContext);
handle!(Queue, cl_command_queue, clRetainCommandQueue, clReleaseCommandQueue);
handle!(Buffer, cl_mem, clRetainMemObject, clReleaseMemObject);
handle!(Program, cl_program, clRetainProgram, clReleaseProgram);
handle!(Kernel, cl_kernel, clRetainKernel, clReleaseKernel);
handle!(Event, cl_event, clRetainEvent, clReleaseEvent);

/// `clSetKernelArgSVMPointer`, or its like for another kind of pointer.
pub type PointerSetter = unsafe extern "C" fn(cl_kernel, cl_uint, *const c_void) -> cl_int;

/// `clCreateProgramWithIL`, or the extension function that came before it.
pub type ModuleLoader = unsafe extern "C" fn(cl_context, *const c_void, usize, *mut cl_int) -> cl_program;

/// What a kernel's parameter is set to.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Bytes(&'a [u8]),
    Buffer(&'a Buffer),
    /// No value, but its size: so many bytes of local memory, or else a null buffer.
    Null(usize),
    Pointer {
        address: u64,
        setter: PointerSetter,
    },
}

impl Context {
    /// # Safety
    /// Someone else must keep the context alive for as long as it is borrowed.
    pub unsafe fn borrow(context: &cl_context) -> &Self {
        // SAFETY: the type is a transparent wrapper, and a borrow never releases it.
        unsafe { &*std::ptr::from_ref(context).cast() }
    }

    pub fn raw(&self) -> cl_context {
        self.0
    }

    pub fn id(&self) -> ContextId {
        ContextId(self.0 as usize)
    }

    pub fn new(device: Device) -> Result<Self> {
        // SAFETY: the list has the one device that its count says.
        unsafe { create!(clCreateContext(null(), 1, &device.0, None, null_mut())) }.map(Self)
    }

    pub fn queue(&self, device: Device) -> Result<Queue> {
        // SAFETY: the context and the device are alive.
        unsafe { create!(clCreateCommandQueue(self.0, device.0, 0)) }.map(Queue)
    }

    pub fn unwritten_buffer(&self, size: usize) -> Result<Buffer> {
        // SAFETY: the context is alive, and the flags ask for no host memory.
        unsafe { create!(clCreateBuffer(self.0, CL_MEM_READ_WRITE, size, null_mut())) }.map(Buffer)
    }

    pub fn buffer(&self, contents: &[u8]) -> Result<Buffer> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR;
        let from = contents.as_ptr().cast_mut().cast();
        // SAFETY: the driver copies the contents before it returns, and never writes to them.
        unsafe { create!(clCreateBuffer(self.0, flags, contents.len(), from)) }.map(Buffer)
    }

    pub fn link(&self, device: Device, programs: &[Program], options: &str) -> Result<Program> {
        let options = c_string(options);
        let count = programs.len() as cl_uint;
        let programs = programs.as_ptr().cast();
        // SAFETY: the handles are alive, `Program` is a transparent wrapper, and the options outlive the call.
        unsafe { create!(clLinkProgram(self.0, 1, &device.0, options.as_ptr(), count, programs, None, null_mut())) }
            .map(Program)
    }

    pub fn program(&self, device: Device, module: &[u8]) -> Result<Program> {
        let words = module.as_ptr().cast();
        let size = module.len();
        if device.platform_version() >= Some((2, 1)) {
            // SAFETY: the platform has the function, and the module has `size` bytes.
            return unsafe { create!(clCreateProgramWithIL(self.0, words, size)) }.map(Program);
        }
        // SAFETY: `ModuleLoader` is that function's type.
        let load: ModuleLoader = unsafe { self.extension(c"clCreateProgramWithILKHR") }?;
        let mut status = CL_SUCCESS;
        // SAFETY: the context is alive, and the module has `size` bytes.
        let program = unsafe { load(self.0, words, size, &mut status) };
        check("clCreateProgramWithILKHR", status).map(|()| Program(program))
    }

    pub fn program_of_source(&self, source: &str) -> Result<Program> {
        let source = c_string(source);
        // SAFETY: the context is alive, and the one string is a C string, which the driver copies.
        unsafe { create!(clCreateProgramWithSource(self.0, 1, &mut source.as_ptr(), null())) }.map(Program)
    }

    pub fn program_of_binary(&self, device: Device, binary: &[u8]) -> Result<Program> {
        // SAFETY: the handles are alive, and each list has one entry. The driver copies the binary.
        unsafe {
            create!(clCreateProgramWithBinary(self.0, 1, &device.0, &binary.len(), &mut binary.as_ptr(), null_mut()))
        }
        .map(Program)
    }

    /// A function that the context's platform hands out by name.
    ///
    /// # Safety
    /// `F` must be that function's type.
    pub unsafe fn extension<F>(&self, name: &CStr) -> Result<F> {
        // SAFETY: the context is alive, and the answer is a list of handles.
        let devices = unsafe { query!(clGetContextInfo(self.0, CL_CONTEXT_DEVICES)) }?;
        let platform = devices.first().and_then(|&device| Device(device).platform());
        // SAFETY: the platform is that of the context's devices, and the name is a C string.
        let find = |platform| unsafe { raw!(clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr())) };
        match platform.map(find) {
            // SAFETY: the caller promises that `F` is the function's type.
            Some(found) if !found.is_null() => Ok(unsafe { std::mem::transmute_copy(&found) }),
            _ => Err(CallError { call: "finding an extension function", status: CL_INVALID_OPERATION }),
        }
    }
}

impl Buffer {
    pub fn raw(&self) -> cl_mem {
        self.0
    }
}

impl Program {
    /// # Safety
    /// Someone else must keep the program alive for as long as it is borrowed.
    pub unsafe fn borrow(program: &cl_program) -> &Self {
        // SAFETY: the type is a transparent wrapper, and a borrow never releases it.
        unsafe { &*std::ptr::from_ref(program).cast() }
    }

    pub fn raw(&self) -> cl_program {
        self.0
    }

    pub fn set_constant(&self, id: u32, value: &[u8]) -> Result<()> {
        // SAFETY: the program is alive, and the value has as many bytes as it says.
        unsafe { call!(clSetProgramSpecializationConstant(self.0, id, value.len(), value.as_ptr().cast())) }
    }

    pub fn compile(&self, device: Device, options: &str) -> Result<()> {
        let options = c_string(options);
        // SAFETY: the handles are alive, and without a callback the call is done with the options when it returns.
        unsafe {
            call!(clCompileProgram(self.0, 1, &device.0, options.as_ptr(), 0, null(), null_mut(), None, null_mut()))
        }
    }

    pub fn build(&self, device: Device, options: &str) -> Result<()> {
        let options = c_string(options);
        // SAFETY: the handles are alive, and without a callback the call is done with the options when it returns.
        unsafe { call!(clBuildProgram(self.0, 1, &device.0, options.as_ptr(), None, null_mut())) }
    }

    pub fn build_log(&self, device: Device) -> String {
        // SAFETY: the handles are alive, and the answer is bytes.
        let log = unsafe { query!(clGetProgramBuildInfo(self.0, device.0, CL_PROGRAM_BUILD_LOG)) };
        text(&log.unwrap_or_default())
    }

    /// The options of its last build for the device.
    pub fn options(&self, device: Device) -> Result<String> {
        // SAFETY: the handles are alive, and the answer is bytes.
        Ok(text(&unsafe { query!(clGetProgramBuildInfo(self.0, device.0, CL_PROGRAM_BUILD_OPTIONS)) }?))
    }

    /// This is empty if the driver has no binary for the device.
    pub fn binary(&self, device: Device) -> Result<Vec<u8>> {
        // SAFETY: the program is alive, and the answers are a list of handles and one of sizes.
        let (devices, sizes): (Vec<cl_device_id>, Vec<usize>) = unsafe {
            let devices = query!(clGetProgramInfo(self.0, CL_PROGRAM_DEVICES))?;
            (devices, query!(clGetProgramInfo(self.0, CL_PROGRAM_BINARY_SIZES))?)
        };
        let mut binaries: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
        let mut places: Vec<_> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
        let size = size_of_val(&places[..]);
        // SAFETY: each place has room for the binary of its device.
        unsafe { call!(clGetProgramInfo(self.0, CL_PROGRAM_BINARIES, size, places.as_mut_ptr().cast(), null_mut())) }?;
        let found = devices.into_iter().zip(binaries).find(|(other, _)| *other == device.0);
        Ok(found.map(|(_, binary)| binary).unwrap_or_default())
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let name = c_string(name);
        // SAFETY: the program is alive, and the name is a C string.
        unsafe { create!(clCreateKernel(self.0, name.as_ptr())) }.map(Kernel)
    }
}

impl Kernel {
    /// # Safety
    /// Someone else must keep the kernel alive for as long as it is borrowed.
    pub unsafe fn borrow(kernel: &cl_kernel) -> &Self {
        // SAFETY: the type is a transparent wrapper, and a borrow never releases it.
        unsafe { &*std::ptr::from_ref(kernel).cast() }
    }

    pub fn raw(&self) -> cl_kernel {
        self.0
    }

    /// # Safety
    /// Any pointers in `value` must be valid for the driver.
    pub unsafe fn set_exec_info(&mut self, name: cl_kernel_exec_info, value: &[u8]) -> Result<()> {
        let start = if value.is_empty() { null() } else { value.as_ptr().cast() };
        // SAFETY: the value has as many bytes as it says, and the caller vouches for the pointers in it.
        unsafe { call!(clSetKernelExecInfo(self.0, name, value.len(), start)) }
    }

    /// # Safety
    /// `value` must suit the parameter: a driver follows the bytes for a pointer as a handle.
    pub unsafe fn set(&mut self, index: usize, value: Value<'_>) -> Result<()> {
        let (size, value) = match value {
            Value::Bytes(bytes) => (bytes.len(), bytes.as_ptr().cast()),
            Value::Buffer(buffer) => (size_of::<cl_mem>(), (&raw const buffer.0).cast()),
            Value::Null(size) => (size, null()),
            Value::Pointer { address, setter } => {
                // SAFETY: the caller promises that the parameter is a pointer of the kind that the setter takes.
                return check("setting a pointer argument", unsafe { setter(self.0, index as cl_uint, address as _) });
            }
        };
        // SAFETY: `value` is null or has `size` bytes, and the caller promises that they suit the parameter.
        unsafe { call!(clSetKernelArg(self.0, index as cl_uint, size, value)) }
    }

    /// The local memory that a work-group needs, with the arguments set so far.
    pub fn local_memory(&self, device: Device) -> Result<u64> {
        // SAFETY: the handles are alive, and the answer is a number.
        unsafe { query_one!(clGetKernelWorkGroupInfo(self.0, device.0, CL_KERNEL_LOCAL_MEM_SIZE)) }
    }

    pub fn largest_group(&self, device: Device) -> Result<usize> {
        // SAFETY: the handles are alive, and the answer is a number.
        unsafe { query_one!(clGetKernelWorkGroupInfo(self.0, device.0, CL_KERNEL_WORK_GROUP_SIZE)) }
    }

    /// The largest subgroup in a work-group of the size `local`, if the driver can tell.
    pub fn sub_group_size(&self, device: Device, local: &[usize]) -> Option<usize> {
        // Drivers without subgroups may lack the function.
        if local.is_empty() || !device.has_subgroups() || device.opencl_version() < Some((2, 1)) {
            return None;
        }
        let name = CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE;
        let size = size_of_val(local);
        let local = local.as_ptr().cast();
        // SAFETY: the handles are alive, `local` has `size` bytes, and the answer is a number.
        unsafe { query_one!(clGetKernelSubGroupInfo(self.0, device.0, name, size, local)) }
            .ok()
            .filter(|&size| size > 0)
    }
}

impl Event {
    /// # Safety
    /// Someone else must keep the event alive for as long as it is borrowed.
    pub unsafe fn borrow(event: &cl_event) -> &Self {
        // SAFETY: the type is a transparent wrapper, and a borrow never releases it.
        unsafe { &*std::ptr::from_ref(event).cast() }
    }

    /// # Safety
    /// Someone else must keep the events alive for as long as they are borrowed.
    pub unsafe fn borrow_all(events: &[cl_event]) -> &[Self] {
        // SAFETY: the type is a transparent wrapper, and a borrow never releases it.
        unsafe { std::slice::from_raw_parts(events.as_ptr().cast(), events.len()) }
    }

    pub fn raw(&self) -> cl_event {
        self.0
    }
}

impl Queue {
    /// # Safety
    /// Someone else must keep the queue alive for as long as it is borrowed.
    pub unsafe fn borrow(queue: &cl_command_queue) -> &Self {
        // SAFETY: the type is a transparent wrapper, and a borrow never releases it.
        unsafe { &*std::ptr::from_ref(queue).cast() }
    }

    pub fn raw(&self) -> cl_command_queue {
        self.0
    }

    pub fn device(&self) -> Result<Device> {
        // SAFETY: the driver validates the queue, and the answer is a handle.
        unsafe { query_one!(clGetCommandQueueInfo(self.0, CL_QUEUE_DEVICE)) }.map(Device)
    }

    pub fn is_in_order(&self) -> bool {
        // SAFETY: the driver validates the queue, and the answer is a number.
        let properties = unsafe { query_one!(clGetCommandQueueInfo(self.0, CL_QUEUE_PROPERTIES)) };
        properties.is_ok_and(|flags: cl_command_queue_properties| flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0)
    }

    pub fn enqueue(
        &self,
        kernel: &Kernel,
        global: &[usize],
        local: Option<&[usize]>,
        after: &[Event],
    ) -> Result<Event> {
        assert!(local.is_none_or(|local| local.len() == global.len()));
        let dimensions = global.len() as cl_uint;
        let global = global.as_ptr();
        let local = local.map_or(null(), <[usize]>::as_ptr);
        let (count, after) = wait_list(after);
        // SAFETY: the handles are alive, both lists of sizes have `dimensions` entries, and the call fills `done`.
        unsafe {
            Event::of(|done| {
                call!(clEnqueueNDRangeKernel(self.0, kernel.0, dimensions, null(), global, local, count, after, done))
            })
        }
    }

    /// Fills a part of a buffer with zeros, once the events `after` are complete.
    pub fn zero(&self, buffer: &Buffer, range: Range<usize>, after: &[Event]) -> Result<Event> {
        static ZEROS: [u64; 2] = [0; 2];
        let start = range.start;
        let size = range.len();
        let (count, after) = wait_list(after);
        // Drivers fill faster with a long pattern, which must divide the start and the size.
        let length = 1 << (start | size | size_of_val(&ZEROS)).trailing_zeros();
        let pattern = ZEROS.as_ptr().cast();
        // SAFETY: the handles are alive, the pattern is static and at least `length` long, and the call fills `done`.
        unsafe {
            Event::of(|done| {
                call!(clEnqueueFillBuffer(self.0, buffer.0, pattern, length, start, size, count, after, done))
            })
        }
    }

    pub fn flush(&self) -> Result<()> {
        // SAFETY: `self` keeps the queue alive.
        unsafe { call!(clFlush(self.0)) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: `self` keeps the queue alive.
        unsafe { call!(clFinish(self.0)) }
    }

    pub fn read(&self, buffer: &Buffer, size: usize) -> Result<Vec<u8>> {
        let mut contents = vec![0; size];
        let to = contents.as_mut_ptr().cast();
        // SAFETY: `contents` has `size` bytes, and the call returns only when it has written them.
        unsafe { call!(clEnqueueReadBuffer(self.0, buffer.0, CL_TRUE, 0, size, to, 0, null(), null_mut())) }?;
        Ok(contents)
    }
}

/// OpenCL wants a null pointer for an empty list.
fn wait_list(events: &[Event]) -> (cl_uint, *const cl_event) {
    (events.len() as cl_uint, if events.is_empty() { null() } else { events.as_ptr().cast() })
}

/// Ends where C would take the string to end.
fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}
