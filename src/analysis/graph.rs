//! Walks over directed graphs whose nodes are the numbers from 0. None of them recurses.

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

pub fn depth_first(successors: &[Edges], root: usize) -> DepthFirst {
    let mut entered = vec![(root, root)];
    let mut left = Vec::new();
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

/// One node's neighbours.
pub type Edges = smallvec::SmallVec<[usize; 2]>;

pub fn reversed(successors: &[Edges]) -> Vec<Edges> {
    let mut predecessors = vec![Edges::new(); successors.len()];
    for (node, edges) in successors.iter().enumerate() {
        for &next in edges {
            predecessors[next].push(node);
        }
    }
    predecessors
}
