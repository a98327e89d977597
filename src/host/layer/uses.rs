//! The commands under way that were given SVM or USM pointers.
//!
//! `clMemBlockingFreeINTEL` waits for them, and must still do so when the memory is only held back.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use opencl_sys::*;

use super::{monitor, status};
use crate::host::cl::{Event, Progress, check};
use crate::host::locked;

/// A program that never waits has the ended commands forgotten at each multiple of this.
const TIDY_AT: usize = 1024;

static USES: Mutex<Vec<Use>> = Mutex::new(Vec::new());

struct Use {
    pointers: Vec<u64>,
    done: Arc<Event>,
}

/// Runs `enqueue`, which takes a place for its event, and fills the program's `event` as that would.
pub unsafe fn note(pointers: Vec<u64>, event: *mut cl_event, enqueue: impl FnOnce(*mut cl_event) -> cl_int) -> cl_int {
    if pointers.is_empty() || !monitor().holds_frees() {
        return enqueue(event);
    }
    let done = unsafe { Event::of(|done| check("the command", enqueue(done))) };
    status(done.map(|done| {
        if !event.is_null() {
            unsafe { event.write(done.clone().into_raw()) };
        }
        let count = {
            let mut uses = locked(&USES);
            uses.push(Use { pointers, done: done.into() });
            uses.len()
        };
        if count % TIDY_AT == 0 {
            forget_ended();
        }
    }))
}

pub fn wait_for(addresses: Range<u64>) {
    let is_inside = |found: &&Use| found.pointers.iter().any(|pointer| addresses.contains(pointer));
    let events: Vec<_> = locked(&USES).iter().filter(is_inside).map(|found| found.done.clone()).collect();
    events.iter().for_each(|done| done.wait());
}

/// The driver is asked, and the events are released, with no lock held.
pub fn forget_ended() {
    let mut ended: Vec<_> = locked(&USES).iter().map(|found| found.done.clone()).collect();
    ended.retain(|done| done.progress() != Progress::Pending);
    if !ended.is_empty() {
        ended.sort_unstable_by_key(|done| done.raw());
        locked(&USES).retain(|found| ended.binary_search_by_key(&found.done.raw(), |done| done.raw()).is_err());
    }
}
