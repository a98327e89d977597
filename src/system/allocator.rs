//! The program's allocator: the C library's, except that each large block is a mapping of its own.
//!
//! A rewrite fills a few large buffers once, and would spend much of its time in their page faults. Such a mapping
//! can have huge pages, grows without a copy, and goes back to the system when it is freed. Only the executable has
//! this module. The library and the layer allocate as their program does.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

/// The size from which a block is mapped.
const LARGE: usize = 1 << 20;

/// The size from which a block is worth the time that it takes to give the heap's free pages back first.
const VERY_LARGE: usize = 6 << 20;

/// The usual size of a huge page. Linux aligns a mapping to it if the length is a multiple.
const HUGE_PAGE: usize = 2 << 20;

/// Every mapping is aligned to this.
const SMALLEST_PAGE: usize = 4096;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

/// The length of a block's mapping, or `None` if the block is on the heap.
fn mapped_length(size: usize, align: usize) -> Option<usize> {
    (size >= LARGE && align <= SMALLEST_PAGE).then(|| size.next_multiple_of(HUGE_PAGE))
}

/// What a pass has freed on the heap is of no use to a mapping, and would only add to the peak.
fn make_room_for(length: usize) {
    if length >= VERY_LARGE {
        // SAFETY: It touches only memory that is free.
        unsafe { libc::malloc_trim(0) };
    }
}

/// New memory that is full of zeros, or null.
fn map(length: usize) -> *mut u8 {
    make_room_for(length);
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: A new anonymous mapping overlaps nothing.
    let block = unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
    if block == libc::MAP_FAILED { ptr::null_mut() } else { block.cast() }
}

// SAFETY: A block's layout says whether it is mapped, so each block goes back to where it came from. A mapping is at
// least as large and as aligned as its layout.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(length) = mapped_length(layout.size(), layout.align()) else {
            // SAFETY: The caller has the same duties towards us.
            return unsafe { System.alloc(layout) };
        };
        let block = map(length);
        if !block.is_null() {
            // SAFETY: The advice changes no contents. A system without huge pages refuses it, which does no harm.
            unsafe { libc::madvise(block.cast(), length, libc::MADV_HUGEPAGE) };
        }
        block
    }

    /// These blocks get small pages. They are tables by id, of which much is never written.
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        match mapped_length(layout.size(), layout.align()) {
            Some(length) => map(length),
            // SAFETY: The caller has the same duties towards us.
            None => unsafe { System.alloc_zeroed(layout) },
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match mapped_length(layout.size(), layout.align()) {
            // SAFETY: This is the whole of a mapping of ours, which the caller no longer uses.
            Some(length) => _ = unsafe { libc::munmap(block.cast(), length) },
            // SAFETY: The block came from `System`.
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match (mapped_length(layout.size(), layout.align()), mapped_length(size, layout.align())) {
            // SAFETY: The block came from `System`.
            (None, None) => unsafe { System.realloc(block, layout, size) },
            (Some(old), Some(new)) => {
                if new > old {
                    make_room_for(new);
                }
                // SAFETY: This is the whole of a mapping of ours. It stays as it is if the call fails.
                let moved = unsafe { libc::mremap(block.cast(), old, new, libc::MREMAP_MAYMOVE) };
                if moved == libc::MAP_FAILED { ptr::null_mut() } else { moved.cast() }
            }
            // SAFETY: The caller promises that the new layout is valid, and both blocks hold the bytes that are copied.
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}
