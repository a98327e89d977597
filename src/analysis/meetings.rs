//! Finds where a group's items can be compared before they reach a barrier apart.
//!
//! From a branch on a varying value, the items run through a region without barriers, until each comes to a barrier or
//! to where all ways meet again. If every edge out of the region leads through one block, all items pass that block
//! together, whichever way they took, and can vote there.

use super::doom::Doom;
use super::{Analysis, Dominators};
use crate::ir::{Exit, Function, Id};

/// What a block starts with or holds that all items must reach together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Waits {
    No,
    /// It starts with a barrier or a group operation.
    AtStart,
    /// It calls a function that has one.
    InCall,
}

/// The edges out of one region. `None` stands for the function's end.
pub type Meeting = Vec<(usize, Option<usize>)>;

pub enum Meetings {
    Found(Vec<Meeting>),
    /// The calls in these blocks must be inlined first.
    Behind(Vec<usize>),
}

impl Analysis<'_> {
    pub fn meetings(&self, function: &Function, waits: &[Waits], varies: impl Fn(Id) -> bool) -> Meetings {
        let doom = Doom::new(self, function, |inst| self.module.group_scope(inst).is_some());
        let is_parting = |&block: &usize| {
            let exit = self.module.exit(&function.blocks[block]);
            doom.live_successors[block].len() > 1
                && matches!(exit, Exit::Branch { selector: Some(id), .. } if varies(id))
        };
        let mut partings: Vec<_> = self.cfg(function).order.iter().copied().filter(is_parting).collect();
        let mut regions =
            Regions { after: doom.post_dominators(), doom: &doom, waits, inside: vec![false; waits.len()] };
        let mut calls = Vec::new();
        // A vote is a barrier too, so a branch whose ways run into a region joins it.
        loop {
            let before = partings.len();
            partings.retain(|&branch| !regions.add(branch, &mut calls));
            if partings.len() == before {
                break;
            }
        }
        calls.sort_unstable();
        calls.dedup();
        if !calls.is_empty() {
            return Meetings::Behind(calls);
        }
        let returns = |block: usize| matches!(self.module.exit(&function.blocks[block]), Exit::Return(_));
        Meetings::Found(regions.meetings(returns))
    }
}

struct Regions<'a> {
    doom: &'a Doom,
    after: Dominators,
    waits: &'a [Waits],
    /// The blocks whose edges belong to a region.
    inside: Vec<bool>,
}

impl Regions<'_> {
    /// Returns whether the branch decides who waits where.
    fn add(&mut self, branch: usize, calls: &mut Vec<usize>) -> bool {
        let meeting = self.after.parent(branch);
        let mut seen = rustc_hash::FxHashSet::default();
        let mut pending = self.doom.live_successors[branch].to_vec();
        let (mut between, mut decides) = (vec![branch], false);
        while let Some(block) = pending.pop() {
            if Some(block) == meeting || !seen.insert(block) {
                continue;
            }
            decides |= self.waits[block] != Waits::No || self.inside[block];
            match self.waits[block] {
                Waits::AtStart => {}
                Waits::InCall => calls.push(block),
                Waits::No => {
                    between.push(block);
                    pending.extend(&self.doom.live_successors[block]);
                }
            }
        }
        between.into_iter().filter(|_| decides).for_each(|block| self.inside[block] = true);
        decides
    }

    fn stays(&self, block: usize) -> bool {
        self.inside[block] && self.waits[block] == Waits::No
    }

    /// One for each set of blocks that edges inside join.
    fn meetings(&self, returns: impl Fn(usize) -> bool) -> Vec<Meeting> {
        let mut is_placed = vec![false; self.inside.len()];
        let mut meetings = Vec::new();
        for first in (0..self.inside.len()).filter(|&block| self.inside[block]) {
            let (mut pending, mut edges) = (vec![first], Meeting::new());
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut is_placed[block], true) {
                    continue;
                }
                for &next in &self.doom.live_successors[block] {
                    if self.stays(next) { pending.push(next) } else { edges.push((block, Some(next))) }
                }
                edges.extend(returns(block).then_some((block, None)));
                let before = self.doom.live_predecessors[block].iter().filter(|&&before| self.inside[before]);
                pending.extend(before.filter(|_| self.stays(block)));
            }
            edges.sort_unstable();
            meetings.extend((!edges.is_empty()).then_some(edges));
        }
        meetings
    }
}
