//! Sums a module up in one number, which tells whether anybody has changed it.
//!
//! Only strings do not count, since the number itself is kept in one. Rewritten modules store the number, so the way to
//! compute it must stay.

use spirv::Op;

use super::inst::instructions;

/// `words` are a whole module, with its header.
pub fn fingerprint(words: &[u32]) -> u64 {
    let mut hash = 0;
    for inst in instructions(words) {
        match inst.op() {
            Op::String => {}
            // No string follows, so the code need not be taken apart.
            Op::Function => return mix(hash, &words[inst.at()..]),
            _ => hash = mix(hash, inst.words()),
        }
    }
    hash
}

fn mix(mut hash: u64, words: &[u32]) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    for &word in words {
        hash = (hash ^ u64::from(word)).wrapping_mul(GOLDEN_RATIO).rotate_left(29);
    }
    hash
}
