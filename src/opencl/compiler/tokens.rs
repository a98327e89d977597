//! Splits OpenCL C into tokens, as far as is needed to find its names, literals and braces.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Name,
    /// A number, a character or a string.
    Literal,
    /// Any other single byte.
    Sign,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: TokenKind,
    pub text: &'a [u8],
    /// Its offset in the source.
    pub start: usize,
    /// The name of the directive that it follows on its line, such as `ifdef`.
    pub directive: Option<&'a [u8]>,
}

impl Token<'_> {
    pub fn is(&self, text: &str) -> bool {
        self.text == text.as_bytes()
    }

    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn as_name(&self) -> Option<&str> {
        if self.kind == TokenKind::Name { str::from_utf8(self.text).ok() } else { None }
    }
}

/// Leaves out comments, and the `#` and the name of each directive.
pub fn tokens(source: &[u8]) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut directive = None;
    let mut follows_hash = false;
    let mut start = 0;
    while start < source.len() {
        let (kind, length) = next_piece(&source[start..]);
        let text = &source[start..start + length];
        match kind {
            None if matches!(text, b"\n" | b"\r") => {
                directive = None;
                follows_hash = false;
            }
            None => {}
            Some(_) if follows_hash => {
                directive = Some(text);
                follows_hash = false;
            }
            Some(_) if text == b"#" && directive.is_none() => follows_hash = true,
            Some(kind) => tokens.push(Token { kind, text, start, directive }),
        }
        start += length;
    }
    tokens
}

/// The kind and the length of what `text` starts with. Spaces and comments have no kind.
fn next_piece(text: &[u8]) -> (Option<TokenKind>, usize) {
    let is_of_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let length_while = |holds: &dyn Fn(&u8) -> bool| text.iter().take_while(|byte| holds(byte)).count();
    match text {
        [b'\\', b'\r', b'\n', ..] => (None, 3),
        [b'\\', b'\n' | b'\r', ..] => (None, 2),
        [b'/', b'/', ..] => (None, length_while(&|byte| !matches!(byte, b'\n' | b'\r'))),
        [b'/', b'*', rest @ ..] => (None, rest.windows(2).position(|end| end == b"*/").map_or(text.len(), |at| at + 4)),
        [b'"' | b'\'', ..] => (Some(TokenKind::Literal), quoted_length(text)),
        [b'0'..=b'9', ..] => (Some(TokenKind::Literal), length_while(&|byte| is_of_word(byte) || *byte == b'.')),
        [first, ..] if is_of_word(first) => (Some(TokenKind::Name), length_while(&is_of_word)),
        [first, ..] if first.is_ascii_whitespace() => (None, 1),
        _ => (Some(TokenKind::Sign), 1),
    }
}

/// A quote that is never closed, as in the text of an `#error`, ends with its line.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at) {
        match byte {
            b'\n' => return at,
            b'\\' => at += 2,
            _ if byte == text[0] => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}
