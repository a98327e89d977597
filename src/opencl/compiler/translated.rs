//! Mends the module that llvm-spirv has made.

use spirv::Op;

use super::constant_addresses::with_bases_cast;
use super::error::Result;
use super::extensions::NO_WRAP;
use crate::ir::{Module, encode, string_words};
use crate::passes::contraction::fuse_products;

/// `fuses` says whether products are also to be fused into their sums.
pub fn mended_module(translated: Vec<u8>, fuses: bool) -> Result<Vec<u8>> {
    let mut bytes = with_no_wrap_declared(translated);
    if let Ok(module) = Module::parse(&bytes)
        && let Some(words) = with_bases_cast(&module)
    {
        bytes = module.bytes_of(&words);
    }
    if fuses {
        let unfused = Module::parse(&bytes)?;
        bytes = unfused.bytes_of(&fuse_products(&unfused)?);
    }
    Ok(bytes)
}

/// Declares the extension for no-wrap decorations. llvm-spirv leaves it out if no arithmetic is signed, and the
/// rewriter would then count the unsigned arithmetic as unchecked.
fn with_no_wrap_declared(bytes: Vec<u8>) -> Vec<u8> {
    let Ok(module) = Module::parse(&bytes) else { return bytes };
    if module.version() >= (1, 4) || module.has_extension(NO_WRAP) {
        return bytes;
    }
    let Some(next) = module.preamble().find(|inst| inst.op() != Op::Capability) else { return bytes };
    let (before, after) = module.words().split_at(next.at());
    let mut words = before.to_vec();
    encode(&mut words, Op::Extension as u16, string_words(NO_WRAP));
    module.bytes_of(&[&words, after].concat())
}
