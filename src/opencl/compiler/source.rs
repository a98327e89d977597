//! OpenCL C source, as a program hands it to its driver.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use super::error::{CompileError, Result};
use crate::system::digest;

/// The name and the text are bytes, in whatever encoding the program has them.
#[derive(Clone, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: OsString,
    #[serde(with = "serde_bytes")]
    pub text: Vec<u8>,
}

impl SourceFile {
    /// Source that came as a string is named after its contents.
    pub fn unnamed(text: Vec<u8>) -> Self {
        SourceFile { name: format!("program-{}.cl", &digest(&text)[..8]).into(), text }
    }
}

/// What one call of `clBuildProgram` or `clCompileProgram` is given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub file: SourceFile,
    /// The headers that the program has in memory, which OpenCL calls embedded.
    pub headers: Vec<SourceFile>,
    pub options: OsString,
}

impl Source {
    /// Writes the embedded headers into a folder, for clang to include them from.
    pub(super) fn write_headers(&self, folder: &Path) -> Result<()> {
        for SourceFile { name, text } in &self.headers {
            if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                return Err(CompileError::HeaderOutsideFolder(name.into()));
            }
            // Of two headers with one name the first should count, but PoCL takes the last.
            if self.headers.iter().any(|other| other.name == *name && other.text != *text) {
                return Err(CompileError::AmbiguousHeader(name.into()));
            }
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(folder)).map_err(CompileError::file(&path))?;
            fs::write(&path, text).map_err(CompileError::file(&path))?;
        }
        Ok(())
    }
}

/// Searches source, which need not be UTF-8.
pub(super) fn contains(text: &[u8], word: &str) -> bool {
    find(text, word.as_bytes()).is_some()
}

pub(super) fn find(text: &[u8], part: &[u8]) -> Option<usize> {
    memchr::memmem::find(text, part)
}
