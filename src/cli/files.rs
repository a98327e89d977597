//! Reads and writes the files that a command names. `-` is standard input or output.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use super::Failure;
use crate::abi::SiteTable;
use crate::ir::FILE_SIZE;

pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

/// A failure that concerns an input.
pub fn about(path: &Path, problem: impl std::fmt::Display) -> Failure {
    let name = if is_standard(path) { "standard input".into() } else { path.to_string_lossy() };
    Failure::Failed(format!("{name}: {problem}"))
}

pub fn open(path: &Path) -> Result<Box<dyn Read>, Failure> {
    if is_standard(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|error| about(path, error))?))
}

pub fn read_module(path: &Path) -> Result<Vec<u8>, Failure> {
    let size = fs::metadata(path).ok().filter(|_| !is_standard(path)).map_or(0, |metadata| metadata.len() as usize);
    FILE_SIZE.check(size).map_err(|error| about(path, error))?;
    let mut input = open(path)?;
    let mut bytes = Vec::new();
    // The start shows whether it is worth reading on, which matters for an endless stream.
    input.by_ref().take(4096).read_to_end(&mut bytes).map_err(|error| about(path, error))?;
    if crate::ir::has_magic(&bytes) {
        bytes.reserve(size);
        input.take(FILE_SIZE.most).read_to_end(&mut bytes).map_err(|error| about(path, error))?;
    }
    Ok(bytes)
}

pub fn read_start(path: &Path, most_bytes: u64) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    open(path)?.take(most_bytes).read_to_end(&mut bytes).map_err(|error| about(path, error))?;
    Ok(bytes)
}

/// A file that people edit: UTF-8, or with a byte-order mark UTF-16.
pub fn read_text(path: &Path) -> Result<String, Failure> {
    Ok(encoding_rs::UTF_8.decode(&read_edited(path)?).0.into_owned())
}

/// Source as it is, since the bytes of its strings are data. Only UTF-16, which no compiler takes, is converted.
pub fn read_source(path: &Path) -> Result<Vec<u8>, Failure> {
    let bytes = read_edited(path)?;
    Ok(match encoding_rs::Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != encoding_rs::UTF_8 => encoding.decode(&bytes).0.into_owned().into_bytes(),
        _ => bytes,
    })
}

fn read_edited(path: &Path) -> Result<Vec<u8>, Failure> {
    const LONGEST: u64 = 16 << 20;
    let bytes = read_start(path, LONGEST + 1)?;
    if bytes.len() as u64 > LONGEST {
        return Err(about(path, format!("the file is larger than the limit of {LONGEST} bytes")));
    }
    Ok(bytes)
}

pub fn read_site_table(path: &Path) -> Result<SiteTable, Failure> {
    let table = SiteTable::read(&read_module(path)?).map_err(|error| about(path, error))?;
    table.ok_or_else(|| about(path, "the module has no site table; give the output of `spirv-san IN.spv -o OUT.spv`"))
}

/// Replaces a file in one step, so that a failure leaves the old one whole. Pipes and devices are written to.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    let written = if is_standard(path) {
        io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
    } else {
        replace(path, bytes)
    };
    written.map_err(|error| Failure::Failed(format!("cannot write {}: {error}", path.display())))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // An ordinary file, which the umask governs, where a temporary one would be private.
    let create = |name: &Path| File::options().write(true).create_new(true).open(name);
    let mut file = tempfile::Builder::new().prefix(".spirv-san").make_in(folder, create)?;
    file.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(&target).map(drop).map_err(|error| error.error)
}

/// Writes a command's result to standard output.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    write(&mut out).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::OutputClosed,
        _ => Failure::Failed(format!("cannot write to standard output: {error}")),
    })
}
