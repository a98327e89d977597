//! A command as plain data: who has enqueued it, and what it may touch.

use std::ops::Range;
use std::sync::{Arc, OnceLock, Weak};

use super::clock::Moment;
use super::touched::Touched;
use crate::monitor::{Argument, BufferView, ByteRanges, Contents, HostCall, Monitor};

pub struct Command {
    pub call: HostCall,
    /// The kernel of a launch, by its name in the module.
    pub kernel: Option<String>,
}

/// A command that was given a pointer into an allocation.
#[derive(Clone)]
pub struct UsingCommand {
    pub call: HostCall,
    pub moment: Moment,
}

/// The memory that a command has to do with.
#[derive(Clone, Copy, Default)]
pub struct CommandMemory<'a> {
    /// The SVM and USM that it was given, and may still use when its call has returned.
    pub pointers: &'a [u64],
    /// What it may touch. Only `command-race` needs this.
    pub uses: &'a [MemoryUse],
}

#[derive(Clone)]
pub enum MemoryId {
    /// A buffer with its sub-buffers, an image or an allocation. A position counts from its start.
    Device(Weak<Contents>),
    /// The program's own. A position is an address.
    Host,
}

/// The reads, or the writes, of one command in one piece of memory.
#[derive(Clone)]
pub struct MemoryUse {
    pub memory: MemoryId,
    /// It touches nothing outside these positions.
    pub bytes: Range<u64>,
    pub writes: bool,
    /// The argument by which a kernel gets the memory.
    pub argument: Option<usize>,
    /// A launch may fill this only when it has ended.
    pub touched: Arc<OnceLock<Touched>>,
}

impl MemoryId {
    pub fn of(contents: &Arc<Contents>) -> Self {
        Self::Device(Arc::downgrade(contents))
    }

    /// No two have the same for as long as either exists.
    pub(super) fn key(&self) -> usize {
        match self {
            Self::Device(contents) => contents.as_ptr() as usize,
            Self::Host => 0,
        }
    }

    pub(super) fn is_gone(&self) -> bool {
        matches!(self, Self::Device(contents) if contents.strong_count() == 0)
    }
}

impl MemoryUse {
    /// A transfer's use of a buffer or an image.
    pub fn in_view(view: &BufferView, bytes: ByteRanges, writes: bool) -> Self {
        Self::of_transfer(MemoryId::of(&view.contents), view.offset, bytes, writes).ending_at(view.offset + view.size)
    }

    /// A transfer's use of SVM, USM or the host's own memory.
    pub fn at_pointer(monitor: &Monitor, pointer: u64, bytes: ByteRanges, writes: bool) -> Self {
        match monitor.allocations().contents(pointer).filter(|(contents, offset)| *offset < contents.size()) {
            Some((contents, offset)) => {
                Self::of_transfer(MemoryId::of(contents), offset, bytes, writes).ending_at(contents.size())
            }
            None => Self::of_transfer(MemoryId::Host, pointer, bytes, writes),
        }
    }

    pub fn of_transfer(memory: MemoryId, origin: u64, bytes: ByteRanges, writes: bool) -> Self {
        let hull = bytes.hull();
        MemoryUse {
            memory,
            bytes: origin.saturating_add(hull.start)..origin.saturating_add(hull.end),
            writes,
            argument: None,
            touched: Arc::new(Touched::rows(origin, bytes).into()),
        }
    }

    /// The uses of a kernel that runs without checks, and so may write to all that it is given.
    pub fn of_unchecked_launch(monitor: &Monitor, arguments: &[Argument]) -> Vec<Self> {
        let allocations = monitor.allocations();
        let mut uses = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let allocation = argument.address().and_then(|address| allocations.contents(address));
            let whole = allocation.map(|(contents, _)| BufferView::whole(contents.clone()));
            let Some(view) = argument.view().or(whole.as_ref()) else { continue };
            uses.push(MemoryUse {
                memory: MemoryId::of(&view.contents),
                bytes: view.offset..view.offset + view.size,
                writes: true,
                argument: Some(index),
                touched: Arc::new(Touched::unknown("a kernel ran unchecked").into()),
            });
        }
        uses
    }

    fn ending_at(self, end: u64) -> Self {
        MemoryUse { bytes: self.bytes.start..self.bytes.end.min(end), ..self }
    }
}
