//! Makes every OpenCL loader of the process load the layer.
//!
//! A loader does that only when it is first asked for platforms. A library that gets its handles from another, as many
//! get pyopencl's, never asks its own loader, and its calls would go straight to the driver.

use std::collections::BTreeSet;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use libloading::os::unix::Library;
use opencl_sys::{cl_int, cl_platform_id, cl_uint};

use super::buffers;
use super::start::monitor;
use crate::monitor::commands::Order;
use crate::opencl::calls::is_in_callback;
use crate::system::libraries::{code_segments, is_opencl_loader, load_count};

type GetPlatforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;

static LOADERS_WITH_LAYER: AtomicUsize = AtomicUsize::new(0);

/// Call this when a loader starts the layer.
pub fn note_start() {
    LOADERS_WITH_LAYER.fetch_add(1, Ordering::Relaxed);
}

/// Call this when the program makes what it may next hand to a library, and before a free is judged.
pub fn load_layer_everywhere() {
    static LAST_COUNT: AtomicU64 = AtomicU64::new(0);
    static KNOWN_LOADERS: AtomicUsize = AtomicUsize::new(1);
    let count = load_count();
    if LAST_COUNT.load(Ordering::Relaxed) == count || is_in_callback() {
        return;
    }
    LAST_COUNT.store(count, Ordering::Relaxed);
    let mut loaders: Vec<_> = code_segments().into_iter().map(|segment| segment.module).collect();
    loaders.retain(|module| is_opencl_loader(module));
    loaders.dedup();
    if loaders.len() < 2 {
        return;
    }
    if KNOWN_LOADERS.swap(loaders.len(), Ordering::Relaxed) < loaders.len() {
        // The program may have waited through the new one already.
        monitor().note_ended(Order::guess_all);
    }
    // A library that only has such a name gives the function of the loader that it links to.
    let distinct: BTreeSet<_> = loaders.iter().filter_map(|path| ask_for_platforms(path)).collect();
    if distinct.len() > LOADERS_WITH_LAYER.load(Ordering::Relaxed) {
        const WHY: &str = "one of the process's OpenCL loaders takes no layers";
        monitor().warn(format!("{WHY}, so any calls through it were not checked"));
        monitor().note_unseen_commands(WHY);
        buffers::stop_following_writes(WHY);
    }
}

/// Gives the address of the function that it has called.
fn ask_for_platforms(path: &Path) -> Option<usize> {
    // SAFETY: nothing is loaded anew, and a loader's function of this name has this type.
    unsafe {
        let loader = Library::open(Some(path), libc::RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
        let get_platforms = *loader.get::<GetPlatforms>("clGetPlatformIDs").ok()?;
        get_platforms(0, null_mut(), &mut 0);
        Some(get_platforms as usize)
    }
}
