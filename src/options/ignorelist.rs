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
    entries: Vec<Entry>,
    warnings: Vec<String>,
    /// The lists as they were written, which is how they reach another process.
    pub(crate) texts: Vec<String>,
}

#[derive(Clone, Debug)]
struct Entry {
    checks: CheckSet,
    target: Target,
    pattern: GlobSet,
    /// `=sanitize` takes back an earlier entry.
    ignores: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Target {
    Function,
    Source,
}

/// Clang's other prefixes, which name things that a module no longer shows.
const OTHER_PREFIXES: [&str; 2] = ["global", "type"];

impl FromStr for IgnoreList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut list = Self { texts: vec![text.into()], ..Self::default() };
        let mut checks = section("*").map_err(Error::Options)?;
        for (line, number) in lines(text).zip(1..) {
            let at_line = |problem| Error::IgnoreList { line: number, problem };
            let line = without_comment(line);
            if let Some(rest) = line.strip_prefix('[') {
                let names =
                    rest.strip_suffix(']').ok_or_else(|| at_line(format!("the section `{line}` lacks its `]`")))?;
                let names = names.to_lowercase();
                checks = section(&names).map_err(at_line)?;
                for problem in plain_names(&names).filter_map(names::section_problem) {
                    list.warnings.push(format!("line {number}: {problem}"));
                }
            } else if !line.is_empty() {
                list.entries.extend(entry(line, checks).map_err(at_line)?);
            }
        }
        Ok(list)
    }
}

fn compiled(patterns: &[String]) -> Result<GlobSet, String> {
    let globs = patterns.iter().map(|pattern| glob(pattern)).collect::<Result<Vec<_>, _>>()?;
    GlobSet::new(globs).map_err(|error| error.to_string())
}

/// The checks that a section header names. One for another sanitizer names none.
fn section(names: &str) -> Result<CheckSet, String> {
    let globs = compiled(&names.split('|').map(|name| name.trim().to_owned()).collect::<Vec<_>>())?;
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

fn entry(line: &str, checks: CheckSet) -> Result<Option<Entry>, String> {
    let expected = || format!("expected `fun:PATTERN`, `src:PATTERN` or `[SECTION]`, found `{line}`");
    let (prefix, rest) = line.split_once(':').ok_or_else(expected)?;
    // `operator=` is a name, so only a word after the last `=` is a category.
    let is_category = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let (pattern, category) =
        rest.rsplit_once('=').filter(|(_, after)| is_category(after.trim())).unwrap_or((rest, ""));
    let (pattern, category) = (pattern.trim(), category.trim());
    let (target, patterns) = match prefix.trim().to_lowercase().as_str() {
        _ if pattern.is_empty() => return Err(format!("`{line}` has no pattern")),
        "fun" => (Target::Function, vec![pattern.into()]),
        // Clang matches the path on its command line, but a module records the whole path.
        "src" | "mainfile" => {
            let relative = pattern.trim_start_matches("./");
            (Target::Source, vec![pattern.into(), relative.into(), format!("*/{relative}")])
        }
        other if OTHER_PREFIXES.contains(&other) => return Ok(None),
        _ => return Err(expected()),
    };
    let pattern = compiled(&patterns)?;
    Ok(matches!(category, "" | "sanitize").then(|| Entry { checks, target, pattern, ignores: category.is_empty() }))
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
        self.entries.iter().any(|entry| entry.target == Target::Source)
    }

    /// The checks that are off for code of `function` in `file`. The last entry that matches decides.
    pub(crate) fn ignored(&self, function: &str, file: Option<&str>) -> CheckSet {
        let matching = self.entries.iter().filter(|entry| match entry.target {
            Target::Function => matches_symbol(&entry.pattern, function),
            Target::Source => file.is_some_and(|file| entry.pattern.is_match(file.replace('\\', "/"))),
        });
        matching.fold(
            CheckSet::NONE,
            |off, entry| if entry.ignores { off.with(entry.checks) } else { off.without(entry.checks) },
        )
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
