//! The places in the source that findings point at, with the text of their lines.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};

use super::statement::{Context, Statement};
use crate::abi::Location;
use crate::text::{demangled, lines};

/// Code from these folders is not the user's to mend.
const LIBRARY_FOLDERS: [&str; 5] =
    ["/include/sycl/", "/include/oneapi/", "/include/CL/", "/include/c++/", "/lib/clang/"];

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
    /// Only a finding's own places have this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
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
            context: None,
        }
    }

    pub(super) fn with_context(self, sources: &SourceFiles) -> Self {
        let context = || Context::at(&sources.text(self.file.as_ref()?)?, self.line?, self.column);
        SourcePlace { context: context(), ..self }
    }

    pub(super) fn statement(&self) -> Option<Statement> {
        Some(Statement::at(self.source.as_ref()?, self.column))
    }

    /// The file's name without its folder.
    pub(super) fn file_name(&self) -> Option<&str> {
        self.file.as_ref()?.rsplit('/').next()
    }

    /// Whether the source came as a string, so that its name is ours.
    pub(super) fn is_in_string(&self) -> bool {
        self.file_name().is_some_and(is_name_of_string)
    }

    /// `later` must not stand before this place.
    pub(super) fn is_in_one_statement_with(&self, later: &Self) -> bool {
        let between = || self.source.as_ref()?.get(self.column? as usize..later.column? as usize);
        self.line == later.line && between().is_some_and(|code| !code.contains(';'))
    }

    /// As `FILE:LINE:COLUMN`, if there is a line.
    pub(super) fn position(&self) -> Option<String> {
        let column = self.column.map(|column| format!(":{column}")).unwrap_or_default();
        Some(format!("{}:{}{column}", self.file.as_ref()?, self.line?))
    }

    pub(super) fn is_in_users_code(&self) -> bool {
        self.file.is_some() && !self.is_in_library()
    }

    pub(super) fn is_in_library(&self) -> bool {
        self.file.as_ref().is_some_and(|file| LIBRARY_FOLDERS.iter().any(|folder| file.contains(folder)))
    }
}

/// Whether a file's name is `program-DIGEST.cl`.
pub fn is_name_of_string(name: &str) -> bool {
    let digest = name.strip_prefix("program-").and_then(|rest| rest.strip_suffix(".cl"));
    digest.is_some_and(|digest| digest.len() == 8 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Source that is known in memory, by name. Other names are looked up on disk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceFiles {
    texts: BTreeMap<String, String>,
    /// The build options of those files that are whole programs.
    options: BTreeMap<String, String>,
}

impl SourceFiles {
    pub fn insert(&mut self, file: &str, text: &[u8]) {
        self.texts.insert(file.to_owned(), decode_keeping_columns(text));
    }

    /// As `insert`, for the text that a program has given its driver, with the options of that build.
    pub fn insert_program(&mut self, file: &str, text: &[u8], options: &str) {
        self.insert(file, text);
        self.options.insert(file.to_owned(), options.trim().to_owned());
    }

    pub fn merge(&mut self, other: &Self) {
        self.texts.extend(other.texts.clone());
        self.options.extend(other.options.clone());
    }

    pub fn line(&self, file: &str, number: u32) -> Option<String> {
        line_of(&self.text(file)?, number)
    }

    fn text(&self, file: &str) -> Option<Cow<'_, str>> {
        self.texts.get(file).map(Cow::from).or_else(|| read_from_disk(file).map(Cow::from))
    }

    pub(super) fn has(&self, file: &str) -> bool {
        self.texts.contains_key(file)
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.texts.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// The names of the programs that came as strings.
    pub(super) fn strings(&self) -> impl Iterator<Item = &str> {
        self.options.keys().map(String::as_str).filter(|name| is_name_of_string(name))
    }

    /// The string that the places are in. After `#line` or in a header, it is known only if the build has but one.
    pub(super) fn string_at<'a>(&self, mut places: impl Iterator<Item = &'a SourcePlace>) -> Option<&str> {
        let named = places.find_map(|place| self.strings().find(|name| place.file.as_deref() == Some(name)));
        named.or_else(|| self.strings().next().filter(|_| self.strings().count() == 1))
    }

    /// `None` if there were none.
    pub(super) fn options_of(&self, program: &str) -> Option<&str> {
        self.options.get(program).map(String::as_str).filter(|options| !options.is_empty())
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
