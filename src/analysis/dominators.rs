//! Dominator trees, by Lengauer and Tarjan's method, which stays fast on any graph.

use super::graph::{self, Edges, Graph};

const NONE: usize = usize::MAX;

#[derive(Default)]
pub struct Dominators {
    nodes: Vec<Node>,
}

#[derive(Clone, Copy)]
struct Node {
    /// The root is its own parent, and so is a node that cannot be reached.
    parent: u32,
    /// The node's subtree, as a span of numbers. It is empty for a node that cannot be reached.
    start: u32,
    end: u32,
}

impl Dominators {
    pub fn new(successors: &Graph, predecessors: &Graph, root: usize) -> Self {
        let entered = graph::depth_first(successors, root).entered;
        let mut number = vec![NONE; successors.len()];
        for (index, &(node, _)) in entered.iter().enumerate() {
            number[node] = index;
        }
        let dominator = immediate_dominators(&entered, &number, predecessors);

        // A dominator is entered before its subtree, so one pass back and one forth number the tree.
        let mut size = vec![1; entered.len()];
        for node in (1..entered.len()).rev() {
            size[dominator[node]] += size[node];
        }
        let mut nodes: Vec<_> = (0..successors.len() as u32).map(|parent| Node { parent, start: 0, end: 0 }).collect();
        let mut next_free = vec![1; entered.len()];
        nodes[root].end = size[0];
        for node in 1..entered.len() {
            let start = next_free[dominator[node]];
            next_free[dominator[node]] += size[node];
            next_free[node] = start + 1;
            let parent = entered[dominator[node]].0 as u32;
            nodes[entered[node].0] = Node { parent, start, end: start + size[node] };
        }
        Self { nodes }
    }

    pub fn is_reachable(&self, node: usize) -> bool {
        self.nodes[node].end > 0
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        Some(self.nodes[node].parent as usize).filter(|&parent| parent != node)
    }

    /// A node dominates itself.
    pub fn dominates(&self, above: usize, below: usize) -> bool {
        let Node { start, end, .. } = self.nodes[above];
        self.is_reachable(below) && (start..end).contains(&self.nodes[below].start)
    }
}

/// Finds each node's immediate dominator. Here nodes are identified by their preorder number.
fn immediate_dominators(entered: &[(usize, usize)], number: &[usize], predecessors: &Graph) -> Vec<usize> {
    let count = entered.len();
    let mut forest = Forest { ancestor: vec![NONE; count], best: (0..count).collect(), semi: (0..count).collect() };
    let mut waiting = vec![Edges::new(); count];
    let mut dominator = vec![0; count];
    for node in (1..count).rev() {
        let original = entered[node].0;
        let parent = number[entered[node].1];
        for before in predecessors[original].iter().map(|&before| number[before]).filter(|&before| before != NONE) {
            let best = forest.best_on_path(before);
            forest.semi[node] = forest.semi[node].min(forest.semi[best]);
        }
        waiting[forest.semi[node]].push(node);
        forest.ancestor[node] = parent;
        for below in std::mem::take(&mut waiting[parent]) {
            let best = forest.best_on_path(below);
            dominator[below] = if forest.semi[best] < forest.semi[below] { best } else { parent };
        }
    }
    for node in 1..count {
        if dominator[node] != forest.semi[node] {
            dominator[node] = dominator[dominator[node]];
        }
    }
    dominator
}

struct Forest {
    ancestor: Vec<usize>,
    best: Vec<usize>,
    semi: Vec<usize>,
}

impl Forest {
    /// The node with the least semidominator between `node` and its root, shortening the path on the way.
    fn best_on_path(&mut self, node: usize) -> usize {
        let mut path = smallvec::SmallVec::<[usize; 16]>::new();
        let mut at = node;
        while self.ancestor[at] != NONE && self.ancestor[self.ancestor[at]] != NONE {
            path.push(at);
            at = self.ancestor[at];
        }
        for &at in path.iter().rev() {
            let above = self.ancestor[at];
            if self.semi[self.best[above]] < self.semi[self.best[at]] {
                self.best[at] = self.best[above];
            }
            self.ancestor[at] = self.ancestor[above];
        }
        self.best[node]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const NODES: usize = 10;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_dominator_is_on_every_path(edges in prop::collection::vec(prop::collection::vec(0..NODES, 0..4), NODES)) {
            let successors = Graph::new(edges);
            let tree = Dominators::new(&successors, &successors.reversed(), 0);
            let reached = graph::reachable(NODES, [0], |node| successors[node].to_vec());
            for above in 0..NODES {
                let start = Some(0).filter(|&root| root != above);
                let without = graph::reachable(NODES, start, |node| successors[node].iter().copied().filter(|&n| n != above));
                for below in 0..NODES {
                    prop_assert_eq!(tree.dominates(above, below), reached[below] && !without[below]);
                }
            }
        }
    }
}
