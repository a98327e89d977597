//! Starts and ends copies of this process.

use std::io;

use crate::monitor::Error;
use crate::system::panics;

/// Runs `work` in a copy of this process, which must have only one thread. What it gives is the copy's exit status.
pub fn fork(work: impl FnOnce() -> u8) -> Result<i32, Error> {
    // SAFETY: with one thread, no lock can be held in the copy.
    match unsafe { libc::fork() } {
        -1 => Err(Error::Process(io::Error::last_os_error())),
        0 => {
            // A panic must not unwind into the supervisor's code, which would remove its folder.
            const PANICKED: u8 = 101;
            let status = panics::contain(work);
            std::process::exit(status.unwrap_or(PANICKED).into())
        }
        child => Ok(child),
    }
}

/// Ends this process when its supervisor is killed, so that no hung kernel is left behind.
pub fn die_with_parent() {
    // SAFETY: this option takes one number.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
}

/// Puts this process out of reach of the signals that are sent to its group or come from its terminal.
pub fn leave_session() {
    // SAFETY: `setsid` takes no arguments.
    unsafe { libc::setsid() };
}

/// Waits for a child's end, unless it has been reaped already.
pub fn reap_child(process: i32) {
    // SAFETY: `waitpid` takes a null pointer for a status that is not wanted.
    unsafe { libc::waitpid(process, std::ptr::null_mut(), 0) };
}
