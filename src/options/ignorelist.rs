//! Reads clang's sanitizer special case list, and says which checks it switches off where.

use std::str::FromStr;

use globset::GlobSet;

use super::filter::{glob, matches_symbol};
use crate::checks::{CheckSet, names};
use crate::error::{Error, Result};
use crate::text::{lines, without_comment};

/// Functions and source files that get no checks, in the format of clang's `-fsanitize-ignorelist`.
///
/// ```
/// let list: spirv_san::IgnoreList = "src:vendor/*\n[signed-integer-overflow]\nfun:hash_*".parse()?;
/// # Ok::<(), spirv_san::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct IgnoreList {
    entries: Vec<IgnoreEntry>,
    warnings: Vec<String>,
    /// The lists as they were written, which is how they reach another process.
    pub(crate) texts: Vec<String>,
}

#[derive(Clone, Debug)]
struct IgnoreEntry {
    checks: CheckSet,
    subject: Subject,
    pattern: GlobSet,
    /// This is false for an entry with `=sanitize`, which takes back earlier ones.
    ignores: bool,
}

/// What an entry's pattern is matched against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Subject {
    Function,
    Source,
}

/// Clang's other prefixes, which name things that a module no longer shows.
const OTHER_PREFIXES: [&str; 2] = ["global", "type"];

/// What can be wrong with a line.
#[derive(Debug, thiserror::Error)]
enum BadLine<'a> {
    #[error("the section `{0}` lacks its `]`")]
    OpenSection(&'a str),
    #[error("expected `fun:PATTERN`, `src:PATTERN` or `[SECTION]`, found `{0}`")]
    NoEntry(&'a str),
    #[error("`{0}` has no pattern")]
    NoPattern(&'a str),
    #[error("{0}")]
    BadGlob(String),
}

impl FromStr for IgnoreList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut list = Self { texts: vec![text.into()], ..Self::default() };
        // Entries before the first section are for every check.
        let mut checks = names::checks_called(|_| true);
        for (line, number) in lines(text).map(without_comment).zip(1..) {
            let at_line = |problem: BadLine<'_>| Error::IgnoreList { line: number, problem: problem.to_string() };
            if let Some(rest) = line.strip_prefix('[') {
                let header = rest.strip_suffix(']').ok_or_else(|| at_line(BadLine::OpenSection(line)))?.to_lowercase();
                checks = checks_of_section(&header).map_err(at_line)?;
                for problem in plain_names(&header).filter_map(names::section_problem) {
                    list.warnings.push(format!("line {number}: {problem}"));
                }
            } else if !line.is_empty()
                && let Some(entry) = parse_entry(line, checks).map_err(at_line)?
            {
                list.entries.push(entry);
            }
        }
        Ok(list)
    }
}

fn glob_set<'p>(patterns: impl IntoIterator<Item = &'p str>) -> Result<GlobSet, BadLine<'static>> {
    let globs = patterns.into_iter().map(glob).collect::<Result<Vec<_>, _>>();
    let globs = globs.map_err(|error| BadLine::BadGlob(error.to_string()))?;
    GlobSet::new(globs).map_err(|error| BadLine::BadGlob(error.to_string()))
}

/// The checks that a section's header names. A header for another sanitizer names none.
fn checks_of_section(header: &str) -> Result<CheckSet, BadLine<'static>> {
    let globs = glob_set(header.split('|').map(str::trim))?;
    Ok(names::checks_called(|name| globs.is_match(name)))
}

/// The names in a section's header, such as `a|b` or `{a,b}`, that are no patterns.
fn plain_names(header: &str) -> impl Iterator<Item = &str> {
    let alternatives = header.split('|').map(str::trim).flat_map(|part| {
        match part.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some(list) => list.split(',').collect(),
            None => vec![part],
        }
    });
    alternatives.filter(|name| !name.contains(['*', '?', '[', '{', '}', '\\']))
}

/// Parses `PREFIX:PATTERN[=CATEGORY]`. Gives `None` for a prefix or a category that only clang has a use for.
fn parse_entry(line: &str, checks: CheckSet) -> Result<Option<IgnoreEntry>, BadLine<'_>> {
    let (prefix, rest) = line.split_once(':').ok_or(BadLine::NoEntry(line))?;
    // `operator=` is a name, so only a word after the last `=` is a category.
    let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let (pattern, category) = match rest.rsplit_once('=') {
        Some((pattern, category)) if is_word(category.trim()) => (pattern.trim(), Some(category.trim())),
        _ => (rest.trim(), None),
    };
    if pattern.is_empty() {
        return Err(BadLine::NoPattern(line));
    }
    let subject = match prefix.trim().to_lowercase().as_str() {
        "fun" => Subject::Function,
        "src" | "mainfile" => Subject::Source,
        other if OTHER_PREFIXES.contains(&other) => return Ok(None),
        _ => return Err(BadLine::NoEntry(line)),
    };
    let pattern = match subject {
        Subject::Function => glob_set([pattern])?,
        Subject::Source => {
            // Clang matches the path on its command line, but a module records the whole path.
            let relative = pattern.trim_start_matches("./");
            glob_set([pattern, relative, &format!("*/{relative}")])?
        }
    };
    let ignores = match category {
        None => true,
        Some("sanitize") => false,
        Some(_) => return Ok(None),
    };
    Ok(Some(IgnoreEntry { checks, subject, pattern, ignores }))
}

impl IgnoreList {
    /// Adds the entries of a later list.
    pub fn append(&mut self, later: Self) {
        self.entries.extend(later.entries);
        self.warnings.extend(later.warnings);
        self.texts.extend(later.texts);
    }

    /// One message, with its line, for each name of a section that neither this tool nor clang knows.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(crate) fn names_sources(&self) -> bool {
        self.entries.iter().any(|entry| entry.subject == Subject::Source)
    }

    /// The checks that are off for code of `function` in `file`. The last entry that matches decides.
    pub(crate) fn ignored(&self, function: &str, file: Option<&str>) -> CheckSet {
        let matching = self.entries.iter().filter(|entry| match entry.subject {
            Subject::Function => matches_symbol(&entry.pattern, function),
            Subject::Source => file.is_some_and(|file| entry.pattern.is_match(file.replace('\\', "/"))),
        });
        let mut off = CheckSet::NONE;
        for entry in matching {
            off = if entry.ignores { off.with(entry.checks) } else { off.without(entry.checks) };
        }
        off
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    fn ignored(list: &str, function: &str, file: &str) -> CheckSet {
        list.parse::<IgnoreList>().unwrap().ignored(function, Some(file))
    }

    fn set(names: &str) -> CheckSet {
        names.parse().unwrap()
    }

    #[test]
    fn sections_limit_their_entries() {
        let list = "\u{feff}# note\r\n\r\n[{shift,null}]\r\n fun: hash* # why\r\n[cfi]\r\nfun:*\r\n[array-bounds|alignment]\r\nsrc:./lib/*.h";
        assert_eq!(ignored(list, "hash32", "/p/main.cl"), set("shift,null"));
        assert_eq!(ignored(list, "other", "/p/lib/a.h"), set("bounds,alignment"));
        assert_eq!(ignored(list, "other", "/p/mylib/a.h"), CheckSet::NONE);
    }

    #[test]
    fn cpp_names_match_in_each_form() {
        for pattern in ["_ZN2ns5scaleEif", "ns::scale", "ns::scale(int, float)", "ns::*"] {
            assert_eq!(ignored(&format!("[shift]\nfun:{pattern}"), "_ZN2ns5scaleEif", "a"), set("shift"), "{pattern}");
        }
    }

    #[test]
    fn a_later_entry_takes_one_back() {
        assert_eq!(ignored("[shift]\nsrc:*\nsrc:*/mine.cl=sanitize", "f", "/p/mine.cl"), CheckSet::NONE);
        assert_eq!(ignored("[shift]\nfun:f=init", "f", "a"), CheckSet::NONE);
    }

    #[test]
    fn a_bad_line_is_named() {
        let error = "fun:a\r\n\r\nfunc:b".parse::<IgnoreList>().unwrap_err();
        assert_eq!(error.to_string(), "line 3: expected `fun:PATTERN`, `src:PATTERN` or `[SECTION]`, found `func:b`");
    }
}
