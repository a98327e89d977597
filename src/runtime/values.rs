//! What a record keeps of a failure.

use smallvec::SmallVec;

use crate::ir::Id;

#[derive(Clone)]
pub struct Values {
    /// The lanes that failed.
    pub when: Id,
    pub operands: SmallVec<[Id; 4]>,
    pub object: Option<Id>,
}

impl Values {
    pub fn of(when: Id, operands: impl IntoIterator<Item = Id>) -> Self {
        Self { when, operands: operands.into_iter().collect(), object: None }
    }
}
