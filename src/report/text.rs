//! The report for people, in the style of rustc's diagnostics.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::{Finding, FoundAt, Launcher, OtherSide, Report, SourcePlace, WorkItem, count};
use crate::text::printable;

impl Finding {
    pub fn render(&self) -> String {
        let title = Level::ERROR.primary_title(printable(&self.message)).id(printable(&self.kind));
        let mut group = Group::with_title(title).elements(snippet(&self.location, None));
        if let Some(OtherSide { location: Some(place), operation: Some(operation), .. }) = &self.other
            && *place != self.location
        {
            let whose = if self.item().is_some() { "item" } else { "call" };
            group = group.elements(snippet(place, Some(format!("the other {whose}'s {}", printable(operation)))));
        }
        for note in self.notes() {
            group = group.element(Level::NOTE.message(printable(&note).into_owned()));
        }
        for lines in self.launcher.iter().flat_map(Launcher::notes) {
            let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
            group = group.element(Level::NOTE.message(lines.join("\n")));
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(printable(help)));
        }
        Renderer::styled().render(&[group]) + "\n\n"
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for (depth, place) in self.inlining.iter().enumerate() {
            notes.push(frame(place, if depth == 0 { "in" } else { "inlined in" }));
        }
        if self.inlining.is_empty() && self.has_calls() {
            notes.push(frame(&self.location, "in"));
        }
        notes.extend(self.calls.iter().map(|call| frame(call, "called from")));
        if !self.possible_calls.is_empty() {
            notes.push(several_calls(&self.possible_calls));
        }
        let repeats = if self.count > 1 { format!("; {} times in all", self.count) } else { String::new() };
        match &self.at {
            FoundAt::WorkItem(item) => {
                notes.push(self.in_kernel(item) + &repeats);
                if let Some(other) = &self.other {
                    notes.push(other_item(other));
                }
                notes.push(self.printed_line(item));
            }
            FoundAt::HostCall(call) => notes.push(format!("in a call of `{call}` on the host{repeats}")),
        }
        notes
    }

    fn has_calls(&self) -> bool {
        !self.calls.is_empty() || !self.possible_calls.is_empty()
    }

    fn in_kernel(&self, item: &WorkItem) -> String {
        let mut text = match &self.location.function {
            Some(function) if *function != item.kernel && self.inlining.is_empty() && !self.has_calls() => {
                format!("in `{function}`, called from ")
            }
            _ => "in ".to_owned(),
        };
        text += &format!("kernel `{}`, launch {}", item.kernel, item.launch);
        if let Some(global) = item.global {
            text += &format!(", global id {}", ids(global));
        }
        text
    }

    /// The very line that a rewritten module prints, so that one search finds both.
    fn printed_line(&self, item: &WorkItem) -> String {
        format!("ubsan: {} by {:#x} at gid={} lid={}", self.kind, item.site, ids(item.group), ids(item.local))
    }
}

impl Report {
    /// The warnings and the line of counts that follow the findings.
    pub fn summary(&self) -> String {
        let mut text = String::new();
        for caveat in self.caveats() {
            let warning = Group::with_title(Level::WARNING.primary_title(printable(&caveat)));
            text += &(Renderer::styled().render(&[warning]) + "\n");
        }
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

fn frame(place: &SourcePlace, relation: &str) -> String {
    let mut text = format!("{relation} `{}`", place.function.as_deref().unwrap_or("?"));
    if let (Some(file), Some(line)) = (&place.file, place.line) {
        text += &format!(" at {file}:{line}");
        if let Some(column) = place.column {
            text += &format!(":{column}");
        }
    }
    text
}

fn several_calls(calls: &[SourcePlace]) -> String {
    const MOST_SHOWN: usize = 3;
    let mut shown: Vec<_> = calls.iter().take(MOST_SHOWN).map(|call| frame(call, "in")).collect();
    if calls.len() > MOST_SHOWN {
        shown.push("...".to_owned());
    }
    format!("called from one of {} places: {}", calls.len(), shown.join("; "))
}

/// Shows a place, with its line if that is known. Only the second place of a finding has a label.
fn snippet(place: &SourcePlace, label: Option<String>) -> Option<Element<'static>> {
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
    if let Some(column @ 1..) = column
        && let Some(rest) = line.get(column as usize - 1..)
        && let Some(first) = rest.chars().next()
    {
        let start = line.len() - rest.len();
        let word_length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        return start..start + word_length.max(first.len_utf8());
    }
    let indentation = line.len() - line.trim_start().len();
    indentation..line.len()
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
        let location = SourcePlace {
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
            at: FoundAt::WorkItem(WorkItem { kernel: hostile(), ..WorkItem::default() }),
            location,
            inlining,
            ..Finding::default()
        }
        .render();
        assert!(text.contains(r"a\u{7}\u{202e}b") && !text.contains(['\u{7}', '\u{202e}']), "{text}");
    }
}
