//! Reads and writes the files that a command names. `-` is standard input or output.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use super::error::CommandError;
use crate::abi::SiteTable;
use crate::abi::names::PRINTED_MARK;
use crate::ir::{FILE_SIZE, has_magic};

pub fn is_standard_stream(path: &Path) -> bool {
    path == Path::new("-")
}

/// An error that starts with the name of the input that it concerns.
pub fn about(path: &Path, problem: impl std::fmt::Display) -> CommandError {
    let name = if is_standard_stream(path) { "standard input".into() } else { path.to_string_lossy() };
    CommandError::Failed(format!("{name}: {problem}"))
}

pub fn open(path: &Path) -> Result<Box<dyn Read>, CommandError> {
    if is_standard_stream(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|error| about(path, error))?))
}

/// Whether these are the first bytes of a SPIR-V module, or of one that is printed as OpenCL C.
pub fn starts_as_module(start: &[u8]) -> bool {
    has_magic(start) || start.starts_with(PRINTED_MARK.as_bytes())
}

pub fn read_module(path: &Path) -> Result<Vec<u8>, CommandError> {
    let size =
        if is_standard_stream(path) { 0 } else { fs::metadata(path).map_or(0, |metadata| metadata.len() as usize) };
    FILE_SIZE.check(size).map_err(|error| about(path, error))?;
    let mut input = open(path)?;
    let mut bytes = Vec::new();
    // The start shows whether it is worth reading on, which matters for an endless stream.
    input.by_ref().take(4096).read_to_end(&mut bytes).map_err(|error| about(path, error))?;
    if starts_as_module(&bytes) {
        bytes.reserve(size);
        input.take(FILE_SIZE.most).read_to_end(&mut bytes).map_err(|error| about(path, error))?;
    }
    Ok(bytes)
}

pub fn read_start(path: &Path, most_bytes: u64) -> Result<Vec<u8>, CommandError> {
    let mut bytes = Vec::new();
    open(path)?.take(most_bytes).read_to_end(&mut bytes).map_err(|error| about(path, error))?;
    Ok(bytes)
}

pub fn read_text(path: &Path) -> Result<String, CommandError> {
    crate::files::read_text(open(path)?).map_err(|error| about(path, error))
}

/// A report of many findings, each with its stacks, is far larger than what people write.
#[cfg(hosted)]
pub fn read_report_text(path: &Path) -> Result<String, CommandError> {
    const MOST_BYTES: u64 = 256 << 20;
    crate::files::read_text_up_to(open(path)?, MOST_BYTES).map_err(|error| about(path, error))
}

pub fn read_source(path: &Path) -> Result<Vec<u8>, CommandError> {
    crate::files::read_source(open(path)?).map_err(|error| about(path, error))
}

pub fn read_site_table(path: &Path) -> Result<SiteTable, CommandError> {
    let table = SiteTable::read(&read_module(path)?).map_err(|error| about(path, error))?;
    table.ok_or_else(|| about(path, "the module has no site table; give the output of `spirv-san IN.spv -o OUT.spv`"))
}

/// Replaces a file in one step, so that a failure leaves the old one whole. Pipes and devices are written to.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), CommandError> {
    let written = if is_standard_stream(path) {
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    } else {
        write_file(path, bytes)
    };
    written.map_err(|error| CommandError::Failed(format!("cannot write {}: {error}", path.display())))
}

/// Follows a link, and keeps the old file's permissions.
fn write_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    crate::files::replace(&target, bytes, old.map(|old| old.permissions()))
}

/// Writes a command's result to standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), CommandError> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    write(&mut out).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => CommandError::OutputClosed,
        _ => CommandError::Failed(format!("cannot write to standard output: {error}")),
    })
}
