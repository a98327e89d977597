//! Shares the work on a large module out among the processor's cores.
//!
//! The threads end with each call. A pool would linger in a program under `run`, and hang a child that it forks.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::{Function, Module};

/// A smaller share of the module takes less time than starting a thread does.
const WORDS_PER_THREAD: usize = 1 << 16;

/// More threads gain little, since the rest of a rewrite is serial, and each thread costs memory.
const MOST_THREADS: usize = 4;

impl Module {
    /// Into how many parts it pays to divide work on the whole module, on any machine.
    pub fn shares(&self) -> usize {
        (self.words().len() / WORDS_PER_THREAD).max(1)
    }

    /// Applies `map` to each function, and returns the results in the order of the functions.
    pub fn map_functions<'m, T: Send>(&'m self, map: impl Fn(&'m Function) -> T + Sync) -> Vec<T> {
        self.map_parts(self.functions().len(), |index| map(&self.functions()[index]))
    }

    /// Does two jobs that each take time in proportion to the module.
    pub fn side_by_side<A, B: Send>(&self, first: impl FnOnce() -> A, second: impl Fn() -> B + Sync) -> (A, B) {
        if self.shares() < 2 {
            return (first(), second());
        }
        thread::scope(|scope| {
            let other = thread::Builder::new().spawn_scoped(scope, &second);
            let first = first();
            match other {
                Ok(other) => (first, other.join().unwrap_or_else(|bug| resume_unwind(bug))),
                Err(_) => (first, second()),
            }
        })
    }

    /// Applies `map` to each number below `parts`, and returns the results in that order.
    pub fn map_parts<T: Send>(&self, parts: usize, map: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let wanted = self.shares().min(parts);
        if wanted < 2 {
            return (0..parts).map(map).collect();
        }
        let next = AtomicUsize::new(0);
        let work = || {
            let mut done = Vec::new();
            loop {
                let part = next.fetch_add(1, Ordering::Relaxed);
                if part >= parts {
                    return done;
                }
                done.push((part, map(part)));
            }
        };
        let mut results = thread::scope(|scope| {
            let threads = thread::available_parallelism().map_or(1, usize::from).min(wanted).min(MOST_THREADS);
            // If a thread cannot start, the other threads do its share.
            let others: Vec<_> = (1..threads).flat_map(|_| thread::Builder::new().spawn_scoped(scope, work)).collect();
            let mut results = work();
            results.extend(others.into_iter().flat_map(|other| other.join().unwrap_or_else(|bug| resume_unwind(bug))));
            results
        });
        results.sort_by_cached_key(|&(part, _)| part);
        results.into_iter().map(|(_, result)| result).collect()
    }
}
