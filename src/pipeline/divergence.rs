//! Keeps PoCL 7.1 from miscompiling the branches that the checks add.
//!
//! Where a barrier may be skipped by a whole group, PoCL copies what follows it once for each edge into the common code,
//! and then takes all items the first one's way, which it runs with a wrong global id. It also adds barriers of its
//! own, to each loop that all items run alike. So a checked kernel must not gain edges there.

use rustc_hash::FxHashSet;
use spirv::{MemoryAccess, Op};

use crate::analysis::{Analysis, marked};
use crate::edit::Body;
use crate::ir::{Exit, Function, Scalar};
use crate::runtime::Library;

/// By function.
pub struct Divergence {
    guarded: Vec<bool>,
    anchored: Vec<bool>,
}

impl Divergence {
    pub fn new(analysis: &Analysis<'_>, has_work: &[bool], is_wanted: bool) -> Self {
        let (module, calls) = (analysis.module, &analysis.calls);
        let looping = module.functions().iter().filter(|function| analysis.cfg(function).has_loop());
        let (loops, works) = (calls.with_callers(looping.map(|it| it.index)), calls.with_callers(marked(has_work)));
        let is_affected = |function: &Function| is_wanted && !module.is_shader() && works[function.index];
        let waits = |function: &Function| analysis.near_group_operations()[function.index];
        let guarded = |it: &Function| is_affected(it) && calls.is_kernel(it) && loops[it.index] && !waits(it);
        Self {
            guarded: module.functions().iter().map(guarded).collect(),
            anchored: module.functions().iter().map(|function| is_affected(function) && waits(function)).collect(),
        }
    }

    pub fn guards(&self, function: &Function) -> bool {
        self.guarded[function.index]
    }

    /// Whether code that is added where the function's ways join would be copied for several of them.
    pub fn has_fragile_join(&self, analysis: &Analysis<'_>, function: &Function) -> bool {
        let (module, cfg) = (analysis.module, analysis.cfg(function));
        let may_wait = |block: usize| {
            let is_loop = cfg.predecessors[block].iter().any(|&before| cfg.dominators.dominates(block, before));
            let calls_waiting = |inst| module.defined_callee(inst).is_some_and(|it| analysis.synchronising()[it.index]);
            let mut insts = module.insts(function.blocks[block].range.clone());
            is_loop || insts.any(|inst| module.group_scope(inst).is_some() || calls_waiting(inst))
        };
        let mut last_wait = vec![None; function.blocks.len()];
        for &block in cfg.order.iter().take_while(|_| self.anchored[function.index]) {
            last_wait[block] =
                may_wait(block).then_some(block).or(cfg.dominators.parent(block).and_then(|it| last_wait[it]));
        }
        cfg.order.iter().any(|&join| {
            let waits = cfg.predecessors[join].iter().filter_map(|&before| last_wait[before]);
            let mut skippable = waits.filter(|&wait| !cfg.dominators.dominates(wait, join));
            let mut seen = FxHashSet::default();
            skippable.any(|wait| !seen.insert(wait))
        })
    }

    /// Starts a kernel without barriers with a return that depends on the item, so that no loop looks alike for all.
    /// No item takes it: the largest `size_t` is past the end of any launch.
    pub fn enter(&self, body: &mut Body<'_, '_>, library: &mut Library, function: &Function) {
        if self.guards(function) {
            let id = library.first_global_id(body);
            let never = body.compare_with(Op::IEqual, id, -1);
            body.if_then(never, |b| b.ret_zero(function));
        }
    }

    /// In a kernel with barriers, ends a split block with a store that no optimiser drops, so that its ways meet
    /// before they join the function's others.
    pub fn leave(&self, body: &mut Body<'_, '_>, analysis: &Analysis<'_>, function: &Function, block: usize) {
        let (cfg, original) = (analysis.cfg(function), &function.blocks[block]);
        let joins = || match analysis.module.exit(original) {
            Exit::Return(_) => true,
            _ => matches!(cfg.successors[block][..], [next] if !cfg.dominators.dominates(next, block)),
        };
        if self.anchored[function.index] && body.label() != Some(original.label) && joins() {
            let uint = body.ty(Scalar::Int(32));
            let (anchor, zero) = (body.variable(uint), body.uint(0));
            body.store(anchor, zero, MemoryAccess::VOLATILE);
        }
    }
}
