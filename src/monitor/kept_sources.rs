//! Keeps source that came as a string, or a shader without source, in a file once it has a finding, so that the user
//! can open the place.
//!
//! Reports name these files, so they go only when they are old and have no room, and no running process has kept any.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::{self, DirBuilder, DirEntry, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use crate::files;
use crate::report::{Finding, is_name_of_string};
use crate::system::{cache, file_lock};

const MODULE: &str = "shader.spv";
const LOCK: &str = "lock";
const DIGEST_LETTERS: usize = 16;
const PRIVATE_FOLDER: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;

/// Files that were written so recently stay even without room, since someone may still read their report.
const RECENTLY: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// The name and the contents of each file to keep.
type Files<'a> = Vec<(&'a str, Vec<u8>)>;

#[derive(Default)]
pub struct KeptSources {
    /// The folder of each set of files that this process has tried to keep, by its digest.
    folders: HashMap<String, Option<PathBuf>>,
    /// While this is open, no other process removes anything.
    lock: Option<File>,
}

impl KeptSources {
    /// Makes the finding name the files. A failure is returned once for each set of them.
    pub fn keep(&mut self, finding: &mut Finding) -> io::Result<()> {
        if let Some(shader) = &mut finding.shader
            && let Some(code) = shader.code.take().filter(|_| finding.location.line.is_none())
            && let Some(folder) = self.folder(&shader.digest, || vec![(MODULE, code.to_vec())])?
        {
            shader.kept_module = Some(folder.join(MODULE).to_string_lossy().into_owned());
        }
        if let Some(strings) = finding.take_strings_to_keep() {
            let files = || strings.files().map(|(name, text)| (name, text.into_bytes())).collect();
            if let Some(folder) = self.folder(&strings.digest, files)? {
                finding.point_to_copy(&strings, folder);
            }
        }
        Ok(())
    }

    fn folder<'a>(&mut self, digest: &str, files: impl FnOnce() -> Files<'a>) -> io::Result<Option<&Path>> {
        let digest = digest.get(..DIGEST_LETTERS).unwrap_or(digest);
        if !self.folders.contains_key(digest) {
            let files = files();
            let written = self.in_cache(digest, &files).or_else(|_| in_temporary_folder(&files));
            let folder = self.folders.entry(digest.to_owned()).or_default();
            *folder = Some(written?);
        }
        Ok(self.folders[digest].as_deref())
    }

    /// The same files get the same folder in every run, which writes them anew.
    fn in_cache(&mut self, digest: &str, files: &Files<'_>) -> io::Result<PathBuf> {
        let (sources, room) = cache::room_for_sources().ok_or(io::ErrorKind::NotFound)?;
        // Other users may share the cache, so only the folders below it are private.
        if let Some(cache) = sources.parent() {
            fs::create_dir_all(cache)?;
        }
        if self.lock.is_none() {
            // A file system without locks can still keep the files.
            self.lock = trim_and_lock(&sources, room).ok();
        }
        write(files, &sources.join(digest))
    }
}

fn trim_and_lock(sources: &Path, room: u64) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(sources)?;
    let lock = File::options().read(true).append(true).create(true).mode(PRIVATE_FILE).open(sources.join(LOCK))?;
    if file_lock::hold(&lock).is_ok() {
        trim(sources, room);
    }
    file_lock::share(&lock)?;
    Ok(lock)
}

/// Keeps the folders that were written last, as far as they fit, and all recent ones.
fn trim(sources: &Path, room: u64) {
    let with_time = |folder: DirEntry| Some((folder.metadata().ok()?.modified().ok()?, folder));
    let mut folders: Vec<_> = list(sources).filter(is_kept_folder).filter_map(with_time).collect();
    folders.sort_by_cached_key(|(written, _)| Reverse(*written));
    let mut taken = 0;
    for (written, folder) in folders {
        taken += bytes_on_disk(&folder);
        if taken > room && written.elapsed().is_ok_and(|age| age > RECENTLY) {
            // Whatever resists is tried again by the next process.
            let _ = fs::remove_dir_all(folder.path());
        }
    }
}

/// The user may have named any folder as the cache, so ours must be told from others.
fn is_kept_folder(entry: &DirEntry) -> bool {
    let is_digest = |name: &str| name.len() == DIGEST_LETTERS && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_kept_file = |name: &str| name == MODULE || is_name_of_string(name);
    entry.file_name().to_str().is_some_and(is_digest)
        && entry.file_type().is_ok_and(|kind| kind.is_dir())
        && list(&entry.path()).any(|file| file.file_name().to_str().is_some_and(is_kept_file))
}

fn bytes_on_disk(entry: &DirEntry) -> u64 {
    match entry.metadata() {
        Ok(found) if found.is_dir() => cache::BLOCK + list(&entry.path()).map(|it| bytes_on_disk(&it)).sum::<u64>(),
        Ok(found) => found.len().next_multiple_of(cache::BLOCK),
        Err(_) => 0,
    }
}

fn list(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn in_temporary_folder(files: &Files<'_>) -> io::Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    write(
        files,
        &builder.prefix("spirv-san-source-").permissions(Permissions::from_mode(PRIVATE_FOLDER)).tempdir()?.keep(),
    )
}

fn write(files: &Files<'_>, folder: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let stays_inside =
        |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    for (name, contents) in files.iter().filter(|(name, _)| stays_inside(name)) {
        let path = folder.join(name);
        DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path.parent().unwrap_or(&folder))?;
        files::replace(&path, contents, Some(Permissions::from_mode(PRIVATE_FILE)))?;
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use pretty_assertions::assert_eq;
    use tempfile::tempdir;

    use super::*;

    /// Each folder of these tests takes a block for itself, and one for its file.
    const FOLDER_BYTES: u64 = 2 * cache::BLOCK;

    fn write_days_ago(folder: &Path, file: &str, days: u32) -> PathBuf {
        let folder = write(&vec![(file, b"text".to_vec())], folder).unwrap();
        File::open(&folder).unwrap().set_modified(SystemTime::now() - RECENTLY / 7 * days).unwrap();
        folder
    }

    #[test]
    fn the_oldest_folders_go_but_no_recent_one() {
        let sources = tempdir().unwrap();
        let folders = [(0, MODULE), (6, MODULE), (8, MODULE), (9, "program-0123abcd.cl"), (10, MODULE)]
            .map(|(days, file)| write_days_ago(&sources.path().join(format!("{days:016x}")), file, days));
        let left_with_room_for = |count| {
            trim(sources.path(), count * FOLDER_BYTES);
            folders.each_ref().map(|folder| folder.exists())
        };
        assert_eq!(left_with_room_for(5), [true; 5]);
        assert_eq!(left_with_room_for(3), [true, true, true, false, false]);
        assert_eq!(left_with_room_for(0), [true, true, false, false, false]);
    }

    #[test]
    fn nothing_of_the_users_goes() {
        let sources = tempdir().unwrap();
        let named = write_days_ago(&sources.path().join("shaders"), MODULE, 100);
        let filled = write_days_ago(&sources.path().join("0123456789abcdef"), "notes", 100);
        trim(sources.path(), 0);
        assert!(named.join(MODULE).exists() && filled.join("notes").exists());
    }
}
