//! Stands in for `run` beside a process that has only the layer, and prints what a kernel had found when it died.
//!
//! The watcher is the executable, started as `spirv-san watch FOLDER`. It is no child of the program, which might
//! wait for all of those, and it keeps none of the program's files open but the one that reports go to.

use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::checked::log;
use super::journals::locked_file;
use super::supervisor::fork;
use super::{Error, LayerFolder, Settings};
use crate::report::Format;

/// Starts a watcher of this process, and gives the folder in which it expects the ledger.
pub fn start(layer: &LayerFolder, settings: &Settings) -> io::Result<PathBuf> {
    let executable = layer.executable()?;
    let (folder, journals, temporary) = LayerFolder::temporary().map_err(io::Error::other)?;
    folder.write_settings(settings).map_err(io::Error::other)?;
    let sign_of_life = locked_file(&journals.0)?;

    let mut command = Command::new(&executable);
    // In a group of its own it survives the signals that are sent to the program's.
    command.arg("watch").arg(&folder.0).stdin(Stdio::null()).process_group(0);
    if settings.log_path.as_deref() != Some(Path::new("/dev/stdout")) {
        command.stdout(Stdio::null());
    }
    let mut starter = command.spawn().map_err(|cause| io::Error::other(Error::file(&executable)(cause)))?;
    // A program that reaps or ignores its children leaves no status to read.
    if starter.wait().is_ok_and(|status| !status.success()) {
        return Err(io::Error::other(format!("`{} watch` failed", executable.display())));
    }
    std::mem::forget(sign_of_life);
    let _removed_by_the_watcher = temporary.keep();
    Ok(journals.0)
}

/// Returns at once, and leaves the watcher behind.
pub fn watch(folder: &LayerFolder) -> Result<(), Error> {
    let settings = folder.settings()?;
    let journals = folder.journals().ok_or_else(|| Error::Unsuitable("the folder has nothing to watch".into()))?;
    close_inherited_files().map_err(Error::Process)?;
    let outlive_and_report = || -> Result<(), Error> {
        journals.outlive_writers()?;
        let report = journals.read(&settings)?.unwrap_or_default();
        fs::remove_dir_all(&folder.0).map_err(Error::file(&folder.0))?;
        if report.has_checked_kernels() || report.has_unchecked_kernels() || !report.incomplete().is_empty() {
            log(&settings, &report.render(Format::Text)).map_err(Error::Process)?;
        }
        Ok(())
    };
    let watcher = || match outlive_and_report() {
        Ok(()) => 0,
        Err(error) => {
            eprintln!("spirv-san: {error}");
            1
        }
    };
    fork(watcher).map(drop)
}

/// A pipe of the program's would not reach its end while the watcher had it open.
fn close_inherited_files() -> io::Result<()> {
    let number = |entry: fs::DirEntry| entry.file_name().to_str()?.parse::<i32>().ok();
    let open: Vec<_> = fs::read_dir("/proc/self/fd")?.flatten().filter_map(number).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process has a file open.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}
