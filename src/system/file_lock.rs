//! Locks on whole files, which tell other processes that the holder is still alive.
//!
//! Unlike the lock of `flock`, such a lock does not pass to a forked child.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// The lock lasts for as long as the file is open.
pub fn hold(file: &File) -> io::Result<()> {
    lock(file, libc::F_SETLK, libc::F_WRLCK).map(drop)
}

/// The id of the process that holds the file's lock, if one does.
pub fn holder(file: &File) -> io::Result<Option<i32>> {
    let found = lock(file, libc::F_GETLK, libc::F_RDLCK)?;
    Ok((i32::from(found.l_type) != libc::F_UNLCK).then_some(found.l_pid))
}

/// Takes a lock that others may share, once no other process has one from `hold`. It replaces this process's own.
pub fn share(file: &File) -> io::Result<()> {
    lock(file, libc::F_SETLKW, libc::F_RDLCK).map(drop)
}

fn lock(file: &File, command: i32, kind: i32) -> io::Result<libc::flock> {
    // SAFETY: every field is an integer, and zeros stand for the whole file.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind as libc::c_short;
    // SAFETY: the file is open, and the commands for locks take this argument.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}
