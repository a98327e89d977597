//! A command by which the host moves data, as plain data, and the one way that all of them take to the driver.

use std::ffi::c_void;
use std::ptr::null_mut;

use opencl_sys::*;

use super::commands::CommandCall;
use super::start::monitor;
use super::{buffers, strays, uses, waits};
use crate::abi::zones::Purpose;
use crate::monitor::commands::{CommandMemory, CommandRole, MemoryId, MemoryUse};
use crate::monitor::{BufferView, ByteRanges, Mapping, Reach};
use crate::opencl::calls::{query_one, raw};
use crate::opencl::checked::UsedMemory;

/// A write with more rows is noted as one range.
const ROW_LIMIT: u64 = 4096;

/// The driver has yet to accept any of it, so its handles and numbers may be wrong.
pub struct Transfer {
    pub command: CommandCall,
    /// Whether the call returns only when the command has ended.
    pub blocks: bool,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub enum Action {
    /// Reads and writes of buffers and images are copies too, with the host's pointer as one side.
    Copy {
        from: Span,
        to: Span,
    },
    Fill {
        to: Span,
        pattern_bytes: usize,
        must_be_usm: bool,
    },
    Map {
        span: Span,
        flags: cl_map_flags,
    },
    /// `mapping` is the address that the map gave. For SVM that is the pointer itself.
    Unmap {
        memory: Memory,
        mapping: u64,
    },
}

#[derive(Clone, Copy)]
pub struct Span {
    pub memory: Memory,
    pub bytes: ByteRanges,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Buffer(cl_mem),
    /// Its bytes are counted as if its rows and slices had no gaps.
    Image(cl_mem),
    /// SVM, USM or the host's own memory, from this address on.
    Pointer(u64),
    /// A program-scope variable.
    Variable,
}

/// What the driver has answered.
#[derive(Clone, Copy)]
pub struct Outcome {
    pub status: cl_int,
    /// The address that the map of a buffer or an image has given.
    pub mapping: *mut c_void,
}

impl From<cl_int> for Outcome {
    fn from(status: cl_int) -> Self {
        Outcome { status, mapping: null_mut() }
    }
}

impl From<*mut c_void> for Outcome {
    fn from(mapping: *mut c_void) -> Self {
        Outcome { status: if mapping.is_null() { CL_MAP_FAILURE } else { CL_SUCCESS }, mapping }
    }
}

impl From<Outcome> for cl_int {
    fn from(outcome: Outcome) -> Self {
        outcome.status
    }
}

impl From<Outcome> for *mut c_void {
    fn from(outcome: Outcome) -> Self {
        outcome.mapping
    }
}

impl Action {
    /// What the command reads, or lets the host read.
    pub fn reads(self) -> Option<Span> {
        match self {
            Action::Copy { from, .. } => Some(from),
            Action::Map { span, flags } if flags == CL_MAP_READ => Some(span),
            Action::Map { .. } | Action::Fill { .. } | Action::Unmap { .. } => None,
        }
    }

    /// What the command writes, or lets the host write and read.
    pub fn writes(self) -> Option<Span> {
        match self {
            Action::Copy { to, .. } | Action::Fill { to, .. } => Some(to),
            Action::Map { span, flags } if flags != CL_MAP_READ => Some(span),
            Action::Map { .. } | Action::Unmap { .. } => None,
        }
    }
}

/// What the checks have made of a command's pointers.
struct Verdict {
    /// The pointers that are into allocations.
    used: UsedMemory,
    /// The command may move only so many bytes. It is left out if that is none.
    size_limit: usize,
}

impl Transfer {
    /// Checks the command, and has it enqueued. As in a kernel, the bytes outside an allocation are left out.
    ///
    /// `enqueue` makes the program's call with a limit for its size and a place for its event. `made` hears at once
    /// what the driver has answered.
    ///
    /// # Safety
    /// The handles and pointers must be those of the program's call, and on success `enqueue` must fill the place that
    /// it is given.
    pub unsafe fn run(&self, enqueue: &dyn Fn(usize, *mut cl_event) -> Outcome, made: &dyn Fn(Outcome)) -> Outcome {
        // SAFETY: the handles are the program's.
        let Verdict { used, size_limit } = unsafe { self.check() };
        let mut mapping = null_mut();
        let enqueue = |event| {
            let outcome = match size_limit {
                // SAFETY: the queue and the wait list are the program's, and `event` is null or writable.
                0 => unsafe { self.enqueue_nothing(event) }.into(),
                _ => enqueue(size_limit, event),
            };
            made(outcome);
            mapping = outcome.mapping;
            outcome.status
        };
        // SAFETY: `event` is the program's, and either command fills the place that it is given.
        let status = unsafe { uses::note(&used, self.command.event, enqueue) };
        // No kernel can be ordered after a write until its call returns.
        if let (CL_SUCCESS, Some(written)) = (status, self.action.writes()) {
            note_write(written);
        }
        if status == CL_SUCCESS {
            // SAFETY: the driver has accepted the command.
            unsafe {
                let role = if self.blocks { CommandRole::BlockingWork } else { CommandRole::Work };
                let uses = self.note_effects(mapping as u64);
                self.command.note(role, None, CommandMemory { pointers: &used.pointers, uses: &uses });
            }
        }
        if self.blocks {
            // It may have waited for the commands ahead of it, too.
            waits::waited();
        }
        Outcome { status, mapping }
    }

    /// # Safety
    /// The handles must be the program's.
    unsafe fn check(&self) -> Verdict {
        let mut verdict = Verdict { used: UsedMemory::default(), size_limit: usize::MAX };
        let sides = match self.action {
            Action::Copy { .. } | Action::Fill { .. } => {
                [("reads", self.action.reads()), ("writes", self.action.writes())]
            }
            Action::Map { .. } => [("maps", self.action.reads()), ("maps", self.action.writes())],
            Action::Unmap { memory: Memory::Pointer(_), mapping } => {
                monitor().check_host_access(self.command.call, "unmaps", mapping, ByteRanges::run(0, 0));
                return verdict;
            }
            Action::Unmap { .. } => return verdict,
        };
        // SAFETY: the handles are the program's.
        if sides.iter().any(|&(_, span)| span.is_some_and(|span| unsafe { span.leaves_buffer() })) {
            // The driver will refuse the command, and the program must get that error.
            return verdict;
        }
        for (verb, span) in sides {
            let Some(Span { memory: Memory::Pointer(pointer @ 1..), bytes }) = span else { continue };
            if bytes.row_count() == 0 {
                continue;
            }
            let reach = monitor().check_host_access(self.command.call, verb, pointer, bytes);
            match (reach, self.action) {
                (Reach::Inside, _) => {}
                (Reach::Elsewhere, Action::Fill { must_be_usm: true, .. }) => {
                    // SAFETY: the caller promises that the queue is the program's.
                    unsafe { strays::check_usm_fill(self.command.call, self.command.queue) };
                }
                (Reach::Elsewhere, _) => {}
                (Reach::Beyond { fitting }, _) => verdict.size_limit = verdict.size_limit.min(self.cut(bytes, fitting)),
            }
            let outlives_call = !self.blocks && !matches!(self.action, Action::Map { .. });
            if reach != Reach::Elsewhere && outlives_call {
                verdict.used.pointers.push(pointer);
            }
        }
        verdict
    }

    /// Tells `buffer-access` what is mapped, and gives what `command-race` must know. `mapped_at` is what a map has given.
    ///
    /// # Safety
    /// The driver must have accepted the command.
    unsafe fn note_effects(&self, mapped_at: u64) -> Vec<MemoryUse> {
        let mut uses = Vec::new();
        let may_race = monitor().commands.may_race();
        if !may_race && !monitor().has_zones_for(Purpose::Permissions) {
            return uses;
        }
        // SAFETY: the driver has accepted the handles in the action.
        unsafe {
            match self.action {
                Action::Map { span, flags } => uses.extend(note_map(span, flags & !CL_MAP_READ != 0, mapped_at)),
                Action::Unmap { memory, mapping } => uses.extend(note_unmap(memory, mapping)),
                Action::Copy { .. } | Action::Fill { .. } if may_race => {
                    uses.extend(self.action.reads().and_then(|span| span.as_use(false)));
                    uses.extend(self.action.writes().and_then(|span| span.as_use(true)));
                }
                Action::Copy { .. } | Action::Fill { .. } => {}
            }
        }
        if may_race { uses } else { Vec::new() }
    }

    /// The size that keeps the command within `fitting` bytes.
    fn cut(&self, bytes: ByteRanges, fitting: u64) -> usize {
        let fitting = fitting as usize;
        match (bytes, self.action) {
            (ByteRanges::Rectangle(_), _) => 0,
            (_, Action::Fill { pattern_bytes, .. }) => fitting - fitting % pattern_bytes.max(1),
            _ => fitting,
        }
    }

    /// Stands in for a command that is left out, with the same order and an event.
    ///
    /// # Safety
    /// The queue and the wait list must be the program's, and `event` must be null or writable.
    unsafe fn enqueue_nothing(&self, event: *mut cl_event) -> cl_int {
        let CommandCall { queue, waits, .. } = self.command;
        let mut done = null_mut();
        // SAFETY: the caller's promises cover the program's values, and `done` is a new event once there is a marker.
        unsafe {
            let status = raw!(clEnqueueMarkerWithWaitList(queue, waits.count, waits.events, &mut done));
            if status == CL_SUCCESS {
                if self.blocks {
                    raw!(clWaitForEvents(1, &done));
                }
                match event.as_mut() {
                    Some(event) => *event = done,
                    None => _ = raw!(clReleaseEvent(done)),
                }
            }
            status
        }
    }
}

impl Memory {
    /// # Safety
    /// The driver must have accepted the handle.
    unsafe fn view(self) -> Option<BufferView> {
        match self {
            // SAFETY: the caller's promise.
            Memory::Buffer(buffer) => unsafe { buffers::adopt(buffer) },
            // SAFETY: the caller's promise.
            Memory::Image(image) => unsafe { buffers::adopt_image(image) },
            Memory::Pointer(_) | Memory::Variable => None,
        }
    }
}

impl Span {
    /// # Safety
    /// The handle must be the program's.
    unsafe fn leaves_buffer(self) -> bool {
        let Memory::Buffer(buffer) = self.memory else { return false };
        // SAFETY: the driver validates the buffer, and the answer is a size.
        let size: usize = unsafe { query_one!(clGetMemObjectInfo(buffer, CL_MEM_SIZE)) }.unwrap_or(0);
        self.bytes.hull().end > size as u64
    }

    /// # Safety
    /// The driver must have accepted the handle.
    unsafe fn as_use(self, writes: bool) -> Option<MemoryUse> {
        match self.memory {
            Memory::Pointer(pointer) => Some(MemoryUse::at_pointer(monitor(), pointer, self.bytes, writes)),
            // SAFETY: the caller's promise.
            memory => Some(MemoryUse::in_view(&unsafe { memory.view() }?, self.bytes, writes)),
        }
    }
}

/// Gives the use that the host may make of the mapping. Memory that the host may touch anyway has none.
///
/// # Safety
/// The driver must have accepted the map.
unsafe fn note_map(span: Span, is_for_writing: bool, mapped_at: u64) -> Option<MemoryUse> {
    let mapping = |address, origin| Mapping { address, origin, bytes: span.bytes, is_for_writing };
    if let Memory::Pointer(pointer) = span.memory {
        let mut allocations = monitor().allocations();
        let (_, offset) = allocations.contents(pointer).filter(|(it, _)| it.limits().is_coarse)?;
        allocations.limit(pointer, |limits| limits.map(mapping(pointer, offset)));
    } else {
        // SAFETY: the caller's promise.
        let view = unsafe { span.memory.view() }?;
        view.contents.limits().map(mapping(mapped_at, view.offset));
    }
    // SAFETY: the caller's promise.
    unsafe { span.as_use(is_for_writing) }
}

/// Gives the use of an unmap that writes what the host has changed.
///
/// # Safety
/// The driver must have accepted the unmap.
unsafe fn note_unmap(memory: Memory, address: u64) -> Option<MemoryUse> {
    let mut ended = None;
    let contents = if let Memory::Pointer(pointer) = memory {
        let mut allocations = monitor().allocations();
        allocations.limit(pointer, |limits| ended = limits.unmap(address));
        allocations.contents(pointer)?.0.clone()
    } else {
        // SAFETY: the caller's promise.
        let contents = unsafe { memory.view() }?.contents;
        ended = contents.limits().unmap(address);
        contents
    };
    let Mapping { origin, bytes, .. } = ended.filter(|mapping| mapping.is_for_writing)?;
    Some(MemoryUse::of_transfer(MemoryId::of(&contents), origin, bytes, true))
}

/// Tells `uninit` of a write. Those to images are not followed.
pub fn note_write(span: Span) {
    if !monitor().follows_writes() {
        return;
    }
    let rows = if span.bytes.row_count() > ROW_LIMIT { vec![span.bytes.hull()] } else { span.bytes.rows().collect() };
    match span.memory {
        Memory::Buffer(buffer) => {
            let Some(view) = buffers::known(buffer) else { return };
            for row in rows.iter().filter(|row| row.start < view.size) {
                view.contents.write(view.offset + row.start, row.end.min(view.size) - row.start);
            }
        }
        Memory::Pointer(pointer) => {
            let allocations = monitor().allocations();
            for row in rows {
                allocations.write(pointer.saturating_add(row.start), row.end - row.start);
            }
        }
        Memory::Image(_) | Memory::Variable => {}
    }
}
