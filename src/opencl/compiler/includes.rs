//! Tells without a compiler whether the files that source includes have changed.
//!
//! Conditions are not evaluated, and each name is looked for in every folder, so more files count than are included.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::flags::BuildOptions;
use super::source::{Source, contains};
use crate::system::cache;

/// The digest of each file that the source may include, by its path.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct IncludedFiles(BTreeMap<OsString, String>);

impl IncludedFiles {
    /// Gives `None` if only a preprocessor could tell which files are included.
    pub fn of(source: &Source) -> Option<Self> {
        let options = BuildOptions::parse(&source.options);
        let mut folders: Vec<PathBuf> = options.values_of("-I").map(PathBuf::from).collect();
        folders.push(PathBuf::new());

        let mut names: Vec<PathBuf> = options.values_of("-include").map(PathBuf::from).collect();
        for file in source.headers.iter().chain([&source.file]) {
            names.extend(included_names(&file.text)?);
        }
        let mut pending: Vec<PathBuf> = names.iter().flat_map(|name| in_each(&folders, name)).collect();
        let mut files = BTreeMap::new();
        let mut seen = BTreeSet::new();
        while let Some(path) = pending.pop() {
            // Names with `..` can lead in circles.
            if !path.is_file() || !seen.insert(canonical_place(&path)?) {
                continue;
            }
            let text = fs::read(&path).ok()?;
            for name in included_names(&text)? {
                pending.extend(in_each(&folders, &name));
                pending.push(path.parent()?.join(name));
            }
            files.insert(path.into_os_string(), cache::digest(&text));
        }
        Some(Self(files))
    }
}

/// The file's path with its folder made canonical. A link to the file itself is not followed, since its includes are
/// looked up beside the link.
fn canonical_place(file: &Path) -> Option<PathBuf> {
    Some(Path::new(".").join(file.parent()?).canonicalize().ok()?.join(file.file_name()?))
}

fn in_each(folders: &[PathBuf], name: &Path) -> Vec<PathBuf> {
    folders.iter().map(|folder| folder.join(name)).collect()
}

/// Gives `None` if a directive that may include a file has any but the plain form, such as a macro for the name.
fn included_names(text: &[u8]) -> Option<Vec<PathBuf>> {
    let mut names = Vec::new();
    for line in text.split(|byte| matches!(byte, b'\n' | b'\r')) {
        let Some(hash) = line.iter().position(|&byte| byte == b'#') else { continue };
        let directive = line[hash + 1..].trim_ascii_start();
        if contains(directive, "__has_include") || directive.starts_with(b"/*") || directive.starts_with(b"\\") {
            return None;
        }
        let Some(rest) = directive.strip_prefix(b"include") else { continue };
        let (closing, rest) = match rest.trim_ascii_start().split_first()? {
            (b'"', rest) => (b'"', rest),
            (b'<', rest) => (b'>', rest),
            _ => return None,
        };
        let length = rest.iter().position(|&byte| byte == closing)?;
        names.push(OsStr::from_bytes(&rest[..length]).into());
    }
    Some(names)
}

#[cfg(test)]
mod tests {
    use super::super::SourceFile;
    use super::*;

    #[test]
    fn a_change_to_any_file_in_reach_shows() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
        let mut options = OsString::from("-I");
        options.push(folder.path());
        let source =
            Source { file: SourceFile::unnamed(b" # include <outer.h>".to_vec()), headers: Vec::new(), options };
        fs::create_dir(folder.path().join("lib")).unwrap();
        write("outer.h", "#include \"lib/middle.h\"");
        write("lib/middle.h", "#include \"inner.h\"\r#include \"outer.h\"");
        write("lib/inner.h", "1");
        let before = IncludedFiles::of(&source);
        assert!(before.is_some() && before == IncludedFiles::of(&source));
        write("lib/inner.h", "2");
        assert!(before != IncludedFiles::of(&source));
        write("lib/inner.h", "#include NAME");
        assert!(IncludedFiles::of(&source).is_none());
    }

    #[test]
    fn files_that_include_each_other_through_a_parent_are_read_once() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a", "b"] {
            fs::create_dir(folder.path().join(name)).unwrap();
            fs::write(folder.path().join(name).join("f.h"), "#include \"../a/f.h\"\n#include \"../b/f.h\"").unwrap();
        }
        let text = format!("#include \"{}/a/f.h\"", folder.path().display());
        let source = Source { file: SourceFile::unnamed(text.into()), headers: Vec::new(), options: OsString::new() };
        assert_eq!(IncludedFiles::of(&source).map(|files| files.0.len()), Some(2));
    }
}
