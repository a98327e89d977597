//! Reads from one function how its pointers flow into each other. `origins.rs` joins and solves these graphs.
//!
//! Functions are read independently, so that a large module can be read on several threads.

use rustc_hash::FxHashSet;
use spirv::Op;

use super::flows::Flows;
use super::inner_arrays::InnerArray;
use super::{Analysis, Origin, PointerSource};
use crate::ir::{Call, Chain, ChainStep, Exit, Function, Id, Inst, Type};

/// The node for the pointers inside a variable, apart from the node for its address.
pub fn contents(variable: Id) -> Id {
    const CONTENTS: u32 = 1 << 31;
    Id(variable.0 | CONTENTS)
}

/// The pointers that one is made from, a single step back. `inflows` has the edges of the whole module.
pub fn sources_of(analysis: &Analysis<'_>, inflows: &Flows, pointer: Id) -> impl Iterator<Item = Id> {
    inflows.after(match analysis.source(pointer) {
        PointerSource::Held(holder) => contents(holder.variable),
        PointerSource::Returned(callee) => callee,
        _ => pointer,
    })
}

/// An inner array that a chain indexes.
pub struct IndexedArray {
    pub chain: Id,
    pub array: InnerArray,
    /// Whether the chain's function is unoptimised.
    pub unoptimised: bool,
}

/// The nodes and edges of one function, or of what stands outside the functions.
pub struct PointerFlows<'a, 'm> {
    analysis: &'a Analysis<'m>,
    /// The nodes that have an origin of their own.
    pub seeds: Vec<(Id, Origin)>,
    /// The edges, each as (to, from).
    pub inflows: Vec<(Id, Id)>,
    pub inner_arrays: Vec<IndexedArray>,
    /// The pointers that are taken for a struct of another type.
    pub recast: Vec<Id>,
    /// The pointers that an index is added to.
    pub moved: Vec<Id>,
    /// The private variables that may get a pointer out of sight.
    pub exposed: FxHashSet<Id>,
}

impl<'a, 'm> PointerFlows<'a, 'm> {
    pub fn of(analysis: &'a Analysis<'m>, function: Option<&Function>) -> Self {
        let mut graph = Self {
            analysis,
            seeds: Vec::new(),
            inflows: Vec::new(),
            inner_arrays: Vec::new(),
            recast: Vec::new(),
            moved: Vec::new(),
            exposed: FxHashSet::default(),
        };
        match function {
            Some(function) if function.is_defined() => graph.note_function(function),
            Some(_) => {}
            None => {
                for inst in analysis.module.preamble() {
                    graph.note_pointer(inst, None);
                }
            }
        }
        graph
    }

    fn note_function(&mut self, function: &Function) {
        let analysis = self.analysis;
        let module = self.analysis.module;
        for inst in module.insts(function.range.clone()).filter(|&inst| !module.is_debug(inst)) {
            self.note_pointer(inst, Some(function));
            self.note_exposure(inst);
            if let Some(store) = inst.as_store() {
                self.note_store(store.pointer, store.value);
            } else if let Some((call, callee)) = inst.as_call().zip(module.defined_callee(inst)) {
                self.note_arguments(call, callee);
            } else if let Some(call) = inst.as_indirect_call() {
                for target in analysis.calls.targets(module, inst) {
                    self.note_arguments(call, target.function);
                }
            }
        }
        for block in &function.blocks {
            if let Exit::Return(Some(value)) = module.exit(block)
                && module.is_pointer(value)
            {
                self.inflows.push((function.id, value));
            }
        }
    }

    fn note_store(&mut self, pointer: Id, value: Id) {
        let analysis = self.analysis;
        if analysis.module.is_pointer(value) {
            if let Some(holder) = analysis.holder(pointer) {
                self.inflows.push((contents(holder.variable), value));
            }
        } else if let Some(variable) = analysis.variables.plain(pointer)
            && self.holds_pointer(variable)
        {
            self.seeds.push((contents(variable), Origin::INTEGER));
        }
    }

    fn note_arguments(&mut self, call: Call<'_>, callee: &Function) {
        let module = self.analysis.module;
        for (&param, arg) in callee.params.iter().zip(call.args()) {
            if module.is_pointer(param) && !module.is_by_value(param) {
                self.inflows.push((param, arg));
            }
        }
    }

    fn note_exposure(&mut self, inst: Inst<'_>) {
        let analysis = self.analysis;
        let module = self.analysis.module;
        let is_derived =
            inst.result().is_some_and(|id| analysis.copy_of(id).is_some()) || module.chain_base(inst).is_some();
        if is_derived || inst.as_load().is_some() || inst.is_lifetime_marker() {
            return;
        }
        // A store of one pointer or one number is seen, or leaves the pointers alone.
        let seen =
            inst.as_store().filter(|store| module.is_pointer(store.value) || module.shape_of(store.value).is_some());
        let operands = module.uses(inst).into_iter().map(|operand| operand.id);
        for pointer in operands.filter(|&id| module.is_pointer(id) && seen.is_none_or(|store| id == store.value)) {
            if let Some(holder) = analysis.holder(pointer) {
                self.exposed.insert(holder.variable);
            }
        }
    }

    fn holds_pointer(&self, variable: Id) -> bool {
        let module = self.analysis.module;
        let ty = module.def(variable).and_then(|def| module.as_variable(def));
        ty.is_some_and(|ty| matches!(module.ty(ty), Type::Pointer { .. }))
    }

    fn note_inner_arrays(&mut self, result: Id, chain: &Chain, function: &Function) {
        let unoptimised = self.analysis.variables.is_unoptimised(function);
        for array in self.analysis.inner_arrays(chain) {
            let constant = self.analysis.module.constant(array.index);
            let counts = if array.narrowing.is_row {
                // Optimisers fold the offset of a pointer that walks through all rows into the index of one.
                unoptimised && constant.is_none_or(|index| index >= array.length)
            } else {
                // Optimisers merge accesses at constant places into wider ones, across members.
                unoptimised || constant.is_none()
            };
            if counts {
                self.inner_arrays.push(IndexedArray { chain: result, array, unoptimised });
            }
        }
    }

    fn note_pointer(&mut self, inst: Inst<'_>, function: Option<&Function>) {
        let analysis = self.analysis;
        let module = self.analysis.module;
        let Some(id) = inst.result().filter(|&id| inst.op() != Op::Function && module.is_pointer(id)) else { return };
        match analysis.source(id) {
            PointerSource::Object(origin, extent) => {
                self.seeds.push((id, if extent.is_some() { origin } else { origin | Origin::NO_LAYOUT }));
                if module.initializer(inst).is_some() && self.holds_pointer(id) {
                    self.seeds.push((contents(id), Origin::MEMORY));
                }
            }
            PointerSource::Argument(origin, _) | PointerSource::Unknown(origin) => self.seeds.push((id, origin)),
            PointerSource::Chain(chain) => {
                self.inflows.push((id, chain.base));
                if chain.steps.iter().flatten().any(|step| matches!(step, ChainStep::Across { .. })) {
                    self.moved.push(chain.base);
                }
                if module.pointee(chain.base).is_none()
                    && chain.steps.iter().flatten().any(|s| matches!(s, ChainStep::Member { .. }))
                {
                    self.recast.push(chain.base);
                }
                if let Some(function) = function {
                    self.note_inner_arrays(id, &chain, function);
                }
            }
            PointerSource::Copy(from) | PointerSource::Displaced(from) => {
                self.inflows.push((id, from));
                // This cast gives null for a pointer into another address space.
                if inst.op() == Op::GenericCastToPtrExplicit {
                    self.seeds.push((id, Origin::NULL));
                }
                let pointee = module.pointee(id);
                if pointee != module.pointee(from)
                    && pointee.is_some_and(|ty| matches!(module.ty(ty), Type::Struct { .. }))
                {
                    self.recast.push(from);
                }
            }
            PointerSource::Select(select) => self.inflows.extend([(id, select.if_true), (id, select.if_false)]),
            PointerSource::Phi => {
                self.inflows.extend(inst.as_phi().into_iter().flatten().map(|(value, _)| (id, value)))
            }
            PointerSource::Parameter => {
                if function.is_some_and(|function| analysis.calls.is_address_taken(function)) {
                    self.seeds.push((id, Origin::OUTSIDE));
                } else if function.is_some_and(|f| analysis.calls.has_other_callers(f) && !analysis.calls.is_kernel(f))
                {
                    self.seeds.push((id, Origin::OTHER_CALLER));
                }
            }
            PointerSource::Returned(callee) => self.inflows.push((id, callee)),
            PointerSource::Held(holder) => {
                self.inflows.push((id, contents(holder.variable)));
                if holder.slots.is_some() {
                    self.seeds.push((id, Origin::MEMORY));
                }
            }
        }
    }
}
