//! Halts an item that a dropped read keeps in a loop. Such a read gives 0, so a search may never find what it looks for.
//!
//! Each item keeps a score, which stays 0 until one of its reads is dropped. From then on it rises with each iteration of
//! a loop that may depend on such a read, and faster with each further read. The pass runs on the finished module.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{MemoryAccess, Op, StorageClass};

use super::halts::{may_return, share_word};
use crate::analysis::{Analysis, marked};
use crate::edit::{Body, Builder, Editor};
use crate::error::Result;
use crate::ir::{Function, Id, Inst, Module, Scalar};
use crate::target::Quirks;

/// An item halts after 1,024 dropped reads, or a million iterations behind one.
const FOR_A_READ: u32 = 1 << 10;
const HIGHEST_SCORE: u32 = 1 << 20;

#[derive(Default)]
pub struct Searches {
    /// The labels of the loops' headers.
    pub loops: FxHashSet<Id>,
    /// The labels of the blocks that stand in for a dropped read.
    pub dropped_reads: FxHashSet<Id>,
}

impl Searches {
    /// `reads` are those that a failed test drops. The rewriter adds the blocks.
    pub fn plan(analysis: &Analysis<'_>, reads: &[Inst<'_>]) -> Self {
        Self { loops: analysis.loops_that_depend_on(reads), dropped_reads: FxHashSet::default() }
    }

    pub fn has_loop_in(&self, function: &Function) -> bool {
        function.blocks.iter().any(|block| self.loops.contains(&block.label))
    }

    /// The new words, in which an `OpUnreachable` stands for each halt. `None` if no loop needs one.
    pub fn add_halts(&self, module: &Module, quirks: Quirks) -> Result<Option<Vec<u32>>> {
        if self.loops.is_empty() {
            return Ok(None);
        }
        let analysis = Analysis::new(module);
        let mut editor = Editor::with_quirks(module, quirks);
        let calls = &analysis.calls;
        let looping: Vec<_> = module.functions().iter().filter(|it| self.has_loop_in(it)).map(|it| it.index).collect();
        let dropping = self.dropped_reads.iter().filter_map(|&id| module.function_defining(id)).map(|it| it.index);
        let has_work = calls.with_callers(dropping.chain(looping.iter().copied()));
        let is_near_loop = calls.with_callees(marked(&calls.with_callers(looping)));
        let keeps_score = |function: &&Function| has_work[function.index] && is_near_loop[function.index];

        let uint = editor.ty(Scalar::Int(32));
        let zero = editor.uint(0);
        let of_shader = module
            .environment()
            .has_private_globals()
            .then(|| editor.global_variable(StorageClass::Private, uint, Some(zero)));
        let mut params = FxHashMap::default();
        let mut is_rebuilt = vec![false; module.functions().len()];
        for function in module.functions().iter().filter(keeps_score) {
            is_rebuilt[function.index] = true;
            if of_shader.is_none() && !calls.callers(function.index).is_empty() {
                params.insert(function.id, share_word(&mut editor, &analysis, function));
                for &caller in calls.callers(function.index) {
                    is_rebuilt[caller] = true;
                }
            }
        }
        for function in module.functions().iter().filter(|function| is_rebuilt[function.index]) {
            let mut body = Body::new(&mut editor, function);
            let score = of_shader.or(params.get(&function.id).copied()).unwrap_or_else(|| {
                let own = body.variable(uint);
                body.in_prologue(|b| b.store(own, zero, MemoryAccess::NONE));
                own
            });
            self.rewrite(&mut body, &analysis, function, score, &params);
            body.finish();
        }
        editor.finish().map(Some)
    }

    fn rewrite<'m>(
        &self,
        body: &mut Body<'_, 'm>,
        analysis: &Analysis<'m>,
        function: &Function,
        score: Id,
        params: &FxHashMap<Id, Id>,
    ) {
        let module = analysis.module;
        let cfg = analysis.cfg(function);
        for (index, block) in function.blocks.iter().enumerate() {
            body.enter(index);
            if self.loops.contains(&block.label)
                && (!module.environment().has_structured_flow() || may_return(module, function, cfg, index))
            {
                count_iteration(body, score);
            }
            if self.dropped_reads.contains(&block.label) {
                raise(body, score, FOR_A_READ);
            }
            for inst in module.insts(block.body..block.exit) {
                let words = match inst.as_call() {
                    Some(call) if params.contains_key(&call.callee.id) => body.extended_call(inst, &[score]),
                    _ => body.with_moved_function(inst).unwrap_or_else(|| inst.words().into()),
                };
                body.keep_as(inst, &words);
            }
            body.keep_exit(index);
            body.leave(index);
        }
    }
}

/// Returns the new score.
fn raise(b: &mut Builder<'_, '_>, score: Id, by: u32) -> Id {
    let uint = b.ty(Scalar::Int(32));
    let old = b.load(uint, score, MemoryAccess::NONE);
    let new = b.binary_with(Op::IAdd, old, by);
    b.store(score, new, MemoryAccess::NONE);
    new
}

fn count_iteration(b: &mut Builder<'_, '_>, score: Id) {
    let uint = b.ty(Scalar::Int(32));
    let now = b.load(uint, score, MemoryAccess::NONE);
    let has_dropped = b.compare_with(Op::INotEqual, now, 0);
    b.if_then(has_dropped, |b| {
        let new = raise(b, score, 1);
        let is_lost = b.compare_with(Op::UGreaterThan, new, HIGHEST_SCORE);
        b.if_then(is_lost, |b| b.unreachable());
    });
}
