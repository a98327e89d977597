//! Finds the ids that no module can define: 0, and those from the id bound up.
//!
//! This is the whole of the rewriter's own verifier, and is cheap enough to run on all new code. It does not look at
//! types, at dominance, or at the cases of a switch: tests leave those to `spirv-val`.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;
use spirv::Op;

use super::read::HEADER_WORDS;
use super::{Id, Inst, Module};

/// An impossible id in new code.
pub struct StrayId {
    pub id: Id,
    /// The name of the instruction that has it, without its `Op`.
    pub instruction: &'static str,
}

impl Module {
    /// Searches pieces of an edited form of this module, whose id bound is `bound`. Each piece is whole instructions.
    ///
    /// Edited code also holds copies of the input's instructions. So an opcode is excused if it has a stray id in the
    /// input too, as where an unknown extended instruction has a literal in the place of an id.
    pub fn find_stray_id<'c>(&self, pieces: impl IntoIterator<Item = &'c [u32]>, bound: u32) -> Option<StrayId> {
        let excused = OnceCell::new();
        for code in pieces {
            let mut at = 0;
            while at < code.len() {
                let inst = Inst::new(code, at);
                at = inst.end();
                if let Some(id) = self.stray_id_in(inst, bound)
                    && !excused.get_or_init(|| self.opcodes_with_stray_ids()).contains(&inst.opcode())
                {
                    let instruction = if inst.as_abort().is_some() { "AbortKHR" } else { inst.name() };
                    return Some(StrayId { id, instruction });
                }
            }
        }
        None
    }

    fn opcodes_with_stray_ids(&self) -> FxHashSet<u16> {
        let insts = self.insts(HEADER_WORDS..self.words().len());
        insts.filter(|&inst| self.stray_id_in(inst, self.bound()).is_some()).map(Inst::opcode).collect()
    }

    #[inline]
    fn stray_id_in(&self, inst: Inst<'_>, bound: u32) -> Option<Id> {
        let is_stray = |word: u32| word == 0 || word >= bound;
        // Most instructions have no such word at all, so the grammar need not say which words are ids.
        if !inst.words()[1..].iter().any(|&word| is_stray(word)) || !inst.is_known() {
            return None;
        }
        // The width of a switch's cases follows from its selector, which may be new and so unknown to this module.
        let operands = if inst.op() == Op::Switch { inst.id_args() } else { self.all_ids(inst) };
        operands.iter().map(|operand| operand.id).find(|id| is_stray(id.0))
    }
}
