//! Carries each pointer's bounds beside it at run time, along the ways that `PointerSource` describes.
//!
//! Bounds are an offset and a size, not addresses: they mean the same in every address space, and a driver can
//! fold them.

mod calls;
mod held;
mod lookup;
mod objects;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::{MemoryAccess, Op};

use crate::abi::launch_block::ObjectWord;
use crate::analysis::{Analysis, Demand, Narrowing, Origin, PointerSource};
use crate::checks::{Bounds, CheckSet, Shadows, Tracking};
use crate::edit::{Body, Builder, Editor};
use crate::ir::{Chain, ChainStep, Function, Id, Inst};
use crate::runtime::{ObjectList, Reporter};
use lookup::Lookups;
use objects::VariableNames;

type Parts = SmallVec<[Id; 4]>;

/// What the tracking in all functions shares.
pub struct BoundsTracker<'a, 'm> {
    analysis: &'a Analysis<'m>,
    demand: Demand,
    /// The chains that keep their object's bounds, though they index an inner array.
    unnarrowed: Demand,
    pub tracking: Tracking,
    /// The origins of the pointers that have bounds.
    bounded_origins: Origin,
    lookups: Lookups,
    /// The pointers that may get loose outside their object, each after the position where it does.
    strays: FxHashSet<(usize, Id)>,
    shadows: Shadows,
    /// With a launch block, bounds name their object.
    has_launch_block: bool,
    pub names: VariableNames,
}

/// The bounds inside one function.
#[derive(Default)]
pub struct TrackedBounds<'m> {
    known: FxHashMap<Id, Bounds>,
    /// For each variable that holds pointers, the array that holds their bounds.
    held: FxHashMap<Id, Id>,
    phis: Vec<Inst<'m>>,
    /// Where to leave the bounds of what the function returns.
    result: Option<Id>,
    /// Where callees leave the bounds of what they return.
    callee_result: Option<Id>,
    /// The objects that the function can find by their address.
    list: Option<ObjectList>,
    /// The objects that the function has added to that list itself.
    listed: FxHashSet<Id>,
    /// What the item does for the checks that keep shadows.
    pub roles: Option<Id>,
}

impl<'a, 'm> BoundsTracker<'a, 'm> {
    /// `accessed` are the pointers whose bounds some test needs, and `exempt` those that `bounds` is not to judge.
    pub fn new(
        analysis: &'a Analysis<'m>,
        accessed: Vec<Id>,
        exempt: Vec<Id>,
        checks: CheckSet,
        has_launch_block: bool,
    ) -> Self {
        let tracking = checks.tracking();
        let shadows = checks.shadows();
        // A variable may be found by its address too.
        let bounded_origins = if has_launch_block { tracking.origins() | Origin::LOOSE } else { tracking.origins() };
        let mut tracker = Self {
            analysis,
            demand: analysis.origins.demand(analysis, accessed.clone(), bounded_origins),
            // The other checks must still see what an access does outside its inner array.
            unnarrowed: analysis.origins.demand(analysis, exempt, Origin::MEMBER),
            tracking,
            bounded_origins,
            lookups: Lookups::default(),
            strays: FxHashSet::default(),
            shadows,
            has_launch_block,
            names: if has_launch_block {
                VariableNames::new(analysis, shadows.any())
            } else {
                VariableNames::default()
            },
        };
        tracker.lookups = Lookups::new(&tracker);
        tracker.watch_strays(accessed);
        tracker
    }

    /// How many of the parts of `Bounds` are in use.
    fn width(&self) -> usize {
        2 + usize::from(self.has_launch_block) + usize::from(self.tracking.shadows)
    }

    fn parts(&self, bounds: Bounds) -> Parts {
        Parts::from_slice(&[bounds.offset, bounds.size, bounds.object, bounds.start][..self.width()])
    }

    fn joined(parts: &[Id]) -> Bounds {
        let [offset, size, object, start] = std::array::from_fn(|part| parts.get(part).copied().unwrap_or(Id::MISSING));
        Bounds { offset, size, object, start }
    }

    /// The bounds in a vector that the device runtime has returned.
    fn of_vector(&self, b: &mut Builder<'_, '_>, vector: Id) -> Bounds {
        Self::joined(&(0..self.width() as u32).map(|lane| b.lane(vector, lane)).collect::<Parts>())
    }

    fn has_buffers(&self) -> bool {
        self.tracking.buffers || self.tracking.shadows
    }

    /// Bounds that any access passes: the offset is in the middle of the largest size.
    fn unbounded(editor: &mut Editor<'_>) -> Bounds {
        Bounds {
            offset: editor.size(1u64 << (editor.module.pointer_bits() - 1)),
            size: editor.size(-1),
            object: editor.size(0),
            start: editor.size(0),
        }
    }

    fn cells_type(&self, editor: &mut Editor<'_>, cells: usize) -> Id {
        let size = editor.size_type();
        editor.array_type(size, cells as u32)
    }

    /// Whether the function computes any bounds.
    pub fn is_active_in(&self, function: &Function) -> bool {
        let mut results = self.analysis.module.insts(function.range.clone()).filter_map(Inst::result);
        let has_stray = || self.strays.iter().any(|(at, _)| function.range.contains(at));
        self.needs_list(function) || has_stray() || results.any(|id| self.demand.wants(id))
    }

    pub fn bounds_of(
        &mut self,
        tracked: &mut TrackedBounds<'m>,
        body: &mut Body<'_, 'm>,
        reporter: &mut Reporter,
        pointer: Id,
    ) -> Bounds {
        if let Some(&known) = tracked.known.get(&pointer) {
            return known;
        }
        // Variables, arguments and constants have the same bounds throughout. All else has been through `follow`.
        let module = self.analysis.module;
        let is_fixed = module.is_global(pointer)
            || module
                .def(pointer)
                .is_some_and(|def| matches!(def.op(), Op::Variable | Op::UntypedVariableKHR | Op::FunctionParameter));
        if !is_fixed || !self.demand.wants(pointer) {
            return Self::unbounded(body);
        }
        let derivation = self.analysis.derivation(pointer);
        let bounds = body.in_prologue(|b| {
            let root = match (self.analysis.source(derivation.root), reporter.block) {
                (PointerSource::Object(_, Some(extent)), _) => self.of_object(b, derivation.root, extent),
                (PointerSource::Argument(_, index), Some(block)) if self.has_buffers() || !self.strays.is_empty() => {
                    let vector = reporter.library.argument_bounds(b, block, index);
                    self.of_vector(b, vector)
                }
                _ => Self::unbounded(b),
            };
            Bounds { offset: add_steps(b, root.offset, derivation.steps()), ..root }
        });
        *tracked.known.entry(pointer).or_insert(bounds)
    }

    /// To be called after each instruction of a reachable block, and for each phi.
    pub fn follow(
        &mut self,
        tracked: &mut TrackedBounds<'m>,
        body: &mut Body<'_, 'm>,
        reporter: &mut Reporter,
        inst: Inst<'m>,
    ) {
        self.note_strays(tracked, body, reporter, inst);
        if let Some(store) = inst.as_store() {
            return self.follow_store(tracked, body, reporter, store.pointer, store.value);
        }
        let Some(pointer) = inst.result().filter(|&result| self.demand.wants(result)) else { return };
        let source = self.analysis.source(pointer);
        let is_looked_up = self.is_looked_up(pointer, &source);
        let bounds = match source {
            PointerSource::Chain(chain) => {
                let base = self.bounds_of(tracked, body, reporter, chain.base);
                self.after_chain(body, pointer, &chain, base)
            }
            PointerSource::Copy(from) => self.bounds_of(tracked, body, reporter, from),
            PointerSource::Displaced(from) => {
                let base = self.bounds_of(tracked, body, reporter, from);
                let new = body.address(pointer);
                let old = body.address(from);
                let distance = body.binary(Op::ISub, new, old);
                Bounds { offset: body.binary(Op::IAdd, base.offset, distance), ..base }
            }
            PointerSource::Select(select) => {
                let [if_true, if_false] =
                    [select.if_true, select.if_false].map(|arm| self.bounds_of(tracked, body, reporter, arm));
                self.select(body, select.condition, if_true, if_false)
            }
            PointerSource::Phi => {
                tracked.phis.push(inst);
                let size = body.size_type();
                Self::joined(&(0..self.width()).map(|_| body.value(size)).collect::<Parts>())
            }
            PointerSource::Returned(_) => match tracked.callee_result {
                Some(cells) => {
                    let first = body.size(0);
                    Self::joined(&load_cells(body, cells, first, self.width()))
                }
                None => Self::unbounded(body),
            },
            PointerSource::Held(holder) if self.demand.wants_contents(holder.variable) => {
                match self.load_held(tracked, body, holder, pointer) {
                    (held, None) => held,
                    (held, Some(is_current)) => {
                        let otherwise = if is_looked_up {
                            self.look_up(tracked, body, reporter, pointer, is_current)
                        } else {
                            Self::unbounded(body)
                        };
                        self.select(body, is_current, held, otherwise)
                    }
                }
            }
            PointerSource::Object(_, Some(extent)) if self.analysis.module.as_variable(inst).is_none() => {
                self.of_object(body, pointer, extent)
            }
            PointerSource::Object(..) => return,
            _ if is_looked_up => {
                let is_known = body.boolean(false);
                self.look_up(tracked, body, reporter, pointer, is_known)
            }
            _ => Self::unbounded(body),
        };
        tracked.known.insert(pointer, bounds);
    }

    fn select(&self, b: &mut Builder<'_, '_>, condition: Id, if_true: Bounds, if_false: Bounds) -> Bounds {
        let pairs = self.parts(if_true).into_iter().zip(self.parts(if_false));
        Self::joined(&pairs.map(|(if_true, if_false)| b.select(condition, if_true, if_false)).collect::<Parts>())
    }

    fn after_chain(&self, b: &mut Builder<'_, '_>, pointer: Id, chain: &Chain, mut bounds: Bounds) -> Bounds {
        let origins = &self.analysis.origins;
        let narrows = self.tracking.objects && !self.unnarrowed.wants(pointer);
        let narrowings = if narrows { origins.narrowings(pointer) } else { &[] };
        let mut has_bounds = origins.of(chain.base).intersects(self.bounded_origins);
        for (number, &step) in chain.steps.iter().flatten().enumerate() {
            let distance = distance_of(b, step);
            match narrowings.iter().find(|array| array.after == number) {
                Some(&array) => {
                    bounds = self.in_inner_array(b, bounds, has_bounds, array, distance);
                    has_bounds = true;
                }
                None => bounds.offset = b.binary(Op::IAdd, bounds.offset, distance),
            }
        }
        bounds
    }

    /// The bounds `distance` bytes into an inner array. `around` are those at its start, which may be no real bounds.
    fn in_inner_array(
        &self,
        b: &mut Builder<'_, '_>,
        around: Bounds,
        has_bounds: bool,
        array: Narrowing,
        distance: Id,
    ) -> Bounds {
        let size = b.size(array.size);
        let mut inner = Bounds { offset: distance, size, ..around };
        if self.has_launch_block {
            inner.object = b.binary_with(Op::BitwiseOr, around.object, ObjectWord::MEMBER);
        }
        if self.tracking.shadows {
            inner.start = b.binary(Op::IAdd, around.start, around.offset);
        }
        if array.is_row && array.is_moved {
            // The end of a row is also the end of all rows up to it.
            let is_end = b.compare(Op::IEqual, distance, size);
            let end = b.binary(Op::IAdd, around.offset, size);
            let up_to_end = Bounds { offset: end, size: end, start: around.start, ..inner };
            inner = self.select(b, is_end, up_to_end, inner);
        }
        let mut keeps_outer = Vec::new();
        if has_bounds {
            // An array that is not wholly inside the object gets the object's bounds.
            let last_start = b.binary(Op::ISub, around.size, size);
            keeps_outer.push(b.compare(Op::ULessThan, around.size, size));
            keeps_outer.push(b.compare(Op::UGreaterThan, around.offset, last_start));
        }
        if array.is_row {
            keeps_outer.push(b.compare(Op::ULessThan, distance, size));
        }
        if keeps_outer.is_empty() {
            return inner;
        }
        let keeps_outer = b.or_all(keeps_outer);
        let outer = Bounds { offset: b.binary(Op::IAdd, around.offset, distance), ..around };
        self.select(b, keeps_outer, outer, inner)
    }

    /// Completes the phis, once every block has been through `follow`.
    pub fn leave(&mut self, mut tracked: TrackedBounds<'m>, body: &mut Body<'_, 'm>, reporter: &mut Reporter) {
        for phi in std::mem::take(&mut tracked.phis) {
            let incoming = phi.as_phi().into_iter().flatten();
            let incoming: Vec<_> =
                incoming.map(|(value, from)| (self.bounds_of(&mut tracked, body, reporter, value), from)).collect();
            let pointer = body.result_of(phi);
            let own = self.bounds_of(&mut tracked, body, reporter, pointer);
            for (part, id) in self.parts(own).into_iter().enumerate() {
                body.add_phi(
                    phi,
                    id,
                    incoming.iter().map(|&(bounds, from)| (self.parts(bounds)[part], from)).collect(),
                );
            }
        }
    }
}

fn distance_of(b: &mut Builder<'_, '_>, step: ChainStep) -> Id {
    match step {
        ChainStep::Member { offset, .. } => b.size(offset),
        ChainStep::Across { index, stride } | ChainStep::Element { index, stride } => {
            let index = b.size_from(index, true);
            b.binary_with(Op::IMul, index, stride)
        }
    }
}

fn add_steps(b: &mut Builder<'_, '_>, offset: Id, steps: impl Iterator<Item = ChainStep>) -> Id {
    steps.fold(offset, |sum, step| {
        let distance = distance_of(b, step);
        b.binary(Op::IAdd, sum, distance)
    })
}

fn cell(b: &mut Builder<'_, '_>, array: Id, first: Id, index: usize) -> Id {
    let size = b.size_type();
    let index = b.binary_with(Op::IAdd, first, index as u64);
    b.element(array, size, index)
}

fn store_cells(b: &mut Builder<'_, '_>, array: Id, first: Id, values: &[Id]) {
    for (index, &value) in values.iter().enumerate() {
        let cell = cell(b, array, first, index);
        b.store(cell, value, MemoryAccess::NONE);
    }
}

fn load_cells(b: &mut Builder<'_, '_>, array: Id, first: Id, count: usize) -> Vec<Id> {
    let load = |index| {
        let cell = cell(b, array, first, index);
        let size = b.size_type();
        b.load(size, cell, MemoryAccess::NONE)
    };
    (0..count).map(load).collect()
}
