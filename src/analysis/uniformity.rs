//! Which values may differ between the items of a group that compute them together, or from one group to another.
//!
//! Variation spreads along the data flow of `value_flows.rs`, and from a varying branch to the phis, variables and
//! results that depend on the way taken. An unsure answer is that a value varies.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::doom::Doom;
use super::flows::Flows;
use super::value_flows::{Among, ValueFlows};
use super::{Analysis, Dominators};
use crate::ir::{Exit, Function, Id, IdMap, Inst};

pub struct Varying {
    /// Values, plain variables for their contents, and functions for their result.
    values: IdMap<bool>,
    /// For each function with a varying branch, the blocks that only some of the items may run.
    apart: FxHashMap<usize, Vec<bool>>,
}

impl Varying {
    pub fn has(&self, value: Id) -> bool {
        self.values.get(value)
    }

    /// Whether a varying branch of its function decides if a block runs.
    pub fn decides(&self, function: &Function, block: usize) -> bool {
        self.apart.get(&function.index).is_some_and(|apart| apart[block])
    }
}

impl Analysis<'_> {
    pub fn varying(&self, among: Among) -> Varying {
        let module = self.module;
        let mut found = ValueFlows::new(self, among);
        let mut branches = FxHashMap::<Id, Vec<(&Function, usize)>>::default();
        for function in module.functions() {
            if self.calls.is_address_taken(function) {
                found.sources.extend(&function.params);
            }
            for &index in &self.cfg(function).order {
                for inst in module.insts(function.blocks[index].range.clone()) {
                    found.note(function, inst);
                }
                if let Some(selector) = module.selector(&function.blocks[index]) {
                    branches.entry(selector).or_default().push((function, index));
                }
            }
        }
        let mut pending = found.sources;
        let flows = Flows::new(module, found.edges);
        let mut varying = module.id_map::<bool>();
        let mut divergent = FxHashMap::default();
        while let Some(value) = pending.pop() {
            if varying.get(value) {
                continue;
            }
            varying.set(value, true);
            pending.extend(flows.after(value));
            for &(function, branch) in branches.get(&value).into_iter().flatten() {
                divergent
                    .entry(function.index)
                    .or_insert_with(|| DivergentBlocks::new(self, function))
                    .add(branch, &mut pending);
            }
        }
        Varying {
            values: varying,
            apart: divergent.into_iter().map(|(index, found)| (index, found.is_apart)).collect(),
        }
    }
}

/// The parts of one function that items may run apart.
struct DivergentBlocks<'a, 'm> {
    analysis: &'a Analysis<'m>,
    function: &'a Function,
    doom: Doom,
    after: Dominators,
    is_apart: Vec<bool>,
}

impl<'a, 'm> DivergentBlocks<'a, 'm> {
    fn new(analysis: &'a Analysis<'m>, function: &'a Function) -> Self {
        let doom = Doom::new(analysis, function, |_| false);
        Self { analysis, function, after: doom.post_dominators(), doom, is_apart: vec![false; function.blocks.len()] }
    }

    /// Adds what depends on the way taken at a branch to `varying`.
    fn add(&mut self, branch: usize, varying: &mut Vec<Id>) {
        let module = self.analysis.module;
        let blocks = &self.function.blocks;
        if self.doom.live_successors[branch].len() < 2 {
            return;
        }
        let meeting = self.after.parent(branch);
        let mut pending = self.doom.live_successors[branch].to_vec();
        while let Some(index) = pending.pop() {
            let block = &blocks[index];
            let is_new = Some(index) != meeting && !self.is_apart[index];
            let phis = module.insts(block.range.start..block.body).filter(|inst| inst.op() == Op::Phi);
            varying.extend(phis.filter_map(Inst::result));
            if is_new {
                self.is_apart[index] = true;
                let stores = module.insts(block.range.clone()).filter_map(Inst::as_store);
                varying.extend(stores.filter_map(|store| self.analysis.variables.plain(store.pointer)));
                if matches!(module.exit(block), Exit::Return(_)) {
                    varying.push(self.function.id);
                }
                pending.extend(&self.doom.live_successors[index]);
            }
        }
    }
}
