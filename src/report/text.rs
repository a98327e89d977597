//! The report for people, in the style of rustc's diagnostics.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};

use super::{Finding, Place, Report, Unchecked, count};

pub fn render(report: &Report) -> String {
    let findings = report.findings().map(|found| finding(found) + "\n");
    let unchecked = report.unchecked.iter().map(|Unchecked { kernel, reason }| {
        warning(&format!("kernel `{kernel}` was not checked: {reason}"))
    });
    let warnings = report.warnings.iter().map(|text| warning(text));
    findings.chain(unchecked).chain(warnings).chain([summary(report)]).collect()
}

fn finding(found: &Finding) -> String {
    let note = |text: String| Level::NOTE.message(printable(&text));
    let title = Level::ERROR.primary_title(printable(&found.message)).id(printable(&found.kind));
    let group = Group::with_title(title)
        .elements(place(&found.location))
        .element(note(context(found)))
        .element(note(work_item(found)));
    Renderer::styled().render(&[group]) + "\n"
}

fn context(found: &Finding) -> String {
    let mut text = match &found.location.function {
        Some(function) if *function != found.kernel => format!("in `{function}`, called from "),
        _ => "in ".to_owned(),
    };
    text += &format!("kernel `{}`", found.kernel);
    if let Some(global) = found.global {
        text += &format!(", global id {}", ids(global));
    }
    if found.count > 1 {
        text += &format!("; {} times in all", found.count);
    }
    text
}

/// The very line that a rewritten module prints, so that one search finds both.
fn work_item(found: &Finding) -> String {
    let Finding { kind, site, group, local, .. } = found;
    format!("ubsan: {kind} by {site:#x} at gid={} lid={}", ids(*group), ids(*local))
}

fn ids([x, y, z]: [u64; 3]) -> String {
    format!("[{x},{y},{z}]")
}

fn place(place: &Place) -> Option<Element<'static>> {
    let file = printable(place.file.as_deref()?);
    let line = place.line? as usize;
    Some(match (&place.source, place.column) {
        (Some(source), column) => {
            let source = printable(source);
            let annotation = AnnotationKind::Primary.span(token_at(&source, column));
            Snippet::source(source).path(file).line_start(line).annotation(annotation).into()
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

fn warning(text: &str) -> String {
    Renderer::styled().render(&[Group::with_title(Level::WARNING.primary_title(printable(text)))]) + "\n"
}

fn summary(report: &Report) -> String {
    let findings = count(report.findings().len(), "finding");
    let mut text = format!("spirv-san: {findings} in {}", count(report.checked.len(), "checked kernel"));
    if !report.unchecked.is_empty() {
        text += &format!("; {} not checked", count(report.unchecked.len(), "kernel"));
    }
    text + "\n"
}

/// Names and source come from the module, and must not steer the terminal.
fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\t', "?")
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
    fn escape_sequences_are_defused() {
        assert_eq!(printable("a\x1b]0;title\x07\nb"), "a?]0;title??b");
    }
}
