//! Text that comes from outside: names in a module, and the lines of files that people edit.

mod lines;
mod short_names;
mod symbols;

use std::borrow::Cow;

pub(crate) use lines::{AtLine, lines, without_bom, without_comment};
pub(crate) use short_names::{short_kernel_name, short_name, template_name, with_short_names};
pub(crate) use symbols::{bare_name, demangled};

/// Escapes what a terminal would act on: control characters and bidirectional overrides.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if needs_escape(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn terminal_commands_become_text() {
        assert_eq!(printable("a\u{1b}[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }
}
