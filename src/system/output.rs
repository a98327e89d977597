//! Opens the file that a report goes to, which may be one that the process has inherited.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const DESCRIPTOR_FOLDERS: [&str; 2] = ["/dev/fd", "/proc/self/fd"];

/// `-` is standard output. The file behind that, or behind standard error, is written through the inherited
/// descriptor: a second opening would truncate it, or write over what others add to it.
pub fn open_output(path: &Path, options: &OpenOptions) -> io::Result<File> {
    if path == Path::new("-") {
        return duplicate(io::stdout());
    }
    if let Ok(named) = fs::metadata(path) {
        for stream in [duplicate(io::stdout()), duplicate(io::stderr())].into_iter().flatten() {
            let open = stream.metadata()?;
            if (open.dev(), open.ino()) == (named.dev(), named.ino()) {
                return Ok(stream);
            }
        }
    }
    if DESCRIPTOR_FOLDERS.iter().any(|folder| path.starts_with(folder)) {
        return File::options().append(true).open(path);
    }
    options.open(path)
}

fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}
