//! Keeps launches that have nothing to report in the ledger, so that a crash or a hang in them is named too.
//!
//! They get no callback, which would cost more than the launch. They are struck out when the program next waits.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::monitor::{Entry, LaunchFacts, Monitor, Trace};
use crate::opencl::calls::{CallError, Event, Progress, Queue};
use crate::system::locked;

/// The last launch of each kernel in each queue, by the addresses of the two.
pub struct IdleLaunches(Mutex<BTreeMap<(usize, usize), Arc<IdleLaunch>>>);

struct IdleLaunch {
    done: Event,
    _entry: Entry,
}

// The driver is asked, and the events are released, with no lock held.
impl IdleLaunches {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn launch<'event>(
        &self,
        monitor: &'static Monitor,
        queue: &Queue,
        facts: &LaunchFacts,
        enqueue: impl FnOnce() -> Result<&'event Event, CallError>,
    ) -> Result<(), CallError> {
        let entry = monitor.ledger.enter(facts, Trace::Idle);
        let done = enqueue()?;
        if let Some(entry) = entry {
            let key = (queue.raw() as usize, Arc::as_ptr(&facts.kernel) as usize);
            let earlier = locked(&self.0).insert(key, Arc::new(IdleLaunch { done: done.clone(), _entry: entry }));
            drop(earlier);
        }
        Ok(())
    }

    pub fn forget_ended(&self) {
        let mut ended: Vec<_> = locked(&self.0).values().cloned().collect();
        ended.retain(|launch| launch.done.progress() != Progress::Pending);
        if !ended.is_empty() {
            locked(&self.0).retain(|_, launch| !ended.iter().any(|other| Arc::ptr_eq(launch, other)));
        }
    }

    pub fn forget_all(&self) {
        let all = std::mem::take(&mut *locked(&self.0));
        drop(all);
    }
}
