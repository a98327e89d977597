//! Finds the `Contents` behind each of the program's buffers and images.
//!
//! Only a buffer that was seen to be made empty starts unwritten. Any other is adopted, as written,
//! when it first becomes an argument.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use super::ffi::hook;
use super::start::monitor;
use super::{leaks, loaders};
use crate::monitor::guard::guard_own;
use crate::monitor::{BufferView, ByteRanges, Contents, ContextId, Permission};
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

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateBuffer = Some(create);
    table.clCreateBufferWithProperties = Some(create_with_properties);
    table.clCreateSubBuffer = Some(create_part);
    table.clCreateImage = Some(create_image);
    table.clCreateImageWithProperties = Some(create_image_with_properties);

    /// What these make is adopted later, and must not get the entry of an object that had its handle before.
    /// The parameters leave out the context, the flags and the place for the status.
    macro_rules! other_makers {
        ($($name:ident($($parameter:ident: $type:ty),*);)*) => {$({
            unsafe extern "C" fn make(
                context: cl_context, flags: cl_mem_flags, $($parameter: $type,)* status: *mut cl_int,
            ) -> cl_mem {
                hook!($name(context, flags, $($parameter,)* status), |call| {
                    let object = call.forward();
                    forget(object, None);
                    object
                })
            }
            if table.$name.is_some() {
                table.$name = Some(make);
            }
        })*};
    }
    other_makers! {
        clCreateImage2D(format: *const cl_image_format, width: usize, height: usize, row: usize, host: *mut c_void);
        clCreateImage3D(
            format: *const cl_image_format, width: usize, height: usize, depth: usize, row: usize, slice: usize,
            host: *mut c_void
        );
        clCreateFromGLBuffer(buffer: cl_uint);
        clCreateFromGLRenderbuffer(buffer: cl_uint);
        clCreateFromGLTexture(target: cl_uint, level: cl_int, texture: cl_uint);
        clCreateFromGLTexture2D(target: cl_uint, level: cl_int, texture: cl_uint);
        clCreateFromGLTexture3D(target: cl_uint, level: cl_int, texture: cl_uint);
    }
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
fn forget(handle: cl_mem, serial: Option<usize>) {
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
unsafe fn register(buffer: cl_mem, is_written: bool) -> Option<BufferView> {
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

/// Properties may bring in memory from elsewhere, or give the buffer an address.
///
/// # Safety
/// `buffer` must be what the driver has made of these properties.
pub unsafe fn created(
    call: &'static str,
    buffer: cl_mem,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
) -> cl_mem {
    loaders::load_layer_everywhere();
    forget(buffer, None);
    // SAFETY: the driver has just made the buffer.
    unsafe { leaks::buffer_created(call, buffer) };
    if !buffer.is_null() && monitor().follows_writes() {
        // SAFETY: the driver has accepted the list, so it is null or has at least its terminator.
        let has_properties = unsafe { properties.as_ref() }.is_some_and(|&first| first != 0);
        let has_data = flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0;
        // SAFETY: the driver has just made the buffer.
        unsafe { register(buffer, has_properties || has_data) };
    }
    buffer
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

/// Checks the SVM or USM that a new buffer is to be made of.
pub fn check_source(call: &'static str, flags: cl_mem_flags, host: *mut c_void, size: usize) {
    if flags & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR) != 0 && !host.is_null() && size > 0 {
        monitor().check_host_access(call, "takes", host as u64, ByteRanges::run(0, size));
    }
}

unsafe extern "C" fn create(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateBuffer(context, flags, size, host, status), |call| {
        check_source("clCreateBuffer", flags, host, size);
        // SAFETY: the buffer is what the driver has just made of these parameters.
        unsafe { created("clCreateBuffer", call.forward(), std::ptr::null(), flags) }
    })
}

unsafe extern "C" fn create_with_properties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateBufferWithProperties(context, properties, flags, size, host, status), |call| {
        check_source("clCreateBufferWithProperties", flags, host, size);
        // SAFETY: the buffer is what the driver has just made of these parameters.
        unsafe { created("clCreateBufferWithProperties", call.forward(), properties, flags) }
    })
}

unsafe extern "C" fn create_part(
    parent: cl_mem,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateSubBuffer(parent, flags, kind, region, status), |call| {
        // SAFETY: the buffer is what the driver has just made of these parameters.
        unsafe { created("clCreateSubBuffer", call.forward(), std::ptr::null(), flags) }
    })
}

/// Writes to images are not followed, so the memory under one counts as written.
///
/// # Safety
/// `image` must be what the driver has made of this description.
unsafe fn image_created(image: cl_mem, description: *const cl_image_desc, host: *mut c_void) -> cl_mem {
    forget(image, None);
    if !image.is_null() && monitor().follows_writes() {
        monitor().allocations().write(host as u64, u64::MAX);
        // SAFETY: the driver has accepted the description.
        if let Some(view) = unsafe { description.as_ref() }.and_then(|description| known(description.buffer)) {
            view.contents.write(view.offset, view.size);
        }
    }
    image
}

unsafe extern "C" fn create_image(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateImage(context, flags, format, description, host, status), |call| {
        // SAFETY: the image is what the driver has just made of these parameters.
        unsafe { image_created(call.forward(), description, host) }
    })
}

unsafe extern "C" fn create_image_with_properties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    status: *mut cl_int,
) -> cl_mem {
    hook!(clCreateImageWithProperties(context, properties, flags, format, description, host, status), |call| {
        // SAFETY: the image is what the driver has just made of these parameters.
        unsafe { image_created(call.forward(), description, host) }
    })
}
