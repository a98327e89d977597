//! The facts at one point of a walk. What a condition adds is taken back when its scope ends.

use super::fact::Fact;
use crate::ir::{Id, IdMap};

/// How many of the latest comparisons to look through for a difference.
const MOST_RELATIONS: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct DatedFact {
    pub fact: Fact,
    /// How many conditions the fact has taken into account.
    pub conditions: u32,
}

pub struct State {
    /// For each value, its place in `slots`. Slot 0 is never written.
    places: IdMap<u32>,
    slots: Vec<DatedFact>,
    /// The slots that open scopes have refined, each with what it held before.
    replaced: Vec<(u32, DatedFact)>,
    relations: Vec<Relation>,
    pub conditions: u32,
}

/// `low` is at least `gap` below `high`, as signed numbers.
struct Relation {
    low: Id,
    high: Id,
    gap: i128,
}

/// A state to go back to.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    replaced: usize,
    relations: usize,
    conditions: u32,
}

impl State {
    pub fn new(places: IdMap<u32>) -> Self {
        Self { places, slots: vec![DatedFact::default()], replaced: Vec::new(), relations: Vec::new(), conditions: 0 }
    }

    /// A value's fact, or `None` if it has had none yet.
    pub fn get(&self, value: Id) -> Option<DatedFact> {
        Some(self.places.get(value)).filter(|&place| place > 0).map(|place| self.slots[place as usize])
    }

    pub fn define(&mut self, value: Id, fact: Fact) {
        let slot = DatedFact { fact, conditions: self.conditions };
        match self.places.get(value) {
            0 => {
                self.places.set(value, self.slots.len() as u32);
                self.slots.push(slot);
            }
            place => self.slots[place as usize] = slot,
        }
    }

    /// Replaces a value's fact until the current scope ends.
    pub fn refine(&mut self, value: Id, fact: Fact) {
        if let Some(slot) = self.get(value) {
            self.replaced.push((self.places.get(value), slot));
            self.define(value, fact);
        }
    }

    pub fn relate(&mut self, low: Id, high: Id, gap: i128) {
        self.relations.push(Relation { low, high, gap });
    }

    /// The least that `high - low` is known to be.
    pub fn gap(&self, low: Id, high: Id) -> Option<i128> {
        let latest = self.relations.iter().rev().take(MOST_RELATIONS);
        latest.filter(|relation| relation.low == low && relation.high == high).map(|relation| relation.gap).max()
    }

    pub fn begin(&self) -> Checkpoint {
        Checkpoint { replaced: self.replaced.len(), relations: self.relations.len(), conditions: self.conditions }
    }

    pub fn end(&mut self, scope: Checkpoint) {
        for (place, slot) in self.replaced.drain(scope.replaced..).rev() {
            self.slots[place as usize] = slot;
        }
        self.relations.truncate(scope.relations);
        self.conditions = scope.conditions;
    }
}
