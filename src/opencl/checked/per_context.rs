//! One value for each context, which lives for as long as anybody uses it.

use std::sync::{Arc, Mutex, Weak};

use crate::opencl::calls::Context;
use crate::system::locked;

/// A value must keep its context alive, so that the handle is not given to another.
pub struct PerContext<T>(Mutex<Vec<(usize, Weak<T>)>>);

impl<T> PerContext<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    pub fn get(&self, context: &Context) -> Option<Arc<T>> {
        find(&locked(&self.0), context)
    }

    pub fn all(&self) -> Vec<Arc<T>> {
        locked(&self.0).iter().filter_map(|(_, value)| value.upgrade()).collect()
    }

    /// Gives `fresh`, unless another thread was first.
    pub fn insert(&self, context: &Context, fresh: T) -> Arc<T> {
        // Dropping it calls the driver, which must not happen under the lock.
        let fresh = Arc::new(fresh);
        let mut values = locked(&self.0);
        values.retain(|(_, value)| value.strong_count() > 0);
        find(&values, context).unwrap_or_else(|| {
            values.push((context.raw() as usize, Arc::downgrade(&fresh)));
            fresh.clone()
        })
    }
}

fn find<T>(values: &[(usize, Weak<T>)], context: &Context) -> Option<Arc<T>> {
    values.iter().filter(|(key, _)| *key == context.raw() as usize).find_map(|(_, value)| value.upgrade())
}
