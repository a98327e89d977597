//! What each pointer in the module may point into, following copies, phis, calls and private variables.

use std::ops::BitOr;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::Op;

use super::flows::Flows;
use super::inner_arrays::InnerArray;
use super::tails::Tails;
use super::{Analysis, Narrowing, Source};
use crate::ir::{Call, Chain, Exit, Function, Id, IdMap, Inst, Step, Type};

/// A set of places that a pointer may come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin(u16);

impl Origin {
    pub const NONE: Self = Self(0);
    pub const PRIVATE: Self = Self(1);
    /// A local, constant or program-scope variable.
    pub const SHARED: Self = Self(1 << 1);
    /// A struct's array member, in whatever the other bits say.
    const FIELD: Self = Self(1 << 2);
    pub const BUFFER: Self = Self(1 << 3);
    pub const LOCAL_ARGUMENT: Self = Self(1 << 4);
    pub const NULL: Self = Self(1 << 5);
    pub const MEMORY: Self = Self(1 << 6);
    pub const INTEGER: Self = Self(1 << 7);
    /// Code or a variable that this module only declares, a call through a pointer, or an unknown instruction.
    pub const OUTSIDE: Self = Self(1 << 8);
    /// An exported function's caller in another module, which a linked module does not have.
    pub const OTHER_CALLER: Self = Self(1 << 9);
    pub const NO_LAYOUT: Self = Self(1 << 10);
    /// A row of an array of arrays, in whatever the other bits say.
    pub const ROW: Self = Self(1 << 11);

    /// An array inside a larger object.
    pub const MEMBER: Self = Self::FIELD.or(Self::ROW);

    /// Those that a hosted module looks up by their address.
    pub const LOOSE: Self = Self::MEMORY.or(Self::INTEGER);

    /// Those whose size the module states.
    pub const OBJECT: Self = Self::PRIVATE.or(Self::SHARED).or(Self::MEMBER);

    /// Those whose size only the host can know.
    pub const HOSTED: Self = Self::BUFFER.or(Self::LOCAL_ARGUMENT).or(Self::LOOSE);
    pub const ANY: Self = Self(u16::MAX);

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }
}

impl BitOr for Origin {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.or(other)
    }
}

/// Nodes are pointers, functions for what they return, and variables for the pointers that they hold.
pub struct Origins {
    origins: IdMap<Origin>,
    /// For each node, those that flow into it.
    inflows: Flows,
    narrowings: FxHashMap<Id, SmallVec<[Narrowing; 1]>>,
    exposed: FxHashSet<Id>,
}

/// The nodes whose bounds must be carried at run time.
pub struct Demand(IdMap<bool>);

/// The node for the pointers inside a variable, apart from the node for its address.
fn contents(variable: Id) -> Id {
    const CONTENTS: u32 = 1 << 31;
    Id(variable.0 | CONTENTS)
}

impl Origins {
    pub(super) fn empty() -> Self {
        Self {
            origins: IdMap::new(0),
            inflows: Flows::default(),
            narrowings: FxHashMap::default(),
            exposed: FxHashSet::default(),
        }
    }

    pub(super) fn new(analysis: &Analysis<'_>) -> Self {
        let module = analysis.module;
        let mut parts = module.map_functions(|function| Graph::of(analysis, Some(function)));
        parts.push(Graph::of(analysis, None));
        let edges = || parts.iter().flat_map(|part| part.inflows.iter().copied());
        let (inflows, outflows) =
            (Flows::new(module, edges()), Flows::new(module, edges().map(|(to, from)| (from, to))));
        let mut seeds: Vec<_> = parts.iter().flat_map(|part| part.seeds.iter().copied()).collect();
        let recast = parts.iter().flat_map(|part| part.recast.iter().copied()).collect();
        let exposed = parts.iter().flat_map(|part| part.exposed.iter().copied()).collect();
        let mut found = Self { origins: module.id_map(), inflows, narrowings: FxHashMap::default(), exposed };

        // A pointer to a member may be cast back to the struct around it.
        let recast = found.upstream(analysis, recast, |_| true);
        let moved =
            found.upstream(analysis, parts.iter().flat_map(|part| part.moved.iter().copied()).collect(), |_| true);
        // An optimiser may reach one member from a pointer to another, but indexes only within its own.
        let is_only_accessed = |chain| {
            let is_end = |next| analysis.copy_of(next).is_some() && outflows.after(next).next().is_none();
            outflows.after(chain).all(is_end)
        };
        let tails = Tails { analysis, origins: &found };
        let mut narrowings = FxHashMap::<_, SmallVec<_>>::default();
        for (chain, array, unoptimised) in parts.into_iter().flat_map(|part| part.inner_arrays) {
            let is_bounded = array.member.as_ref().is_none_or(|member| {
                !recast.0.get(chain)
                    && (unoptimised || is_only_accessed(chain))
                    && tails.is_bounded(member, array.length, unoptimised)
            });
            if is_bounded {
                narrowings
                    .entry(chain)
                    .or_default()
                    .push(Narrowing { is_moved: moved.0.get(chain), ..array.narrowing });
                seeds.push((chain, if array.narrowing.is_row { Origin::ROW } else { Origin::FIELD }));
            }
        }
        found.narrowings = narrowings;

        while let Some((node, origin)) = seeds.pop() {
            let known = found.origins.get(node);
            if !origin.is_within(known) {
                found.origins.set(node, known | origin);
                seeds.extend(outflows.after(node).map(|next| (next, origin)));
            }
        }
        found
    }

    pub fn of(&self, pointer: Id) -> Origin {
        self.origins.get(pointer)
    }

    /// Whether a private variable may get a pointer other than by a store of one in its own function.
    pub fn is_exposed(&self, variable: Id) -> bool {
        self.exposed.contains(&variable)
    }

    /// The inner arrays that bound a chain's result, from the outermost.
    pub fn narrowings(&self, chain: Id) -> &[Narrowing] {
        self.narrowings.get(&chain).map_or(&[], SmallVec::as_slice)
    }

    /// The pointers that one is made from, a single step back.
    pub(super) fn sources(&self, analysis: &Analysis<'_>, pointer: Id) -> impl Iterator<Item = Id> {
        self.inflows.after(match analysis.source(pointer) {
            Source::Held(holder) => contents(holder.variable),
            Source::Returned(callee) => callee,
            _ => pointer,
        })
    }

    /// Everything that the bounds of `pointers` depend on, when objects of the `tracked` origins have bounds.
    pub fn demand(&self, analysis: &Analysis<'_>, pointers: Vec<Id>, tracked: Origin) -> Demand {
        self.upstream(analysis, pointers, |node| self.of(node).intersects(tracked))
    }

    fn upstream(&self, analysis: &Analysis<'_>, mut pending: Vec<Id>, matters: impl Fn(Id) -> bool) -> Demand {
        let mut marked = analysis.module.id_map::<bool>();
        while let Some(node) = pending.pop() {
            if matters(node) && !marked.get(node) {
                marked.set(node, true);
                pending.extend(self.inflows.after(node));
            }
        }
        Demand(marked)
    }
}

impl Demand {
    /// For a function: whether the bounds of what it returns are wanted.
    pub fn wants(&self, pointer: Id) -> bool {
        self.0.get(pointer)
    }

    pub fn wants_contents(&self, variable: Id) -> bool {
        self.0.get(contents(variable))
    }
}

/// The nodes and edges of one function, or of what stands outside the functions.
struct Graph<'a, 'm> {
    analysis: &'a Analysis<'m>,
    seeds: Vec<(Id, Origin)>,
    /// Each as (to, from).
    inflows: Vec<(Id, Id)>,
    /// Chains into inner arrays, and whether their function is unoptimised.
    inner_arrays: Vec<(Id, InnerArray, bool)>,
    /// Pointers that are taken for a struct of another type.
    recast: Vec<Id>,
    /// Pointers that are added to.
    moved: Vec<Id>,
    exposed: FxHashSet<Id>,
}

impl<'a, 'm> Graph<'a, 'm> {
    fn of(analysis: &'a Analysis<'m>, function: Option<&Function>) -> Self {
        let (seeds, inflows, inner_arrays, recast, moved, exposed) = Default::default();
        let mut graph = Self { analysis, seeds, inflows, inner_arrays, recast, moved, exposed };
        match function {
            Some(function) if function.is_defined() => graph.note_function(function),
            Some(_) => {}
            None => analysis.module.preamble().for_each(|inst| graph.note_pointer(inst, None)),
        }
        graph
    }

    fn note_function(&mut self, function: &Function) {
        let (analysis, module) = (self.analysis, self.analysis.module);
        for inst in module.insts(function.range.clone()) {
            self.note_pointer(inst, Some(function));
            self.note_exposure(inst);
            if let Some(store) = inst.as_store().filter(|store| module.is_pointer(store.value)) {
                self.inflows
                    .extend(analysis.holder(store.pointer).map(|holder| (contents(holder.variable), store.value)));
            } else if let Some(store) = inst.as_store() {
                let overwritten = analysis.variables.plain(store.pointer).filter(|&v| self.holds_pointer(v));
                self.seeds.extend(overwritten.map(|variable| (contents(variable), Origin::INTEGER)));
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

    fn note_arguments(&mut self, call: Call<'_>, callee: &Function) {
        let module = self.analysis.module;
        for (&param, arg) in callee.params.iter().zip(call.args()) {
            if module.is_pointer(param) && !module.is_by_value(param) {
                self.inflows.push((param, arg));
            }
        }
    }

    fn note_exposure(&mut self, inst: Inst<'_>) {
        let (analysis, module) = (self.analysis, self.analysis.module);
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
            self.exposed.extend(analysis.holder(pointer).map(|holder| holder.variable));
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
                self.inner_arrays.push((result, array, unoptimised));
            }
        }
    }

    fn note_pointer(&mut self, inst: Inst<'_>, function: Option<&Function>) {
        let (analysis, module) = (self.analysis, self.analysis.module);
        let Some(id) = inst.result().filter(|&id| inst.op() != Op::Function && module.is_pointer(id)) else { return };
        match analysis.source(id) {
            Source::Object(origin, extent) => {
                self.seeds.push((id, if extent.is_some() { origin } else { origin | Origin::NO_LAYOUT }));
                if module.initializer(inst).is_some() && self.holds_pointer(id) {
                    self.seeds.push((contents(id), Origin::MEMORY));
                }
            }
            Source::Argument(origin, _) | Source::Unknown(origin) => self.seeds.push((id, origin)),
            Source::Chain(chain) => {
                self.inflows.push((id, chain.base));
                if chain.steps.iter().flatten().any(|step| matches!(step, Step::Across { .. })) {
                    self.moved.push(chain.base);
                }
                if module.pointee(chain.base).is_none()
                    && chain.steps.iter().flatten().any(|s| matches!(s, Step::Member { .. }))
                {
                    self.recast.push(chain.base);
                }
                if let Some(function) = function {
                    self.note_inner_arrays(id, &chain, function);
                }
            }
            Source::Copy(from) | Source::Displaced(from) => {
                self.inflows.push((id, from));
                // It gives null for a pointer into another address space.
                self.seeds.extend((inst.op() == Op::GenericCastToPtrExplicit).then_some((id, Origin::NULL)));
                let pointee = module.pointee(id);
                if pointee != module.pointee(from)
                    && pointee.is_some_and(|ty| matches!(module.ty(ty), Type::Struct { .. }))
                {
                    self.recast.push(from);
                }
            }
            Source::Select(select) => self.inflows.extend([(id, select.if_true), (id, select.if_false)]),
            Source::Phi => self.inflows.extend(inst.as_phi().into_iter().flatten().map(|(value, _)| (id, value))),
            Source::Parameter => {
                if function.is_some_and(|function| analysis.calls.is_address_taken(function)) {
                    self.seeds.push((id, Origin::OUTSIDE));
                } else if function.is_some_and(|f| analysis.calls.has_other_callers(f) && !analysis.calls.is_kernel(f))
                {
                    self.seeds.push((id, Origin::OTHER_CALLER));
                }
            }
            Source::Returned(callee) => self.inflows.push((id, callee)),
            Source::Held(holder) => {
                self.inflows.push((id, contents(holder.variable)));
                if holder.slots.is_some() {
                    self.seeds.push((id, Origin::MEMORY));
                }
            }
        }
    }
}
