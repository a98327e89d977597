//! Takes a launch block to the device, and its records back.
//!
//! A CPU device shares the block with the host, so that a launch needs no second command. Any
//! other gets a buffer in its own memory, which is read after the kernel. So does the first launch
//! on a CPU: sharing pays only from the second, and tests on CPUs then take both ways.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::per_context::PerContext;
use crate::host::cl::{Buffer, CallError, Context, Device, Download, Event, Queue, SharedMemory, Value};
use crate::host::locked;

/// How much memory one context keeps for later launches.
const SPARE_BYTES: usize = 16 << 20;

/// Blocks are made many at a time, because PoCL searches all allocations at each launch.
const ALLOCATION_BYTES: usize = 512 << 10;

static POOLS: PerContext<Blocks> = PerContext::new();

pub struct Blocks {
    context: Context,
    are_shared: bool,
    was_used: AtomicBool,
    spare: Mutex<Vec<SharedMemory>>,
}

pub enum Block {
    Shared(Loan),
    OnDevice(Buffer),
}

/// Goes back to its `Blocks` when dropped.
pub struct Loan {
    memory: Option<SharedMemory>,
    lender: Arc<Blocks>,
}

/// A part of the block of a launch that is under way. Keep it until that has ended.
pub enum Records {
    Shared(Loan, Range<usize>),
    Downloaded(Download),
}

impl Blocks {
    pub fn new(context: &Context, device: Device) -> Arc<Self> {
        let shares = device.is_cpu() && device.has_fine_grained_svm();
        let fresh =
            || Blocks { context: context.clone(), are_shared: shares, was_used: false.into(), spare: Mutex::default() };
        if shares { POOLS.get(context).unwrap_or_else(|| POOLS.insert(context, fresh())) } else { fresh().into() }
    }

    pub fn filled(self: &Arc<Self>, bytes: &[u8]) -> Result<Block, CallError> {
        let shared = || {
            let spare = locked(&self.spare).pop();
            // This fails if another device of the context cannot share memory.
            let fresh = || {
                let size = bytes.len().next_power_of_two();
                let mut parts = SharedMemory::parts(&self.context, size, ALLOCATION_BYTES.div_ceil(size))?;
                let first = parts.pop();
                locked(&self.spare).extend(parts);
                first
            };
            spare.filter(|spare| spare.size() >= bytes.len()).or_else(fresh)
        };
        let shares = self.are_shared && self.was_used.swap(true, Ordering::Relaxed);
        let Some(mut memory) = shares.then(shared).flatten() else {
            return self.context.buffer(bytes).map(Block::OnDevice);
        };
        // SAFETY: no launch has the memory.
        let room = unsafe { memory.bytes_mut() };
        room[..bytes.len()].copy_from_slice(bytes);
        Ok(Block::Shared(Loan { memory: Some(memory), lender: self.clone() }))
    }
}

impl Block {
    pub fn as_argument(&self) -> Value {
        match self {
            Block::Shared(loan) => loan.memory().as_argument(),
            Block::OnDevice(buffer) => Value::Buffer(buffer.clone()),
        }
    }

    /// Also gives the event after which the records are there.
    pub fn read_after(self, queue: &Queue, kernel: &Event, range: Range<usize>) -> Result<(Records, Event), CallError> {
        Ok(match self {
            Block::Shared(loan) => (Records::Shared(loan, range), kernel.clone()),
            Block::OnDevice(buffer) => {
                let (download, done) = Download::start(queue, &buffer, range, kernel)?;
                (Records::Downloaded(download), done)
            }
        })
    }
}

impl Records {
    /// # Safety
    /// Their event must be complete.
    pub unsafe fn bytes(&self) -> &[u8] {
        match self {
            Records::Shared(loan, range) => &(unsafe { loan.memory().bytes() })[range.clone()],
            Records::Downloaded(download) => unsafe { download.bytes() },
        }
    }
}

impl Loan {
    fn memory(&self) -> &SharedMemory {
        self.memory.as_ref().expect("only `drop` takes it")
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut spare = locked(&self.lender.spare);
        let has_room = |memory: &mut SharedMemory| spare.len() * memory.size() < SPARE_BYTES;
        let kept = self.memory.take_if(has_room);
        spare.extend(kept);
    }
}
