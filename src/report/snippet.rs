//! Shows the line of a place, with a mark under its token.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Origin, Snippet};

use super::SourcePlace;
use crate::text::printable;

/// Shows a place, with its line if that is known. Only the second place of a finding has a label.
pub fn snippet(place: &SourcePlace, label: Option<String>) -> Option<Element<'static>> {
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
pub fn token_at(line: &str, column: Option<u32>) -> Range<usize> {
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
}
