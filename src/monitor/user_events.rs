//! Counts the events that the program sets by hand. An unset one holds commands back, and a cancelled one fails them.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

#[derive(Default)]
pub struct UserEvents {
    unset: AtomicUsize,
    cancellations_begun: AtomicU64,
    cancellations_ended: AtomicU64,
}

/// The state of the user events just before a command was enqueued.
#[derive(Clone, Copy)]
pub struct Exposure {
    may_be_held_back: bool,
    earlier_cancellations: u64,
}

impl UserEvents {
    pub fn created(&self) {
        self.unset.fetch_add(1, SeqCst);
    }

    /// `set` sets an event, and says whether the driver accepted that. Launches may fail before it returns.
    pub fn set(&self, cancels: bool, set: impl FnOnce() -> bool) {
        let cancellations = u64::from(cancels);
        self.cancellations_begun.fetch_add(cancellations, SeqCst);
        if set() {
            self.unset.fetch_sub(1, SeqCst);
            self.cancellations_ended.fetch_add(cancellations, SeqCst);
        } else {
            self.cancellations_begun.fetch_sub(cancellations, SeqCst);
        }
    }

    /// Whether a command that is enqueued now can be made to wait for one that is enqueued later.
    /// It needs no wait list of its own for that, only a place behind a command that has one.
    pub fn may_hold_back(&self) -> bool {
        self.unset.load(SeqCst) > 0
    }

    pub fn has_cancelled(&self) -> bool {
        self.cancellations_begun.load(SeqCst) > 0
    }

    pub fn exposure(&self) -> Exposure {
        let earlier_cancellations = self.cancellations_ended.load(SeqCst);
        Exposure { may_be_held_back: self.may_hold_back(), earlier_cancellations }
    }

    /// Whether an event that may have held the command back was cancelled after the command was enqueued.
    pub fn may_have_cancelled(&self, command: Exposure) -> bool {
        command.may_be_held_back && self.cancellations_begun.load(SeqCst) > command.earlier_cancellations
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cancellation_reaches_only_commands_that_its_event_could_hold_back() {
        let events = UserEvents::default();
        let before = events.exposure();
        events.created();
        events.created();
        let held = events.exposure();
        events.set(true, || false);
        assert!(!events.may_have_cancelled(held), "a refused call cancels nothing");
        events.set(true, || events.may_have_cancelled(held));
        let after = events.exposure();
        assert!(events.may_have_cancelled(held));
        assert!(!events.may_have_cancelled(before) && !events.may_have_cancelled(after));
    }
}
