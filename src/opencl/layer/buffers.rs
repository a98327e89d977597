//! Finds the `Contents` behind each of the program's buffers and images.
//!
//! Only a buffer that was seen to be made empty starts unwritten. Any other is adopted, as written,
//! when it first becomes an argument.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use opencl_sys::*;

use super::start::monitor;
use crate::monitor::guard::guard_own;
use crate::monitor::{BufferView, Contents, ContextId, Permission};
use crate::opencl::calls::{call, query_one};
use crate::system::locked;

/// An entry goes when the driver says that it has destroyed the buffer, which may be long after the last release.
/// NVIDIA's says so from another thread, and by then a new buffer may have the same handle.
static BUFFERS: Mutex<BTreeMap<usize, Entry>> = Mutex::new(BTreeMap::new());

struct Entry {
    view: BufferView,
    /// It tells the buffers that have had one handle apart.
    serial: usize,
}

/// `handle` may be anything.
pub fn known(handle: cl_mem) -> Option<BufferView> {
    locked(&BUFFERS).get(&(handle as usize)).map(|entry| entry.view.clone())
}

/// # Safety
/// The driver must have accepted `buffer`.
pub unsafe fn adopt(buffer: cl_mem) -> Option<BufferView> {
    if let Some(view) = known(buffer) {
        // SAFETY: the caller promises that the driver has accepted the buffer, and the answer is a size.
        let size: usize = unsafe { query_one!(clGetMemObjectInfo(buffer, CL_MEM_SIZE)) }.ok()?;
        if size as u64 == view.size {
            return Some(view);
        }
        // An extension has made a new buffer with this handle, out of the layer's sight.
        forget(buffer, None);
    }
    // SAFETY: the caller promises that the driver has accepted the buffer.
    unsafe { register(buffer, true) }
}

/// An image is a memory of its own, even if it was made of a buffer. Its rows and slices count as if they had no gaps.
///
/// # Safety
/// The driver must have accepted `image`.
pub unsafe fn adopt_image(image: cl_mem) -> Option<BufferView> {
    // SAFETY: the image is alive, and each answer is a size.
    let ask = |name| -> usize { unsafe { query_one!(clGetImageInfo(image, name)) }.unwrap_or(0) };
    let extents = [CL_IMAGE_WIDTH, CL_IMAGE_HEIGHT, CL_IMAGE_DEPTH, CL_IMAGE_ARRAY_SIZE].map(|name| ask(name).max(1));
    let size = extents.into_iter().fold(ask(CL_IMAGE_ELEMENT_SIZE), usize::saturating_mul) as u64;
    if let Some(view) = known(image).filter(|view| view.size == size) {
        return Some(view);
    }
    forget(image, None);
    // SAFETY: the image is alive, and the answers are a number and a handle.
    let (levels, context): (cl_uint, usize) = unsafe {
        let levels = query_one!(clGetImageInfo(image, CL_IMAGE_NUM_MIP_LEVELS)).unwrap_or(0);
        (levels, query_one!(clGetMemObjectInfo(image, CL_MEM_CONTEXT)).ok()?)
    };
    // The levels of a mipmap are not told apart.
    if size == 0 || levels > 1 {
        return None;
    }
    // SAFETY: the image is alive.
    unsafe { remember(image, BufferView::whole(Contents::new(ContextId(context), size, true))) }
}

pub fn permission_of(flags: cl_mem_flags) -> Permission {
    match flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY) {
        CL_MEM_READ_ONLY => Permission::ReadOnly,
        CL_MEM_WRITE_ONLY => Permission::WriteOnly,
        _ => Permission::ReadWrite,
    }
}

/// Removes the handle's entry, if that has the `serial`, or whichever it has.
pub fn forget(handle: cl_mem, serial: Option<usize>) {
    let mut buffers = locked(&BUFFERS);
    let is_meant = |entry: &Entry| serial.is_none_or(|serial| serial == entry.serial);
    if buffers.get(&(handle as usize)).is_some_and(is_meant) {
        let last = buffers.remove(&(handle as usize));
        // Dropping its contents may call the driver, which must not happen under the lock.
        drop(buffers);
        drop(last);
    }
}

/// # Safety
/// The driver must have accepted `buffer`.
pub unsafe fn register(buffer: cl_mem, is_written: bool) -> Option<BufferView> {
    // SAFETY: the buffer is alive, and each answer below is a size or a pointer.
    let ask = |name| unsafe { query_one!(clGetMemObjectInfo(buffer, name)) }.ok();
    let size: usize = ask(CL_MEM_SIZE)?;
    // The memory may be SVM or USM, which can then be written under either name.
    let host_address = ask(CL_MEM_HOST_PTR)? as u64;
    monitor().allocations().write(host_address, u64::MAX);
    // For a buffer on SVM, Intel's runtime names a parent that it then does not know.
    let parent = ask(CL_MEM_ASSOCIATED_MEMOBJECT).filter(|&parent| parent != 0);
    // SAFETY: a sub-buffer keeps its parent alive, and the driver refuses queries about any other.
    let view = match parent.and_then(|parent| unsafe { adopt(parent as cl_mem) }) {
        Some(parent) => BufferView { offset: ask(CL_MEM_OFFSET)? as u64, size: size as u64, ..parent },
        None => BufferView::whole(Contents::new(ContextId(ask(CL_MEM_CONTEXT)?), size as u64, is_written)),
    };
    // SAFETY: the buffer is alive.
    unsafe { remember(buffer, BufferView { host_address, ..view }) }
}

/// Keeps the view for as long as the object lives. Flags of its own replace the permission that it has inherited.
///
/// # Safety
/// The driver must have accepted `object`.
unsafe fn remember(object: cl_mem, mut view: BufferView) -> Option<BufferView> {
    static SERIALS: AtomicUsize = AtomicUsize::new(0);
    unsafe extern "C" fn destroyed(buffer: cl_mem, serial: *mut c_void) {
        guard_own("the destructor of a buffer", || forget(buffer, Some(serial as usize)));
    }
    // SAFETY: the object is alive, and the answer is a number.
    let flags: cl_mem_flags = unsafe { query_one!(clGetMemObjectInfo(object, CL_MEM_FLAGS)) }.ok()?;
    if flags & (CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY) != 0 {
        view.permission = permission_of(flags);
    }
    let serial = SERIALS.fetch_add(1, Ordering::Relaxed);
    // SAFETY: the object is alive, and the library with `destroyed` is never unloaded.
    unsafe { call!(clSetMemObjectDestructorCallback(object, Some(destroyed), serial as *mut c_void)) }.ok()?;
    Some(locked(&BUFFERS).entry(object as usize).or_insert(Entry { view, serial }).view.clone())
}

/// Call this when the program can write to memory out of the layer's sight.
pub fn stop_following_writes(why: &str) {
    if monitor().stop_following_writes(why) {
        let views: Vec<_> = locked(&BUFFERS).values().map(|entry| entry.view.clone()).collect();
        for view in views {
            view.contents.write_all();
        }
    }
}
