//! A directed graph over ids, along which the analyses spread a property from value to value.

use crate::ir::{Id, IdMap, Module};

/// The edges out of each id of a module, as linked lists.
#[derive(Default)]
pub struct Flows {
    /// For each id, the number of its latest edge in `links`, counted from 1. An id without edges has 0.
    last: IdMap<u32>,
    /// Each edge's target, with the number of the same source's previous edge.
    links: Vec<(Id, u32)>,
}

impl Flows {
    /// Each edge is given as (from, to).
    pub fn new(module: &Module, edges: impl IntoIterator<Item = (Id, Id)>) -> Self {
        let edges = edges.into_iter();
        let mut flows = Self { last: module.id_map(), links: Vec::with_capacity(edges.size_hint().0) };
        for (from, to) in edges {
            flows.links.push((to, flows.last.get(from)));
            flows.last.set(from, flows.links.len() as u32);
        }
        flows
    }

    /// The targets of the edges out of `node`, the latest first.
    pub fn after(&self, node: Id) -> impl Iterator<Item = Id> {
        let link = |place: u32| self.links.get((place as usize).wrapping_sub(1));
        std::iter::successors(link(self.last.get(node)), move |&&(_, before)| link(before)).map(|&(to, _)| to)
    }
}

/// Marks all ids that can be reached from `pending`, those themselves included.
pub fn reached(module: &Module, edges: Vec<(Id, Id)>, mut pending: Vec<Id>) -> IdMap<bool> {
    let flows = Flows::new(module, edges);
    let mut reached = module.id_map::<bool>();
    while let Some(node) = pending.pop() {
        if !reached.get(node) {
            reached.set(node, true);
            pending.extend(flows.after(node));
        }
    }
    reached
}
