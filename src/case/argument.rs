//! One kernel argument, as `--arg` and a case's `arg:` line spell it.

use std::fmt;
use std::str::FromStr;

use super::error::SyntaxError;
use super::scalar::ElementType;

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Buffer {
        element: ElementType,
        count: usize,
        fill: Fill,
    },
    Local {
        size: usize,
    },
    /// A scalar, or the lanes of a vector.
    Value {
        element: ElementType,
        bytes: Vec<u8>,
    },
}

/// What a buffer holds before the launch.
#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    Unwritten,
    /// The numbers 0, 1, 2 and so on.
    Iota,
    Repeat(Vec<u8>),
}

impl Fill {
    pub fn contents(&self, element: ElementType, count: usize) -> Option<Vec<u8>> {
        match self {
            Fill::Unwritten => None,
            Fill::Iota => Some(element.iota(count)),
            Fill::Repeat(pattern) => Some(pattern.iter().copied().cycle().take(count * element.size).collect()),
        }
    }
}

impl FromStr for Argument {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        match *text.split_whitespace().collect::<Vec<_>>() {
            ["buffer", element, count, ref fill @ ..] if !fill.is_empty() => {
                let element: ElementType = element.parse()?;
                let fill = match fill {
                    ["none"] => Fill::Unwritten,
                    ["iota"] => Fill::Iota,
                    ["zero"] => Fill::Repeat(vec![0]),
                    list => Fill::Repeat(element.parse_list(&list.join(" "))?),
                };
                Ok(Argument::Buffer { element, count: positive(count)?, fill })
            }
            ["buffer", ..] => Err(SyntaxError::Expected("`buffer TYPE COUNT FILL`, such as `buffer int 64 iota`")),
            ["local", size] => Ok(Argument::Local { size: positive(size)? }),
            ["local", ..] => Err(SyntaxError::Expected("`local BYTES`")),
            [element, ref values @ ..] if !values.is_empty() => {
                let element: ElementType = element.parse()?;
                Ok(Argument::Value { element, bytes: element.parse_list(&values.join(" "))? })
            }
            _ => Err(SyntaxError::Expected("`TYPE VALUE`, `buffer TYPE COUNT FILL` or `local BYTES`")),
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

pub(super) fn positive(text: &str) -> Result<usize, SyntaxError> {
    let number = text.parse().ok().filter(|number| *number > 0);
    number.ok_or_else(|| SyntaxError::NotPositive(text.into()))
}
