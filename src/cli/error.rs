//! How a command fails, and how it tells the user.

use std::io::Write;

use crate::text::printable;

/// Why a command failed, in one line.
#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The input was bad, or something went wrong.
    #[error("{0}")]
    Failed(String),
    /// The options do not go together.
    #[error("{0}")]
    Usage(String),
    /// Whoever read the output has stopped, as `head` does.
    #[error("the output was closed")]
    OutputClosed,
}

impl CommandError {
    /// Tells the user, and gives the exit status.
    pub fn tell(self) -> u8 {
        let status = match self {
            CommandError::OutputClosed => return 0,
            CommandError::Failed(_) => 1,
            CommandError::Usage(_) => 2,
        };
        tell("error", &self.to_string());
        status
    }
}

#[cfg(hosted)]
impl From<crate::monitor::Error> for CommandError {
    fn from(error: crate::monitor::Error) -> Self {
        CommandError::Failed(error.to_string())
    }
}

/// Writes one line to standard error. If that is closed there is nobody to tell.
pub fn tell(level: &str, message: &str) {
    let _ = writeln!(std::io::stderr(), "spirv-san: {level}: {}", printable(message));
}
