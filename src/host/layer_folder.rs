//! The folder through which the executable and the layer talk.
//!
//! It holds the shared library, its settings, and under `run` a journal for each process. The
//! library looks beside itself, so `OPENCL_LAYERS` is the only variable that has to reach a child.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};

use super::{Error, Settings};
use crate::report::{JournalWriter, Report};

pub const LIBRARY: &str = "libspirv_san.so";
/// The number is the version of the format.
const SETTINGS: &str = "spirv-san-settings-1.json";
const JOURNALS: &str = "spirv-san-journals";

pub struct LayerFolder(pub PathBuf);

impl LayerFolder {
    /// Gives the library's path.
    pub fn fill(&self, settings: &Settings) -> Result<PathBuf, Error> {
        fs::create_dir_all(&self.0).map_err(Error::file(&self.0))?;
        let settings = serde_json::to_vec(settings).map_err(|error| Error::file(&self.0)(error.into()))?;
        self.replace(SETTINGS, &settings)?;
        self.replace(LIBRARY, &library()?)
    }

    /// Writing over a library in place would crash the programs that have it loaded.
    fn replace(&self, name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
        let path = std::path::absolute(self.0.join(name)).map_err(Error::file(&self.0))?;
        let write = || -> io::Result<()> {
            let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
            let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(&self.0)?;
            file.write_all(contents)?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(Error::file(&path))?;
        Ok(path)
    }

    /// The defaults, if the library was copied away from its settings.
    pub fn settings(&self) -> Result<Settings, Error> {
        let path = self.0.join(SETTINGS);
        match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Settings::default()),
            read => read.and_then(|text| Ok(serde_json::from_slice(&text)?)).map_err(Error::file(&path)),
        }
    }

    pub fn expect_journals(&self) -> Result<(), Error> {
        fs::create_dir(self.0.join(JOURNALS)).map_err(Error::file(&self.0))
    }

    /// `None` if nobody will read one.
    pub fn new_journal(&self) -> Option<io::Result<Journal>> {
        let folder = self.0.join(JOURNALS);
        folder.is_dir().then(|| Journal::create(folder))
    }

    /// `None` if no process loaded the layer.
    pub fn read_journals(&self) -> Result<Option<Report>, Error> {
        let folder = self.0.join(JOURNALS);
        let read = || -> io::Result<_> {
            let mut paths = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
            paths.sort();
            let mut report = None;
            for path in paths {
                report.get_or_insert_with(Report::default).read_journal(BufReader::new(File::open(path)?));
            }
            Ok(report)
        };
        read().map_err(Error::file(&folder))
    }
}

/// Where one process writes its findings.
pub struct Journal {
    folder: PathBuf,
    process: u32,
    writer: JournalWriter<File>,
}

impl Journal {
    fn create(folder: PathBuf) -> io::Result<Self> {
        // Process ids come round again, and stay the same across `exec`.
        let process = std::process::id();
        let (file, _) = tempfile::Builder::new().prefix(&format!("{process:010}-")).tempfile_in(&folder)?.keep()?;
        Ok(Journal { folder, process, writer: JournalWriter::new(file)? })
    }

    /// A line refers to earlier ones, so a forked child starts a journal of its own.
    pub fn writer(&mut self) -> io::Result<&mut JournalWriter<File>> {
        if self.process != std::process::id() {
            *self = Journal::create(self.folder.clone())?;
        }
        Ok(&mut self.writer)
    }
}

#[cfg(embedded_layer)]
fn library() -> Result<Cow<'static, [u8]>, Error> {
    Ok(include_bytes!(env!("SPIRV_SAN_LAYER"))[..].into())
}

/// `cargo test` leaves the copy beside the executable stale, but not the one in `deps`.
#[cfg(not(embedded_layer))]
fn library() -> Result<Cow<'static, [u8]>, Error> {
    let path = std::env::current_exe().unwrap_or_default().with_file_name("deps").join(LIBRARY);
    fs::read(&path).map(Cow::Owned).map_err(|error| {
        let path = path.display();
        Error::Unsuitable(format!("{path}: {error}; a debug build does not carry the layer with it"))
    })
}

pub fn is_library(path: &Path) -> bool {
    path.file_name() == Some(LIBRARY.as_ref())
}
