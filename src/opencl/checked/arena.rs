//! Device memory for the bits in which kernels note what they have written.
//!
//! A kernel reaches the bits of any number of buffers through one argument, so those of a context
//! share one buffer. It lives for as long as any `Bits` in it do.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use range_alloc::RangeAllocator;

use super::CheckedProgram;
use super::per_context::PerContext;
use crate::host::cl::{Buffer, Context, Device, Event, Progress};
use crate::host::{Error, locked};

const ARENA_LIMIT: u64 = 256 << 20;
/// The share of a small device's memory that the arena may take.
const DEVICE_SHARE: u64 = 8;
const WORD_BYTES: u64 = 4;

static ARENAS: PerContext<Arena> = PerContext::new();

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
    fn of(context: &Context, device: Device) -> Result<Arc<Self>, Error> {
        if let Some(arena) = ARENAS.get(context) {
            return Ok(arena);
        }
        let size = ARENA_LIMIT.min(device.largest_buffer()).min(device.global_memory() / DEVICE_SHARE);
        let buffer = context.unwritten_buffer(size as usize)?;
        Ok(ARENAS.insert(context, Arena { buffer, space: Mutex::new(RangeAllocator::new(0..size)) }))
    }
}

impl Bits {
    /// Gives at least `count` bits. It does not wait until they are `zeroed`, so a callback may call it.
    pub(super) fn new(program: &CheckedProgram, count: u64) -> Result<Self, Error> {
        let queue = program.own_queue()?;
        let arena = Arena::of(&program.context, program.device)?;
        let size = count.div_ceil(8).max(1).next_multiple_of(WORD_BYTES);
        let region = {
            let mut space = locked(&arena.space);
            let limit = space.initial_range().end * 8;
            space.allocate_range(size).map_err(|_| Error::ArenaFull { limit })?
        };
        let mut bits = Bits { arena, region, zeroed: None };
        bits.zeroed = Some(queue.zero(bits.buffer(), bits.region.start as usize..bits.region.end as usize, &[])?);
        queue.flush()?;
        Ok(bits)
    }

    /// What a launch that uses them must wait for.
    pub fn zeroed(&self) -> Option<&Event> {
        self.zeroed.as_ref()
    }

    /// The same for all bits of a context.
    pub fn buffer(&self) -> &Buffer {
        &self.arena.buffer
    }

    /// In bytes.
    pub fn offset(&self) -> u64 {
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
