//! Lends scratch buffers to launches. Launches that run one after another share one, however many are queued.
//!
//! Sharing must never make a launch wait for one that it might otherwise have overtaken for good: the program may hold
//! that one back until this one has ended.

use std::sync::{Arc, Mutex};

use super::per_context::PerContext;
use crate::monitor::ScratchSize;
use crate::opencl::calls::{Buffer, CallError, Context, Device, Event, Progress, Queue};
use crate::system::locked;

/// So many launches of an out-of-order queue can run side by side. Further ones wait for a buffer.
const SIDE_BY_SIDE: usize = 4;
/// The share of the largest buffer that idle buffers may keep from the program, and their number.
const IDLE_SHARE: u64 = 16;
const MOST_IDLE: usize = 8;
/// Smaller buffers are no cheaper, and this size serves most launches that need little.
const LEAST_BYTES: u64 = 64 << 10;

static POOLS: PerContext<ScratchPool> = PerContext::new();

pub struct ScratchPool {
    context: Context,
    most_idle_bytes: u64,
    /// The buffers that no thread is about to launch with. The one that was used last comes last.
    buffers: Mutex<Vec<Pooled>>,
}

struct Pooled {
    buffer: Buffer,
    size: u64,
    /// `None` once it is known to have ended.
    last_use: Option<LastUse>,
}

struct LastUse {
    queue: usize,
    done: Event,
    /// The launch's wait list, if an event that the program has yet to set may hold it back.
    held_by: Option<Vec<Event>>,
}

/// A launch's place among the program's commands.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub queue: &'a Queue,
    pub after: &'a [Event],
    pub may_be_held_back: bool,
}

/// A buffer that one launch has to itself. If that is not enqueued after all, the buffer is released.
pub struct Scratch {
    pooled: Pooled,
    /// The events after which the launch may use it.
    pub ready: Vec<Event>,
}

impl LastUse {
    /// Whether nothing can hold this launch back that does not hold back a later one of its queue too.
    fn can_precede(&self, turn: Turn<'_>) -> bool {
        let is_awaited = |event: &Event| turn.after.iter().any(|awaited| awaited.raw() == event.raw());
        self.held_by.as_ref().is_none_or(|events| is_awaited(&self.done) || events.iter().all(is_awaited))
    }
}

impl Pooled {
    fn is_busy_in(&self, queue: &Queue) -> bool {
        self.last_use.as_ref().is_some_and(|last| last.queue == queue.raw() as usize)
    }
}

impl ScratchPool {
    pub fn of(context: &Context, device: Device) -> Arc<Self> {
        POOLS.get(context).unwrap_or_else(|| {
            let most_idle_bytes = device.largest_buffer() / IDLE_SHARE;
            POOLS.insert(context, Self { context: context.clone(), most_idle_bytes, buffers: Mutex::default() })
        })
    }

    /// Gives back to the devices what the launches that have ended no longer need.
    pub fn trim_all() {
        for pool in POOLS.all() {
            pool.trim();
        }
    }

    /// Finds a buffer, and enqueues its clearing. It makes none that is larger than `most_bytes` without need.
    pub fn lend(&self, turn: Turn<'_>, size: ScratchSize, most_bytes: u64) -> Result<Scratch, CallError> {
        let is_in_order = turn.queue.is_in_order();
        let mut found = self.take(|buffers| choose(buffers, turn, size.bytes, is_in_order));
        if found.is_none() {
            self.trim();
            found = self.take(|buffers| choose(buffers, turn, size.bytes, is_in_order));
        }
        let pooled = match found {
            Some(pooled) if pooled.size >= size.bytes => pooled,
            // A buffer at least doubles, so that launches of growing sizes do not each get a new one.
            outgrown => {
                let roomy = outgrown.map_or(LEAST_BYTES, |outgrown| 2 * outgrown.size);
                let size = roomy.min(most_bytes).max(size.bytes).max(1);
                Pooled { buffer: self.context.unwritten_buffer(size as usize)?, size, last_use: None }
            }
        };
        let mut ready = Vec::new();
        if !is_in_order && let Some(last) = &pooled.last_use {
            ready.push(last.done.clone());
        }
        if size.zeroed_bytes > 0 {
            // The fill waits as the launch does, so that a driver need not find the memory any sooner.
            ready.extend_from_slice(turn.after);
            ready = vec![turn.queue.zero(&pooled.buffer, 0..size.zeroed_bytes as usize, &ready)?];
        }
        Ok(Scratch { pooled, ready })
    }

    /// Call this when the launch has been enqueued.
    pub fn give_back(&self, scratch: Scratch, turn: Turn<'_>, done: &Event) {
        let held_by = turn.may_be_held_back.then(|| turn.after.to_vec());
        let last_use = Some(LastUse { queue: turn.queue.raw() as usize, done: done.clone(), held_by });
        let Pooled { buffer, size, .. } = scratch.pooled;
        locked(&self.buffers).push(Pooled { buffer, size, last_use });
    }

    fn take(&self, choose: impl FnOnce(&[Pooled]) -> Option<usize>) -> Option<Pooled> {
        let mut buffers = locked(&self.buffers);
        choose(&buffers).map(|index| buffers.remove(index))
    }

    fn trim(&self) {
        // The driver must not be called under the lock.
        let all = std::mem::take(&mut *locked(&self.buffers));
        let mut kept = Vec::new();
        let mut idle = 0;
        let mut idle_bytes = 0;
        for mut pooled in all.into_iter().rev() {
            match pooled.last_use.as_ref().map_or(Progress::Complete, |last| last.done.progress()) {
                Progress::Pending => kept.push(pooled),
                Progress::Complete if idle < MOST_IDLE && idle_bytes + pooled.size <= self.most_idle_bytes => {
                    idle += 1;
                    idle_bytes += pooled.size;
                    pooled.last_use = None;
                    kept.push(pooled);
                }
                // A driver may fail whatever uses the memory of a failed command next.
                Progress::Complete | Progress::Failed => {}
            }
        }
        locked(&self.buffers).splice(..0, kept.into_iter().rev());
    }
}

/// The buffer that a launch should take, or take the place of if it is too small.
fn choose(buffers: &[Pooled], turn: Turn<'_>, bytes: u64, is_in_order: bool) -> Option<usize> {
    let in_queue = || (0..buffers.len()).filter(|&index| buffers[index].is_busy_in(turn.queue));
    if is_in_order && let Some(index) = in_queue().next_back() {
        return Some(index);
    }
    if let Some(index) = buffers.iter().rposition(|pooled| pooled.last_use.is_none() && pooled.size >= bytes) {
        return Some(index);
    }
    let can_precede = |&index: &usize| buffers[index].last_use.as_ref().is_some_and(|last| last.can_precede(turn));
    if in_queue().count() < SIDE_BY_SIDE { None } else { in_queue().find(can_precede) }
}

impl Scratch {
    pub fn buffer(&self) -> &Buffer {
        &self.pooled.buffer
    }
}
