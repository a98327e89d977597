//! The natural loops of a function.

use rustc_hash::FxHashSet;

use super::Cfg;

pub struct Loop {
    pub header: usize,
    /// The blocks that go back to the header.
    pub latches: Vec<usize>,
}

impl Cfg {
    pub fn is_back_edge(&self, from: usize, to: usize) -> bool {
        self.is_reachable(from) && self.dominators.dominates(to, from)
    }

    /// Each comes after those that it lies in.
    pub fn loops(&self) -> impl Iterator<Item = Loop> {
        self.order.iter().filter_map(|&header| {
            let latches = self.predecessors[header].iter().copied();
            let latches: Vec<_> = latches.filter(|&latch| self.is_back_edge(latch, header)).collect();
            (!latches.is_empty()).then_some(Loop { header, latches })
        })
    }

    /// The loop's blocks, with those of the loops inside it.
    pub fn body_of(&self, found: &Loop) -> FxHashSet<usize> {
        let mut body = FxHashSet::from_iter([found.header]);
        let mut pending = found.latches.clone();
        while let Some(block) = pending.pop() {
            if self.is_reachable(block) && body.insert(block) {
                pending.extend(&self.predecessors[block]);
            }
        }
        body
    }

    /// The edges that close a cycle with several ways in, which is no natural loop.
    pub fn irreducible_edges(&self) -> impl Iterator<Item = (usize, usize)> {
        let mut rank = vec![0; self.successors.len()];
        self.order.iter().enumerate().for_each(|(place, &block)| rank[block] = place);
        let edges = self.order.iter().flat_map(|&from| self.successors[from].iter().map(move |&to| (from, to)));
        edges.filter(move |&(from, to)| rank[to] <= rank[from] && !self.is_back_edge(from, to))
    }
}
