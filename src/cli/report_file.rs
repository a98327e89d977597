//! The file that a report is written to, again and again while the run lasts.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::monitor::Error;
use crate::system::{is_inherited, open_output};

pub struct ReportFile {
    path: PathBuf,
    /// What `path` named when the run began.
    opened: File,
    /// The path without links. `None` for a pipe, a device or an inherited file, which can only be added to.
    replaceable: Option<PathBuf>,
}

impl ReportFile {
    pub fn create(path: &Path) -> Result<Self, Error> {
        let opened =
            open_output(path, File::options().write(true).create(true).truncate(true)).map_err(Error::file(path))?;
        let is_our_own = !is_inherited(path) && opened.metadata().is_ok_and(|metadata| metadata.is_file());
        Ok(ReportFile { path: path.into(), opened, replaceable: fs::canonicalize(path).ok().filter(|_| is_our_own) })
    }

    pub fn is_stream(&self) -> bool {
        self.replaceable.is_none()
    }

    /// Adds to a stream, or gives a file new contents in one step, so that no reader and no kill finds half of them.
    pub fn write(&self, text: &str) -> Result<(), Error> {
        let text = anstream::adapter::strip_str(text).to_string();
        let written = match &self.replaceable {
            None => (&self.opened).write_all(text.as_bytes()),
            // The folder may be closed to us, or the file may be mounted.
            Some(path) => {
                self.replace(path, &text).or_else(|_| overwrite(&File::options().write(true).open(path)?, &text))
            }
        };
        written.map_err(Error::file(&self.path))
    }

    /// As `write`. The text also reaches whoever opened the file before the run, or has a hard link to it.
    pub fn finish(self, text: &str) -> Result<(), Error> {
        self.write(text)?;
        if !self.is_stream() {
            let _ = overwrite(&self.opened, &anstream::adapter::strip_str(text).to_string());
        }
        Ok(())
    }

    fn replace(&self, path: &Path, text: &str) -> io::Result<()> {
        crate::files::replace(path, text.as_bytes(), Some(self.opened.metadata()?.permissions()))
    }
}

fn overwrite(file: &File, text: &str) -> io::Result<()> {
    file.write_all_at(text.as_bytes(), 0)?;
    file.set_len(text.len() as u64)
}
