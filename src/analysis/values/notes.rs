//! The facts that the walks of one function leave behind for the checks.

use super::fact::Fact;
use crate::analysis::Cfg;
use crate::ir::{Function, Id};

/// The fact of a value at an instruction that uses or defines it.
#[derive(Clone, Copy)]
pub struct ValueNote {
    /// The instruction's position.
    pub at: u32,
    pub value: Id,
    pub fact: Fact,
}

/// What holds in one function, however it is called.
pub struct Notes {
    /// For each block, whether it may run.
    pub is_reached: Vec<bool>,
    /// For each loop's header, the most trips that the loop makes, if a counter tells.
    pub trips: Vec<Option<u64>>,
    /// The facts, sorted by `ValueNote::key` once a walk has ended. A value without a note may be anything.
    pub facts: Vec<ValueNote>,
}

impl ValueNote {
    pub fn key(&self) -> (u32, Id) {
        (self.at, self.value)
    }
}

/// Looks a value up among sorted notes.
pub fn find(facts: &[ValueNote], at: usize, value: Id) -> Option<Fact> {
    let index = facts.binary_search_by_key(&(at as u32, value), ValueNote::key).ok()?;
    Some(facts[index].fact)
}

impl Notes {
    /// The notes at the start of a walk, when no block has been reached.
    pub fn new(function: &Function) -> Self {
        let blocks = function.blocks.len();
        Self { is_reached: vec![false; blocks], trips: vec![None; blocks], facts: Vec::new() }
    }

    /// The notes of a function that cannot be walked: every block may run, and no fact is known.
    pub fn of_nothing(function: &Function) -> Self {
        Self { is_reached: vec![true; function.blocks.len()], ..Self::new(function) }
    }

    /// What holds after both walks. A fact that only one has survives where the other never came.
    pub fn joined(self, other: Self, function: &Function) -> Self {
        let misses =
            |notes: &Self, at: u32| Cfg::block_at(function, at as usize).is_some_and(|block| !notes.is_reached[block]);
        let mut facts = Vec::new();
        for &note in &self.facts {
            match find(&other.facts, note.at as usize, note.value) {
                Some(fact) => facts.push(ValueNote { fact: note.fact.join(fact), ..note }),
                None if misses(&other, note.at) => facts.push(note),
                None => {}
            }
        }
        facts.extend(other.facts.iter().filter(|note| misses(&self, note.at)));
        facts.sort_by_key(ValueNote::key);
        Self {
            is_reached: self.is_reached.iter().zip(&other.is_reached).map(|(one, other)| one | other).collect(),
            trips: self.trips.iter().zip(&other.trips).map(|(&one, &other)| one.max(other)).collect(),
            facts,
        }
    }
}
