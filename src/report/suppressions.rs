//! Findings that the user knows of, in the sanitizers' `kind:pattern` format.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Finding;
use crate::checks::names;
use crate::text::{lines, without_comment};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Suppressions(Vec<Rule>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Rule {
    line: usize,
    /// A kind, a check, a group of checks, or `*`, in lower case.
    kind: String,
    pattern: String,
}

impl FromStr for Suppressions {
    /// With the line's number.
    type Err = (usize, String);

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut rules = Vec::new();
        for (text, line) in lines(text).map(without_comment).zip(1..) {
            match text.split_once(':').map(|(kind, pattern)| (kind.trim(), pattern.trim())) {
                Some((kind, pattern)) if !kind.is_empty() && !pattern.is_empty() => {
                    rules.push(Rule { line, kind: kind.to_lowercase(), pattern: pattern.to_owned() });
                }
                _ if text.is_empty() => {}
                _ => return Err((line, "expected `kind:pattern`, such as `add-overflow:hash.cl`".to_owned())),
            }
        }
        Ok(Suppressions(rules))
    }
}

impl Suppressions {
    /// The lines whose kind is none that we or clang's sanitizers know, each with a message.
    pub fn warnings(&self) -> impl Iterator<Item = (usize, String)> {
        self.0.iter().filter_map(|rule| Some((rule.line, names::suppression_problem(&rule.kind)?)))
    }

    /// Whether any pattern matches one of a site's names, whatever the rule's kind.
    pub fn may_cover(&self, mut names: impl Iterator<Item = impl AsRef<str>>) -> bool {
        !self.0.is_empty() && names.any(|name| self.0.iter().any(|rule| matches(&rule.pattern, name.as_ref())))
    }

    pub fn cover(&self, finding: &Finding) -> bool {
        let other = finding.other.as_ref().and_then(|other| other.location.as_ref());
        let places = || finding.inlining.iter().chain([&finding.location]).chain(other);
        let names = || places().flat_map(|place| [&place.file, &place.function]).flatten().chain([&finding.kernel]);
        let has_check =
            |kind: &str| names::checks_called(|name| name == kind).names().any(|name| name == finding.check);
        self.0.iter().any(|Rule { kind, pattern, .. }| {
            let of_kind = kind == "*" || *kind == finding.kind || has_check(kind);
            of_kind && names().any(|name| matches(pattern, name))
        })
    }
}

/// As in the sanitizers, a pattern matches anywhere unless `^` or `$` ties it to an end, and `*`
/// stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let (start, pattern) = pattern.strip_prefix('^').map_or(("*", pattern), |rest| ("", rest));
    let (end, pattern) = pattern.strip_suffix('$').map_or(("*", pattern), |rest| ("", rest));
    let whole = format!("{start}{pattern}{end}");
    let mut pieces = whole.split('*');
    let rest = pieces.next().and_then(|first| name.strip_prefix(first));
    let Some(last) = pieces.next_back() else { return rest == Some("") };
    let after = |rest: Option<_>, piece| Some(str::split_once(rest?, piece)?.1);
    pieces.fold(rest, after).is_some_and(|rest| rest.ends_with(last))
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
        assert_eq!("\u{feff}# known\r\n\r\nshift:a\r\nshift\r\n".parse::<Suppressions>().unwrap_err().0, 4);
    }
}
