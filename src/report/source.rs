//! Finds the text of the source lines that findings point at.

use std::collections::BTreeMap;
use std::fs;

use serde::{Deserialize, Serialize};

/// A module may name any path, `/dev/zero` and disk images included.
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 4096;

/// Source that is known in memory, by name. Other names are looked up on disk.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceFiles(pub BTreeMap<String, String>);

impl SourceFiles {
    pub fn insert(&mut self, file: &str, text: &[u8]) {
        self.0.insert(file.to_owned(), shown(text));
    }

    pub fn line(&self, file: &str, line: u32) -> Option<String> {
        let pick = |text: &str| {
            let text = crate::text::lines(text).nth(line.checked_sub(1)? as usize)?;
            (text.len() <= LONGEST_LINE).then(|| text.to_owned())
        };
        match self.0.get(file) {
            Some(text) => pick(text),
            None => pick(&read(file)?),
        }
    }
}

fn read(file: &str) -> Option<String> {
    fs::metadata(file).ok().filter(|found| found.is_file() && (1..=LARGEST_FILE).contains(&found.len()))?;
    Some(shown(&fs::read(file).ok()?))
}

/// Columns count bytes, so each byte that is not UTF-8 becomes one `?`.
fn shown(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text += &"?".repeat(chunk.invalid().len());
    }
    text
}
