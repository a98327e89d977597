//! Takes lines of LLVM assembly apart, as far as mending them needs.

/// A call or a declaration of a function.
pub struct Callee<'a> {
    /// What precedes the `@`.
    pub before: &'a str,
    pub name: &'a str,
    /// What follows the `(`.
    pub rest: &'a str,
}

pub fn callee(line: &str) -> Option<Callee<'_>> {
    let (before, rest) = line.split_once('@')?;
    let (name, rest) = rest.split_once('(')?;
    Some(Callee { before, name, rest })
}

pub fn declared_name(line: &str) -> Option<&str> {
    Some(callee(line.strip_prefix("declare ")?)?.name)
}

/// Splits what follows a `(` at its own commas, and also gives what follows its `)`.
pub fn split_arguments(text: &str) -> Option<(Vec<&str>, &str)> {
    let mut arguments = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    for (at, character) in text.char_indices() {
        match character {
            ',' | ')' if depth == 0 => {
                arguments.push(text[start..at].trim());
                start = at + 1;
                if character == ')' {
                    return Some((arguments, &text[start..]));
                }
            }
            '(' => depth += 1,
            ')' => depth -= 1,
            _ => {}
        }
    }
    None
}
