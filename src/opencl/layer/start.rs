//! Gives the hooks their monitor, and reports what is left when the process exits.

use std::sync::OnceLock;

use crate::monitor::Monitor;
use crate::monitor::guard::guard_own;
use crate::opencl::checked::LAUNCHES;

/// The process that has registered the exit handler.
static OWNER: OnceLock<u32> = OnceLock::new();

pub fn monitor() -> &'static Monitor {
    Monitor::installed().expect("the loader initialises a layer before it calls it")
}

/// Exit handlers run in the reverse order of their arrival. Call this once a driver is at work, and
/// ours runs while that is still whole. `clDeinitLayer` comes later, or not at all.
pub fn finish_at_exit() {
    OWNER.get_or_init(|| {
        // SAFETY: the library is never unloaded.
        unsafe { libc::atexit(finish) };
        std::process::id()
    });
}

extern "C" fn finish() {
    guard_own("the exit handler", || {
        // A forked child inherits the handler, but neither the driver's threads nor the findings.
        if OWNER.get() != Some(&std::process::id()) {
            return;
        }
        LAUNCHES.settle();
        LAUNCHES.idle.forget_all();
        if let Some(status) = monitor().finish(&LAUNCHES.unlisted()) {
            // SAFETY: glibc lets a handler exit again: the remaining ones run, and the new status holds.
            unsafe { libc::exit(status.into()) }
        }
    });
}
