//! The bounds of a pointer that was loaded from memory or made from an integer, found by its address.
//!
//! The launch block lists the buffers and allocations. The variables and local arguments of `Loose` are in a private
//! list, which a kernel starts and passes down. Each function adds its own objects behind those of its callers.

use rustc_hash::FxHashSet;
use spirv::{Op, StorageClass};

use super::{BoundsTracker, TrackedBounds};
use crate::abi::launch_block::Space;
use crate::analysis::{Loose, Origin, PointerSource, possible_strays};
use crate::checks::Bounds;
use crate::edit::{Body, Builder};
use crate::ir::{Function, Id, Inst};
use crate::runtime::{Listed, ObjectList, Reporter, Span};

#[derive(Default)]
pub struct Lookups {
    has_any: bool,
    /// By function, whether it or a callee searches the list. Empty if none does.
    needs_list: Vec<bool>,
}

impl Lookups {
    pub(super) fn new(tracker: &BoundsTracker<'_, '_>) -> Self {
        let mut lookups = Self::default();
        if !tracker.has_launch_block {
            return lookups;
        }
        let analysis = tracker.analysis;
        let mut searching = Vec::new();
        for function in analysis.module.functions() {
            let results = analysis.module.insts(function.range.clone()).filter_map(Inst::result);
            for pointer in results.filter(|&id| id != function.id && tracker.demand.wants(id)) {
                let is_looked_up = tracker.is_looked_up(pointer, &analysis.source(pointer));
                lookups.has_any |= is_looked_up;
                if (is_looked_up && tracker.may_be_listed(pointer)) || tracker.may_span_two_objects(pointer) {
                    searching.push(function.index);
                }
            }
        }
        if !searching.is_empty() {
            lookups.needs_list = analysis.calls.with_callers(searching);
        }
        lookups
    }
}

impl<'m> BoundsTracker<'_, 'm> {
    fn loose(&self) -> &Loose {
        &self.analysis.sharing().loose
    }

    /// Whether a test depends on finding an address.
    pub fn looks_up_addresses(&self) -> bool {
        self.lookups.has_any
    }

    pub(super) fn needs_list(&self, function: &Function) -> bool {
        self.lookups.needs_list.get(function.index) == Some(&true)
    }

    /// Whether the function gets the list from its caller.
    pub(super) fn takes_list(&self, function: &Function) -> bool {
        self.needs_list(function) && !self.analysis.calls.is_entry(function)
    }

    fn may_be_listed(&self, pointer: Id) -> bool {
        self.loose().may_list(self.analysis.module, pointer)
    }

    fn may_span_two_objects(&self, pointer: Id) -> bool {
        self.tracking.shadows
            && self.analysis.origins.of(pointer).intersects(Origin::LOOSE)
            && (self.loose().has_loose_ends() || !self.strays.is_empty())
    }

    /// Also carries the bounds of the pointers that may get loose outside their object, where a lookup could meet them.
    pub(super) fn watch_strays(&mut self, mut accessed: Vec<Id>) {
        if !self.lookups.has_any {
            return;
        }
        let analysis = self.analysis;
        let strays = possible_strays(analysis);
        if strays.is_empty() {
            return;
        }
        // One may leave an object whose check is off, and land in one whose check is on.
        self.bounded_origins = self.bounded_origins | Origin::PRIVATE | Origin::SHARED | Origin::HOSTED;
        accessed.extend(strays.iter().map(|&(_, pointer)| pointer));
        self.demand = analysis.origins.demand(analysis, accessed, self.bounded_origins);
        self.strays = strays.into_iter().collect::<FxHashSet<_>>();
        self.lookups = Lookups::new(self);
    }

    /// Notes each pointer that the instruction lets loose outside its object.
    pub(super) fn note_strays(
        &mut self,
        tracked: &mut TrackedBounds<'m>,
        body: &mut Body<'_, 'm>,
        reporter: &mut Reporter,
        inst: Inst<'m>,
    ) {
        let Some(block) = reporter.block.filter(|_| !self.strays.is_empty()) else { return };
        for operand in self.analysis.module.uses(inst) {
            if self.strays.contains(&(inst.at(), operand.id)) {
                let Bounds { offset, size, object, .. } = self.bounds_of(tracked, body, reporter, operand.id);
                let address = self.comparable_address(body, operand.id);
                reporter.library.note_loosened(body, block, address, [offset, size, object]);
            }
        }
    }

    pub(super) fn is_looked_up(&self, pointer: Id, source: &PointerSource) -> bool {
        let is_loose = match *source {
            PointerSource::Unknown(origin) => origin.intersects(Origin::LOOSE),
            PointerSource::Held(holder) => holder.slots.is_some(),
            _ => false,
        };
        let may_be_buffer = matches!(self.space_of(pointer), Space::Global | Space::Unknown);
        is_loose && self.has_launch_block && ((may_be_buffer && self.has_buffers()) || self.may_be_listed(pointer))
    }

    /// `Unknown` for a generic pointer.
    fn space_of(&self, pointer: Id) -> Space {
        match self.analysis.module.storage_class(pointer) {
            Some(StorageClass::Function) => Space::Private,
            Some(StorageClass::Workgroup) => Space::Local,
            Some(StorageClass::Generic) => Space::Unknown,
            _ => Space::Global,
        }
    }

    /// On a GPU, a local or private object has another address in the generic space than in its own.
    fn comparable_address(&self, b: &mut Builder<'_, '_>, pointer: Id) -> Id {
        let is_own = matches!(self.space_of(pointer), Space::Local | Space::Private);
        match b.module.pointee(pointer) {
            Some(pointee) if is_own && self.loose().has_generic_lookups => {
                let ty = b.pointer_type(StorageClass::Generic, pointee);
                let generic = b.op(Op::PtrCastToGeneric, ty, &[pointer]);
                b.address(generic)
            }
            _ => b.address(pointer),
        }
    }

    /// Adds the function's objects to the list, which a kernel starts.
    pub fn list_objects(
        &mut self,
        tracked: &mut TrackedBounds<'m>,
        body: &mut Body<'_, 'm>,
        reporter: &mut Reporter,
        function: &Function,
    ) {
        let Some(block) = reporter.block.filter(|_| self.needs_list(function)) else { return };
        let analysis = self.analysis;
        let loose = &analysis.sharing().loose;
        let mut list = tracked.list.unwrap_or_else(|| ObjectList::with_room(body, loose.most_listed));
        for object in loose.listed_by(analysis, function) {
            let class = analysis.module.storage_class(object);
            if analysis.module.is_global(object) && class != Some(StorageClass::Workgroup) {
                body.add_to_interface(object, class);
            }
            body.in_prologue(|b| {
                let bounds = match analysis.source(object) {
                    PointerSource::Object(_, Some(extent)) => self.at_start_of(b, object, extent),
                    PointerSource::Argument(_, index) => {
                        let vector = reporter.library.argument_bounds(b, block, index);
                        Bounds { start: b.size(0), ..self.of_vector(b, vector) }
                    }
                    _ => Self::unbounded(b),
                };
                let listed = Listed {
                    space: self.space_of(object),
                    address: self.comparable_address(b, object),
                    size: bounds.size,
                    object: bounds.object,
                    start: bounds.start,
                    has_loose_end: loose.has_loose_end(object),
                };
                reporter.library.list_object(b, block, list, &listed);
                list.count = b.binary_with(Op::IAdd, list.count, 1);
            });
            tracked.listed.insert(object);
        }
        tracked.list = Some(list);
    }

    /// Whether the instruction would let a driver give a listed variable the same address as another.
    pub fn limits_listed_lifetime(&self, tracked: &TrackedBounds<'m>, inst: Inst<'_>) -> bool {
        inst.is_lifetime_marker() && tracked.listed.contains(&self.analysis.root(inst.unary()))
    }

    /// Where the condition `is_known` holds, the result is of no use.
    pub(super) fn look_up(
        &self,
        tracked: &TrackedBounds<'m>,
        body: &mut Body<'_, 'm>,
        reporter: &mut Reporter,
        pointer: Id,
        is_known: Id,
    ) -> Bounds {
        let Some(block) = reporter.block else { return Self::unbounded(body) };
        let list = tracked.list.filter(|_| self.may_be_listed(pointer)).unwrap_or_else(|| ObjectList::none(body));
        let address = self.comparable_address(body, pointer);
        let vector = reporter.library.address_bounds(body, block, list, self.space_of(pointer), address, is_known);
        self.of_vector(body, vector)
    }

    /// An address between two objects gets bounds that span both. This finds the one that an access is to.
    pub fn settle_span(
        &self,
        tracked: &TrackedBounds<'m>,
        b: &mut Builder<'_, '_>,
        reporter: &mut Reporter,
        pointer: Id,
        span: Span,
    ) -> Span {
        match tracked.list.zip(reporter.block) {
            Some((list, block)) if self.may_span_two_objects(pointer) => {
                reporter.library.settle_span(b, block, list, self.space_of(pointer), span)
            }
            _ => span,
        }
    }
}
