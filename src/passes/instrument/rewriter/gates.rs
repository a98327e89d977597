//! Puts tests behind gates. A gate is the same for all items of a group, and is seldom open.
//!
//! A driver that runs items in vector lanes must mask an access that a test may skip. Behind a shut gate it runs an
//! unmasked copy.

use rustc_hash::FxHashMap;
use spirv::Op;

use crate::checks::Gate;
use crate::edit::{Body, Builder};
use crate::ir::Id;
use crate::runtime::Library;

/// The gates of one function.
#[derive(Default)]
pub struct Gates {
    /// Whether each gate is open.
    conditions: FxHashMap<Gate, Id>,
    /// For each failure that has a gate, whether that is open.
    of_failure: FxHashMap<Id, Id>,
}

impl Gates {
    /// Returns a condition that equals `failure`, and that drivers can see to be false while the gate is shut.
    pub fn put_behind(&mut self, body: &mut Body<'_, '_>, library: &mut Library, gate: Gate, failure: Id) -> Id {
        let is_open = *self.conditions.entry(gate).or_insert_with(|| body.in_prologue(|b| is_open(b, library, gate)));
        let failure = body.and(is_open, failure);
        self.of_failure.insert(failure, is_open);
        failure
    }

    /// Whether the gate is open, if all these failures stand behind the same one.
    pub fn common_to(&self, failures: &[Id]) -> Option<Id> {
        let first = self.of_failure.get(failures.first()?)?;
        failures.iter().all(|failure| self.of_failure.get(failure) == Some(first)).then_some(*first)
    }
}

fn is_open(b: &mut Builder<'_, '_>, library: &mut Library, gate: Gate) -> Id {
    match gate {
        Gate::LowAddress(argument) => {
            let address = b.address(argument);
            b.compare_with(Op::ULessThan, address, Gate::LOW_ADDRESSES)
        }
        Gate::GroupOver(limit) => {
            let sizes = library.group_size(b);
            let mut is_over = Vec::new();
            for (lane, most) in (0..).zip(limit) {
                if let Some(most) = most {
                    let size = b.lane(sizes, lane);
                    is_over.push(b.compare_with(Op::UGreaterThan, size, most));
                }
            }
            b.or_all(is_over)
        }
    }
}
