//! The facts at one point of a walk. What a condition adds is taken back when its scope ends.

use super::Fact;
use crate::ir::{Id, IdMap};

/// How many of the latest comparisons to look through for a difference.
const MOST_RELATIONS: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub fact: Fact,
    /// How many conditions the fact has taken into account.
    pub conditions: u32,
}

pub struct State {
    /// For each value, its place in `slots`. Slot 0 is never written.
    places: IdMap<u32>,
    slots: Vec<Slot>,
    replaced: Vec<(u32, Slot)>,
    /// The first value is at least this much below the second, as signed numbers.
    relations: Vec<(Id, Id, i128)>,
    pub conditions: u32,
}

#[derive(Clone, Copy)]
pub struct Scope {
    replaced: usize,
    relations: usize,
    conditions: u32,
}

impl State {
    pub fn new(places: IdMap<u32>) -> Self {
        Self { places, slots: vec![Slot::default()], replaced: Vec::new(), relations: Vec::new(), conditions: 0 }
    }

    /// `None` if the value has had no fact yet.
    pub fn get(&self, value: Id) -> Option<Slot> {
        Some(self.places.get(value)).filter(|&place| place > 0).map(|place| self.slots[place as usize])
    }

    pub fn define(&mut self, value: Id, fact: Fact) {
        let slot = Slot { fact, conditions: self.conditions };
        match self.places.get(value) {
            0 => {
                self.places.set(value, self.slots.len() as u32);
                self.slots.push(slot);
            }
            place => self.slots[place as usize] = slot,
        }
    }

    /// Until the scope ends.
    pub fn refine(&mut self, value: Id, fact: Fact) {
        if let Some(slot) = self.get(value) {
            self.replaced.push((self.places.get(value), slot));
            self.define(value, fact);
        }
    }

    pub fn relate(&mut self, low: Id, high: Id, gap: i128) {
        self.relations.push((low, high, gap));
    }

    /// The least that `high - low` is known to be.
    pub fn gap(&self, low: Id, high: Id) -> Option<i128> {
        let latest = self.relations.iter().rev().take(MOST_RELATIONS);
        latest.filter(|relation| (relation.0, relation.1) == (low, high)).map(|relation| relation.2).max()
    }

    pub fn begin(&self) -> Scope {
        Scope { replaced: self.replaced.len(), relations: self.relations.len(), conditions: self.conditions }
    }

    pub fn end(&mut self, scope: Scope) {
        for (place, slot) in self.replaced.drain(scope.replaced..).rev() {
            self.slots[place as usize] = slot;
        }
        self.relations.truncate(scope.relations);
        self.conditions = scope.conditions;
    }
}
