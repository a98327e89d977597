//! Makes names and paths from a module fit to show.

use std::borrow::Cow;

use cpp_demangle::DemangleOptions;

/// Escapes what a terminal would act on: control characters and bidirectional overrides.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if acts(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// The lines of a file that people edit, whichever line ends it has, without its byte-order mark.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))
}

/// A line of a list, trimmed. A comment starts at a `#` that is first or follows a space.
pub(crate) fn without_comment(line: &str) -> &str {
    let starts_comment = |&(at, _): &(usize, &str)| line[..at].chars().next_back().is_none_or(char::is_whitespace);
    line.match_indices('#').find(starts_comment).map_or(line, |(at, _)| &line[..at]).trim()
}

/// The C++ name behind a mangled one; any other name as it is.
pub(crate) fn demangled(name: &str) -> Cow<'_, str> {
    demangled_with(name, DemangleOptions::new())
}

/// As `demangled`, without the parameters and the return type.
pub(crate) fn bare_name(name: &str) -> Cow<'_, str> {
    demangled_with(name, DemangleOptions::new().no_params().no_return_type())
}

fn demangled_with(name: &str, options: DemangleOptions) -> Cow<'_, str> {
    let Some(symbol) = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten() else {
        return name.into();
    };
    let mut text = Bounded(String::new());
    match symbol.structured_demangle(&mut text, &options) {
        // SYCL names a kernel with the symbol for the name of its type.
        Ok(()) => text.0.trim_start_matches("typeinfo name for ").to_owned().into(),
        Err(_) => name.into(),
    }
}

/// Substitutions let a short mangled name stand for an exponentially long one.
struct Bounded(String);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        const LONGEST: usize = 16 * 1024;
        self.0.push_str(text);
        if self.0.len() > LONGEST { Err(std::fmt::Error) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn terminal_commands_become_text() {
        assert_eq!(printable("a\u{1b}[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
    }

    #[test]
    fn only_cpp_names_are_demangled() {
        assert_eq!(demangled("_ZN2ns5scaleEif"), "ns::scale(int, float)");
        assert_eq!(demangled("_ZTSN2ns5ScaleE"), "ns::Scale");
        assert_eq!(demangled("i"), "i");
        assert_eq!(demangled("_Z!"), "_Z!");
    }
}
