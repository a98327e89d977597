//! The commands under way that may use SVM or USM.
//!
//! `clMemBlockingFreeINTEL` waits for them, and must still do so when the memory is only held back.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use opencl_sys::*;

use super::start::monitor;
use crate::opencl::calls::{Event, NewEvent, Progress, query_one};
use crate::opencl::checked::{UsedMemory, UsmKind};
use crate::system::locked;

/// A program that never waits has the ended commands forgotten at each multiple of this.
const TIDY_AT: usize = 1024;

static USES: Mutex<Vec<Use>> = Mutex::new(Vec::new());

struct Use {
    memory: UsedMemory,
    done: Arc<Event>,
}

/// Runs `enqueue`, which takes a place for its event, and fills the program's `event` as that would.
///
/// # Safety
/// `event` must be null or writable, and on success `enqueue` must have filled any place that it is given.
pub unsafe fn note(memory: UsedMemory, event: *mut cl_event, enqueue: impl FnOnce(*mut cl_event) -> cl_int) -> cl_int {
    if (memory.pointers.is_empty() && memory.all_of.is_empty()) || !monitor().holds_frees() {
        return enqueue(event);
    }
    // SAFETY: the caller promises that `event` is null or writable.
    let new_event = unsafe { NewEvent::new(event) };
    // SAFETY: the caller promises that a command which succeeds fills the place for its event.
    let done = match unsafe { new_event.receive("the command", enqueue) } {
        Ok(done) => Arc::new(done.clone()),
        Err(error) => return error.status,
    };
    let count = {
        let mut uses = locked(&USES);
        uses.push(Use { memory, done });
        uses.len()
    };
    if count % TIDY_AT == 0 {
        forget_ended();
    }
    CL_SUCCESS
}

pub fn through<const N: usize>(pointers: [*mut std::ffi::c_void; N]) -> UsedMemory {
    UsedMemory { pointers: pointers.map(|pointer| pointer as u64).into(), ..UsedMemory::default() }
}

/// Waits for the commands that may use an allocation.
pub fn wait_for(context: cl_context, addresses: Range<u64>, kind: UsmKind) {
    let may_use = |Use { memory, .. }: &&Use| {
        memory.all_of.contains(&kind) || memory.pointers.iter().any(|pointer| addresses.contains(pointer))
    };
    let events: Vec<_> = locked(&USES).iter().filter(may_use).map(|found| found.done.clone()).collect();
    // SAFETY: `events` keeps the event alive, and the answer is a handle.
    let owner = |done: &Event| unsafe { query_one!(clGetEventInfo(done.raw(), CL_EVENT_CONTEXT)) }.ok();
    for done in events.iter().filter(|done| owner(done) == Some(context)) {
        done.wait();
    }
}

/// The driver is asked, and the events are released, with no lock held.
pub fn forget_ended() {
    let mut ended: Vec<_> = locked(&USES).iter().map(|found| found.done.clone()).collect();
    ended.retain(|done| done.progress() != Progress::Pending);
    if !ended.is_empty() {
        ended.sort_by_cached_key(|done| done.raw() as usize);
        locked(&USES).retain(|found| ended.binary_search_by_key(&found.done.raw(), |done| done.raw()).is_err());
    }
}
