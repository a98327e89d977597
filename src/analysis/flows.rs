//! Follows a property from value to value.

use crate::ir::{Id, IdMap, Module};

/// The edges out of each id of a module, as linked lists.
#[derive(Default)]
pub struct Flows {
    /// A place in `links`, from 1.
    last: IdMap<u32>,
    /// Each target, with the place of the edge before it.
    links: Vec<(Id, u32)>,
}

impl Flows {
    /// Edges as (from, to).
    pub fn new(module: &Module, edges: impl IntoIterator<Item = (Id, Id)>) -> Self {
        let mut flows = Self { last: module.id_map(), links: Vec::new() };
        for (from, to) in edges {
            flows.links.push((to, flows.last.get(from)));
            flows.last.set(from, flows.links.len() as u32);
        }
        flows
    }

    pub fn after(&self, node: Id) -> impl Iterator<Item = Id> {
        let link = |place: u32| self.links.get((place as usize).wrapping_sub(1));
        std::iter::successors(link(self.last.get(node)), move |&&(_, before)| link(before)).map(|&(to, _)| to)
    }
}

/// All that can be reached from `pending`, itself included.
pub fn reached(module: &Module, edges: Vec<(Id, Id)>, mut pending: Vec<Id>) -> IdMap<bool> {
    let (flows, mut reached) = (Flows::new(module, edges), module.id_map::<bool>());
    while let Some(node) = pending.pop() {
        if !reached.get(node) {
            reached.set(node, true);
            pending.extend(flows.after(node));
        }
    }
    reached
}
