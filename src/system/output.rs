//! Opens the file that a report goes to, which may be one that the process has inherited.

use std::fs::{self, File, OpenOptions};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const DESCRIPTOR_FOLDERS: [&str; 2] = ["/dev/fd", "/proc/self/fd"];

/// `-` is standard output. The file behind that, or behind standard error, is written through the inherited
/// descriptor: a second opening would truncate it, or write over what others add to it.
pub fn open_output(path: &Path, options: &OpenOptions) -> io::Result<File> {
    if path == Path::new("-") {
        return duplicate(io::stdout());
    }
    match standard_stream(path) {
        Some(stream) => Ok(stream),
        None if names_a_descriptor(path) => File::options().append(true).open(path),
        None => options.open(path),
    }
}

/// Whether others may write to the file too, so that it can only be added to.
pub fn is_inherited(path: &Path) -> bool {
    path == Path::new("-") || names_a_descriptor(path) || standard_stream(path).is_some()
}

/// The path of standard error, if that is a terminal that can move its cursor.
pub fn terminal() -> Option<PathBuf> {
    let is_capable = io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb");
    is_capable.then(|| fs::read_link("/proc/self/fd/2").ok())?
}

fn names_a_descriptor(path: &Path) -> bool {
    DESCRIPTOR_FOLDERS.iter().any(|folder| path.starts_with(folder))
}

fn standard_stream(path: &Path) -> Option<File> {
    let named = fs::metadata(path).ok()?;
    let is_named =
        |stream: &File| stream.metadata().is_ok_and(|open| (open.dev(), open.ino()) == (named.dev(), named.ino()));
    [duplicate(io::stdout()), duplicate(io::stderr())].into_iter().flatten().find(is_named)
}

fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}
