//! Sums a module up in one number that linking keeps: a linked module has the sum of its parts' numbers.
//!
//! It tells whether somebody has added or changed code, a constant or a kernel. It sees no ids, since linkers renumber
//! them, and no debug instructions. Rewritten modules store the number, so the way to compute it must stay.

use spirv::Op;

use super::inst::instructions;

/// `words` are a whole module, with its header.
pub fn fingerprint(words: &[u32]) -> u64 {
    let mut sum = 0_u64;
    let mut function = None;
    for inst in instructions(words) {
        let opcode = u64::from(inst.opcode());
        let term = match inst.op() {
            // A linker may move lines, and cast the arguments of a call.
            Op::Line | Op::NoLine | Op::ExtInst | Op::ExtInstWithForwardRefsKHR | Op::Bitcast => 0,
            Op::FunctionEnd => function.take().unwrap_or(0),
            // A declaration has no label, and so does not count.
            op if op == Op::Label || function.is_some() => {
                function = Some(mix(function.unwrap_or(1), inst.words()[0]));
                0
            }
            Op::Constant | Op::SpecConstant => inst.args().iter().copied().fold(opcode, mix),
            Op::EntryPoint => inst.string(2).0.bytes().map(u32::from).fold(opcode, mix),
            Op::ExecutionMode => inst.rest(1).iter().copied().fold(opcode, mix),
            op if op.is_constant() => mix(opcode, 0),
            _ => 0,
        };
        sum = sum.wrapping_add(term);
    }
    sum
}

fn mix(hash: u64, word: u32) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    (hash ^ u64::from(word)).wrapping_add(1).wrapping_mul(GOLDEN_RATIO).rotate_left(29)
}
