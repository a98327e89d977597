//! The libraries that the process has loaded.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const GO_ON: c_int = 0;
const STOP: c_int = 1;

/// A part of an executable or a library in memory.
pub struct Segment {
    pub addresses: Range<usize>,
    /// This is empty for the executable.
    pub module: PathBuf,
    /// What the dynamic linker has added to the module's addresses.
    pub bias: usize,
}

pub fn code_segments() -> Vec<Segment> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, segments: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes a module that stays loaded meanwhile, and the list from `code_segments`.
        unsafe {
            let info = &*info;
            let name = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            let bias = info.dlpi_addr as usize;
            for header in std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) {
                if header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_X != 0 {
                    let start = bias.wrapping_add(header.p_vaddr as usize);
                    let addresses = start..start.wrapping_add(header.p_memsz as usize);
                    let module = OsStr::from_bytes(name.to_bytes()).into();
                    (*segments.cast::<Vec<Segment>>()).push(Segment { addresses, module, bias });
                }
            }
        }
        GO_ON
    }
    let mut segments = Vec::new();
    // SAFETY: `visit` takes the list for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut segments).cast()) };
    segments
}

/// How often the process has loaded a library. This is cheap enough for every command.
pub fn load_count() -> u64 {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, count: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes a module's description, and the place from `load_count`.
        unsafe { count.cast::<u64>().write((*info).dlpi_adds) };
        STOP
    }
    let mut count = 0u64;
    // SAFETY: `visit` takes the place for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut count).cast()) };
    count
}

/// Python's wheels rename the loader to the likes of `libOpenCL-1a2b3c.so`.
pub fn is_opencl_loader(library: &Path) -> bool {
    library.file_name().is_some_and(|name| name.as_bytes().starts_with(b"libOpenCL"))
}
