//! Memory that lies in a file, so that another process can read it after this one has died.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::ptr::{NonNull, null_mut};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering, fence};

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

pub fn page_size() -> usize {
    // SAFETY: the call has no conditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Changes in the child of a `fork`, which shares the mappings so far with its parent and must not write to them.
pub fn generation() -> u64 {
    static FORKS: AtomicU64 = AtomicU64::new(0);
    static COUNTING: Once = Once::new();
    extern "C" fn count() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    COUNTING.call_once(|| {
        // SAFETY: the handler only counts, so it cannot panic, and the library is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(count)) };
    });
    FORKS.load(Ordering::Relaxed)
}

/// Adds `length` zeros to a file, and maps them for good. The file must be made of whole pages.
pub fn grow(file: &File, length: usize) -> io::Result<&'static mut [u8]> {
    let offset = file.metadata()?.len() as libc::off_t;
    write_zeros(file, length)?;
    // SAFETY: the system chooses unused addresses, which are never unmapped.
    unsafe {
        let start = mapped(libc::mmap(null_mut(), length, READ_WRITE, libc::MAP_SHARED, file.as_raw_fd(), offset))?;
        Ok(std::slice::from_raw_parts_mut(start, length))
    }
}

/// Stores a byte after all earlier stores. The process may die at any instruction, and a reader must not find a mark
/// without the data that it vouches for.
pub fn store_last(place: &mut u8, mark: u8) {
    fence(Ordering::Release);
    // SAFETY: the pointer comes from a reference.
    unsafe { std::ptr::from_mut(place).write_volatile(mark) };
}

/// A file in the place of some pages of an allocation. Dropping it gives ordinary memory back, and removes the file.
pub struct Overlay {
    pages: NonNull<[u8]>,
    path: PathBuf,
    generation: u64,
}

impl Overlay {
    /// The pages are full of zeros afterwards.
    ///
    /// # Safety
    /// They must be whole pages, and the caller's own until the overlay is dropped.
    pub unsafe fn new(pages: NonNull<[u8]>, path: PathBuf) -> io::Result<Self> {
        let file = File::create_new(&path)?;
        let overlay = Overlay { pages, path, generation: generation() };
        write_zeros(&file, pages.len())?;
        let flags = libc::MAP_FIXED | libc::MAP_SHARED;
        // SAFETY: the pages are the caller's own, so nobody else sees them change.
        mapped(unsafe { libc::mmap(pages.as_ptr().cast(), pages.len(), READ_WRITE, flags, file.as_raw_fd(), 0) })?;
        Ok(overlay)
    }
}

impl Drop for Overlay {
    fn drop(&mut self) {
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the pages are ours until this returns, as the caller of `new` promised.
        unsafe { libc::mmap(self.pages.as_ptr().cast(), self.pages.len(), READ_WRITE, flags, -1, 0) };
        if self.generation == generation() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// A store into a hole of a file would crash the program when the disk is full.
fn write_zeros(mut file: &File, length: usize) -> io::Result<()> {
    io::copy(&mut io::repeat(0).take(length as u64), &mut file).map(drop)
}

fn mapped(start: *mut libc::c_void) -> io::Result<*mut u8> {
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.cast()) }
}
