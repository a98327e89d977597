//! Findings that the user knows of, in the sanitizers' `kind:pattern` format.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::checks::names;
use crate::text::{AtLine, lines, without_comment};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Suppressions(Vec<Rule>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Rule {
    line: usize,
    /// A kind, a check, a group of checks, or `*`, in lower case.
    kind: String,
    pattern: String,
}

#[derive(Debug, thiserror::Error)]
#[error("expected `kind:pattern`, such as `add-overflow:hash.cl`")]
pub struct NotARule;

impl FromStr for Suppressions {
    type Err = AtLine<NotARule>;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut rules = Vec::new();
        for (text, line) in lines(text).map(without_comment).zip(1..) {
            if text.is_empty() {
                continue;
            }
            match text.split_once(':').map(|(kind, pattern)| (kind.trim(), pattern.trim())) {
                Some((kind, pattern)) if !kind.is_empty() && !pattern.is_empty() => {
                    rules.push(Rule { line, kind: kind.to_lowercase(), pattern: pattern.to_owned() });
                }
                _ => return Err(AtLine { line, problem: NotARule }),
            }
        }
        Ok(Suppressions(rules))
    }
}

impl Suppressions {
    /// A message for each line whose kind is none that we or clang's sanitizers know.
    pub fn warnings(&self) -> impl Iterator<Item = AtLine<String>> {
        self.0
            .iter()
            .filter_map(|rule| Some(AtLine { line: rule.line, problem: names::suppression_problem(&rule.kind)? }))
    }

    /// Whether any pattern matches one of a site's names, whatever the rule's kind.
    pub fn may_cover(&self, mut names: impl Iterator<Item = impl AsRef<str>>) -> bool {
        !self.0.is_empty() && names.any(|name| self.0.iter().any(|rule| matches(&rule.pattern, name.as_ref())))
    }

    pub fn cover(&self, finding: &Finding) -> bool {
        self.0
            .iter()
            .any(|rule| rule.is_for_kind_of(finding) && names_in(finding).any(|name| matches(&rule.pattern, name)))
    }
}

impl Rule {
    fn is_for_kind_of(&self, finding: &Finding) -> bool {
        self.kind == "*"
            || self.kind == finding.kind
            || names::checks_called(|name| name == self.kind).names().any(|check| check == finding.check)
    }
}

/// What a pattern may match: the files and functions of all the finding's places, and its kernel or host call.
fn names_in(finding: &Finding) -> impl Iterator<Item = &str> {
    let places = finding.inlining.iter().chain([&finding.location]).chain(finding.other_location());
    let files_and_functions = places.flat_map(|place| [place.file.as_deref(), place.function.as_deref()]).flatten();
    files_and_functions.chain([finding.kernel_or_call()])
}

/// As in the sanitizers, a pattern matches anywhere unless `^` or `$` ties it to an end, and `*`
/// stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let mut pattern = match pattern.strip_prefix('^') {
        Some(rest) => rest.to_owned(),
        None => format!("*{pattern}"),
    };
    if pattern.ends_with('$') {
        pattern.pop();
    } else {
        pattern.push('*');
    }
    let pieces: Vec<_> = pattern.split('*').collect();
    let [first, middle @ .., last] = &pieces[..] else { return name == pattern };
    let Some(mut rest) = name.strip_prefix(first) else { return false };
    for piece in middle {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn patterns_match_as_the_sanitizers_do() {
        let matching = ["hash", "^src", ".cl$", "^src/hash.cl$", "s*h*l", "*", "^s*l$"];
        let others = ["^hash", "hash$", "^src/hash.c$", "h*src", "Hash", "^src/hash.cl*l$"];
        assert_eq!(matching.map(|pattern| matches(pattern, "src/hash.cl")), [true; 7]);
        assert_eq!(others.map(|pattern| matches(pattern, "src/hash.cl")), [false; 6]);
    }

    #[test]
    fn a_bad_line_is_named() {
        assert_eq!("\u{feff}# known\r\n\r\nshift:a\r\nshift\r\n".parse::<Suppressions>().unwrap_err().line, 4);
    }
}
