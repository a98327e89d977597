//! Host memory that a driver has pinned, so that a GPU can copy to and from it without the driver's help.

use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

use opencl_sys::*;

use super::{Buffer, CallError, Context, Device, Event, Queue, call, create, raw};

pub struct PinnedMemory {
    bytes: NonNull<[u8]>,
    _part_of: Arc<Mapping>,
}

/// A buffer in host memory, which stays mapped for as long as it lives.
struct Mapping {
    queue: Queue,
    buffer: Buffer,
    start: NonNull<u8>,
}

// SAFETY: each part owns its bytes, as a `Box` does.
unsafe impl Send for PinnedMemory {}
// SAFETY: any thread may unmap a buffer.
unsafe impl Send for Mapping {}
// SAFETY: it has no method but `drop`.
unsafe impl Sync for Mapping {}

impl PinnedMemory {
    /// Gives `count` parts of one allocation, full of zeros. It blocks, so a callback must not call it.
    pub fn parts(context: &Context, device: Device, size: usize, count: usize) -> Result<Vec<Self>, CallError> {
        let total = size * count;
        // The program's own queues may be blocked until it sets an event.
        let queue = context.queue(device)?;
        let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
        // SAFETY: the context is alive, and the flags ask for no memory of ours.
        let buffer = unsafe { create!(clCreateBuffer(context.0, flags, total, null_mut())) }.map(Buffer)?;
        let access = CL_MAP_READ | CL_MAP_WRITE;
        // SAFETY: the handles are alive, and the buffer has `total` bytes.
        let start = unsafe {
            create!(clEnqueueMapBuffer(queue.0, buffer.0, CL_TRUE, access, 0, total, 0, null(), null_mut()))
        }?;
        let start = NonNull::new(start.cast::<u8>());
        let start = start.ok_or(CallError { call: "clEnqueueMapBuffer", status: CL_MAP_FAILURE })?;
        // SAFETY: the driver has mapped so many bytes there.
        unsafe { start.write_bytes(0, total) };
        let mapping = Arc::new(Mapping { queue, buffer, start });
        let part = |index: usize| {
            // SAFETY: the part lies within the mapping.
            let start = unsafe { start.add(index * size) };
            Self { bytes: NonNull::slice_from_raw_parts(start, size), _part_of: mapping.clone() }
        };
        Ok((0..count).map(part).collect())
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn address(&self) -> u64 {
        self.bytes.cast::<u8>().as_ptr() as u64
    }

    /// # Safety
    /// No command may be writing the memory.
    pub unsafe fn bytes(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as `self`, and the caller promises that nothing changes it.
        unsafe { self.bytes.as_ref() }
    }

    /// # Safety
    /// No command may be using the memory.
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping lives as long as `self`, and the caller promises that nothing else uses it.
        unsafe { self.bytes.as_mut() }
    }

    /// Starts to copy the first `size` bytes into a buffer.
    ///
    /// # Safety
    /// The memory must live, and stay as it is, until the event has ended.
    pub unsafe fn upload(&self, queue: &Queue, to: &Buffer, size: usize) -> Result<Event, CallError> {
        assert!(size <= self.size());
        let from = self.bytes.as_ptr().cast();
        // SAFETY: the handles are alive, the caller keeps the memory, and the call fills `done`.
        unsafe {
            Event::of(|done| call!(clEnqueueWriteBuffer(queue.0, to.0, CL_FALSE, 0, size, from, 0, null(), done)))
        }
    }

    /// Starts to copy the first `size` bytes of a buffer here, once `after` is complete.
    ///
    /// # Safety
    /// The memory must live, and be left alone, until the event has ended.
    pub unsafe fn download(
        &self,
        queue: &Queue,
        from: &Buffer,
        size: usize,
        after: &Event,
    ) -> Result<Event, CallError> {
        assert!(size <= self.size());
        let to = self.bytes.as_ptr().cast();
        // SAFETY: the handles are alive, the caller keeps the memory, and the call fills `done`.
        unsafe {
            Event::of(|done| call!(clEnqueueReadBuffer(queue.0, from.0, CL_FALSE, 0, size, to, 1, &after.0, done)))
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let start = self.start.as_ptr().cast();
        // SAFETY: the buffer is mapped there, and no part of it is left.
        unsafe { raw!(clEnqueueUnmapMemObject(self.queue.0, self.buffer.0, start, 0, null(), null_mut())) };
    }
}
