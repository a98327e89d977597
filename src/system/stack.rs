//! The call stack of the running thread, cheaply enough to take it at every launch.
//!
//! Unwinding costs more than a launch does, so each stack is unwound only once. That also shows where on the stack its
//! return addresses lie. A function's frame has one size at one call, so a later call with the same stack pointer,
//! which finds the same words in those places, has the same stack. Where return addresses do not lie at the edge of
//! their frames, as they do on x86, every call unwinds.

use std::ffi::{c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::libraries::{Segment, code_segments, is_opencl_loader};
use super::locked;
use crate::report::HostFrame;

/// This counts our own frames too.
const MOST_FRAMES: usize = 64;
/// A recursive program may have any number of stacks, so all are forgotten when they have this many frames.
const MOST_REMEMBERED: usize = 1 << 17;

const GO_ON: c_int = 0;
const STOP: c_int = 5;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

pub struct HostStack {
    /// No other stack of the same `Stacks` has this number.
    pub number: u64,
    /// Innermost first, from the caller of the API's loader. They have no names yet.
    pub frames: Vec<HostFrame>,
}

/// The stacks that have been seen.
#[derive(Default)]
pub struct Stacks(Mutex<Seen>);

#[derive(Default)]
struct Seen {
    /// A tree of stacks, from the innermost frame. A key is a node, and the word that was found there.
    steps: FxHashMap<(u64, usize), Step>,
    by_addresses: FxHashMap<Vec<usize>, Arc<HostStack>>,
    /// The number of the last node or stack. The root is node 0, and its word is the stack pointer.
    last_number: u64,
    frame_count: usize,
}

enum Step {
    /// The next return address lies at `place`.
    Read {
        node: u64,
        place: usize,
    },
    Found(Arc<HostStack>),
}

#[derive(Clone, Copy)]
struct Return {
    address: usize,
    /// Where on the stack it should be.
    place: usize,
}

impl Stacks {
    #[inline(never)]
    pub fn current(&self) -> Arc<HostStack> {
        let anchor = 0u8;
        let pointer = std::ptr::from_ref(std::hint::black_box(&anchor)).addr();
        // SAFETY: `pointer` is this call's, on this thread's stack.
        if let Some(stack) = unsafe { locked(&self.0).recognise(pointer) } {
            return stack;
        }
        // The dynamic linker has a lock of its own, so ours is not held while that is asked.
        let mut returns = unwind();
        returns.retain(|found| found.place > pointer);
        let addresses: Vec<_> = returns.iter().map(|found| found.address).collect();
        let known = locked(&self.0).by_addresses.get(&addresses).cloned();
        let stack = known.unwrap_or_else(|| {
            let frames = programs_frames(&addresses);
            Arc::new(HostStack { number: locked(&self.0).next_number(), frames })
        });
        locked(&self.0).remember(pointer, &returns, addresses, &stack);
        stack
    }
}

impl Seen {
    /// # Safety
    /// `pointer` must be that of a running call of `Stacks::current` on this thread.
    unsafe fn recognise(&self, pointer: usize) -> Option<Arc<HostStack>> {
        let mut key = (0, pointer);
        loop {
            match *self.steps.get(&key)? {
                // SAFETY: all frames so far are those of a known stack, so its next frame is there as well.
                Step::Read { node, place } => key = (node, unsafe { word_at(place) }),
                Step::Found(ref stack) => return Some(stack.clone()),
            }
        }
    }

    fn remember(&mut self, pointer: usize, returns: &[Return], addresses: Vec<usize>, stack: &Arc<HostStack>) {
        // SAFETY: each place is next to a frame that has just been unwound, and that is still running.
        let is_in_place = |found: &Return| unsafe { word_at(found.place) } == found.address;
        let can_recognise = !returns.is_empty() && returns.iter().all(is_in_place);
        if !can_recognise && self.by_addresses.contains_key(&addresses) {
            return;
        }
        if self.frame_count > MOST_REMEMBERED {
            *self = Seen { last_number: self.last_number, ..Seen::default() };
        }
        self.frame_count += returns.len();
        self.by_addresses.insert(addresses, stack.clone());
        if !can_recognise {
            return;
        }
        let mut key = (0, pointer);
        for &Return { address, place } in returns {
            let node = match self.steps.get(&key) {
                Some(&Step::Read { node, place: known }) if known == place => node,
                _ => self.next_number(),
            };
            self.steps.insert(key, Step::Read { node, place });
            key = (node, address);
        }
        self.steps.insert(key, Step::Found(stack.clone()));
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}

/// # Safety
/// `place` must be on this thread's stack.
unsafe fn word_at(place: usize) -> usize {
    // SAFETY: the caller promises that the memory is there.
    unsafe { std::ptr::with_exposed_provenance::<usize>(place).read_unaligned() }
}

fn unwind() -> Vec<Return> {
    unsafe extern "C" fn visit(context: *mut c_void, returns: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes its own context, and the list from `unwind`.
        let (address, frame, returns) =
            unsafe { (_Unwind_GetIP(context), _Unwind_GetCFA(context), &mut *returns.cast::<Vec<Return>>()) };
        if address != 0 {
            returns.push(Return { address, place: frame.saturating_sub(size_of::<usize>()) });
        }
        if returns.len() < MOST_FRAMES { GO_ON } else { STOP }
    }
    let mut returns = Vec::with_capacity(MOST_FRAMES);
    // SAFETY: `visit` takes the list for what it is.
    unsafe { _Unwind_Backtrace(visit, (&raw mut returns).cast()) };
    returns
}

/// The frames for these return addresses, without our own and the loader's, which come first.
fn programs_frames(addresses: &[usize]) -> Vec<HostFrame> {
    let segments = code_segments();
    let segment_of = |address: usize| segments.iter().find(|segment| segment.addresses.contains(&address));
    let own = addresses.first().and_then(|&address| segment_of(address)).map(|segment| &segment.module);
    let is_programs = |segment: &Segment| {
        let name = segment.module.file_name().unwrap_or_default().as_bytes();
        let is_loader = is_opencl_loader(&segment.module) || name.starts_with(b"libvulkan");
        segment.module.as_os_str().is_empty() || (Some(&segment.module) != own && !is_loader)
    };
    let executable = std::env::current_exe().ok();
    let frame = |&after_call: &usize| {
        // The return address may belong to the next line already.
        let address = after_call - 1;
        let segment = segment_of(address);
        let path = segment.and_then(|segment| std::path::absolute(&segment.module).ok().or(executable.clone()));
        HostFrame {
            address: address as u64,
            module: path.map(|path| path.to_string_lossy().into_owned()),
            offset: segment.map(|segment| address.wrapping_sub(segment.bias) as u64),
            ..HostFrame::default()
        }
    };
    addresses.iter().skip_while(|&&address| segment_of(address).is_some_and(|it| !is_programs(it))).map(frame).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two ways to one call, which have the same stack pointer there.
    #[inline(never)]
    fn by_way<const WAY: u8>(stacks: &Stacks) -> Arc<HostStack> {
        let stack = innermost(stacks);
        std::hint::black_box(WAY);
        stack
    }

    #[inline(never)]
    fn innermost(stacks: &Stacks) -> Arc<HostStack> {
        std::hint::black_box(stacks.current())
    }

    #[test]
    fn a_stack_is_unwound_once_and_told_from_those_that_end_alike() {
        let stacks = Stacks::default();
        let ways = [by_way::<1>, by_way::<2>, by_way::<1>, by_way::<2>];
        let mut numbers = Vec::new();
        let mut frames_unwound = Vec::new();
        for way in std::hint::black_box(&ways[..]) {
            numbers.push(way(&stacks).number);
            frames_unwound.push(locked(&stacks.0).frame_count);
        }
        assert!(numbers[0] != numbers[1] && numbers[..2] == numbers[2..], "{numbers:?}");
        assert_eq!(frames_unwound[1], frames_unwound[3]);
        assert_eq!(locked(&stacks.0).steps.is_empty(), !cfg!(any(target_arch = "x86_64", target_arch = "x86")));
    }
}
