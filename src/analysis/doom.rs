//! Splits a function's blocks into the doomed, from which every path halts the item, and the live.
//!
//! A failed check ends in a doomed block. Without those blocks, the graph is that of the program before its checks, so
//! post-dominators mean the same as there.

use super::graph::Graph;
use super::{Analysis, Dominators};
use crate::ir::{Exit, Function, Inst};

/// How many words a copy of a block costs beyond its instructions.
const BLOCK_WORDS: usize = 8;

pub struct Doom {
    doomed: Vec<bool>,
    /// For each doomed block, the words in a copy of all paths from it, with no block shared between paths.
    unshared_size: Vec<u32>,
    /// The function's edges, without those into doomed blocks.
    pub live_successors: Graph,
}

impl Doom {
    /// `synchronises` says whether other items wait at an instruction. A block with such an instruction is never
    /// doomed.
    pub fn new(analysis: &Analysis<'_>, function: &Function, synchronises: impl Fn(Inst<'_>) -> bool) -> Self {
        let module = analysis.module;
        let cfg = analysis.cfg(function);
        let mut doomed = vec![false; function.blocks.len()];
        let mut unshared_size = vec![0_u32; doomed.len()];
        // Successors come first, except along a loop, which is never doomed.
        for &index in cfg.order.iter().rev() {
            let block = &function.blocks[index];
            let ends_badly = match module.exit(block) {
                Exit::Unreachable | Exit::Abort => true,
                Exit::Branch { .. } => {
                    !cfg.successors[index].is_empty() && cfg.successors[index].iter().all(|&next| doomed[next])
                }
                Exit::Return(_) | Exit::Other => false,
            };
            doomed[index] = ends_badly && !module.insts(block.range.clone()).any(&synchronises);
            // A copy needs new result ids, and those of an unknown instruction cannot be found.
            let own_size = if doomed[index] && module.insts(block.range.clone()).all(Inst::is_known) {
                (block.range.len() + BLOCK_WORDS) as u32
            } else {
                u32::MAX
            };
            unshared_size[index] =
                cfg.successors[index].iter().fold(own_size, |sum, &next| sum.saturating_add(unshared_size[next]));
        }
        let live = cfg.successors.iter().map(|next| next.iter().copied().filter(|&next| !doomed[next]));
        let live_successors = Graph::new(live);
        Self { live_successors, doomed, unshared_size }
    }

    pub fn is_doomed(&self, block: usize) -> bool {
        self.doomed[block]
    }

    pub fn unshared_size(&self, block: usize) -> usize {
        self.unshared_size[block] as usize
    }

    fn ends(&self) -> impl Iterator<Item = usize> {
        (0..self.doomed.len()).filter(|&block| !self.doomed[block] && self.live_successors[block].is_empty())
    }

    /// For each live block that can reach the function's end, its successor on a shortest way there.
    pub fn ways_out(&self, live_predecessors: &Graph) -> Vec<Option<u32>> {
        let mut way = vec![None; self.doomed.len()];
        let mut pending: std::collections::VecDeque<_> = self.ends().collect();
        while let Some(block) = pending.pop_front() {
            for &before in &live_predecessors[block] {
                if way[before].is_none() {
                    way[before] = Some(block as u32);
                    pending.push_back(before);
                }
            }
        }
        way
    }

    /// Post-dominators among the live blocks. One more node, after the last block, stands for the end.
    pub fn post_dominators(&self) -> Dominators {
        let live_predecessors = self.live_successors.reversed();
        let ends: Vec<_> = self.ends().collect();
        let backwards = Graph::new(live_predecessors.iter().chain([&ends[..]]).map(|edges| edges.iter().copied()));
        Dominators::new(&backwards, &backwards.reversed(), self.doomed.len())
    }
}
