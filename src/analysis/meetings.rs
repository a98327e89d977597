//! Finds where a group's items can be compared before they reach a barrier apart.
//!
//! From a branch on a varying value, the items run through a region without barriers, until each comes to a barrier or
//! to where all ways meet again. If every edge out of the region leads through one block, all items pass that block
//! together, whichever way they took, and can vote there.

use rustc_hash::FxHashSet;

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

/// The ways from a branch that the items reach together, and that decides who waits where.
pub struct Region {
    pub branch: usize,
    /// Sorted. The branch's own block is among them only if a loop leads back to it.
    pub blocks: Vec<usize>,
    /// Where the ways end. `None` stands for the function's end.
    pub exits: Vec<Option<usize>>,
}

#[derive(Default)]
pub struct Meetings {
    pub regions: Vec<Region>,
    /// The calls in these blocks must be inlined first.
    pub hiding: Vec<usize>,
}

impl Analysis<'_> {
    pub fn meetings(&self, function: &Function, waits: &[Waits], varies: impl Fn(Id) -> bool) -> Meetings {
        let doom = Doom::new(self, function, |inst| self.module.group_scope(inst).is_some());
        let ways = Ways { analysis: self, function, after: doom.post_dominators(), doom: &doom, waits };
        let (mut found, mut seen, mut pending) = (Meetings::default(), vec![false; waits.len()], vec![0]);
        // A branch that is only ever inside another's region needs none of its own.
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut seen[block], true) {
                continue;
            }
            let exit = self.module.exit(&function.blocks[block]);
            let parts = doom.live_successors[block].len() > 1
                && matches!(exit, Exit::Branch { selector: Some(condition), .. } if varies(condition));
            match parts.then(|| ways.region_from(block, &mut found.hiding)).flatten() {
                Some(region) => {
                    pending.extend(region.exits.iter().flatten());
                    found.regions.push(region);
                }
                None => pending.extend(&doom.live_successors[block]),
            }
        }
        found.hiding.sort_unstable();
        found.hiding.dedup();
        found
    }
}

struct Ways<'a, 'm> {
    analysis: &'a Analysis<'m>,
    function: &'a Function,
    doom: &'a Doom,
    after: Dominators,
    waits: &'a [Waits],
}

impl Ways<'_, '_> {
    fn region_from(&self, branch: usize, hiding: &mut Vec<usize>) -> Option<Region> {
        let meeting = self.after.parent(branch);
        let (mut seen, mut pending) = (FxHashSet::default(), self.doom.live_successors[branch].to_vec());
        let (mut region, mut decides) = (Region { branch, blocks: Vec::new(), exits: Vec::new() }, false);
        while let Some(block) = pending.pop() {
            if !seen.insert(block) {
                continue;
            }
            if Some(block) == meeting || self.waits[block] != Waits::No {
                decides |= Some(block) != meeting;
                hiding.extend((Some(block) != meeting && self.waits[block] == Waits::InCall).then_some(block));
                region.exits.push(Some(block));
            } else {
                let returns = matches!(self.analysis.module.exit(&self.function.blocks[block]), Exit::Return(_));
                region.exits.extend(returns.then_some(None));
                region.blocks.push(block);
                pending.extend(&self.doom.live_successors[block]);
            }
        }
        region.blocks.sort_unstable();
        region.exits.sort_unstable();
        region.exits.dedup();
        decides.then_some(region)
    }
}
