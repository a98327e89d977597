//! Tells without a compiler whether the files that source includes have changed.
//!
//! Conditions are not evaluated, and each name is looked for in every folder, so more files count than are included.
//! Only the system's own folders, such as `/usr/include`, are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::flags::BuildOptions;
use super::source::{Source, contains};
use crate::system::cache;

/// Clang looks in the folders of this variable after those of `-I`.
pub const FOLDERS_VARIABLE: &str = "CPATH";

/// The digest of each file that the source may include, by its path.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct IncludedFiles(BTreeMap<OsString, String>);

impl IncludedFiles {
    /// Gives `None` if only a preprocessor could tell which files are included.
    pub fn of(source: &Source) -> Option<Self> {
        let options = BuildOptions::parse(&source.options);
        let mut folders: Vec<PathBuf> = options.values_of("-I").map(PathBuf::from).collect();
        folders.extend(env::var_os(FOLDERS_VARIABLE).iter().flat_map(env::split_paths));
        folders.push(PathBuf::new());

        let names = first_names(source)?;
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

/// This is false only if the source is sure to include nothing.
pub fn may_include(source: &Source) -> bool {
    first_names(source).is_none_or(|names| !names.is_empty())
}

/// The names that the source, its embedded headers and its options include themselves.
fn first_names(source: &Source) -> Option<Vec<PathBuf>> {
    if contains(source.options.as_bytes(), "__has_include") {
        return None;
    }
    let mut names: Vec<_> = BuildOptions::parse(&source.options).values_of("-include").map(PathBuf::from).collect();
    for file in source.headers.iter().chain([&source.file]) {
        names.extend(included_names(&file.text)?);
    }
    Some(names)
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
    const WORD: &str = "include";
    // The word may also be a directive after a comment, a spliced line, or another spelling of `#`.
    const UNUSUAL_STARTS: [&str; 5] = ["__has_", "*/", "\\", "%:", "??="];
    if has_other_file_directive(text) {
        return None;
    }
    let mut names = Vec::new();
    for start in memmem::find_iter(text, WORD) {
        let before = text[..start].trim_ascii_end();
        if UNUSUAL_STARTS.iter().any(|unusual| before.ends_with(unusual.as_bytes())) {
            return None;
        }
        if !before.ends_with(b"#") {
            continue;
        }
        let rest = text[start + WORD.len()..].split(|byte| matches!(byte, b'\n' | b'\r')).next()?;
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

/// Whether the text may read a file through a directive of clang's own.
fn has_other_file_directive(text: &[u8]) -> bool {
    let is_directive = |start: usize| text[..start].trim_ascii_end().ends_with(b"#");
    ["import", "embed"].iter().any(|word| memmem::find_iter(text, word).any(is_directive))
}

/// Whether the text may read any file.
pub fn may_include(text: &[u8]) -> bool {
    contains(text, "include") || has_other_file_directive(text)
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
    fn only_a_directive_includes() {
        assert_eq!(included_names(b"int includeSelf; // include it\n#define included 1"), Some(Vec::new()));
        assert_eq!(included_names(b"/* #1 */ # include <a.h>"), Some(vec!["a.h".into()]));
        for unusual in [
            "#/**/include <a>",
            "#\\\ninclude <a>",
            "%:include <a>",
            "#include_next <a>",
            "#import <a>",
            "# embed <a>",
            "#if \\\n__has_include(<a>)",
        ] {
            assert_eq!(included_names(unusual.as_bytes()), None, "{unusual}");
        }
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
