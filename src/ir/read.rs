//! Turns bytes into words whose instruction boundaries can be trusted, or says what the file is instead.

use super::grammar::{self, OP_ABORT};
use crate::error::{Error, Limit, Result};

pub const FILE_SIZE: Limit = Limit { what: "the file's size in bytes", most: 2 << 30 };
pub const ID_BOUND: Limit = Limit { what: "the id bound", most: 1 << 28 };

pub const HEADER_WORDS: usize = 5;
pub const VERSION_WORD: usize = 1;
pub const GENERATOR_WORD: usize = 2;
pub const BOUND_WORD: usize = 3;

const MAGICS: [[u8; 4]; 2] = [spirv::MAGIC_NUMBER.to_le_bytes(), spirv::MAGIC_NUMBER.to_be_bytes()];

pub fn has_magic(bytes: &[u8]) -> bool {
    MAGICS.iter().any(|magic| bytes.starts_with(magic))
}

/// Converts a module to this machine's byte order, which drivers expect.
pub fn in_host_order(mut bytes: Vec<u8>) -> Vec<u8> {
    if !bytes.starts_with(&spirv::MAGIC_NUMBER.to_ne_bytes()) {
        for word in bytes.chunks_exact_mut(4) {
            word.reverse();
        }
    }
    bytes
}

/// The words in this machine's order, and whether the file was big-endian.
pub fn words(bytes: &[u8]) -> Result<(Vec<u32>, bool)> {
    FILE_SIZE.check(bytes.len())?;
    if !has_magic(bytes) {
        return Err(something_else(bytes));
    }
    let big_endian = bytes.starts_with(&MAGICS[1]);
    let (chunks, left_over) = bytes.as_chunks();
    if chunks.len() < HEADER_WORDS {
        return Err(truncated(chunks.len(), "inside the header"));
    }
    if !left_over.is_empty() {
        return Err(truncated(chunks.len(), "in the middle of a word"));
    }
    let words: Vec<u32> = if big_endian {
        chunks.iter().map(|&chunk| u32::from_be_bytes(chunk)).collect()
    } else {
        chunks.iter().map(|&chunk| u32::from_le_bytes(chunk)).collect()
    };
    ID_BOUND.check(words[BOUND_WORD] as usize)?;
    check_lengths(&words)?;
    Ok((words, big_endian))
}

fn check_lengths(words: &[u32]) -> Result<()> {
    let mut at = HEADER_WORDS;
    while let Some(&first) = words.get(at) {
        let length = (first >> 16) as usize;
        let opcode = first as u16;
        let known = grammar::lookup(opcode).map(|g| (g.name, g.required));
        let known = known.or((opcode == OP_ABORT).then_some(("AbortKHR", 2)));
        let name = || known.map_or(format!("opcode {opcode}"), |(name, _)| format!("Op{name}"));
        let required = known.map_or(0, |(_, required)| required);
        if length == 0 {
            return Err(malformed(at, "an instruction has length 0"));
        }
        if at + length > words.len() {
            return Err(truncated(at, &format!("inside {}", name())));
        }
        if length - 1 < required {
            return Err(malformed(at, format!("{} needs {required} operands, found {}", name(), length - 1)));
        }
        at += length;
    }
    Ok(())
}

pub fn malformed(word: usize, problem: impl Into<String>) -> Error {
    Error::Malformed { word, problem: problem.into() }
}

pub fn truncated(word: usize, place: &str) -> Error {
    malformed(word, format!("the SPIR-V module is truncated: it ends {place}; build or copy it again"))
}

fn something_else(bytes: &[u8]) -> Error {
    let start = &bytes[..bytes.len().min(4096)];
    let mentions = |word: &str| start.windows(word.len()).any(|window| window == word.as_bytes());
    let (what, advice) = if bytes.is_empty() {
        ("the file is empty", "check the step that should have written a SPIR-V module to it")
    } else if MAGICS.iter().any(|magic| magic.starts_with(bytes)) {
        return truncated(0, "inside the header");
    } else if bytes.starts_with(b"BC\xc0\xde") || bytes.starts_with(b"\xde\xc0\x17\x0b") {
        ("this is LLVM bitcode, not SPIR-V", "translate it with `llvm-spirv` first")
    } else if bytes.starts_with(b"\x7fELF") {
        (
            "this is an ELF program or object, not SPIR-V",
            "give the .spv module that went into it, or start it with `spirv-san run -- PROGRAM`",
        )
    } else if mentions("; SPIR-V") || mentions("OpCapability") || mentions("OpMemoryModel") {
        ("this is SPIR-V assembly text, not a binary module", "assemble it with `spirv-as` first")
    } else if bytes.starts_with(b"119734787 ") {
        ("this is llvm-spirv's SPIR-V text, not a binary module", "convert it with `llvm-spirv -to-binary` first")
    } else if mentions("; ModuleID") || mentions("target triple") {
        ("this is LLVM IR text, not SPIR-V", "run `llvm-as` and `llvm-spirv` on it first")
    } else if mentions("kernel ") {
        ("this looks like OpenCL C source, not SPIR-V", "compile it with `clang --target=spirv64 -c` first")
    } else {
        ("this is not a SPIR-V module", "give a binary module, which starts with the word 0x07230203")
    };
    Error::NotSpirv { what, advice }
}
