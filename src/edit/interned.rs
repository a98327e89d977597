//! Finds a type or a constant by its definition.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Op;

use crate::ir::Id;

/// Each site has numbers of its own, so those have tables with small keys.
#[derive(Default)]
pub struct Interned {
    /// The `OpConstant`s of one word, by their type and that word.
    narrow: FxHashMap<[u32; 2], Id>,
    /// Those of two words.
    wide: FxHashMap<[u32; 3], Id>,
    others: FxHashMap<(Op, SmallVec<[u32; 4]>), Id>,
}

impl Interned {
    /// The id that has this definition already. If there is none, `new` gets it. `operands` lack the result id.
    pub fn find_or_add(&mut self, op: Op, operands: &[u32], new: Id) -> Option<Id> {
        match (op, operands) {
            (Op::Constant, &[ty, word]) => find_or_add(&mut self.narrow, [ty, word], new),
            (Op::Constant, &[ty, low, high]) => find_or_add(&mut self.wide, [ty, low, high], new),
            _ => find_or_add(&mut self.others, (op, operands.into()), new),
        }
    }
}

fn find_or_add<K: Eq + Hash>(table: &mut FxHashMap<K, Id>, key: K, new: Id) -> Option<Id> {
    match table.entry(key) {
        Entry::Occupied(known) => Some(*known.get()),
        Entry::Vacant(free) => {
            free.insert(new);
            None
        }
    }
}
