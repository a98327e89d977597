//! The launches whose findings have not been reported yet.
//!
//! Nothing waits at the launch, which may depend on an event that the program sets later. The
//! driver's callback reports it, unless the program gets to `settle` first. No lock here is held
//! across an OpenCL call, because drivers hold locks of their own in callbacks.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::{Arc, Mutex, Once, OnceLock};
use std::time::{Duration, Instant};

use opencl_sys::{cl_event, cl_int};

use super::blocks::Readback;
use super::idle::IdleLaunches;
use super::scratch::ScratchPool;
use crate::monitor::guard::guard_own;
use crate::monitor::{Entry, Exposure, LaunchFacts, Monitor, printing};
use crate::opencl::calls::{CallError, Event, Progress, Queue};
use crate::report::{Cause, Note};
use crate::system::locked;

/// The records follow their kernel at once, unless another thread has put a blocked command
/// between the two. Waiting for that for ever could hang a correct program.
const PATIENCE: Duration = Duration::from_secs(2);

pub static LAUNCHES: Launches = Launches { pending: Mutex::new(BTreeMap::new()), idle: IdleLaunches::new() };

pub struct Launches {
    pending: Mutex<BTreeMap<Key, Arc<InFlight>>>,
    pub idle: IdleLaunches,
}

/// Sorts the launches of one queue together, in their order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    queue: usize,
    launch: u64,
}

/// A launch that the driver has just accepted.
pub struct Enqueued<'a> {
    pub facts: Arc<LaunchFacts>,
    pub done: &'a Event,
    /// The records, and the event after which they are there. `None` for a kernel that only prints its reports.
    pub records: Option<(Readback, Event)>,
    pub entry: Option<Entry>,
    pub dependencies: Dependencies,
}

pub struct InFlight {
    monitor: &'static Monitor,
    key: Key,
    in_order: bool,
    facts: Arc<LaunchFacts>,
    kernel_done: Event,
    records_done: Option<Event>,
    dependencies: Dependencies,
    is_in_ledger: bool,
    entry: Mutex<Option<Entry>>,
    /// `None` for a kernel that only prints its reports, and once they are reported.
    records: Mutex<Option<Readback>>,
    reported: Once,
}

/// What a launch waited for, which tells whether the program cancelled it. Its own status does not: drivers differ there.
pub struct Dependencies {
    exposure: Exposure,
    /// Its wait list, and the launch ahead of it in its queue. They are kept only once the program has cancelled an event.
    awaited: Vec<Event>,
}

impl Dependencies {
    /// Call this after the enqueue, when the driver has accepted the list.
    pub fn with_wait_list(mut self, monitor: &Monitor, wait_list: &[Event]) -> Self {
        if monitor.user_events.has_cancelled() {
            self.awaited.extend_from_slice(wait_list);
        }
        self
    }

    fn may_have_cancelled(&self, monitor: &Monitor) -> bool {
        monitor.user_events.may_have_cancelled(self.exposure)
            || self.awaited.iter().any(|event| event.progress() == Progress::Failed)
    }
}

/// Calls `then` when the callbacks of both the kernel and its records have let go of it. They come in any order, and
/// the records' status need not be the kernel's.
struct Ending<F: FnOnce(cl_int)> {
    launch: Arc<InFlight>,
    status: OnceLock<cl_int>,
    then: Mutex<Option<F>>,
}

impl<F: FnOnce(cl_int)> Drop for Ending<F> {
    fn drop(&mut self) {
        if let (Some(&status), Some(then)) = (self.status.get(), locked(&self.then).take()) {
            then(status);
        }
    }
}

impl Launches {
    /// The dependencies of a launch that is about to be enqueued.
    pub(super) fn dependencies(&self, monitor: &Monitor, queue: &Queue) -> Dependencies {
        let exposure = monitor.user_events.exposure();
        let mut awaited = Vec::new();
        if monitor.user_events.has_cancelled() {
            let queue = queue.raw() as usize;
            let in_queue = Key { queue, launch: 0 }..=Key { queue, launch: u64::MAX };
            let ahead = locked(&self.pending).range(in_queue).next_back().map(|(_, launch)| launch.clone());
            if let Some(ahead) = ahead.filter(|ahead| ahead.in_order) {
                awaited.push(ahead.kernel_done.clone());
            }
        }
        Dependencies { exposure, awaited }
    }

    pub(super) fn watch(&self, monitor: &'static Monitor, queue: &Queue, launch: Enqueued<'_>) {
        let Enqueued { facts, done, records, entry, dependencies } = launch;
        let key = Key { queue: queue.raw() as usize, launch: facts.number };
        let in_order = queue.is_in_order();
        let (records, records_done) = records.unzip();
        let records = Mutex::new(records);
        let launch = Arc::new(InFlight {
            monitor,
            key,
            in_order,
            facts,
            kernel_done: done.clone(),
            records_done,
            dependencies,
            is_in_ledger: entry.is_some(),
            entry: Mutex::new(entry),
            records,
            reported: Once::new(),
        });
        locked(&self.pending).insert(key, launch.clone());
        // Without the callback, the launch is still reported when it is settled.
        let _ = launch.clone().last_event().when_done(move |status| launch.report(Progress::of(status)));
    }

    /// Reports every launch whose kernel has ended.
    pub fn settle(&self) {
        self.settle_where(|_| true);
        ScratchPool::trim_all();
    }

    /// As `settle`, but fit for a callback: waits for no records but those of the kernel `event`.
    pub fn settle_without_blocking(&self, event: cl_event) {
        self.settle_where(|launch| launch.kernel_done.raw() == event);
    }

    fn settle_where(&self, may_wait: impl Fn(&InFlight) -> bool) {
        self.idle.forget_ended();
        let after = |key: Key| {
            let pending = locked(&self.pending);
            pending.range((Bound::Excluded(key), Bound::Unbounded)).next().map(|(_, launch)| launch.clone())
        };
        let mut key = Key::default();
        while let Some(launch) = after(key) {
            key = launch.key;
            if launch.kernel_done.progress() != Progress::Pending {
                launch.settle(if may_wait(&launch) { PATIENCE } else { Duration::ZERO });
            } else if launch.in_order {
                // No later launch of this queue can have ended.
                key.launch = u64::MAX;
            }
        }
    }

    pub fn find(&self, kernel_done: cl_event) -> Option<Arc<InFlight>> {
        locked(&self.pending).values().rev().find(|launch| launch.kernel_done.raw() == kernel_done).cloned()
    }

    /// The unfinished launches that no ledger tells of.
    pub fn unlisted(&self) -> Vec<Arc<LaunchFacts>> {
        locked(&self.pending)
            .values()
            .filter(|launch| !launch.is_in_ledger)
            .map(|launch| launch.facts.clone())
            .collect()
    }
}

impl InFlight {
    /// Calls `then` with the kernel's final status, once its findings are out.
    pub fn when_reported(self: &Arc<Self>, then: impl FnOnce(cl_int) + Send + 'static) -> Result<(), CallError> {
        let ending = Arc::new(Ending { launch: self.clone(), status: OnceLock::new(), then: Mutex::new(Some(then)) });
        let of_kernel = ending.clone();
        self.kernel_done.when_done(move |status| _ = of_kernel.status.set(status))?;
        // Without this callback the findings come later, but the program's must still be called.
        let _ = self.last_event().when_done(move |status| ending.launch.report(Progress::of(status)));
        Ok(())
    }

    fn last_event(&self) -> &Event {
        self.records_done.as_ref().unwrap_or(&self.kernel_done)
    }

    fn settle(&self, patience: Duration) {
        let start = Instant::now();
        loop {
            match self.last_event().progress() {
                Progress::Pending if start.elapsed() >= patience => return,
                Progress::Pending => std::thread::yield_now(),
                ended => return self.report(ended),
            }
        }
    }

    /// A second caller returns only when the first has finished.
    fn report(&self, ended: Progress) {
        // This asks the driver, which must not happen while a second caller may be waiting below.
        let may_be_cancelled = self.dependencies.may_have_cancelled(self.monitor);
        // A panic would poison `reported`, and this launch would then stand in the way of all others.
        self.reported.call_once(|| guard_own("the report of a launch", || self.harvest(ended, may_be_cancelled)));
        let removed = locked(&LAUNCHES.pending).remove(&self.key);
        drop(removed);
    }

    fn harvest(&self, ended: Progress, may_be_cancelled: bool) {
        let mut records = locked(&self.records).take();
        if self.facts.kernel.prints_reports() {
            printing::end(self.monitor);
        }
        let mut is_whole = ended == Progress::Complete;
        let mut has_records = false;
        if let Some(readback) = &mut records {
            // SAFETY: `ended` is the final state of the records' event.
            let arrived = unsafe { readback.records(ended) };
            is_whole = arrived.as_ref().is_some_and(|arrived| arrived.are_all);
            has_records = arrived.is_some();
            if let Some(arrived) = arrived {
                self.facts.harvest(self.monitor, arrived.bytes, arrived.area);
            }
        }
        if !is_whole {
            self.note_failure(has_records, may_be_cancelled);
        }
        // The entry goes first, since it names a block that the next launch may get.
        drop(locked(&self.entry).take());
        drop(records);
    }

    fn note_failure(&self, has_records: bool, may_be_cancelled: bool) {
        let outcome = if has_records { "may have had faults that it did not report" } else { "never reported" };
        let message = format!("a launch of `{}` failed, and {outcome}", self.facts.kernel.name);
        if may_be_cancelled {
            self.monitor.warn(message);
        } else {
            self.monitor.note(Note::lapse(Cause::UnreportedLaunch, message));
        }
    }
}
