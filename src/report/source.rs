//! The places in the source that findings point at, with the text of their lines.

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};

use crate::abi::Location;
use crate::text::{demangled, lines};

/// Code from these folders is not the user's to mend.
const LIBRARY_FOLDERS: [&str; 4] = ["/include/sycl/", "/include/CL/", "/include/c++/", "/lib/clang/"];

/// A module may name any path, `/dev/zero` and disk images included.
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 4096;

/// As much as is known of where an instruction or a call came from. The fields are those of the JSON report.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourcePlace {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub function: Option<String>,
    /// The text of the line.
    pub source: Option<String>,
}

impl SourcePlace {
    pub fn new(function: &str, location: Option<&Location>, sources: &SourceFiles) -> Self {
        let function = Some(demangled(function).into_owned());
        let Some(Location { file, line, column, .. }) = location else { return Self { function, ..Self::default() } };
        // llvm-spirv puts the compilation's folder before every relative path.
        let file = file.trim_start_matches("./");
        Self {
            source: sources.line(file, *line),
            file: Some(file.to_owned()),
            line: Some(*line),
            column: (*column > 0).then_some(*column),
            function,
        }
    }

    pub(super) fn is_in_users_code(&self) -> bool {
        self.file.as_ref().is_some_and(|file| !LIBRARY_FOLDERS.iter().any(|folder| file.contains(folder)))
    }
}

/// Source that is known in memory, by name. Other names are looked up on disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceFiles(pub BTreeMap<String, String>);

impl SourceFiles {
    pub fn insert(&mut self, file: &str, text: &[u8]) {
        self.0.insert(file.to_owned(), decode_keeping_columns(text));
    }

    /// As `insert`, for the text that a program has given its driver, with the options of that build.
    pub fn insert_program(&mut self, file: &str, text: &[u8], _options: &str) {
        self.insert(file, text);
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.extend(other.0.clone());
    }

    pub fn line(&self, file: &str, number: u32) -> Option<String> {
        match self.0.get(file) {
            Some(text) => line_of(text, number),
            None => line_of(&read_from_disk(file)?, number),
        }
    }
}

fn line_of(text: &str, number: u32) -> Option<String> {
    let line = lines(text).nth(number.checked_sub(1)? as usize)?;
    (line.len() <= LONGEST_LINE).then(|| line.to_owned())
}

fn read_from_disk(file: &str) -> Option<String> {
    let metadata = fs::metadata(file).ok()?;
    if !metadata.is_file() || !(1..=LARGEST_FILE).contains(&metadata.len()) {
        return None;
    }
    Some(decode_keeping_columns(&fs::read(file).ok()?))
}

/// Columns count bytes, so each byte that is not UTF-8 becomes one `?`.
fn decode_keeping_columns(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text += &"?".repeat(chunk.invalid().len());
    }
    text
}
