//! Finds the loops that may never end, by themselves or because a dropped read gave them a made-up value.
//!
//! An unsure answer is "may not end". The test for a counter is by shape alone: it does not prove that the counter
//! reaches its limit.

use rustc_hash::FxHashSet;
use spirv::{Op, StorageClass};

use super::loops::NaturalLoop;
use super::{Analysis, Cfg, flows};
use crate::ir::{Effect, Function, Id, IdMap, Inst};

/// The node that stands for all memory behind pointers of unknown origin. No module has so large an id.
const UNKNOWN_MEMORY: Id = Id(u32::MAX);

impl Analysis<'_> {
    /// Whether a function has a loop that no counter is sure to end.
    pub fn has_uncounted_loop(&self, function: &Function) -> bool {
        let cfg = self.cfg(function);
        let is_counted = |found: &NaturalLoop| {
            let inside = LoopBody { analysis: self, function, found, body: cfg.body_of(found) };
            inside.exits().any(|exit| inside.is_counting(exit))
        };
        cfg.irreducible_edges().next().is_some() || !cfg.loops().all(|found| is_counted(&found))
    }

    /// The labels of the headers of the loops whose end may depend on one of these instructions, which read memory.
    pub fn loops_that_depend_on(&self, reads: &[Inst<'_>]) -> FxHashSet<Id> {
        let mut headers = FxHashSet::default();
        if reads.is_empty() {
            return headers;
        }
        let depends = self.depending_on(reads);
        for function in self.module.functions() {
            let cfg = self.cfg(function);
            let decides = |block: usize| {
                self.module.selector(&function.blocks[block]).is_some_and(|selector| depends.get(selector))
            };
            for found in cfg.loops() {
                let inside = LoopBody { analysis: self, function, found: &found, body: cfg.body_of(&found) };
                // A branch inside may also set what a way out tests.
                let has_branch = inside.body.iter().any(|&block| decides(block));
                if has_branch && inside.exits().any(|exit| decides(exit) || !inside.is_counting(exit)) {
                    headers.insert(function.blocks[found.header].label);
                }
            }
            if (0..function.blocks.len()).any(decides) {
                headers.extend(cfg.irreducible_edges().map(|(_, to)| function.blocks[to].label));
            }
        }
        headers
    }

    /// Marks all that may depend on these reads: values, variables and buffers for their contents, and functions for
    /// their result.
    fn depending_on(&self, reads: &[Inst<'_>]) -> IdMap<bool> {
        let module = self.module;
        let mut objects = FxHashSet::default();
        let mut object_of = |pointer| {
            let root = self.root(pointer);
            let is_argument = || module.function_defining(root).is_some_and(|it| self.calls.is_kernel(it));
            let is_known = module.def(root).is_some_and(|def| match def.op() {
                Op::FunctionParameter => is_argument(),
                _ => module.as_variable(def).is_some(),
            });
            if is_known && self.variables.plain(root).is_none() {
                objects.insert(root);
            }
            if is_known { root } else { UNKNOWN_MEMORY }
        };
        let mut edges = Vec::new();
        let mut starts = Vec::new();
        for inst in reads {
            if let Some(result) = inst.result() {
                starts.push(result);
            }
            starts.extend(module.accesses(*inst).iter().filter(|it| it.writes()).map(|it| object_of(it.pointer)));
        }
        for function in module.functions() {
            for inst in function.blocks.iter().flat_map(|block| module.insts(block.range.clone())) {
                let accesses = module.accesses(inst);
                let mut sources: Vec<_> = module.uses(inst).iter().map(|operand| operand.id).collect();
                sources.extend(accesses.iter().filter(|it| !it.writes()).map(|it| object_of(it.pointer)));
                let written = accesses.iter().filter(|it| it.writes()).map(|it| object_of(it.pointer));
                // What a function returns may depend on the way that it took.
                let returned = inst.is_terminator().then_some(function.id);
                for target in written.chain(inst.result()).chain(returned) {
                    edges.extend(sources.iter().map(|&source| (source, target)));
                }
                if let Some((call, callee)) = inst.as_call().zip(module.defined_callee(inst)) {
                    edges.extend(call.args().zip(callee.params.iter().copied()));
                }
            }
        }
        // What goes through an unknown pointer may come out of any object that can be written, and the other way round.
        objects
            .retain(|&it| !matches!(module.storage_class(it), Some(StorageClass::Input | StorageClass::PushConstant)));
        let is_stored_to = edges.iter().any(|&(_, to)| to == UNKNOWN_MEMORY) || starts.contains(&UNKNOWN_MEMORY);
        for object in objects {
            edges.push((object, UNKNOWN_MEMORY));
            if is_stored_to {
                edges.push((UNKNOWN_MEMORY, object));
            }
        }
        flows::reached(module, edges, starts)
    }
}

/// One loop, with its blocks.
struct LoopBody<'a, 'm> {
    analysis: &'a Analysis<'m>,
    function: &'a Function,
    found: &'a NaturalLoop,
    body: FxHashSet<usize>,
}

impl LoopBody<'_, '_> {
    /// The blocks that may leave the loop, each once.
    fn exits(&self) -> impl Iterator<Item = usize> {
        let successors = &self.analysis.cfg(self.function).successors;
        self.body.iter().copied().filter(|&block| successors[block].iter().any(|next| !self.body.contains(next)))
    }

    fn runs_every_time(&self, block: usize) -> bool {
        let dominators = &self.analysis.cfg(self.function).dominators;
        self.found.latches.iter().all(|&latch| dominators.dominates(block, latch))
    }

    /// Whether this exit tests a counter: every iteration reaches it, and its condition depends only on values that are
    /// fixed or that every iteration steps.
    fn is_counting(&self, exit: usize) -> bool {
        let module = self.analysis.module;
        let compares = |id: &Id| module.def(*id).is_some_and(|def| def.op() != Op::Phi && def.as_load().is_none());
        let Some(condition) = module.selector(&self.function.blocks[exit]).filter(compares) else { return false };
        let mut pending = vec![condition];
        let mut seen = FxHashSet::default();
        let mut steps = false;
        while let Some(value) = pending.pop() {
            let block = Cfg::block_of(module, self.function, value).filter(|block| self.body.contains(block));
            let (Some(block), Some(def)) = (block, module.def(value)) else { continue };
            if !seen.insert(value) {
                continue;
            }
            if let Some(load) = def.as_load() {
                if load.volatile {
                    return false;
                }
                let Some(stored) = self.stored_every_time(load.pointer) else { return false };
                steps |= !stored.is_empty();
                pending.extend(stored);
            } else if def.op() == Op::Phi && block == self.found.header {
                steps = true;
            } else if module.effect(def) != Effect::Pure
                && module.as_import(def).is_none_or(|it| !it.name.starts_with("get_"))
            {
                return false;
            }
            pending
                .extend(module.uses(def).iter().map(|operand| operand.id).filter(|&id| module.type_of(id).is_some()));
        }
        steps && self.runs_every_time(exit)
    }

    /// The values that the loop stores in a variable; `None` if only some iterations do.
    fn stored_every_time(&self, pointer: Id) -> Option<Vec<Id>> {
        let module = self.analysis.module;
        let variables = &self.analysis.variables;
        let mut values = Vec::new();
        let Some(variable) = variables.plain(pointer) else { return Some(values) };
        for &block in &self.body {
            let stores = module.insts(self.function.blocks[block].range.clone()).filter_map(Inst::as_store);
            for store in stores.filter(|store| variables.plain(store.pointer) == Some(variable)) {
                if !self.runs_every_time(block) {
                    return None;
                }
                values.push(store.value);
            }
        }
        Some(values)
    }
}
