//! The commands under way that may use USM.
//!
//! `clMemBlockingFreeINTEL` waits for them, and must still do so when the memory is only held back.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use opencl_sys::*;

use super::start::monitor;
use crate::opencl::calls::{Event, NewEvent, Progress, query_one};
use crate::opencl::checked::{UsedMemory, UsmKind};
use crate::system::locked;

/// A program that never waits has the ended commands forgotten at each multiple of this.
const TIDY_AT: usize = 1024;

static USES: Mutex<Vec<Arc<Use>>> = Mutex::new(Vec::new());
static HAS_USM: AtomicBool = AtomicBool::new(false);

struct Use {
    memory: UsedMemory,
    done: Event,
}

/// Call this when the program has allocated USM. Until then, no command needs an event for our sake.
pub fn start() {
    HAS_USM.store(monitor().holds_frees(), Ordering::Relaxed);
}

/// Runs `enqueue`, which takes a place for its event, and fills the program's `event` as that would.
///
/// # Safety
/// `event` must be null or writable, and on success `enqueue` must have filled any place that it is given.
pub unsafe fn note(memory: &UsedMemory, event: *mut cl_event, enqueue: impl FnOnce(*mut cl_event) -> cl_int) -> cl_int {
    if (memory.pointers.is_empty() && memory.all_of.is_empty()) || !HAS_USM.load(Ordering::Relaxed) {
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

/// Waits for the commands that may use an allocation.
pub fn wait_for(context: cl_context, addresses: Range<u64>, kind: UsmKind) {
    let may_use = |found: &&Arc<Use>| {
        let UsedMemory { pointers, all_of } = &found.memory;
        all_of.contains(&kind) || pointers.iter().any(|pointer| addresses.contains(pointer))
    };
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
