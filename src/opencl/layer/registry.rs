//! What the layer knows about the program's objects, for as long as the program holds them.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use crate::system::locked;

/// A driver's own reference count includes its internal references, so the layer keeps another.
pub struct Registry<T>(Mutex<BTreeMap<usize, Counted<T>>>);

struct Counted<T> {
    references: usize,
    state: Arc<Mutex<T>>,
}

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn insert(&self, handle: *mut c_void, state: T) {
        let counted = Counted { references: 1, state: Arc::new(Mutex::new(state)) };
        let stale = locked(&self.0).insert(handle as usize, counted);
        // Dropping a state calls the driver, which must not happen under the lock.
        drop(stale);
    }

    pub fn get(&self, handle: *mut c_void) -> Option<Arc<Mutex<T>>> {
        locked(&self.0).get(&(handle as usize)).map(|counted| counted.state.clone())
    }

    pub fn references(&self, handle: *mut c_void) -> Option<usize> {
        locked(&self.0).get(&(handle as usize)).map(|counted| counted.references)
    }

    pub fn retain(&self, handle: *mut c_void) {
        if let Some(counted) = locked(&self.0).get_mut(&(handle as usize)) {
            counted.references += 1;
        }
    }

    /// Retains an object that outlives the program's references, and that a query can give back to it.
    pub fn retain_or_insert(&self, handle: *mut c_void, state: impl FnOnce() -> T) {
        let fresh = || Counted { references: 0, state: Arc::new(Mutex::new(state())) };
        locked(&self.0).entry(handle as usize).or_insert_with(fresh).references += 1;
    }

    /// Call this before the driver's release, after which another thread may get the same handle.
    pub fn release(&self, handle: *mut c_void) {
        let mut objects = locked(&self.0);
        let Some(counted) = objects.get_mut(&(handle as usize)) else { return };
        counted.references -= 1;
        if counted.references == 0 {
            let last = objects.remove(&(handle as usize));
            drop(objects);
            drop(last);
        }
    }
}
