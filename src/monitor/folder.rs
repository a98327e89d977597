//! The folder through which the executable and the layer talk.
//!
//! It holds the shared library, its settings, and under `run` the `Journals`. The
//! library looks beside itself, so `OPENCL_LAYERS` is the only variable that has to reach a child.

use std::borrow::Cow;
use std::ffi::{CString, OsString};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::journals::Journals;
use super::{Error, Settings};

pub const LIBRARY: &str = "libspirv_san.so";
/// The number is the version of the format.
const SETTINGS: &str = "spirv-san-settings-1.json";
/// It holds the path of the executable that wrote the folder.
const EXECUTABLE: &str = "spirv-san-executable.path";
const JOURNALS: &str = "spirv-san-journals";

const PRIVATE: u32 = 0o700;
const WRITTEN_BY_OWNER: u32 = 0o755;
const GROUP_WRITES: u32 = 0o020;
const OTHERS_WRITE: u32 = 0o002;

pub struct LayerFolder(pub PathBuf);

impl LayerFolder {
    /// A folder with room for journals that only this user can enter. It lasts as long as the `TempDir`.
    pub fn temporary() -> Result<(Self, Journals, TempDir), Error> {
        let create = || -> io::Result<_> {
            let private = || Permissions::from_mode(PRIVATE);
            let temporary = tempfile::Builder::new().prefix("spirv-san-").permissions(private()).tempdir()?;
            let journals = temporary.path().join(JOURNALS);
            // The umask may have taken the user's own rights away.
            fs::set_permissions(&temporary, private())?;
            fs::create_dir(&journals)?;
            fs::set_permissions(&journals, private())?;
            Ok((LayerFolder(temporary.path().to_owned()), Journals(journals), temporary))
        };
        create().map_err(Error::file(&std::env::temp_dir()))
    }

    /// Gives the library's path.
    pub fn fill(&self, settings: &Settings) -> Result<PathBuf, Error> {
        fs::DirBuilder::new().recursive(true).mode(WRITTEN_BY_OWNER).create(&self.0).map_err(Error::file(&self.0))?;
        if is_noexec(&self.0) {
            return Err(Error::NoExec { folder: self.0.clone(), advice: "choose another folder" });
        }
        self.keep_others_out()?;
        self.write_settings(settings)?;
        let executable = std::env::current_exe().map_err(Error::file("/proc/self/exe".as_ref()))?;
        self.replace(EXECUTABLE, executable.as_os_str().as_bytes())?;
        self.replace(LIBRARY, &library()?)
    }

    /// Whoever can write to the folder can have their code run in the user's programs.
    fn keep_others_out(&self) -> Result<(), Error> {
        let found = fs::metadata(&self.0).map_err(Error::file(&self.0))?;
        if found.mode() & (GROUP_WRITES | OTHERS_WRITE) == 0 {
            return Ok(());
        }
        let is_ours =
            |entry: fs::DirEntry| [LIBRARY, SETTINGS, EXECUTABLE].iter().any(|&ours| entry.file_name() == ours);
        let is_for_the_layer = fs::read_dir(&self.0).map_err(Error::file(&self.0))?.flatten().all(is_ours);
        let closed = Permissions::from_mode(found.mode() & !(GROUP_WRITES | OTHERS_WRITE));
        // The rights of a folder with other things in it are not ours to change.
        if is_for_the_layer && fs::set_permissions(&self.0, closed).is_ok() {
            return Ok(());
        }
        let folder = self.0.display();
        Err(Error::Unsuitable(format!(
            "other users can write to {folder}, and could replace the layer; name a new folder"
        )))
    }

    pub fn write_settings(&self, settings: &Settings) -> Result<(), Error> {
        let settings = serde_json::to_vec(settings).map_err(|error| Error::file(&self.0)(error.into()))?;
        self.replace(SETTINGS, &settings).map(drop)
    }

    /// Writing over a library in place would crash the programs that have it loaded.
    fn replace(&self, name: &str, contents: &[u8]) -> Result<PathBuf, Error> {
        let path = std::path::absolute(self.0.join(name)).map_err(Error::file(&self.0))?;
        let write = || -> io::Result<()> {
            let readable = Permissions::from_mode(0o644);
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

    pub fn executable(&self) -> io::Result<PathBuf> {
        Ok(OsString::from_vec(fs::read(self.0.join(EXECUTABLE))?).into())
    }

    /// `None` if nobody will read any.
    pub fn journals(&self) -> Option<Journals> {
        let folder = self.0.join(JOURNALS);
        folder.is_dir().then_some(Journals(folder))
    }
}

/// Whether the folder's file system is mounted so that no library can be loaded from it.
pub fn is_noexec(folder: &Path) -> bool {
    let Ok(folder) = CString::new(folder.as_os_str().as_bytes()) else { return false };
    // SAFETY: every field is an integer, and `statvfs` only fills them.
    unsafe {
        let mut found: libc::statvfs = std::mem::zeroed();
        libc::statvfs(folder.as_ptr(), &mut found) == 0 && found.f_flag & libc::ST_NOEXEC != 0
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
