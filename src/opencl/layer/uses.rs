//! The commands under way that may use SVM or USM.
//!
//! `clMemBlockingFreeINTEL` waits for them, and must still do so when the memory is only held back.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use opencl_sys::*;

use super::{monitor, status};
use crate::host::checked::{Reach, UsmKind};
use crate::host::cl::{Event, Progress, check, query_one};
use crate::host::locked;

/// A program that never waits has the ended commands forgotten at each multiple of this.
const TIDY_AT: usize = 1024;

static USES: Mutex<Vec<Use>> = Mutex::new(Vec::new());

struct Use {
    reach: Reach,
    done: Arc<Event>,
}

/// Runs `enqueue`, which takes a place for its event, and fills the program's `event` as that would.
pub unsafe fn note(reach: Reach, event: *mut cl_event, enqueue: impl FnOnce(*mut cl_event) -> cl_int) -> cl_int {
    if (reach.pointers.is_empty() && reach.all_of.is_empty()) || !monitor().holds_frees() {
        return enqueue(event);
    }
    let done = unsafe { Event::of(|done| check("the command", enqueue(done))) };
    status(done.map(|done| {
        if !event.is_null() {
            unsafe { event.write(done.clone().into_raw()) };
        }
        let count = {
            let mut uses = locked(&USES);
            uses.push(Use { reach, done: done.into() });
            uses.len()
        };
        if count % TIDY_AT == 0 {
            forget_ended();
        }
    }))
}

pub fn through<const N: usize>(pointers: [*mut std::ffi::c_void; N]) -> Reach {
    Reach { pointers: pointers.map(|pointer| pointer as u64).into(), ..Reach::default() }
}

/// Waits for the commands that may use an allocation.
pub fn wait_for(context: cl_context, addresses: Range<u64>, kind: UsmKind) {
    let may_use = |Use { reach, .. }: &&Use| {
        reach.all_of.contains(&kind) || reach.pointers.iter().any(|pointer| addresses.contains(pointer))
    };
    let events: Vec<_> = locked(&USES).iter().filter(may_use).map(|found| found.done.clone()).collect();
    // SAFETY: `events` keeps the event alive, and the answer is a handle.
    let owner = |done: &Event| unsafe { query_one!(clGetEventInfo(done.raw(), CL_EVENT_CONTEXT)) }.ok();
    events.iter().filter(|done| owner(done) == Some(context)).for_each(|done| done.wait());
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
