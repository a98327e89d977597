//! What can be wrong with the words that describe a launch.

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SyntaxError {
    /// The text lacks the form that this describes.
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("`{0}` is not a positive whole number")]
    NotPositive(String),
    #[error("`{word}` is not a type; the types are {}", known.join(", "))]
    UnknownType { word: String, known: Vec<&'static str> },
    #[error("`{text}` is not a value of type {type_name}")]
    BadValue { text: String, type_name: &'static str },
    #[error("expected 1 to 3 sizes, found {0}")]
    Dimensions(usize),
    #[error("given twice")]
    Repeated,
}

/// A wrong `// key: value` line in a case's header.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{key}: {cause}")]
pub struct HeaderError {
    pub key: String,
    pub cause: SyntaxError,
}
