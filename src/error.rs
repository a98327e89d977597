//! What can go wrong, worded so that the user knows whose problem it is and what to do.

use crate::text::printable;

/// Why a module, an option or a stored table was refused. Every message is one line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is some other kind of file.
    #[error("{what}; {advice}")]
    NotSpirv {
        /// What the file seems to be.
        what: &'static str,
        /// How to get a module from it.
        advice: &'static str,
    },
    /// The input starts as SPIR-V but breaks its binary format.
    #[error("word {word}: {problem}")]
    Malformed {
        /// Where the problem is, counted in 32-bit words.
        word: usize,
        /// What is wrong there.
        problem: String,
    },
    /// The input is SPIR-V of a kind that cannot be rewritten.
    #[error("{0}")]
    Unsupported(String),
    /// OpenCL C was asked for, and cannot express something that a kernel needs.
    #[error("{instruction} at offset {offset:#x} cannot be printed as OpenCL C: {}", printable(reason))]
    Unprintable {
        /// The instruction's name, such as `OpReadPipe`.
        instruction: String,
        /// Where it is in the module, in bytes.
        offset: u64,
        /// What is in the way.
        reason: String,
    },
    /// Checks were asked for, but the module has them.
    #[error("the module already has spirv-san's checks; rewrite the original, or use `--sanitize none` to keep them")]
    AlreadyChecked,
    /// The input is larger than a stated limit.
    #[error("{what} is {found}, over the limit of {limit}; split the module")]
    OverLimit {
        /// The quantity that is limited.
        what: &'static str,
        /// Its value in the input.
        found: u64,
        /// The largest value accepted.
        limit: u64,
    },
    /// The module's site table cannot be read.
    #[error("the site table {0}")]
    SiteTable(String),
    /// The bytes are not an abort message of this tool.
    #[error("the abort message {0}")]
    AbortMessage(String),
    /// A line of an ignore list is wrong.
    #[error("line {line}: {}", printable(problem))]
    IgnoreList {
        /// The line's number, from 1.
        line: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// A check cannot run in this kind of module, or not without a host of this tool's.
    #[error("{0}")]
    UnsuitableCheck(String),
    /// An option is wrong, or does not suit the module.
    #[error("{}", printable(.0))]
    Options(String),
    /// The rewriter noticed that its own output would be invalid.
    #[error("internal error: {0}; if `spirv-val` accepts the input, please report this as a bug in spirv-san")]
    Internal(String),
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// An upper bound on some quantity of the input.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    /// The quantity, as the error names it.
    pub what: &'static str,
    pub most: u64,
}

impl Limit {
    pub fn check(self, found: usize) -> Result<()> {
        if found as u64 <= self.most {
            return Ok(());
        }
        Err(Error::OverLimit { what: self.what, found: found as u64, limit: self.most })
    }
}
