//! Follows a property from value to value.

use crate::ir::{Id, IdMap, Module};

/// Edges as (from, to).
pub struct Flows(Vec<(Id, Id)>);

impl Flows {
    pub fn new(mut edges: Vec<(Id, Id)>) -> Self {
        edges.sort_unstable();
        Self(edges)
    }

    pub fn after(&self, node: Id) -> impl Iterator<Item = Id> {
        let start = self.0.partition_point(|&(from, _)| from < node);
        self.0[start..].iter().take_while(move |&&(from, _)| from == node).map(|&(_, to)| to)
    }
}

/// All that can be reached from `pending`, itself included.
pub fn reached(module: &Module, edges: Vec<(Id, Id)>, mut pending: Vec<Id>) -> IdMap<bool> {
    let (flows, mut reached) = (Flows::new(edges), module.id_map::<bool>());
    while let Some(node) = pending.pop() {
        if !reached.get(node) {
            reached.set(node, true);
            pending.extend(flows.after(node));
        }
    }
    reached
}
