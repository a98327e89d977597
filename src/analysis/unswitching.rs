//! Finds the branches that an optimiser may have taken out of a loop.
//!
//! From `for (..) { if (a[k] || x * y > 5) break; .. }` LLVM makes a branch on `x * y > 5` ahead of the loop, even
//! though the source may never compute it. It marks that with `freeze`, which producers drop, so only the shape is
//! left: a branch straight into a loop that can be left early, or around it. Such a branch is not a use.

use rustc_hash::FxHashSet;
use spirv::Op;

use super::{Analysis, Cfg};
use crate::ir::{Function, Id};

/// A larger loop is not looked into.
const MOST_LOOP_BLOCKS: usize = 512;

/// How many blocks without a decision may lie between a branch and where it leads.
const MOST_STRAIGHT_BLOCKS: usize = 4;

impl Analysis<'_> {
    /// The position and the condition of each such branch.
    pub fn unswitched_branches(&self, function: &Function) -> &[(usize, Id)] {
        self.unswitched[function.index].get_or_init(|| self.find_unswitched(function))
    }

    fn find_unswitched(&self, function: &Function) -> Vec<(usize, Id)> {
        let cfg = self.cfg(function);
        let unswitched = cfg.order.iter().filter_map(|&block| {
            let [one, other] = cfg.successors[block] else { return None };
            let condition = self.module.selector(&function.blocks[block])?;
            let loops =
                [one, other].map(|next| straight_from(cfg, next).find_map(|header| loop_entered(cfg, block, header)));
            let is_unswitched = match &loops {
                // The branch chooses between two versions of one loop.
                [Some(first), Some(second)] => !self.is_entry_test(function, condition, first) && first != second,
                [Some(blocks), None] => self.may_stand_for_exit(function, condition, blocks, other),
                [None, Some(blocks)] => self.may_stand_for_exit(function, condition, blocks, one),
                [None, None] => false,
            };
            is_unswitched.then_some((function.blocks[block].terminator, condition))
        });
        unswitched.collect()
    }

    fn exit_conditions(&self, function: &Function, blocks: &FxHashSet<usize>) -> Vec<Id> {
        // The order matters, because `inputs_of` cuts its list short.
        let mut exits: Vec<_> = self.cfg(function).exits_of(blocks).collect();
        exits.sort_unstable();
        exits.into_iter().filter_map(|(from, _)| self.module.selector(&function.blocks[from])).collect()
    }

    /// Whether the branch is the loop's own test, made once ahead of it: it compares the loop's bound.
    fn is_entry_test(&self, function: &Function, condition: Id, blocks: &FxHashSet<usize>) -> bool {
        let operands = self.module.def(condition).map(|def| self.module.uses(def)).unwrap_or_default();
        let bounds = self.inputs_of(self.exit_conditions(function, blocks));
        operands.iter().any(|operand| bounds.contains(&operand.id))
    }

    /// Whether a branch to `around` may be a part of one of the loop's early exits.
    fn may_stand_for_exit(&self, function: &Function, condition: Id, blocks: &FxHashSet<usize>, around: usize) -> bool {
        let cfg = self.cfg(function);
        let is_compound = |&id: &Id| {
            self.module.def(id).is_some_and(|def| matches!(def.op(), Op::Select | Op::LogicalAnd | Op::LogicalOr))
        };
        let conditions = self.exit_conditions(function, blocks);
        let joins = |to| straight_from(cfg, to).any(|block| straight_from(cfg, around).any(|other| other == block));
        (conditions.len() > 1 || conditions.iter().any(is_compound))
            && cfg.exits_of(blocks).any(|(_, to)| joins(to))
            && !self.is_entry_test(function, condition, blocks)
    }
}

/// A block, and those that follow it without a decision.
fn straight_from(cfg: &Cfg, block: usize) -> impl Iterator<Item = usize> {
    let only_successor = |&block: &usize| match cfg.successors[block][..] {
        [next] => Some(next),
        _ => None,
    };
    std::iter::successors(Some(block), only_successor).take(MOST_STRAIGHT_BLOCKS)
}

/// The blocks of the loop that starts at `header`, if there is one, it is small, and every way into it passes `from`.
fn loop_entered(cfg: &Cfg, from: usize, header: usize) -> Option<FxHashSet<usize>> {
    if from == header || !cfg.dominators.dominates(from, header) || cfg.predecessors[header].len() > MOST_LOOP_BLOCKS {
        return None;
    }
    let body = cfg.body_up_to(&cfg.loop_at(header)?, MOST_LOOP_BLOCKS);
    (body.len() <= MOST_LOOP_BLOCKS).then_some(body)
}
