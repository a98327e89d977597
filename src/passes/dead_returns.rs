//! The pass behind `Quirk::NoDeadReturns`. Halting copies the blocks in which an item fails, and leaves the originals behind.

use spirv::Op;

use crate::analysis::Cfg;
use crate::ir::{Exit, Module, encode};

/// The new words, in which no block returns that cannot be reached. `None` if the module may stay as it is.
pub fn drop_dead_returns(module: &Module) -> Option<Vec<u32>> {
    let mut words = Vec::new();
    let mut copied = 0;
    for function in module.functions().iter().filter(|function| !function.blocks.is_empty()) {
        let cfg = Cfg::new(module, function);
        for (index, block) in function.blocks.iter().enumerate() {
            if !cfg.is_reachable(index) && matches!(module.exit(block), Exit::Return(_)) {
                words.extend(&module.words()[copied..block.terminator]);
                encode(&mut words, Op::Unreachable as u16, []);
                copied = module.inst(block.terminator).end();
            }
        }
    }
    (copied > 0).then(|| [&words, &module.words()[copied..]].concat())
}
