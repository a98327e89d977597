//! Splits a file that people edit into lines, whichever editor wrote it.

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A problem in one line of a file. It is shown as `LINE: PROBLEM`, to follow the file's name and a colon.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{line}: {problem}")]
pub struct AtLine<Problem> {
    /// The line's number, from 1.
    pub line: usize,
    pub problem: Problem,
}

/// The lines of a file, whichever line ends it has, without its byte-order mark.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches(BYTE_ORDER_MARK).lines().flat_map(|line| line.split('\r'))
}

/// Source without its UTF-8 byte-order mark. The rest may be in any encoding.
pub(crate) fn without_bom(source: &[u8]) -> &[u8] {
    source.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(source)
}

/// A line of a list, trimmed. A comment starts at a `#` that is first or follows a space.
pub(crate) fn without_comment(line: &str) -> &str {
    for (at, _) in line.match_indices('#') {
        let before = &line[..at];
        if before.is_empty() || before.ends_with(char::is_whitespace) {
            return before.trim();
        }
    }
    line.trim()
}
