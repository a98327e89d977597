//! Walks over directed graphs whose nodes are the numbers from 0. None of them recurses.

use std::ops::Index;

/// One node's neighbours, in a list that can grow.
pub type Edges = smallvec::SmallVec<[usize; 2]>;

/// A graph that no longer changes. Indexing it by a node gives that node's neighbours.
///
/// All edges share one vector, since a checked module has a block for every thirty words.
pub struct Graph {
    /// Where each node's edges start in `targets`, and last where they all end.
    starts: Vec<u32>,
    targets: Vec<usize>,
}

impl Graph {
    /// Takes the neighbours of each node in turn.
    pub fn new<I: IntoIterator<Item = usize>>(nodes: impl IntoIterator<Item = I>) -> Self {
        let nodes = nodes.into_iter();
        let mut starts = Vec::with_capacity(nodes.size_hint().0 + 1);
        let mut targets = Vec::with_capacity(2 * nodes.size_hint().0);
        starts.push(0);
        for neighbours in nodes {
            targets.extend(neighbours);
            starts.push(targets.len() as u32);
        }
        Self { starts, targets: targets.to_vec() }
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The neighbours of each node in turn.
    pub fn iter(&self) -> impl Iterator<Item = &[usize]> {
        (0..self.len()).map(|node| &self[node])
    }

    /// The graph with each edge turned round. A node's neighbours are in ascending order.
    pub fn reversed(&self) -> Self {
        // Each entry starts as the end of its node's edges, and moves back as they are filled in.
        let mut starts = vec![0; self.starts.len()];
        for &target in &self.targets {
            starts[target] += 1;
        }
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut targets = vec![0; self.targets.len()];
        for node in (0..self.len()).rev() {
            for &next in &self[node] {
                starts[next] -= 1;
                targets[starts[next] as usize] = node;
            }
        }
        Self { starts, targets }
    }
}

impl Index<usize> for Graph {
    type Output = [usize];

    #[inline]
    fn index(&self, node: usize) -> &[usize] {
        &self.targets[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

/// Marks everything that can be reached from `starts`, themselves included.
pub fn reachable<I: IntoIterator<Item = usize>>(
    nodes: usize,
    starts: impl IntoIterator<Item = usize>,
    next: impl Fn(usize) -> I,
) -> Vec<bool> {
    let mut reached = vec![false; nodes];
    let mut pending: Vec<_> = starts.into_iter().collect();
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut reached[node], true) {
            pending.extend(next(node));
        }
    }
    reached
}

/// The two orders of a depth-first search.
pub struct DepthFirst {
    /// The nodes in preorder, each with its parent. The root is its own parent.
    pub entered: Vec<(usize, usize)>,
    /// The nodes in postorder.
    pub left: Vec<usize>,
}

pub fn depth_first(successors: &Graph, root: usize) -> DepthFirst {
    let mut entered = Vec::with_capacity(successors.len());
    entered.push((root, root));
    let mut left = Vec::with_capacity(successors.len());
    let mut seen = vec![false; successors.len()];
    seen[root] = true;
    let mut stack = vec![(root, successors[root].iter())];
    while let Some((node, rest)) = stack.last_mut() {
        let node = *node;
        if let Some(&next) = rest.find(|&&next| !seen[next]) {
            seen[next] = true;
            entered.push((next, node));
            stack.push((next, successors[next].iter()));
        } else {
            left.push(node);
            stack.pop();
        }
    }
    DepthFirst { entered, left }
}
