//! Finds the loops that may never end, by themselves or because a dropped read gave them a made-up value.

use rustc_hash::FxHashSet;
use spirv::{Op, StorageClass};

use super::loops::Loop;
use super::{Analysis, flows};
use crate::ir::{Effect, Exit, Function, Id, IdMap, Inst};

impl Analysis<'_> {
    /// Whether a function has a loop that no counter is sure to end.
    pub fn has_uncounted_loop(&self, function: &Function) -> bool {
        let cfg = self.cfg(function);
        let is_counted = |found: &Loop| {
            let inside = Inside { analysis: self, function, found, body: cfg.body_of(found) };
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
            let decides = |block: usize| self.selector(function, block).is_some_and(|selector| depends.get(selector));
            for found in cfg.loops() {
                let inside = Inside { analysis: self, function, found: &found, body: cfg.body_of(&found) };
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

    fn selector(&self, function: &Function, block: usize) -> Option<Id> {
        let Exit::Branch { selector, .. } = self.module.exit(&function.blocks[block]) else { return None };
        selector
    }

    /// Values, variables and buffers for their contents, and functions for their result.
    fn depending_on(&self, reads: &[Inst<'_>]) -> IdMap<bool> {
        let module = self.module;
        // It stands for all memory that is reached through a pointer of unknown origin.
        let anywhere = Id(0);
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
            if is_known { root } else { anywhere }
        };
        let (mut edges, mut starts) = (Vec::new(), Vec::new());
        for inst in reads {
            starts.extend(inst.result());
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
        let is_stored_to = edges.iter().any(|&(_, to)| to == anywhere) || starts.contains(&anywhere);
        for object in objects {
            edges.push((object, anywhere));
            edges.extend(is_stored_to.then_some((anywhere, object)));
        }
        flows::reached(module, edges, starts)
    }
}

struct Inside<'a, 'm> {
    analysis: &'a Analysis<'m>,
    function: &'a Function,
    found: &'a Loop,
    body: FxHashSet<usize>,
}

impl Inside<'_, '_> {
    /// The blocks with a way out.
    fn exits(&self) -> impl Iterator<Item = usize> {
        let successors = &self.analysis.cfg(self.function).successors;
        self.body.iter().copied().filter(|&block| successors[block].iter().any(|next| !self.body.contains(next)))
    }

    fn runs_every_time(&self, block: usize) -> bool {
        let dominators = &self.analysis.cfg(self.function).dominators;
        self.found.latches.iter().all(|&latch| dominators.dominates(block, latch))
    }

    /// Whether each iteration compares two numbers here, one of which each iteration steps, whatever else it does.
    fn is_counting(&self, exit: usize) -> bool {
        let (analysis, module) = (self.analysis, self.analysis.module);
        let compares = |id: &Id| module.def(*id).is_some_and(|def| def.op() != Op::Phi && def.as_load().is_none());
        let Some(condition) = analysis.selector(self.function, exit).filter(compares) else { return false };
        let (mut pending, mut seen, mut steps) = (vec![condition], FxHashSet::default(), false);
        while let Some(value) = pending.pop() {
            let block = super::Cfg::block_of(module, self.function, value).filter(|block| self.body.contains(block));
            let Some((block, def)) = block.zip(module.def(value)).filter(|_| seen.insert(value)) else { continue };
            if let Some(load) = def.as_load() {
                let Some(stored) = self.stored_every_time(load.pointer).filter(|_| !load.volatile) else {
                    return false;
                };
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
        let (module, variables) = (self.analysis.module, &self.analysis.variables);
        let mut values = Vec::new();
        let Some(variable) = variables.plain(pointer) else { return Some(values) };
        for &block in &self.body {
            let stores = module.insts(self.function.blocks[block].range.clone()).filter_map(Inst::as_store);
            for store in stores.filter(|store| variables.plain(store.pointer) == Some(variable)) {
                values.push(self.runs_every_time(block).then_some(store.value)?);
            }
        }
        Some(values)
    }
}
