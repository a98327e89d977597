//! Why something cannot be printed.

use crate::error::Error;
use crate::ir::Inst;

/// The reason, before it is known which instruction it stops.
pub struct Refusal(String);

pub type Outcome<T> = Result<T, Refusal>;

pub fn refuse<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Refusal(reason.into()))
}

/// For operands that no valid module has.
pub fn invalid() -> Refusal {
    Refusal("its operands are not valid".into())
}

impl Refusal {
    pub fn at(self, inst: Inst<'_>) -> Error {
        Error::Unprintable { instruction: inst.describe(), offset: 4 * inst.at() as u64, reason: self.0 }
    }
}
