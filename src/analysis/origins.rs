//! What each pointer in the module may point into, following copies, phis, calls and private variables.
//!
//! The analysis ignores control flow and calling contexts: a pointer may have every origin that flows into it anywhere.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::flows::Flows;
use super::pointer_flows::{IndexedArray, PointerFlows, contents, sources_of};
use super::tails::Tails;
use super::{Analysis, Narrowing, Origin};
use crate::ir::{Id, IdMap};

/// The origins of all nodes. A node is a pointer, a function for what it returns, or a variable for the pointers that
/// it holds.
pub struct Origins {
    origins: IdMap<Origin>,
    /// For each node, those that flow into it.
    inflows: Flows,
    narrowings: FxHashMap<Id, SmallVec<[Narrowing; 1]>>,
    exposed: FxHashSet<Id>,
}

/// The nodes whose bounds must be carried at run time.
pub struct Demand(IdMap<bool>);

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
        let mut parts = module.map_functions(|function| PointerFlows::of(analysis, Some(function)));
        parts.push(PointerFlows::of(analysis, None));
        let edges = parts.iter().map(|part| part.inflows.as_slice()).collect::<Vec<_>>().concat();
        let (inflows, outflows) = module.side_by_side(
            || Flows::new(module, edges.iter().copied()),
            || Flows::new(module, edges.iter().map(|&(to, from)| (from, to))),
        );
        drop(edges);
        let mut seeds: Vec<_> = parts.iter().flat_map(|part| part.seeds.iter().copied()).collect();
        let exposed = parts.iter().flat_map(|part| part.exposed.iter().copied()).collect();
        let mut found = Self { origins: module.id_map(), inflows, narrowings: FxHashMap::default(), exposed };

        // A pointer to a member may be cast back to the struct around it.
        let recast = || parts.iter().flat_map(|part| part.recast.iter().copied()).collect();
        let moved = || parts.iter().flat_map(|part| part.moved.iter().copied()).collect();
        let (recast, moved) = module.side_by_side(
            || found.upstream(analysis, recast(), |_| true),
            || found.upstream(analysis, moved(), |_| true),
        );
        // An optimiser may reach one member from a pointer to another, but indexes only within its own.
        let is_only_accessed = |chain| {
            let is_end = |next| analysis.copy_of(next).is_some() && outflows.after(next).next().is_none();
            outflows.after(chain).all(is_end)
        };
        let tails = Tails { analysis, inflows: &found.inflows };
        let mut narrowings = FxHashMap::<_, SmallVec<_>>::default();
        for IndexedArray { chain, array, unoptimised } in parts.into_iter().flat_map(|part| part.inner_arrays) {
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
        sources_of(analysis, &self.inflows, pointer)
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
    /// Whether a pointer's bounds are wanted or, for a function, those of the pointer that it returns.
    pub fn wants(&self, pointer: Id) -> bool {
        self.0.get(pointer)
    }

    pub fn wants_contents(&self, variable: Id) -> bool {
        self.0.get(contents(variable))
    }
}
