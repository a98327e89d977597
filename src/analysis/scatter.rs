//! Finds the private arrays whose index follows each item's own data, as opposed to a loop's count.
//!
//! Only a workaround depends on the answer, so it errs towards yes.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::flows::reached;
use super::value_flows::ValueFlows;
use super::{Among, Analysis, Origin};
use crate::ir::{ChainStep, Function, GroupScope, Id, IdMap, Inst};

const NEIGHBOURS: Among = Among::Items(GroupScope::Workgroup);

impl Analysis<'_> {
    /// For each function, whether it or one that it calls indexes a private array by an item's own data.
    pub fn scatters_in_private_memory(&self) -> Vec<bool> {
        let functions = self.module.functions();
        let indices = self.module.map_functions(|function| self.private_indices(function));
        if indices.iter().all(Vec::is_empty) {
            return vec![false; functions.len()];
        }
        let follows_data = self.follows_own_data();
        let scatters = |&function: &usize| indices[function].iter().any(|&index| follows_data.get(index));
        self.calls.with_callers((0..functions.len()).filter(scatters))
    }

    /// The indices into private memory that are no constants.
    fn private_indices(&self, function: &Function) -> Vec<Id> {
        let module = self.module;
        let mut indices = Vec::new();
        for inst in module.insts(function.range.clone()) {
            if module.chain_base(inst).is_some_and(|base| self.origins.of(base).intersects(Origin::PRIVATE)) {
                let steps = module.as_chain(inst).and_then(|chain| chain.steps).unwrap_or_default();
                indices.extend(steps.into_iter().filter_map(ChainStep::scaled).map(|(index, _)| index));
            }
        }
        indices.retain(|&index| module.constant(index).is_none());
        indices
    }

    /// Marks the values that follow an item's own data. A counter varies as soon as some items skip its loop, yet a
    /// compiler can unroll that loop all the same. So a branch makes a variable follow the data only if it chooses
    /// between several starting values.
    fn follows_own_data(&self) -> IdMap<bool> {
        let module = self.module;
        let varying = self.varying(NEIGHBOURS);
        let mut flows = ValueFlows::new(self, NEIGHBOURS);
        for function in module.functions() {
            for inst in function.blocks.iter().flat_map(|block| module.insts(block.range.clone())) {
                flows.note(function, inst);
            }
        }
        let ValueFlows { edges, mut sources, .. } = flows;
        let is_merge = |inst: Inst<'_>| inst.op() == Op::Phi || module.as_variable(inst).is_some();
        let is_label = |id| module.def(id).is_some_and(|def| def.op() == Op::Label);
        let mut first_start = FxHashMap::default();
        for &(from, to) in &edges {
            let is_start = varying.has(to) && !varying.has(from) && !is_label(from);
            if is_start && module.def(to).is_some_and(is_merge) && *first_start.entry(to).or_insert(from) != from {
                sources.push(to);
            }
        }
        reached(module, edges, sources)
    }
}
