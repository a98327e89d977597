//! The report for people, in the style of rustc's diagnostics.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::{Finding, OtherSide, Place, Report, count};
use crate::text::printable;

impl Finding {
    pub fn render(&self) -> String {
        let title = Level::ERROR.primary_title(printable(&self.message)).id(printable(&self.kind));
        let inlining = self.inlining.iter().zip(0..).map(|(place, depth)| frame(place, depth));
        let notes =
            inlining.chain([self.context()]).chain(self.other.as_ref().map(other_item)).chain([self.minimal_line()]);
        let notes = notes.map(|text| Level::NOTE.message(printable(&text).into_owned()));
        let help = self.help.iter().map(|text| Level::HELP.message(printable(text).into_owned()));
        let other = self.other.as_ref().and_then(|other| Some((other.location.as_ref()?, other.operation.as_deref()?)));
        let other = other.filter(|(place, _)| **place != self.location);
        let other =
            other.and_then(|(place, what)| snippet(place, Some(format!("the other item's {}", printable(what)))));
        let group = Group::with_title(title).elements(snippet(&self.location, None)).elements(other);
        Renderer::styled().render(&[group.elements(notes).elements(help)]) + "\n\n"
    }

    fn context(&self) -> String {
        let mut text = match &self.location.function {
            Some(function) if *function != self.kernel && self.inlining.is_empty() => {
                format!("in `{function}`, called from ")
            }
            _ => "in ".to_owned(),
        };
        text += &format!("kernel `{}`, launch {}", self.kernel, self.launch);
        if let Some(global) = self.global {
            text += &format!(", global id {}", ids(global));
        }
        if self.count > 1 {
            text += &format!("; {} times in all", self.count);
        }
        text
    }

    /// The very line that a rewritten module prints, so that one search finds both.
    fn minimal_line(&self) -> String {
        let Finding { kind, site, group, local, .. } = self;
        format!("ubsan: {kind} by {site:#x} at gid={} lid={}", ids(*group), ids(*local))
    }
}

impl Report {
    /// What follows the findings.
    pub fn summary(&self) -> String {
        let warning = |text: String| {
            Renderer::styled().render(&[Group::with_title(Level::WARNING.primary_title(printable(&text)))]) + "\n"
        };
        let mut text: String = self.caveats().map(warning).collect();
        text += &format!(
            "spirv-san: {} in {}",
            count(self.findings.len(), "finding"),
            count(self.checked.len(), "checked kernel")
        );
        if !self.suppressed.is_empty() {
            text += &format!("; {} suppressed", self.suppressed.len());
        }
        if !self.unchecked.is_empty() {
            text += &format!("; {} not checked", count(self.unchecked.len(), "kernel"));
        }
        text + "\n"
    }
}

fn ids([x, y, z]: [u64; 3]) -> String {
    format!("[{x},{y},{z}]")
}

fn other_item(other: &OtherSide) -> String {
    match (other.group, other.local, other.global) {
        (Some(group), Some(local), Some(global)) => {
            format!("the other item has global id {}, gid={} lid={}", ids(global), ids(group), ids(local))
        }
        (Some(group), ..) => format!("the other side is in the group gid={}", ids(group)),
        (None, ..) => "the other item is in another group".to_owned(),
    }
}

fn frame(place: &Place, depth: usize) -> String {
    let mut text =
        format!("{} `{}`", if depth == 0 { "in" } else { "inlined in" }, place.function.as_deref().unwrap_or("?"));
    if let (Some(file), Some(line)) = (&place.file, place.line) {
        text += &format!(" at {file}:{line}");
        text.extend(place.column.map(|column| format!(":{column}")));
    }
    text
}

/// With a label, it is the second place of a finding.
fn snippet(place: &Place, label: Option<String>) -> Option<Element<'static>> {
    let file = printable(place.file.as_deref()?).into_owned();
    let line = place.line? as usize;
    Some(match (&place.source, place.column) {
        (Some(source), column) => {
            // Escapes are longer than what they stand for, so the span is measured after them.
            let shown = |end: usize| source[..end].split('\t').map(printable).collect::<Vec<_>>().join("\t");
            let token = token_at(source, column);
            let kind = if label.is_some() { AnnotationKind::Context } else { AnnotationKind::Primary };
            let annotation = kind.span(shown(token.start).len()..shown(token.end).len()).label(label);
            Snippet::source(shown(source.len())).path(file).line_start(line).annotation(annotation).into()
        }
        (None, Some(column)) => Origin::path(file).line(line).char_column(column as usize).into(),
        (None, None) => Origin::path(file).line(line).into(),
    })
}

/// The word or character at a column, or the whole line if the column is not in it.
fn token_at(line: &str, column: Option<u32>) -> Range<usize> {
    let start = column.and_then(|column| (column as usize).checked_sub(1));
    let found = start.and_then(|start| {
        let rest = line.get(start..)?;
        let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        Some(start..start + word.max(rest.chars().next()?.len_utf8()))
    });
    found.unwrap_or(line.len() - line.trim_start().len()..line.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn any_column_gives_a_span_inside_the_line() {
        let line = "  é = clamp(x);";
        assert_eq!(&line[token_at(line, Some(8))], "clamp");
        assert_eq!(&line[token_at(line, Some(6))], "=");
        for column in [None, Some(0), Some(4), Some(17), Some(u32::MAX)] {
            assert_eq!(&line[token_at(line, column)], "é = clamp(x);");
        }
    }

    #[test]
    fn nothing_from_a_module_steers_the_terminal() {
        let hostile = || "a\u{7}\u{202e}b".to_owned();
        let location = Place {
            file: Some(hostile()),
            line: Some(1),
            column: Some(6),
            function: Some(hostile()),
            source: Some(hostile()),
        };
        let inlining = vec![location.clone()];
        let text = Finding {
            kind: hostile(),
            message: hostile(),
            kernel: hostile(),
            location,
            inlining,
            ..Finding::default()
        }
        .render();
        assert!(text.contains(r"a\u{7}\u{202e}b") && !text.contains(['\u{7}', '\u{202e}']), "{text}");
    }
}
