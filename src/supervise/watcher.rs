//! Stands in for `run` beside a process that has only the layer, and prints what a kernel had found when it died.
//!
//! The watcher is the executable, started as `spirv-san watch FOLDER`. It is no child of the program, which might
//! wait for all of those, and it keeps none of the program's files open but the one that reports go to.

use std::fs;
use std::io;

use super::processes::fork;
use crate::monitor::{Error, LayerFolder, log};
use crate::report::Format;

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
