//! Device memory for the bits in which kernels note what they have written.
//!
//! A kernel reaches the bits of any number of buffers through one argument, so those of a context
//! share one buffer. It lives for as long as any `Bits` in it do.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use range_alloc::RangeAllocator;

use super::per_context::PerContext;
use crate::monitor::{DeviceBits, DeviceFacts, Error, Monitor};
use crate::opencl::calls::{Buffer, Context, Event, Progress, Queue};
use crate::system::locked;

const ARENA_LIMIT: u64 = 256 << 20;
/// The share of a small device's memory that the arena may take.
const DEVICE_SHARE: u64 = 8;
const WORD_BYTES: u64 = 4;

static ARENAS: PerContext<Arena> = PerContext::new();

#[derive(Debug, thiserror::Error)]
#[error("`uninit` can follow {} MB of partly written memory at a time; use less, or fill it when it is made", limit >> 20)]
struct ArenaFull {
    limit: u64,
}

struct Arena {
    buffer: Buffer,
    space: Mutex<RangeAllocator<u64>>,
}

/// A region of the arena, in whole words of 32 bits.
pub struct Bits {
    arena: Arc<Arena>,
    region: Range<u64>,
    zeroed: Option<Event>,
}

impl Arena {
    fn of(monitor: &Monitor, context: &Context, device: &DeviceFacts) -> Result<Arc<Self>, Error> {
        if let Some(arena) = ARENAS.get(context) {
            return Ok(arena);
        }
        let size =
            ARENA_LIMIT.min(device.shadow_budget(&monitor.settings)).min(device.global_memory_bytes / DEVICE_SHARE);
        let buffer = context.unwritten_buffer(size as usize)?;
        Ok(ARENAS.insert(context, Arena { buffer, space: Mutex::new(RangeAllocator::new(0..size)) }))
    }
}

impl Bits {
    /// Gives at least `count` bits. It does not wait until they are `zeroed`, so a callback may call it.
    pub(super) fn new(
        monitor: &Monitor,
        context: &Context,
        device: &DeviceFacts,
        queue: &Queue,
        count: u64,
    ) -> Result<Self, Error> {
        let arena = Arena::of(monitor, context, device)?;
        let size = count.div_ceil(8).max(1).next_multiple_of(WORD_BYTES);
        let region = {
            let mut space = locked(&arena.space);
            let limit = space.initial_range().end * 8;
            space.allocate_range(size).map_err(|_| Error::Driver(ArenaFull { limit }.into()))?
        };
        let mut bits = Bits { arena, region, zeroed: None };
        bits.zeroed = Some(queue.zero(bits.buffer(), bits.region.start as usize..bits.region.end as usize, &[])?);
        queue.flush()?;
        Ok(bits)
    }

    pub fn of(bits: &dyn DeviceBits) -> &Self {
        (bits as &dyn Any).downcast_ref().expect("the memory of an OpenCL context gets no other API's bits")
    }

    /// The event that a launch must wait for before it uses the bits.
    pub fn zeroed(&self) -> Option<&Event> {
        self.zeroed.as_ref()
    }

    /// All bits of a context have the same buffer.
    pub fn buffer(&self) -> &Buffer {
        &self.arena.buffer
    }
}

impl DeviceBits for Bits {
    fn offset(&self) -> u64 {
        self.region.start
    }
}

impl Drop for Bits {
    fn drop(&mut self) {
        // A fill that is still to come would wipe out the bits of the region's next owner.
        if self.zeroed.as_ref().is_some_and(|zeroed| zeroed.progress() == Progress::Pending) {
            return;
        }
        locked(&self.arena.space).free_range(self.region.clone());
    }
}
