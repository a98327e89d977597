//! Recognises a place in the source after its lines have moved: by its statement, and by the statements around that.
//!
//! This parses nothing. A statement ends at a semicolon, a brace or the end of its line, and spaces and comments do
//! not count.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::text::lines;

const ENDS: [char; 3] = [';', '{', '}'];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Statement {
    text: String,
    /// How many of its characters stand before the place.
    offset: usize,
}

/// What tells a statement from the identical ones in its function. The fields are those of the JSON report.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Context {
    /// It is number `copy`, from 1, of `copies` identical statements.
    pub copy: u32,
    pub copies: u32,
    /// Digests of its two neighbours.
    pub before: String,
    pub after: String,
}

impl Statement {
    /// Without a column, or with one that is not in the line, the whole line stands for the statement.
    pub fn at(line: &str, column: Option<u32>) -> Self {
        let code = without_comments(line);
        let index = column.map_or(0, |column| column.saturating_sub(1) as usize);
        match code.split_at_checked(index) {
            Some((before, after)) if column.is_some() => {
                let before = compact(before.rsplit(ENDS).next().unwrap_or_default());
                let after = compact(after.split(ENDS).next().unwrap_or_default());
                Statement { offset: before.len(), text: before + &after }
            }
            _ => Statement { text: compact(&code), offset: index },
        }
    }
}

impl Context {
    /// The function is taken to be all that stands in the outermost braces around the place.
    pub fn at(file: &str, line: u32, column: Option<u32>) -> Option<Self> {
        let mut statements = Vec::new();
        let mut own = None;
        let mut depth = 0_usize;
        'file: for (text, number) in lines(file).zip(1..) {
            let mut end = 0;
            for piece in without_comments(text).split_inclusive(ENDS) {
                end += piece.len();
                if piece.contains(char::is_alphanumeric) {
                    if own.is_none() && number == line && column.unwrap_or(0) as usize <= end {
                        own = Some(statements.len());
                    }
                    statements.push(compact(piece.trim_end_matches(ENDS)));
                }
                match piece.chars().last() {
                    Some('{') => depth += 1,
                    Some('}') => depth = depth.saturating_sub(1),
                    _ => {}
                }
                match own {
                    Some(_) if depth == 0 => break 'file,
                    None if depth == 0 => statements.clear(),
                    _ => {}
                }
            }
        }
        let own = own?;
        let copies_in = |part: &[String]| part.iter().filter(|other| **other == statements[own]).count() as u32;
        let neighbour = |index| short_digest(statements.get(index).map_or("", String::as_str));
        Some(Context {
            copy: copies_in(&statements[..=own]),
            copies: copies_in(&statements),
            before: neighbour(own.wrapping_sub(1)),
            after: neighbour(own + 1),
        })
    }

    /// Whether this may be the statement that had the `earlier` context, and not one of its copies.
    pub fn may_follow_from(&self, earlier: &Self) -> bool {
        if self.copies == earlier.copies { self.copy == earlier.copy } else { self.common_neighbours(earlier) > 0 }
    }

    pub fn common_neighbours(&self, other: &Self) -> usize {
        usize::from(self.before == other.before) + usize::from(self.after == other.after)
    }
}

/// The start of a text's SHA-256, in hexadecimal.
pub fn short_digest(text: &str) -> String {
    Sha256::digest(text)[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn compact(code: &str) -> String {
    code.split_whitespace().collect()
}

/// All else keeps its column.
fn without_comments(line: &str) -> String {
    let mut code = String::new();
    let mut rest = line;
    while let Some(start) = [rest.find("//"), rest.find("/*")].into_iter().flatten().min() {
        code += &rest[..start];
        let Some((inside, after)) = rest[start..].strip_prefix("/*").and_then(|open| open.split_once("*/")) else {
            return code;
        };
        code += &" ".repeat(inside.len() + "/**/".len());
        rest = after;
    }
    code + rest
}
