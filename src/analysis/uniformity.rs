//! Which values may differ between the items of a group that compute them together, or from one group to another.

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Op, StorageClass};

use super::doom::Doom;
use super::flows::Flows;
use super::{Analysis, Dominators, Origin};
use crate::ir::{Effect, Exit, Function, GroupScope, Id, IdMap, Inst};

/// Imports whose result is the same for the whole launch, if their arguments are.
const UNIFORM_IMPORTS: [&str; 12] = [
    "get_local_size",
    "get_enqueued_local_size",
    "get_global_size",
    "get_num_groups",
    "get_global_offset",
    "get_work_dim",
    "get_num_sub_groups",
    "get_max_sub_group_size",
    "min",
    "max",
    "mul24",
    "mad24",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    Items(GroupScope),
    /// The items with one local id, in groups of one size.
    Groups,
}

pub struct Varying {
    /// Values, plain variables for their contents, and functions for their result.
    values: IdMap<bool>,
    /// By function and block.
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
        let (mut edges, mut pending) = (Vec::new(), Vec::new());
        let mut branches = FxHashMap::<Id, Vec<(&Function, usize)>>::default();
        for function in module.functions() {
            if self.calls.is_address_taken(function) {
                pending.extend(&function.params);
            }
            for &index in &self.cfg(function).order {
                for inst in module.insts(function.blocks[index].range.clone()) {
                    self.note_edges(inst, &mut edges);
                    pending.extend(inst.result().filter(|_| self.varies_by_itself(inst, among)));
                }
                match module.exit(&function.blocks[index]) {
                    Exit::Return(Some(value)) => edges.push((value, function.id)),
                    Exit::Branch { selector: Some(selector), .. } => {
                        branches.entry(selector).or_default().push((function, index))
                    }
                    _ => {}
                }
            }
        }
        let (flows, mut varying) = (Flows::new(module, edges), module.id_map::<bool>());
        let mut partings = FxHashMap::default();
        while let Some(value) = pending.pop() {
            if varying.get(value) {
                continue;
            }
            varying.set(value, true);
            pending.extend(flows.after(value));
            for &(function, branch) in branches.get(&value).into_iter().flatten() {
                partings
                    .entry(function.index)
                    .or_insert_with(|| Partings::new(self, function))
                    .add(branch, &mut pending);
            }
        }
        Varying { values: varying, apart: partings.into_iter().map(|(index, found)| (index, found.is_apart)).collect() }
    }

    pub(super) fn note_edges(&self, inst: Inst<'_>, edges: &mut Vec<(Id, Id)>) {
        let module = self.module;
        if let Some(store) = inst.as_store() {
            edges.extend(self.variables.plain(store.pointer).map(|variable| (store.value, variable)));
        } else if let Some((call, callee)) = inst.as_call().zip(module.defined_callee(inst)) {
            edges.extend(call.args().zip(callee.params.iter().copied()));
            edges.extend(inst.result().map(|result| (callee.id, result)));
        } else if let Some(result) = inst.result() {
            match self.variables.forwarded(result) {
                Some(stored) => edges.push((stored, result)),
                None => edges.extend(module.uses(inst).iter().map(|operand| (operand.id, result))),
            }
        }
    }

    pub(super) fn varies_by_itself(&self, inst: Inst<'_>, among: Among) -> bool {
        let module = self.module;
        if let Some(load) = inst.as_load() {
            return self.variables.plain(load.pointer).is_none() && !self.holds_the_same_for_all(load.pointer, among);
        }
        if let Some(import) = module.as_import(inst) {
            return match import.name {
                "get_group_id" => among == Among::Groups,
                "get_local_id" | "get_local_linear_id" | "get_sub_group_local_id" => among != Among::Groups,
                "get_sub_group_id" | "get_sub_group_size" => among == Among::Items(GroupScope::Workgroup),
                name => !UNIFORM_IMPORTS.contains(&name),
            };
        }
        // A private variable's address is each item's own.
        inst.op() == Op::ConvertPtrToU
            || (module.defined_callee(inst).is_none() && matches!(module.effect(inst), Effect::Reads | Effect::Acts))
    }

    fn holds_the_same_for_all(&self, pointer: Id, among: Among) -> bool {
        use BuiltIn::*;
        let (module, root) = (self.module, self.derivation(pointer).root);
        match module.built_in(root) {
            Some(WorkgroupSize | EnqueuedWorkgroupSize | GlobalSize | NumWorkgroups | GlobalOffset) => true,
            Some(WorkDim | NumSubgroups | NumEnqueuedSubgroups | SubgroupMaxSize) => true,
            Some(WorkgroupId) => among != Among::Groups,
            Some(LocalInvocationId | LocalInvocationIndex | SubgroupLocalInvocationId) => among == Among::Groups,
            Some(SubgroupId | SubgroupSize) => among != Among::Items(GroupScope::Workgroup),
            Some(_) => false,
            None => {
                let usage = self.sharing().of_variable(root);
                let is_argument = module.def(root).is_some_and(|def| def.op() == Op::FunctionParameter)
                    && module.function_defining(root).is_some_and(|function| self.calls.is_kernel(function))
                    && (self.origins.of(root) == Origin::BUFFER || module.is_by_value(root));
                module.storage_class(pointer) == Some(StorageClass::UniformConstant)
                    || (is_argument && !usage.is_written && !usage.is_hidden)
            }
        }
    }
}

/// The parts of one function that items may run apart.
struct Partings<'a, 'm> {
    analysis: &'a Analysis<'m>,
    function: &'a Function,
    doom: Doom,
    after: Dominators,
    is_apart: Vec<bool>,
}

impl<'a, 'm> Partings<'a, 'm> {
    fn new(analysis: &'a Analysis<'m>, function: &'a Function) -> Self {
        let doom = Doom::new(analysis, function, |_| false);
        Self { analysis, function, after: doom.post_dominators(), doom, is_apart: vec![false; function.blocks.len()] }
    }

    /// Adds what depends on the way taken at a branch to `varying`.
    fn add(&mut self, branch: usize, varying: &mut Vec<Id>) {
        let (module, blocks) = (self.analysis.module, &self.function.blocks);
        if self.doom.live_successors[branch].len() < 2 {
            return;
        }
        let meeting = self.after.parent(branch);
        let mut pending = self.doom.live_successors[branch].to_vec();
        while let Some(index) = pending.pop() {
            let (block, is_new) = (&blocks[index], Some(index) != meeting && !self.is_apart[index]);
            let phis = module.insts(block.range.start..block.body).filter(|inst| inst.op() == Op::Phi);
            varying.extend(phis.filter_map(Inst::result));
            if is_new {
                self.is_apart[index] = true;
                let stores = module.insts(block.range.clone()).filter_map(Inst::as_store);
                varying.extend(stores.filter_map(|store| self.analysis.variables.plain(store.pointer)));
                varying.extend(matches!(module.exit(block), Exit::Return(_)).then_some(self.function.id));
                pending.extend(&self.doom.live_successors[index]);
            }
        }
    }
}
