//! Adds strings to a finished module, without the cost of indexing it.

use spirv::Op;

use crate::ir::{BOUND_WORD, Section, encode, instructions, string_words};

/// The module's words with an `OpString` for each text, which must fit in one.
pub fn with_strings(module: &[u32], texts: impl Iterator<Item = String>) -> Vec<u32> {
    let is_late = |op: Op| op == Op::Function || Section::of(op).is_some_and(|section| section >= Section::Strings);
    let place = instructions(module).find(|inst| is_late(inst.op())).map_or(module.len(), |inst| inst.at());
    let mut out = module[..place].to_vec();
    for text in texts {
        let id = out[BOUND_WORD];
        out[BOUND_WORD] += 1;
        encode(&mut out, Op::String as u16, [id].into_iter().chain(string_words(&text)));
    }
    out.extend(&module[place..]);
    out
}
