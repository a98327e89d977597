//! Leads a halted item through a branch, and back from the doomed paths on which it halts.

use rustc_hash::FxHashMap;

use super::KernelLowering;
use crate::analysis::Cfg;
use crate::ir::{Id, Operand};

/// The most words to copy so that an item can come back from a doomed path. From a longer one it returns.
const MOST_COPIED_WORDS: usize = 1024;

impl KernelLowering<'_, '_, '_> {
    /// Ends a block through which a halted item may walk: it comes back from a doomed successor, enters no second
    /// one, and takes the shortest way wherever the decision does not matter.
    pub(super) fn steer(&mut self, index: usize, selector: Option<Id>, targets: &[Operand], mut may_be_halted: bool) {
        let module = self.analysis.module;
        let plan = self.plan;
        let function = self.function;
        let terminator = module.inst(function.blocks[index].terminator);
        let successors = &self.analysis.cfg(function).successors[index];
        let (doomed, live): (Vec<usize>, Vec<usize>) =
            successors.iter().partition(|&&next| plan.is_doomed(function, next));
        let way_out = plan.way_out(function, index).or(live.first().copied()).map(|next| function.blocks[next].label);
        let Some(way_out) = way_out.filter(|_| !doomed.is_empty() || (live.len() > 1 && may_be_halted)) else {
            return self.body.keep_exit(index);
        };
        if !doomed.is_empty() {
            self.fail_and_resume(index, targets, &doomed, may_be_halted);
            may_be_halted = true;
            self.halted = None;
        }
        let from = self.body.label();
        for &next in &live {
            self.body.reroute(index, function.blocks[next].label, from);
        }
        if live.len() == 1 {
            return self.body.branch(way_out);
        }
        let is_doomed = |target: &&Operand| {
            Cfg::block_of(module, function, target.id).is_some_and(|next| plan.is_doomed(function, next))
        };
        let mut replacements: Vec<_> = targets.iter().filter(is_doomed).map(|&target| (target, way_out)).collect();
        if may_be_halted && let Some((selector, forced)) = selector.zip(module.selector_for(terminator, way_out)) {
            let is_forced = if plan.is_needed(terminator) { self.count_decision() } else { self.is_halted() };
            let forced = self.body.like(selector, forced.into());
            let chosen = self.body.select(is_forced, forced, selector);
            replacements.extend(module.uses(terminator).first().map(|&operand| (operand, chosen)));
        }
        self.body.keep_as(terminator, &terminator.with(replacements));
    }

    /// Runs the block's own copy of each doomed successor, and leaves the cursor where all ways meet again.
    fn fail_and_resume(&mut self, index: usize, targets: &[Operand], doomed: &[usize], may_be_halted: bool) {
        let function = self.function;
        let resume = self.body.id();
        if may_be_halted {
            let halted = self.is_halted();
            self.go_on_if(halted, Some(resume));
        }
        let mut labels = FxHashMap::default();
        let mut copies = Vec::new();
        for &next in doomed {
            let original = function.blocks[next].label;
            let is_copied = self.plan.unshared_size(function, next) <= MOST_COPIED_WORDS;
            let label = if is_copied { self.body.id() } else { original };
            let from = self.body.label().filter(|_| !is_copied);
            self.body.reroute(index, original, from);
            labels.insert(original, label);
            if is_copied {
                copies.push((next, label));
            }
        }
        let terminator = self.analysis.module.inst(function.blocks[index].terminator);
        let retargeted = targets.iter().map(|&target| (target, labels.get(&target.id).copied().unwrap_or(resume)));
        self.body.keep_as(terminator, &terminator.with(retargeted));
        for (next, label) in copies {
            self.body.start(label);
            self.copy_doomed(next, index, &mut FxHashMap::default(), resume);
        }
        self.body.start(resume);
    }

    /// Copies a doomed block and all after it as a tree, so that no phi is left.
    fn copy_doomed(&mut self, index: usize, from: usize, renamed: &mut FxHashMap<Id, Id>, resume: Id) {
        let module = self.analysis.module;
        let function = self.function;
        let block = &function.blocks[index];
        let rename = |renamed: &FxHashMap<Id, Id>, inst, words: &mut [u32]| {
            for operand in module.uses(inst) {
                words[operand.word] = renamed.get(&operand.id).unwrap_or(&operand.id).0;
            }
        };
        for inst in module.insts(block.range.start..block.exit) {
            if let Some(mut incoming) = inst.as_phi() {
                let value = incoming.find(|&(_, label)| label == function.blocks[from].label).map(|(value, _)| value);
                let value = value.map(|value| renamed.get(&value).copied().unwrap_or(value));
                renamed.extend(inst.result().zip(value));
            } else if module.is_debug(inst) {
                self.body.follow(inst);
            } else {
                let (mut words, passes_state) = self.words(inst);
                rename(renamed, inst, &mut words);
                renamed.extend(inst.result().zip(self.body.duplicate(inst, &words)));
                if passes_state {
                    self.halted = None;
                    let halted = self.is_halted();
                    self.go_on_if(halted, Some(resume));
                }
            }
        }
        let terminator = module.inst(block.terminator);
        if self.is_stop(&module.exit(block)) {
            return self.stop(Some(resume));
        }
        let successors = &self.analysis.cfg(function).successors[index];
        let labels: Vec<_> = successors.iter().map(|&next| (function.blocks[next].label, self.body.id())).collect();
        renamed.extend(labels.iter().copied());
        let mut words = terminator.with([]);
        rename(renamed, terminator, &mut words);
        self.body.keep_as(terminator, &words);
        for (original, _) in &labels {
            renamed.remove(original);
        }
        for (&next, (_, label)) in successors.iter().zip(labels) {
            self.body.start(label);
            self.copy_doomed(next, index, renamed, resume);
        }
    }
}
