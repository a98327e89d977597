//! Takes a launch block to the device, and its records back.
//!
//! A CPU device shares the block with the host, so that a launch needs no second command. That memory lies in a file of
//! the ledger's, and so outlives the process. Any other device gets a buffer, which is read after the kernel: a GPU one
//! from `staging.rs` if that has one, and otherwise a new one.

use std::sync::{Arc, Mutex};

use super::per_context::PerContext;
use super::staging::{Records, StagedBlock, Staging};
use crate::abi::launch_block::{LaunchBlock, RecordArea};
use crate::monitor::{Ledger, Trace};
use crate::opencl::calls::{Buffer, CallError, Context, Device, Download, Event, Progress, Queue, SharedMemory, Value};
use crate::system::{locked, mapping};

/// How much memory one context keeps for later launches.
const SPARE_BYTES: usize = 16 << 20;

/// Blocks are made many at a time, because PoCL searches all allocations at each launch.
const ALLOCATION_BYTES: usize = 512 << 10;

static POOLS: PerContext<Blocks> = PerContext::new();

pub struct Blocks {
    context: Context,
    are_shared: bool,
    staging: Option<Arc<Staging>>,
    spare: Mutex<Vec<SharedBlock>>,
}

struct SharedBlock {
    memory: SharedMemory,
    /// The number of its file in the ledger, and its offset in that.
    place: Option<(u64, u64)>,
    generation: u64,
}

pub struct DeviceBlock {
    memory: Memory,
    area: RecordArea,
}

enum Memory {
    Shared(Loan),
    Staged(StagedBlock),
    OnDevice(Buffer),
}

/// A shared block that goes back to its `Blocks` when it is dropped.
pub struct Loan {
    block: Option<SharedBlock>,
    lender: Arc<Blocks>,
}

/// A part of the block of a launch that is under way. Keep it until that has ended.
pub enum Readback {
    Shared(Loan, RecordArea),
    Staged(StagedBlock),
    Downloaded(Download, RecordArea),
}

impl Blocks {
    pub fn new(context: &Context, device: Device) -> Arc<Self> {
        let shares = device.is_cpu() && device.has_fine_grained_svm();
        let staging = (!device.is_cpu()).then(|| Staging::of(context, device));
        let fresh = || Blocks { context: context.clone(), are_shared: shares, staging, spare: Mutex::default() };
        if shares { POOLS.get(context).unwrap_or_else(|| POOLS.insert(context, fresh())) } else { fresh().into() }
    }

    /// Whether the device's kernels run in this process, on its memory.
    pub fn are_shared(&self) -> bool {
        self.are_shared
    }

    pub fn filled(
        self: &Arc<Self>,
        ledger: &Ledger,
        queue: &Queue,
        bytes: &[u8],
        area: RecordArea,
    ) -> Result<DeviceBlock, CallError> {
        if let Some(staging) = &self.staging
            && let Some(block) = staging.filled(queue, bytes, area)?
        {
            return Ok(DeviceBlock { memory: Memory::Staged(block), area });
        }
        let Some(mut block) = self.shared_block(ledger, bytes.len()) else {
            return Ok(DeviceBlock { memory: Memory::OnDevice(self.context.buffer(bytes)?), area });
        };
        // SAFETY: no launch has the memory.
        let room = unsafe { block.memory.bytes_mut() };
        room[..bytes.len()].copy_from_slice(bytes);
        Ok(DeviceBlock { memory: Memory::Shared(Loan { block: Some(block), lender: self.clone() }), area })
    }

    /// This fails if another device of the context cannot share memory.
    fn shared_block(&self, ledger: &Ledger, size: usize) -> Option<SharedBlock> {
        if !self.are_shared {
            return None;
        }
        let generation = mapping::generation();
        let spare = locked(&self.spare).pop();
        if let Some(block) = spare.filter(|block| block.memory.size() >= size && block.generation == generation) {
            return Some(block);
        }
        let size = size.next_power_of_two();
        let (file, path) = ledger.name_file().unzip();
        let parts = SharedMemory::parts(&self.context, size, ALLOCATION_BYTES.div_ceil(size), path)?;
        let mut blocks = parts.into_iter().enumerate().map(|(index, memory)| {
            let place = file.map(|file| (file, (index * size) as u64));
            SharedBlock { memory, place, generation }
        });
        let first = blocks.next();
        locked(&self.spare).extend(blocks);
        first
    }
}

impl DeviceBlock {
    pub fn as_argument(&self) -> Value<'_> {
        match &self.memory {
            Memory::Shared(loan) => loan.block().memory.as_argument(),
            Memory::Staged(block) => Value::Buffer(block.buffer()),
            Memory::OnDevice(buffer) => Value::Buffer(buffer),
        }
    }

    /// The event after which the block is on the device, if it is not yet.
    pub fn upload(&self) -> Option<&Event> {
        match &self.memory {
            Memory::Staged(block) => block.upload(),
            Memory::Shared(_) | Memory::OnDevice(_) => None,
        }
    }

    pub fn trace(&self) -> Trace {
        match &self.memory {
            Memory::Shared(Loan { block: Some(SharedBlock { place: Some((file, offset)), .. }), .. }) => {
                Trace::Block { file: *file, offset: *offset, area: self.area }
            }
            _ => Trace::Lost,
        }
    }

    /// Also gives the event after which the records are there.
    pub fn read_after(self, queue: &Queue, kernel: &Event) -> Result<(Readback, Event), CallError> {
        Ok(match self.memory {
            Memory::Shared(loan) => (Readback::Shared(loan, self.area), kernel.clone()),
            Memory::Staged(block) => {
                let done = block.read_after(queue, kernel);
                (Readback::Staged(block), done)
            }
            Memory::OnDevice(buffer) => {
                let mut room = vec![0; self.area.length];
                LaunchBlock::await_arrival(&mut room);
                let (download, done) = Download::start(queue, &buffer, room, kernel)?;
                (Readback::Downloaded(download, self.area), done)
            }
        })
    }
}

impl Readback {
    /// `None` if they did not arrive. A copy is judged by its bytes: NVIDIA's driver calls back with success for the
    /// commands of a context that a kernel has spoiled, and afterwards fails the queries of those that had succeeded.
    ///
    /// # Safety
    /// Their event must have `ended` so.
    pub unsafe fn records(&mut self, ended: Progress) -> Option<Records<'_>> {
        match (self, ended) {
            (Readback::Shared(loan, area), _) => {
                // SAFETY: the event is the kernel's, and the caller promises that it has ended.
                let bytes = unsafe { loan.block().memory.bytes() };
                Some(Records { bytes: &bytes[..area.length], area: *area, are_all: ended == Progress::Complete })
            }
            // SAFETY: the caller's promise is the one that this needs.
            (Readback::Staged(block), _) => unsafe { block.records() },
            (Readback::Downloaded(download, area), Progress::Complete) => {
                // SAFETY: the event is the download's, and the caller promises that it is complete.
                let bytes = unsafe { download.bytes() };
                LaunchBlock::has_arrived(bytes).then_some(Records { bytes, area: *area, are_all: true })
            }
            (Readback::Downloaded(..), _) => None,
        }
    }
}

impl Loan {
    fn block(&self) -> &SharedBlock {
        self.block.as_ref().expect("only `drop` takes it")
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // After a panic nobody follows the launch any more, and its kernel may still be using the memory.
        if std::thread::panicking() {
            std::mem::forget(self.block.take());
        }
        let mut spare = locked(&self.lender.spare);
        if let Some(block) = self.block.take_if(|block| spare.len() * block.memory.size() < SPARE_BYTES) {
            spare.push(block);
        }
    }
}
