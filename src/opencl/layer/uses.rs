//! The commands under way that may use SVM or USM, with their events.
//!
//! `clMemBlockingFreeINTEL` waits for them, and must still do so when the memory is only held back. For the other frees
//! the driver is asked about them, where the order of commands does not decide.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use opencl_sys::*;

use super::start::monitor;
use crate::opencl::calls::{Event, NewEvent, Progress, query_one};
use crate::opencl::checked::{UsedMemory, UsmKind};
use crate::system::locked;

/// A program that never waits has the ended commands forgotten at each multiple of this.
const TIDY_AT: usize = 1024;
/// A driver may mark an event complete a moment after the program has seen that it is.
const STATUS_DELAY: Duration = Duration::from_millis(10);

static USES: Mutex<Vec<Arc<Use>>> = Mutex::new(Vec::new());

struct Use {
    memory: UsedMemory,
    done: Event,
}

impl Use {
    fn points_into(&self, addresses: &Range<u64>) -> bool {
        self.memory.pointers.iter().any(|pointer| addresses.contains(pointer))
    }
}

/// Runs `enqueue`, which takes a place for its event, and fills the program's `event` as that would.
///
/// # Safety
/// `event` must be null or writable, and on success `enqueue` must have filled any place that it is given.
pub unsafe fn note(memory: &UsedMemory, event: *mut cl_event, enqueue: impl FnOnce(*mut cl_event) -> cl_int) -> cl_int {
    if (memory.pointers.is_empty() && memory.all_of.is_empty()) || !monitor().holds_frees() {
        return enqueue(event);
    }
    // SAFETY: the caller promises that `event` is null or writable.
    let new_event = unsafe { NewEvent::new(event) };
    // SAFETY: the caller promises that a command which succeeds fills the place for its event.
    let done = match unsafe { new_event.receive("the command", enqueue) } {
        Ok(done) => done.clone(),
        Err(error) => return error.status,
    };
    let new = Arc::new(Use { memory: memory.clone(), done });
    let count = {
        let mut uses = locked(&USES);
        uses.push(new);
        uses.len()
    };
    if count % TIDY_AT == 0 {
        forget_ended();
    }
    CL_SUCCESS
}

/// Whether a command that was given a pointer into an allocation has yet to end. This takes a moment to say yes.
pub fn is_any_under_way(addresses: Range<u64>) -> bool {
    let uses: Vec<_> = locked(&USES).iter().filter(|found| found.points_into(&addresses)).cloned().collect();
    let start = Instant::now();
    while uses.iter().any(|found| found.done.progress() == Progress::Pending) {
        if start.elapsed() > STATUS_DELAY {
            return true;
        }
        std::thread::sleep(STATUS_DELAY / 10);
    }
    false
}

/// Waits for the commands that may use an allocation.
pub fn wait_for(context: cl_context, addresses: Range<u64>, kind: UsmKind) {
    let may_use = |found: &&Arc<Use>| found.memory.all_of.contains(&kind) || found.points_into(&addresses);
    let uses: Vec<_> = locked(&USES).iter().filter(may_use).cloned().collect();
    // SAFETY: `uses` keeps the event alive, and the answer is a handle.
    let owner = |done: &Event| unsafe { query_one!(clGetEventInfo(done.raw(), CL_EVENT_CONTEXT)) }.ok();
    for found in uses.iter().filter(|found| owner(&found.done) == Some(context)) {
        found.done.wait();
    }
}

/// The driver is asked, and the events are released, with no lock held.
pub fn forget_ended() {
    let mut ended = locked(&USES).clone();
    ended.retain(|found| found.done.progress() != Progress::Pending);
    if !ended.is_empty() {
        ended.sort_by_cached_key(|found| Arc::as_ptr(found) as usize);
        locked(&USES).retain(|found| ended.binary_search_by_key(&Arc::as_ptr(found), Arc::as_ptr).is_err());
    }
}
