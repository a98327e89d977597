//! The natural loops of a function. Every analysis that needs back edges or loop bodies gets them here.
//!
//! A back edge leads to a block that dominates its source, and all back edges to one header make one loop. Unreachable
//! blocks are in no loop. A cycle with several ways in is no natural loop, and shows only in `Cfg::irreducible_edges`.

use rustc_hash::FxHashSet;

use super::Cfg;
use super::graph::Edges;

pub struct NaturalLoop {
    pub header: usize,
    /// The blocks that go back to the header.
    pub latches: Edges,
}

impl Cfg {
    pub fn is_back_edge(&self, from: usize, to: usize) -> bool {
        self.dominators.dominates(to, from)
    }

    /// The loop whose header is this block, if there is one.
    pub fn loop_at(&self, header: usize) -> Option<NaturalLoop> {
        let predecessors = self.predecessors[header].iter().copied();
        let latches: Edges = predecessors.filter(|&latch| self.is_back_edge(latch, header)).collect();
        (!latches.is_empty()).then_some(NaturalLoop { header, latches })
    }

    /// All loops, each after those that contain it.
    pub fn loops(&self) -> impl Iterator<Item = NaturalLoop> {
        self.order.iter().filter_map(|&header| self.loop_at(header))
    }

    /// The loop's blocks, with those of the loops inside it.
    pub fn body_of(&self, found: &NaturalLoop) -> FxHashSet<usize> {
        self.body_up_to(found, usize::MAX)
    }

    /// As `body_of`, but the search stops once it has more than `most` blocks, which bounds its time.
    pub fn body_up_to(&self, found: &NaturalLoop, most: usize) -> FxHashSet<usize> {
        let mut body = FxHashSet::from_iter([found.header]);
        let mut pending = found.latches.to_vec();
        while body.len() <= most
            && let Some(block) = pending.pop()
        {
            if self.is_reachable(block) && body.insert(block) {
                pending.extend(self.predecessors[block].iter().take(most));
            }
        }
        body
    }

    /// The edges that leave a loop's body, as (from, to).
    pub fn exits_of(&self, body: &FxHashSet<usize>) -> impl Iterator<Item = (usize, usize)> {
        let edges = body.iter().flat_map(|&from| self.successors[from].iter().map(move |&to| (from, to)));
        edges.filter(|(_, to)| !body.contains(to))
    }

    /// The edges that close a cycle with several ways in, which is no natural loop.
    pub fn irreducible_edges(&self) -> impl Iterator<Item = (usize, usize)> {
        let mut rank = vec![0; self.successors.len()];
        for (place, &block) in self.order.iter().enumerate() {
            rank[block] = place;
        }
        let edges = self.order.iter().flat_map(|&from| self.successors[from].iter().map(move |&to| (from, to)));
        edges.filter(move |&(from, to)| rank[to] <= rank[from] && !self.is_back_edge(from, to))
    }
}
