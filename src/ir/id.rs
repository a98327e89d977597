//! Result ids, and tables indexed by them.

use std::num::NonZeroU32;

use rustc_hash::FxHashMap;

/// A result id. Valid ids start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl Id {
    /// Stands for an operand that a malformed instruction lacks. Nothing defines this id, so every lookup of it fails,
    /// and `Editor::finish` refuses new code that uses it. An id that may rightly be absent is an `Option`.
    pub const MISSING: Self = Self(0);
}

/// A table with a value for each id. An id that was never set has the default value.
///
/// Ids are dense in real modules. Those beyond `dense` go into a hash table, so that memory follows the
/// module's size and not the bound that its header claims.
pub struct IdMap<T> {
    dense: Vec<T>,
    sparse: FxHashMap<Id, T>,
}

impl<T: Copy + Default> Default for IdMap<T> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<T: Copy + Default> IdMap<T> {
    pub fn new(dense: usize) -> Self {
        Self { dense: vec![T::default(); dense], sparse: FxHashMap::default() }
    }

    #[inline]
    pub fn get(&self, id: Id) -> T {
        self.dense.get(id.0 as usize).or_else(|| self.sparse.get(&id)).copied().unwrap_or_default()
    }

    #[inline]
    pub fn set(&mut self, id: Id, value: T) {
        match self.dense.get_mut(id.0 as usize) {
            Some(slot) => *slot = value,
            None => _ = self.sparse.insert(id, value),
        }
    }
}

/// A table that links some ids to another id each, in one word for each id.
#[derive(Default)]
pub struct IdLinks(IdMap<Option<NonZeroU32>>);

impl IdLinks {
    pub fn new(dense: usize) -> Self {
        Self(IdMap::new(dense))
    }

    #[inline]
    pub fn get(&self, id: Id) -> Option<Id> {
        self.0.get(id).map(|linked| Id(linked.get()))
    }

    #[inline]
    pub fn set(&mut self, id: Id, linked: Id) {
        self.0.set(id, NonZeroU32::new(linked.0));
    }
}
