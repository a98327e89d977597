//! Keeps source that came as a string in a file, once it has a finding, so that the user can open the place.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use crate::files;
use crate::report::{Finding, Strings};
use crate::system::cache;

const PRIVATE_FOLDER: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;

/// The folder of each set of strings that this process has tried to keep, by its digest.
#[derive(Default)]
pub struct KeptSources(HashMap<String, Option<PathBuf>>);

impl KeptSources {
    /// Makes the finding name the files. A failure is returned once for each set of strings.
    pub fn keep(&mut self, finding: &mut Finding) -> io::Result<()> {
        let Some(strings) = finding.take_strings_to_keep() else { return Ok(()) };
        let folder = match self.0.get(&strings.digest) {
            Some(known) => known,
            None => {
                let folder = self.0.entry(strings.digest.clone()).or_default();
                *folder = Some(in_cache(&strings).or_else(|_| in_temporary_folder(&strings))?);
                &*folder
            }
        };
        if let Some(folder) = folder {
            finding.point_to_copy(&strings, folder);
        }
        Ok(())
    }
}

/// The same strings get the same folder in every run.
fn in_cache(strings: &Strings) -> io::Result<PathBuf> {
    let entries = cache::folder().ok_or(io::ErrorKind::NotFound)?;
    // It lies beside the cache's entries, which are pruned.
    write(strings, &entries.with_file_name("sources").join(&strings.digest))
}

fn in_temporary_folder(strings: &Strings) -> io::Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    write(
        strings,
        &builder.prefix("spirv-san-source-").permissions(Permissions::from_mode(PRIVATE_FOLDER)).tempdir()?.keep(),
    )
}

fn write(strings: &Strings, folder: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    // Other users may share the cache, so only the folders below it are private.
    if let Some(cache) = folder.ancestors().nth(2) {
        fs::create_dir_all(cache)?;
    }
    let stays_inside =
        |name: &str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    for (name, text) in strings.files().filter(|(name, _)| stays_inside(name)) {
        let path = folder.join(name);
        DirBuilder::new().recursive(true).mode(PRIVATE_FOLDER).create(path.parent().unwrap_or(&folder))?;
        files::replace(&path, text.as_bytes(), Some(Permissions::from_mode(PRIVATE_FILE)))?;
    }
    Ok(folder)
}
