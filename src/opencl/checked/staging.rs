//! Launch blocks for a device with memory of its own. Each is a buffer there, with pinned host memory on both sides.
//!
//! All serve launch after launch, since a GPU's driver takes longer to make a buffer than to run a short kernel. A
//! launch that finds its bytes on the device already costs only the copy back.
//!
//! Where kernels can reach the memory that it comes back to, that is the block's mirror: each record goes there too as soon as it is made.
//! That is all that is left of a launch which the GPU ends, because no buffer of its context can be read afterwards.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::per_context::PerContext;
use crate::abi::launch_block::{LaunchBlock, RecordArea};
use crate::opencl::calls::{Buffer, CallError, Context, Device, Event, PinnedMemory, Progress, Queue, is_in_callback};
use crate::system::locked;
use crate::target::Quirk;

/// How much memory one context keeps for later launches, on the host and again on the device.
const SPARE_BYTES: usize = 16 << 20;
/// Pinning is slow, so blocks are made many at a time.
const ALLOCATION_BYTES: usize = 512 << 10;
/// So many of the latest blocks are searched for one that has the right bytes.
const SEARCHED: usize = 16;
/// A block up to this size comes back whole, which shows whether it can serve again as it is.
const MOST_COMPARED_BYTES: usize = 32 << 10;

static POOLS: PerContext<Staging> = PerContext::new();

pub struct Staging {
    context: Context,
    device: Device,
    has_mirrors: bool,
    /// The one that was used last comes last.
    spare: Mutex<VecDeque<Block>>,
}

struct Block {
    outgoing: PinnedMemory,
    incoming: PinnedMemory,
    /// It is made when the block is first used.
    buffer: Option<Buffer>,
    /// So many bytes of `incoming` are known to be those of the buffer.
    equal_bytes: usize,
}

/// A block that one launch has. It goes back to its `Staging` when it is dropped.
pub struct StagedBlock {
    block: Option<Block>,
    lender: Arc<Staging>,
    buffer: Buffer,
    upload: Option<Event>,
    /// How many bytes come back.
    size: usize,
    area: RecordArea,
}

/// What has come back of a launch block.
pub struct Records<'a> {
    pub bytes: &'a [u8],
    pub area: RecordArea,
    /// Whether the launch ran to its end. Otherwise it may have had further faults.
    pub are_all: bool,
}

impl Block {
    fn size(&self) -> usize {
        self.incoming.size()
    }

    fn holds(&self, bytes: &[u8]) -> bool {
        // SAFETY: this is asked only of spare blocks, which no command uses.
        LaunchBlock::is_same_but_for_mirror(unsafe { &self.incoming.bytes()[..self.equal_bytes] }, bytes)
    }
}

impl Staging {
    pub fn of(context: &Context, device: Device) -> Arc<Self> {
        POOLS.get(context).unwrap_or_else(|| {
            let has_mirrors = device.quirks().has(Quirk::MirroredRecords);
            POOLS.insert(context, Self { context: context.clone(), device, has_mirrors, spare: Mutex::default() })
        })
    }

    /// Sends a block to the device. `None` if there is no pinned memory for it.
    pub fn filled(
        self: &Arc<Self>,
        queue: &Queue,
        bytes: &[u8],
        area: RecordArea,
    ) -> Result<Option<StagedBlock>, CallError> {
        let Some(mut block) = self.take(bytes) else { return Ok(None) };
        let buffer = match &block.buffer {
            Some(buffer) => buffer.clone(),
            None => block.buffer.insert(self.context.unwritten_buffer(block.size())?).clone(),
        };
        let is_there = block.holds(bytes);
        let mirror = block.incoming.address();
        // SAFETY: no command uses a spare block.
        let (outgoing, incoming) = unsafe { (block.outgoing.bytes_mut(), block.incoming.bytes_mut()) };
        if !is_there {
            outgoing[..bytes.len()].copy_from_slice(bytes);
            incoming[..bytes.len()].copy_from_slice(bytes);
            if self.has_mirrors {
                LaunchBlock::set_mirror(outgoing, mirror);
            }
        }
        LaunchBlock::await_arrival(incoming);
        block.equal_bytes = 0;
        // SAFETY: `StagedBlock` keeps the memory until the upload has ended.
        let upload = if is_there { None } else { Some(unsafe { block.outgoing.upload(queue, &buffer, bytes.len()) }?) };
        let size = if bytes.len() <= MOST_COMPARED_BYTES { bytes.len() } else { area.length };
        Ok(Some(StagedBlock { block: Some(block), lender: self.clone(), buffer, upload, size, area }))
    }

    fn take(&self, bytes: &[u8]) -> Option<Block> {
        let mut spare = locked(&self.spare);
        let alike = (0..spare.len()).rev().take(SEARCHED).find(|&index| spare[index].holds(bytes));
        let found = spare.remove(alike.unwrap_or(0));
        drop(spare);
        if let Some(block) = found.filter(|block| block.size() >= bytes.len()) {
            return Some(block);
        }
        if is_in_callback() {
            return None;
        }
        let size = bytes.len().next_power_of_two();
        let parts = PinnedMemory::parts(&self.context, self.device, size, 2 * ALLOCATION_BYTES.div_ceil(size)).ok()?;
        let mut parts = parts.into_iter();
        let mut blocks = std::iter::from_fn(|| {
            Some(Block { outgoing: parts.next()?, incoming: parts.next()?, buffer: None, equal_bytes: 0 })
        });
        let first = blocks.next();
        let mut spare = locked(&self.spare);
        for block in blocks {
            spare.push_front(block);
        }
        first
    }

    fn keep(&self, block: Block) {
        let mut spare = locked(&self.spare);
        let size = block.size();
        spare.push_back(block);
        // Dropping one calls the driver, which must not happen under the lock.
        let oldest = if spare.len() * size > SPARE_BYTES { spare.pop_front() } else { None };
        drop(spare);
        drop(oldest);
    }
}

impl StagedBlock {
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// The event that the kernel must wait for.
    pub fn upload(&self) -> Option<&Event> {
        self.upload.as_ref()
    }

    /// Returns the event after which all records are there that ever will be.
    pub fn read_after(&self, queue: &Queue, kernel: &Event) -> Event {
        let block = self.block.as_ref().expect("only `drop` takes it");
        // SAFETY: a launch keeps its block until the event that this returns has ended.
        let download = unsafe { block.incoming.download(queue, &self.buffer, self.size, kernel) };
        // The driver refuses it if the GPU has ended the launch already.
        download.unwrap_or_else(|_| kernel.clone())
    }

    /// All records, or as many as have reached the mirror. `None` if none can have arrived.
    ///
    /// # Safety
    /// The event from `read_after` must have ended.
    pub unsafe fn records(&mut self) -> Option<Records<'_>> {
        let block = self.block.as_mut()?;
        // SAFETY: the caller promises that the commands which write the memory have ended.
        let bytes = unsafe { &block.incoming.bytes()[..self.area.length] };
        let are_all = LaunchBlock::has_arrived(bytes);
        if are_all {
            block.equal_bytes = self.size;
        }
        (are_all || self.lender.has_mirrors).then_some(Records { bytes, area: self.area, are_all })
    }
}

impl Drop for StagedBlock {
    fn drop(&mut self) {
        let Some(block) = self.block.take() else { return };
        // After a panic nobody follows the launch any more, and its commands may still be using the memory.
        if std::thread::panicking() {
            return std::mem::forget(block);
        }
        match &self.upload {
            // The driver has refused the kernel.
            Some(upload) if block.equal_bytes == 0 && upload.progress() == Progress::Pending => {
                let lender = self.lender.clone();
                let _ = upload.when_done(move |_| lender.keep(block));
            }
            _ => self.lender.keep(block),
        }
    }
}
