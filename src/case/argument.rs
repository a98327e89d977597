//! One kernel argument, as `--arg` and a case's `arg:` line spell it.

use std::fmt;
use std::str::FromStr;

use super::Scalar;

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Buffer {
        element: Scalar,
        count: usize,
        fill: Fill,
    },
    Local {
        size: usize,
    },
    /// A scalar, or the lanes of a vector.
    Value {
        element: Scalar,
        bytes: Vec<u8>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    Unwritten,
    Iota,
    Repeat(Vec<u8>),
}

impl Fill {
    pub fn contents(&self, element: Scalar, count: usize) -> Option<Vec<u8>> {
        match self {
            Fill::Unwritten => None,
            Fill::Iota => Some(element.iota(count)),
            Fill::Repeat(pattern) => Some(pattern.iter().copied().cycle().take(count * element.size).collect()),
        }
    }
}

impl FromStr for Argument {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match *text.split_whitespace().collect::<Vec<_>>() {
            ["buffer", element, count, ref fill @ ..] if !fill.is_empty() => {
                let element: Scalar = element.parse()?;
                let fill = match fill {
                    ["none"] => Fill::Unwritten,
                    ["iota"] => Fill::Iota,
                    ["zero"] => Fill::Repeat(vec![0]),
                    list => Fill::Repeat(element.parse_list(&list.join(" "))?),
                };
                Ok(Argument::Buffer { element, count: positive(count)?, fill })
            }
            ["buffer", ..] => Err("expected `buffer TYPE COUNT FILL`, such as `buffer int 64 iota`".into()),
            ["local", size] => Ok(Argument::Local { size: positive(size)? }),
            ["local", ..] => Err("expected `local BYTES`".into()),
            [element, ref values @ ..] if !values.is_empty() => {
                let element: Scalar = element.parse()?;
                Ok(Argument::Value { element, bytes: element.parse_list(&values.join(" "))? })
            }
            _ => Err("expected `TYPE VALUE`, `buffer TYPE COUNT FILL` or `local BYTES`".into()),
        }
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Argument::Buffer { .. } => write!(f, "a buffer"),
            Argument::Local { .. } => write!(f, "local memory"),
            Argument::Value { element, bytes } => {
                write!(f, "{} of type {element}", crate::report::count(bytes.len() / element.size, "value"))
            }
        }
    }
}

pub(super) fn positive(text: &str) -> Result<usize, String> {
    let number = text.parse().ok().filter(|number| *number > 0);
    number.ok_or_else(|| format!("`{text}` is not a positive whole number"))
}
