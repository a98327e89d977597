//! Result ids, and a table indexed by them.

use rustc_hash::FxHashMap;

/// A result id. No instruction has the default, 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

/// A value for each id; the default for those never set.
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
            None => drop(self.sparse.insert(id, value)),
        }
    }
}
