//! Which values may differ between the items of a group that compute them together, or from one group to another.
//!
//! Variation spreads along the data flow of `value_flows.rs`, and from a varying branch to the phis, variables and
//! results that depend on the way taken. An unsure answer is that a value varies.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::doom::Doom;
use super::flows::Flows;
use super::value_flows::{Among, ValueFlows};
use super::{Analysis, Cfg, Dominators};
use crate::ir::{Exit, Function, GroupScope, Id, IdMap, Inst, Module};

pub struct Varying {
    /// Values, plain variables for their contents, and functions for their result.
    values: IdMap<bool>,
    /// For each function with a varying branch, the blocks that only some of the items may run.
    apart: FxHashMap<usize, Vec<bool>>,
    /// By function, whether only some of the items may call it. This is kept for shaders only.
    is_called_apart: Vec<bool>,
}

impl Varying {
    pub fn has(&self, value: Id) -> bool {
        self.values.get(value)
    }

    /// Whether a varying branch of its function decides if a block runs.
    pub fn decides(&self, function: &Function, block: usize) -> bool {
        self.apart.get(&function.index).is_some_and(|apart| apart[block])
    }

    /// Whether only some of the invocations may run an instruction. In a kernel, this leaves its function's callers out.
    pub fn may_run_apart(&self, module: &Module, inst: Inst<'_>) -> bool {
        let functions = module.functions();
        let Some(function) = functions.get(functions.partition_point(|it| it.range.end <= inst.at())) else {
            return true;
        };
        self.is_called_apart[function.index]
            || Cfg::block_at(function, inst.at()).is_none_or(|block| self.decides(function, block))
    }
}

impl Analysis<'_> {
    /// What may differ between the items of a group.
    pub fn varying_in_group(&self) -> &Varying {
        self.varying_in_group.get_or_init(|| self.varying(Among::Items(GroupScope::Workgroup)))
    }

    pub fn varying_in_subgroup(&self) -> &Varying {
        self.varying_in_subgroup.get_or_init(|| self.varying(Among::Items(GroupScope::Subgroup)))
    }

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
        let mut is_called_apart = vec![false; module.functions().len()];
        while let Some(value) = pending.pop() {
            if varying.get(value) {
                continue;
            }
            varying.set(value, true);
            pending.extend(flows.after(value));
            for &(function, branch) in branches.get(&value).into_iter().flatten() {
                divergent.entry(function.index).or_insert_with(|| DivergentBlocks::new(self, function)).add(
                    branch,
                    &mut pending,
                    &mut is_called_apart,
                );
            }
        }
        Varying {
            values: varying,
            apart: divergent.into_iter().map(|(index, found)| (index, found.is_apart)).collect(),
            is_called_apart,
        }
    }

    /// Notes that only some invocations may call a shader's function. What it stores for its callers then varies.
    fn call_apart(&self, callee: &Function, varying: &mut Vec<Id>, is_called_apart: &mut [bool]) {
        let module = self.module;
        let mut pending = vec![callee.index];
        while let Some(index) = pending.pop() {
            if std::mem::replace(&mut is_called_apart[index], true) {
                continue;
            }
            let function = &module.functions()[index];
            let stores = module.insts(function.range.clone()).filter_map(Inst::as_store);
            let stored = stores.filter_map(|store| self.followed_variable(store.pointer));
            varying.extend(stored.filter(|&it| module.is_global(it) || function.params.contains(&it)));
            pending.extend(self.calls.callees(index));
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
    /// For a block that is apart, how far that is known to last: up to this block, or to the end for `None`.
    meetings: Vec<Option<usize>>,
}

impl<'a, 'm> DivergentBlocks<'a, 'm> {
    fn new(analysis: &'a Analysis<'m>, function: &'a Function) -> Self {
        let doom = Doom::new(analysis, function, |_| false);
        let count = function.blocks.len();
        let after = doom.post_dominators();
        Self { analysis, function, after, doom, is_apart: vec![false; count], meetings: vec![None; count] }
    }

    /// Adds what depends on the way taken at a branch to `varying`.
    fn add(&mut self, branch: usize, varying: &mut Vec<Id>, is_called_apart: &mut [bool]) {
        let module = self.analysis.module;
        let blocks = &self.function.blocks;
        if self.doom.live_successors[branch].len() < 2 {
            return;
        }
        let meeting = self.after.parent(branch).filter(|&block| block < blocks.len());
        let mut pending = self.doom.live_successors[branch].to_vec();
        while let Some(index) = pending.pop() {
            let block = &blocks[index];
            let phis = module.insts(block.range.start..block.body).filter(|inst| inst.op() == Op::Phi);
            varying.extend(phis.filter_map(Inst::result));
            if Some(index) == meeting {
                continue;
            }
            if self.is_apart[index] {
                // An inner branch may have come first, and this one lasts beyond that one's meeting.
                let is_earlier =
                    |&known: &usize| meeting.is_none_or(|own| known != own && !self.after.dominates(known, own));
                if let Some(known) = self.meetings[index].filter(is_earlier) {
                    self.meetings[index] = meeting;
                    pending.push(known);
                }
                continue;
            }
            self.is_apart[index] = true;
            self.meetings[index] = meeting;
            let stores = module.insts(block.range.clone()).filter_map(Inst::as_store);
            varying.extend(stores.filter_map(|store| self.analysis.followed_variable(store.pointer)));
            if module.environment().has_logical_pointers() {
                for callee in module.insts(block.range.clone()).filter_map(|inst| module.defined_callee(inst)) {
                    self.analysis.call_apart(callee, varying, is_called_apart);
                }
            }
            if matches!(module.exit(block), Exit::Return(_)) {
                varying.push(self.function.id);
            }
            pending.extend(&self.doom.live_successors[index]);
        }
    }
}
