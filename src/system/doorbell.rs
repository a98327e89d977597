//! Lets any process wake one that waits for news, so that waiting costs nothing. It is a named pipe.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// The end at which one waits.
pub struct Doorbell(File);

impl Doorbell {
    pub fn create(path: &Path) -> io::Result<Self> {
        let name = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the name is a valid C string.
        if unsafe { libc::mkfifo(name.as_ptr(), libc::S_IRUSR | libc::S_IWUSR) } == -1 {
            return Err(io::Error::last_os_error());
        }
        // As a writer of its own, it never reads the end of the file.
        File::options().read(true).write(true).open(path).map(Doorbell)
    }

    /// Returns when the bell has been rung since the last call.
    pub fn wait(&self) {
        let _ = (&self.0).read(&mut [0; 4096]);
    }

    /// Rings from the process that waits, and so also after someone has removed the file.
    pub fn ring(&self) {
        let _ = (&self.0).write(&[0]);
    }
}

/// Never waits, and does nothing if nobody listens.
pub fn ring(path: &Path) {
    // As a reader of its own, it gets no `SIGPIPE`.
    if let Ok(mut bell) = File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path) {
        let _ = bell.write(&[0]);
    }
}
