//! Fine-grained shared virtual memory, which host and device both reach without any command.

use std::ptr::NonNull;

use opencl_sys::*;

use super::{Context, Value, raw, table};

pub struct SharedMemory {
    context: Context,
    bytes: NonNull<[u8]>,
}

// SAFETY: it owns its bytes, as a `Box` does.
unsafe impl Send for SharedMemory {}
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// Full of zeros.
    pub fn new(context: &Context, size: usize) -> Option<Self> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
        // SAFETY: the context is alive, and the driver gives `size` bytes or none.
        unsafe {
            let start = NonNull::new(raw!(clSVMAlloc(context.0, flags, size, 0)))?.cast::<u8>();
            start.write_bytes(0, size);
            Some(SharedMemory { context: context.clone(), bytes: NonNull::slice_from_raw_parts(start, size) })
        }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn as_argument(&self) -> Value {
        let setter = table().clSetKernelArgSVMPointer.expect("the table is checked when it is filled");
        Value::Pointer { address: self.bytes.addr().get() as u64, setter }
    }

    /// # Safety
    /// No kernel may be using the memory.
    pub unsafe fn bytes(&self) -> &[u8] {
        unsafe { self.bytes.as_ref() }
    }

    /// # Safety
    /// As for `bytes`.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        unsafe { self.bytes.as_mut() }
    }
}

impl Drop for SharedMemory {
    /// Whoever gives it to a kernel keeps it until that has ended.
    fn drop(&mut self) {
        // SAFETY: this is the allocation from `new`.
        unsafe { raw!(clSVMFree(self.context.0, self.bytes.as_ptr().cast())) }
    }
}
