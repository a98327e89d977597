//! The two walks that the analyses share.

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

/// Depth-first from `root`: each node with its parent in the order of entry, and the nodes in the order of exit.
pub fn depth_first(successors: &[Edges], root: usize) -> (Vec<(usize, usize)>, Vec<usize>) {
    let (mut entered, mut left) = (vec![(root, root)], Vec::new());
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
    (entered, left)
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
