//! Sets the layer up in a process, and has the last word when that exits.

use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use crate::host::checked::{Ledger, Monitor, Sink};
use crate::host::layer_folder::LayerFolder;
use crate::host::{Error, OWN_FAILURE, Settings, leave, watcher};

static MONITOR: OnceLock<Monitor> = OnceLock::new();

pub fn monitor() -> &'static Monitor {
    MONITOR.get().expect("the loader initialises a layer before it calls it")
}

pub fn settings() -> &'static Settings {
    &monitor().settings
}

pub fn start() {
    MONITOR.get_or_init(|| {
        // Going on without checks would look like a clean run.
        new_monitor().unwrap_or_else(|error| {
            eprintln!("spirv-san: {error}");
            leave(OWN_FAILURE)
        })
    });
}

fn new_monitor() -> Result<Monitor, Error> {
    // A loader may unload this library while drivers still hold its callbacks.
    let folder = LayerFolder(
        pin_library((&raw const MONITOR).cast()).and_then(Path::parent).unwrap_or(Path::new(".")).to_owned(),
    );
    let settings = folder.settings()?;
    if let Some(journals) = folder.journals() {
        return Ok(journals.monitor(settings)?.in_program());
    }
    let settings = settings.with_ubsan_options()?;
    let monitor = Monitor::new(settings.clone(), Sink::Log(Default::default()));
    // The program may have changed its folder by its first launch.
    let folder = LayerFolder(std::path::absolute(&folder.0).map_err(Error::file(&folder.0))?);
    Ok(monitor.with_ledger(Ledger::new(move || watcher::start(&folder, &settings))).in_program())
}

/// Handlers run in the reverse order of their arrival. Call this once a driver is at work, and
/// ours runs while that is still whole. `clDeinitLayer` comes later, or not at all.
pub fn finish_at_exit() {
    static REGISTERED: std::sync::Once = std::sync::Once::new();
    static OWNER: OnceLock<u32> = OnceLock::new();
    extern "C" fn finish() {
        // A forked child inherits the handler, but neither the driver's threads nor the findings.
        if OWNER.get() == Some(&std::process::id())
            && let Some(status) = monitor().finish()
        {
            // SAFETY: glibc lets a handler exit again: the remaining ones run, and the new status holds.
            unsafe { libc::exit(status.into()) }
        }
    }
    REGISTERED.call_once(|| {
        OWNER.get_or_init(std::process::id);
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(finish) };
    });
}

/// Keeps the library that an address is in loaded for good, and gives its path.
pub fn pin_library(address: *const c_void) -> Option<&'static Path> {
    // SAFETY: `dladdr` fills `info`, whose name lives as long as the library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        libc::dlopen(info.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        Some(Path::new(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())))
    }
}
