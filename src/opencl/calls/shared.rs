//! Fine-grained shared virtual memory, which host and device both reach without any command.

use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::Arc;

use opencl_sys::*;

use super::{Context, Value, raw, svm_setter};
use crate::system::mapping::{Overlay, page_size};

pub struct SharedMemory {
    bytes: NonNull<[u8]>,
    _part_of: Arc<SharedAllocation>,
}

struct SharedAllocation {
    context: Context,
    start: NonNull<u8>,
    overlay: Option<Overlay>,
}

// SAFETY: each part owns its bytes, as a `Box` does.
unsafe impl Send for SharedMemory {}
// SAFETY: the bytes change only through `&mut self`, or by a kernel, which `bytes` rules out.
unsafe impl Sync for SharedMemory {}
// SAFETY: any thread may free SVM and unmap pages.
unsafe impl Send for SharedAllocation {}
// SAFETY: it has no method but `drop`.
unsafe impl Sync for SharedAllocation {}

impl SharedMemory {
    /// Gives `count` parts of one allocation, full of zeros. They are as aligned as `size` is, up to a page. With a
    /// `file`, which suits only a device that runs in this process, they lie in that, one after the other.
    pub fn parts(context: &Context, size: usize, count: usize, file: Option<PathBuf>) -> Option<Vec<Self>> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER;
        let page = page_size();
        let total = size.checked_mul(count)?.next_multiple_of(page);
        // SAFETY: the context is alive, and the driver gives none or enough bytes for `total` in whole pages.
        unsafe {
            let start = NonNull::new(raw!(clSVMAlloc(context.0, flags, total + page, 0)))?.cast::<u8>();
            let mut whole = SharedAllocation { context: context.clone(), start, overlay: None };
            let first = start.add(start.align_offset(page));
            match file {
                Some(file) => {
                    whole.overlay = Some(Overlay::new(NonNull::slice_from_raw_parts(first, total), file).ok()?)
                }
                None => first.write_bytes(0, total),
            }
            let whole = Arc::new(whole);
            let bytes = |index| NonNull::slice_from_raw_parts(first.add(index * size), size);
            Some((0..count).map(|index| SharedMemory { bytes: bytes(index), _part_of: whole.clone() }).collect())
        }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn as_argument(&self) -> Value<'_> {
        Value::Pointer { address: self.bytes.addr().get() as u64, setter: svm_setter() }
    }

    /// # Safety
    /// No kernel may be using the memory.
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the allocation is alive, and the caller promises that no kernel writes to it.
        unsafe { self.bytes.as_ref() }
    }

    /// # Safety
    /// As for `bytes`.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: no other part has these bytes, and the caller promises that no kernel uses them.
        unsafe { self.bytes.as_mut() }
    }
}

impl Drop for SharedAllocation {
    /// Whoever gives a part to a kernel keeps it until that has ended.
    fn drop(&mut self) {
        drop(self.overlay.take());
        // SAFETY: this is the allocation from `parts`.
        unsafe { raw!(clSVMFree(self.context.0, self.start.as_ptr().cast())) }
    }
}
