//! Vector clocks. Commands are put into chains, in each of which every command follows the one before.

use smallvec::SmallVec;

/// One command. The times count all commands from 1, so a chain that has ended can be used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub chain: usize,
    pub time: u64,
}

/// A set of commands, with all that they follow. It has the latest of each chain, in the order of the chains.
#[derive(Clone, Debug, Default)]
pub struct Clock(SmallVec<[Moment; 2]>);

impl Clock {
    pub(in crate::monitor) fn has(&self, moment: Moment) -> bool {
        self.place_of(moment.chain).is_ok_and(|place| self.0[place].time >= moment.time)
    }

    /// Says whether the command is new to the set.
    pub(super) fn add(&mut self, moment: Moment) -> bool {
        match self.place_of(moment.chain) {
            Ok(place) if self.0[place].time >= moment.time => return false,
            Ok(place) => self.0[place] = moment,
            Err(place) => self.0.insert(place, moment),
        }
        true
    }

    /// Says whether any command is new to the set.
    pub(super) fn join(&mut self, other: &Self) -> bool {
        let mut has_grown = false;
        for &moment in &other.0 {
            has_grown |= self.add(moment);
        }
        has_grown
    }

    pub(super) fn remove(&mut self, other: &Self) {
        self.0.retain(|moment| !other.has(*moment));
    }

    pub(super) fn latest(&self) -> &[Moment] {
        &self.0
    }

    fn place_of(&self, chain: usize) -> Result<usize, usize> {
        self.0.binary_search_by_key(&chain, |moment| moment.chain)
    }
}
