//! A function's control-flow graph and dominator tree. Blocks are identified by their index in the function.
//!
//! Parallel edges count as one, and a branch to a label that the function lacks is left out.

use super::Dominators;
use super::graph::{self, Edges, Graph};
use crate::ir::{Exit, Function, Id, Module};

pub struct Cfg {
    pub successors: Graph,
    pub predecessors: Graph,
    pub dominators: Dominators,
    /// The reachable blocks in reverse postorder, so each comes after those that dominate it.
    pub order: Vec<usize>,
}

impl Cfg {
    pub fn new(module: &Module, function: &Function) -> Self {
        let successors = function.blocks.iter().map(|block| {
            let Exit::Branch { targets, .. } = module.exit(block) else { return Edges::new() };
            let mut next: Edges =
                targets.iter().filter_map(|target| Self::block_of(module, function, target.id)).collect();
            next.sort_unstable();
            next.dedup();
            next
        });
        let successors = Graph::new(successors);
        let predecessors = successors.reversed();
        if successors.is_empty() {
            return Self { successors, predecessors, dominators: Dominators::default(), order: Vec::new() };
        }
        let dominators = Dominators::new(&successors, &predecessors, 0);
        let mut order = graph::depth_first(&successors, 0).left;
        order.reverse();
        Self { successors, predecessors, dominators, order }
    }

    /// The block of `function` that holds the definition of `id`, or that `id` labels.
    pub fn block_of(module: &Module, function: &Function, id: Id) -> Option<usize> {
        Self::block_at(function, module.def(id)?.at())
    }

    /// The block of `function` that holds the word at position `at`.
    pub fn block_at(function: &Function, at: usize) -> Option<usize> {
        let index = function.blocks.partition_point(|block| block.range.end <= at);
        (index < function.blocks.len() && at >= function.header().end).then_some(index)
    }

    /// The index of `from` among the predecessors of `to`.
    pub fn edge(&self, from: usize, to: usize) -> usize {
        self.predecessors[to].partition_point(|&before| before < from)
    }

    pub fn is_reachable(&self, block: usize) -> bool {
        self.dominators.is_reachable(block)
    }

    /// Every block: those of `order`, then the rest.
    pub fn all_blocks(&self) -> impl Iterator<Item = usize> {
        self.order.iter().copied().chain((0..self.successors.len()).filter(|&block| !self.is_reachable(block)))
    }
}
