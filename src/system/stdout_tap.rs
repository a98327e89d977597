//! Catches what a device prints. Drivers write it straight to file descriptor 1, so for a while
//! that becomes a temporary file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::fd::{AsFd, AsRawFd};

pub struct StdoutTap {
    original: File,
    caught: File,
}

impl StdoutTap {
    pub fn open(caught: File) -> io::Result<Self> {
        let original = io::stdout().as_fd().try_clone_to_owned()?.into();
        redirect_stdout(&caught)?;
        Ok(StdoutTap { original, caught })
    }

    /// Puts stdout back, and writes to it what `filter` leaves of each line that was caught.
    pub fn close(mut self, mut filter: impl FnMut(&mut Vec<u8>)) -> io::Result<()> {
        redirect_stdout(&self.original)?;
        self.caught.rewind()?;
        let mut caught = BufReader::new(self.caught);
        let mut line = Vec::new();
        // A closed stdout must not keep the reports in later lines from the filter.
        let mut written = Ok(());
        while caught.read_until(b'\n', &mut line)? > 0 {
            filter(&mut line);
            written = written.and_then(|()| self.original.write_all(&line));
            line.clear();
        }
        written.or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
    }
}

fn redirect_stdout(to: &File) -> io::Result<()> {
    flush_c_stdout();
    // SAFETY: both descriptors are open, and stay so.
    match unsafe { libc::dup2(to.as_raw_fd(), libc::STDOUT_FILENO) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

pub fn flush_c_stdout() {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the C library keeps its own stream valid.
    unsafe { libc::fflush(stdout) };
}
