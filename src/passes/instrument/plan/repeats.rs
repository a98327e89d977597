//! Finds tests that an earlier one in the same function has already made.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::checks::{Check, Hazard};
use crate::ir::Id;

/// How many of the earlier tests of one subject to consider: the latest.
const MOST_CONSIDERED: usize = 8;

/// A check, and its test's subject.
type TestKey = (*const Check, Id, u64);

/// The block and the site of each test.
#[derive(Default)]
pub struct Repeats(FxHashMap<TestKey, SmallVec<[(usize, usize); 1]>>);

impl Repeats {
    /// The site of the same test on every path to this one, in `block`.
    pub fn earlier(&self, cfg: &Cfg, block: usize, hazard: &Hazard<'_>) -> Option<usize> {
        let (value, number) = hazard.subject?;
        let mut latest =
            self.0.get(&(std::ptr::from_ref(hazard.check), value, number))?.iter().rev().take(MOST_CONSIDERED);
        latest.find(|&&(earlier, _)| cfg.dominators.dominates(earlier, block)).map(|&(_, site)| site)
    }

    /// A block's tests must come in their order.
    pub fn note(&mut self, block: usize, hazard: &Hazard<'_>, site: usize) {
        if let Some((value, number)) = hazard.subject {
            self.0.entry((std::ptr::from_ref(hazard.check), value, number)).or_default().push((block, site));
        }
    }
}
