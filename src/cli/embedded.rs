//! Finds the SPIR-V modules in a SYCL executable or shared library.
//!
//! DPC++ puts them one after another in a section, each as it is or as one zstd frame, with zeros between.

use std::io::{self, Read};

use object::{Object, ObjectSection};
use ruzstd::decoding::StreamingDecoder;

use crate::ir::{FILE_SIZE, has_magic};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const HEADER_BYTES: usize = 20;
/// The start of the section's name. The target's name follows it.
const SECTION: &str = "__CLANG_OFFLOAD_BUNDLE__sycl-";

#[derive(Debug, thiserror::Error)]
pub enum ExtractError {
    #[error("cannot read this ELF file: {0}")]
    Elf(#[from] object::Error),
    #[error("cannot unpack an embedded module: {0}")]
    Unpack(#[from] io::Error),
    #[error("it holds no SYCL module in SPIR-V; one that was compiled ahead of time has none")]
    NoModule,
}

pub fn modules(program: &[u8]) -> Result<Vec<Vec<u8>>, ExtractError> {
    let mut modules = Vec::new();
    for section in object::File::parse(program)?.sections() {
        if section.name().is_ok_and(|name| name.starts_with(SECTION)) {
            let mut rest = section.data()?;
            while let Some(module) = take_module(&mut rest)? {
                modules.push(module);
            }
        }
    }
    if modules.is_empty() {
        return Err(ExtractError::NoModule);
    }
    Ok(modules)
}

/// Takes the next module off `rest`. Gives `None` at the end, and at code in another format.
fn take_module(rest: &mut &[u8]) -> io::Result<Option<Vec<u8>>> {
    let padding = rest.iter().take_while(|&&byte| byte == 0).count();
    *rest = &rest[padding..];
    let mut module = Vec::new();
    if rest.starts_with(ZSTD_MAGIC) {
        let frame = StreamingDecoder::new(rest).map_err(io::Error::other)?;
        frame.take(FILE_SIZE.most).read_to_end(&mut module)?;
    } else if has_magic(rest) {
        let (own, others) = rest.split_at(module_size(rest));
        module = own.to_vec();
        *rest = others;
    }
    Ok(has_magic(&module).then_some(module))
}

/// A module does not say how long it is, but no instruction starts with zeros or a magic number.
fn module_size(bytes: &[u8]) -> usize {
    let mut end = HEADER_BYTES;
    while let Some(word @ &[_, _, low, high]) = bytes.get(end..).and_then(<[u8]>::first_chunk)
        && let word_count @ 1.. = u16::from_le_bytes([low, high])
        && !has_magic(word)
        && word != ZSTD_MAGIC
    {
        end += 4 * usize::from(word_count);
    }
    end.min(bytes.len())
}
