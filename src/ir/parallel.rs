//! Shares the functions of a large module out among the processor's cores.
//!
//! The threads end with each call. A pool would linger in a program under `run`, and hang a child that it forks.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::{Function, Module};

/// Fewer words take less time than it takes to start a thread.
const WORDS_PER_THREAD: usize = 1 << 16;

impl Module {
    /// In the order of the functions.
    pub fn map_functions<'m, T: Send>(&'m self, map: impl Fn(&'m Function) -> T + Sync) -> Vec<T> {
        let wanted = self.words().len() / WORDS_PER_THREAD;
        if wanted < 2 {
            return self.functions().iter().map(map).collect();
        }
        let next = AtomicUsize::new(0);
        let work = || {
            let taken = std::iter::from_fn(|| self.functions().get(next.fetch_add(1, Ordering::Relaxed)));
            taken.map(|function| (function.index, map(function))).collect::<Vec<_>>()
        };
        let mut results = thread::scope(|scope| {
            let threads = thread::available_parallelism().map_or(1, usize::from).min(wanted);
            // The others do the share of one that cannot start.
            let others: Vec<_> = (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
            let mut results = work();
            results.extend(others.into_iter().flat_map(|other| other.join().unwrap_or_else(|bug| resume_unwind(bug))));
            results
        });
        results.sort_by_key(|&(index, _)| index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
