//! Which values the operands of each instruction can have: an abstract interpretation of the module, or of one launch.
//!
//! It stays right after a fault. Arithmetic wraps, whatever is undefined may give any value, and memory that can
//! change holds any value.

mod arithmetic;
mod calls;
mod conditions;
mod evaluate;
mod fact;
mod interval;
mod launch;
mod loops;
mod memory;
#[cfg(test)]
mod oracle;
mod outline;
mod registers;
mod state;
mod trips;
mod walk;

pub use fact::{Fact, Place};
pub use launch::{Input, Launch};

use super::range::{constant_range, offset_range};
use super::{Analysis, Cfg, Range};
use crate::ir::{Function, Id, Inst, Module, Step};

/// The default knows nothing but constants.
#[derive(Default)]
pub struct Ranges {
    /// By function; `None` for one that does not run.
    functions: Vec<Option<Notes>>,
}

/// What holds in one function, however it is called.
struct Notes {
    is_reached: Vec<bool>,
    /// Sorted: an instruction's position, a value that it uses or defines, and that value's fact there.
    facts: Vec<(u32, Id, Fact)>,
}

/// What holds in one block.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    module: &'a Module,
    facts: &'a [(u32, Id, Fact)],
    /// Those of the whole function.
    all_facts: &'a [(u32, Id, Fact)],
    pub is_reached: bool,
}

impl Ranges {
    /// Without a launch, they hold for any use of the module.
    pub fn new(analysis: &Analysis<'_>, launch: Option<&Launch<'_>>, faults_halt: bool) -> Self {
        Self { functions: calls::walk_module(analysis, launch, faults_halt) }
    }

    pub fn in_block<'a>(&'a self, module: &'a Module, function: &Function, block: usize) -> Known<'a> {
        let notes = self.functions.get(function.index);
        let is_reached = notes.is_none_or(|notes| notes.as_ref().is_some_and(|notes| notes.is_reached[block]));
        let all_facts = notes.and_then(Option::as_ref).map_or(&[][..], |notes| &notes.facts);
        let range = &function.blocks[block].range;
        let [start, end] = [range.start, range.end].map(|at| all_facts.partition_point(|fact| (fact.0 as usize) < at));
        Known { module, facts: &all_facts[start..end], all_facts, is_reached }
    }
}

fn find(facts: &[(u32, Id, Fact)], at: usize, value: Id) -> Option<Fact> {
    facts.binary_search_by_key(&(at as u32, value), |&(at, value, _)| (at, value)).ok().map(|index| facts[index].2)
}

impl Known<'_> {
    /// The range of an operand, of up to 64 bits. For a vector, over all lanes.
    pub fn range(&self, inst: Inst<'_>, value: Id, signed: bool) -> Range {
        match find(self.facts, inst.at(), value).and_then(Fact::interval) {
            Some(interval) if signed => interval.signed(),
            Some(interval) => interval.unsigned(),
            None => constant_range(self.module, value, signed),
        }
    }

    /// The bytes that some steps add.
    pub fn offset_range(&self, inst: Inst<'_>, steps: impl IntoIterator<Item = Step>) -> Range {
        offset_range(steps, |index| self.range(inst, index, true))
    }

    /// The place of a pointer operand.
    pub fn place(&self, inst: Inst<'_>, pointer: Id) -> Option<Place> {
        find(self.facts, inst.at(), pointer)?.place()
    }

    /// The place of a `Derivation`'s root, if that is no variable.
    pub fn place_of_root(&self, root: Id) -> Option<Place> {
        find(self.all_facts, self.module.def(root)?.at(), root)?.place()
    }
}

impl Notes {
    fn of_nothing(function: &Function) -> Self {
        Self { is_reached: vec![true; function.blocks.len()], facts: Vec::new() }
    }

    fn joined(self, other: Self, function: &Function) -> Self {
        let misses =
            |notes: &Self, at: u32| Cfg::block_at(function, at as usize).is_some_and(|it| !notes.is_reached[it]);
        let own = self.facts.iter().filter_map(|&(at, value, fact)| match find(&other.facts, at as usize, value) {
            Some(other) => Some((at, value, fact.join(other))),
            None => misses(&other, at).then_some((at, value, fact)),
        });
        let mut facts: Vec<_> = own.chain(other.facts.iter().copied().filter(|&(at, ..)| misses(&self, at))).collect();
        facts.sort_by_key(|&(at, value, _)| (at, value));
        Self {
            is_reached: self.is_reached.iter().zip(&other.is_reached).map(|(one, other)| one | other).collect(),
            facts,
        }
    }
}
