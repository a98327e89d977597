//! Shows each access, barrier, fence and atomic to the two race detectors.

use rustc_hash::FxHashSet;
use spirv::{Op, StorageClass};

use super::{Cursor, Observations, ObservedSite};
use crate::abi::launch_block::Space;
use crate::analysis::{Analysis, Poison};
use crate::checks::{Observation, Shadows};
use crate::edit::{Body, Builder};
use crate::ir::{Access, Atomic, Function, Id, Inst, Length, Scalar, Sync};
use crate::passes::instrument::tags::{LaneTags, with_lanes};
use crate::runtime::{AtomicVariable, Span, Watched};

pub struct Races<'a, 'm> {
    analysis: &'a Analysis<'m>,
    shadows: Shadows,
    speculated: Vec<Speculated<'a, 'm>>,
}

/// A load that counts once its value is used. Its tag is the time at which it ran.
struct Speculated<'a, 'm> {
    load: Inst<'m>,
    sited: ObservedSite,
    access: Access,
    flow: Poison,
    tags: LaneTags<'a, 'm>,
    /// The load's bytes. They are the same each time, so they are worked out at the function's start.
    span: Option<Span>,
}

impl<'a, 'm> Races<'a, 'm> {
    pub fn new(analysis: &'a Analysis<'m>, function: &Function, shadows: Shadows, plan: &Observations) -> Self {
        let mut speculated = Vec::new();
        for (&at, &sited) in plan.iter().flat_map(|(at, all)| all.iter().map(move |sited| (at, sited))) {
            if let Observation::Race { access, speculated: true } = sited.what {
                let load = analysis.module.inst(at);
                let flow = Poison::new(analysis, function, &FxHashSet::from_iter(load.result()));
                speculated.push(Speculated { load, sited, access, flow, tags: LaneTags::new(analysis), span: None });
            }
        }
        speculated.retain(|one| one.load.result().is_some_and(|result| one.flow.is_tagged(result)));
        speculated.sort_by_cached_key(|one| one.load.at());
        Self { analysis, shadows, speculated }
    }

    /// Watches the earlier loads whose values the instruction uses.
    pub fn watch_uses(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>) {
        for one in &mut self.speculated {
            for tag in one.flow.uses(self.analysis, inst).into_iter().filter_map(|value| one.tags.of(value)) {
                let span = *one.span.get_or_insert_with(|| fixed_span(at, self.analysis, one.access));
                let pieces = pieces(at, self.analysis, one.load, one.access, span);
                let watched = watched(at, one.load, one.sited, one.access);
                let (mut calls, b) = at.calls();
                let tag = with_lanes(b, tag, 1);
                let is_used = b.compare_with(Op::INotEqual, tag, 0);
                b.if_then(is_used, |b| {
                    for piece in pieces {
                        calls.watch_late(b, piece, watched, tag);
                    }
                });
            }
        }
    }

    pub fn before(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>, sited: &[ObservedSite]) {
        let module = self.analysis.module;
        let calls = &self.analysis.calls;
        // A kernel that is called as a function keeps no clock.
        let calls_kernel = module.defined_callee(inst).is_some_and(|callee| calls.is_entry(callee));
        let sync = if calls_kernel { Some(Sync::Unknown) } else { module.as_sync(inst) };
        for &sited in sited {
            match sited.what {
                Observation::Sample(access) => self.sample(at, inst, sited, access),
                Observation::Race { access, .. } if self.speculated.iter().all(|one| one.load.at() != inst.at()) => {
                    // An atomic is judged before it acquires: it might as well have come before the release. But a
                    // compare-exchange that asks for an acquire may be sure to write only after the release.
                    if let Some(Sync::Atomic(atomic)) = sync
                        && atomic.comparator.is_some()
                    {
                        self.acquire(at, atomic, false);
                    }
                    self.watch(at, inst, sited, access);
                }
                _ => {}
            }
        }
        let (mut calls, b) = at.calls();
        match sync {
            Some(Sync::Barrier(scope, ordering)) => calls.pass_barrier(b, scope, ordering),
            Some(Sync::Wait) => calls.pass_wait(b),
            Some(Sync::Unknown) => calls.pass_unknown(b),
            Some(Sync::Fence(ordering)) if self.shadows.cells => calls.pass_fence(b, ordering),
            Some(Sync::Atomic(atomic)) => {
                if self.shadows.samples {
                    calls.stop_comparing_lanes(b);
                }
                if self.shadows.cells && atomic.writes {
                    let variable = self.variable_of(b, atomic);
                    calls.before_atomic(b, variable, atomic.ordering);
                }
            }
            Some(Sync::Fence(_)) | None => {}
        }
    }

    pub fn after(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>) {
        if self.shadows.cells
            && let Some(Sync::Atomic(atomic)) = self.analysis.module.as_sync(inst)
        {
            self.acquire(at, atomic, self.analysis.sharing().may_be_handover(self.analysis, inst));
        }
        for one in &mut self.speculated {
            let Some(result) = inst.result().filter(|&result| one.flow.is_tagged(result)) else { continue };
            if inst.at() == one.load.at() {
                let (mut calls, b) = at.calls();
                let time = calls.load_time(b);
                let lanes = b.shape_of(result).lanes;
                one.tags.set(result, b.splat(time, lanes));
            } else {
                one.tags.follow(at.body, inst, &[]);
            }
        }
    }

    fn acquire(&self, at: &mut Cursor<'_, 'a, '_, 'm>, atomic: Atomic, is_handover: bool) {
        if atomic.reads {
            let (mut calls, b) = at.calls();
            let variable = self.variable_of(b, atomic);
            calls.after_atomic(b, variable, atomic.ordering, is_handover);
        }
    }

    fn variable_of(&self, b: &mut Builder<'_, '_>, atomic: Atomic) -> AtomicVariable {
        let root = self.analysis.derivation(atomic.pointer).root;
        let is_local = |pointer| self.analysis.module.storage_class(pointer) == Some(StorageClass::Workgroup);
        AtomicVariable { address: b.address(atomic.pointer), is_local: is_local(atomic.pointer) || is_local(root) }
    }

    fn watch(&self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>, sited: ObservedSite, access: Access) {
        let watched = watched(at, inst, sited, access);
        if self.analysis.module.group_scope(inst).is_some() {
            let (side, count) = at.elements(access);
            let (mut calls, b) = at.calls();
            return calls.watch_copy(b, side, count, watched);
        }
        let span = at.span(access);
        let stored = inst
            .as_store()
            .and_then(|store| folded(at.body, store.value, |lane| self.analysis.lanes().touches(inst, lane)));
        for piece in pieces(at, self.analysis, inst, access, span) {
            let (mut calls, b) = at.calls();
            calls.watch(b, piece, watched, stored);
        }
    }

    fn sample(&self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>, sited: ObservedSite, access: Access) {
        let watched = watched(at, inst, sited, access);
        let span = at.span(access);
        let space = at.space(access.pointer, span.object);
        let mut address = address_in(at.body, access.pointer, space);
        if let Some((index, stride)) = access.displacement {
            let index = at.body.size_from(index, true);
            let moved = at.body.binary_with(Op::IMul, index, stride);
            address = at.body.binary(Op::IAdd, address, moved);
        }
        for piece in pieces(at, self.analysis, inst, access, span) {
            let (mut calls, b) = at.calls();
            let into = b.binary(Op::ISub, piece.offset, span.offset);
            let address = b.binary(Op::IAdd, address, into);
            calls.sample(b, piece, watched, address, space);
        }
    }

    pub fn finish(self, body: &mut Body<'_, 'm>) {
        for one in self.speculated {
            one.tags.finish(body);
        }
    }
}

fn watched(at: &mut Cursor<'_, '_, '_, '_>, inst: Inst<'_>, sited: ObservedSite, access: Access) -> Watched {
    let plain = at.stamp(inst, sited, access);
    let (mut calls, b) = at.calls();
    let atomic = b.module.atomic_for(inst, access);
    Watched {
        site: b.uint(sited.site as u32 + 1),
        access: atomic.map_or(plain, |atomic| calls.atomic_access(b, plain, atomic.ordering.scope)),
    }
}

fn pieces(
    at: &mut Cursor<'_, '_, '_, '_>,
    analysis: &Analysis<'_>,
    inst: Inst<'_>,
    access: Access,
    span: Span,
) -> Vec<Span> {
    let Length::Bytes(length) = access.length else { return vec![span] };
    let ranges = analysis.lanes().pieces(analysis, inst, length).into_iter();
    ranges
        .map(|range| if range == (0..length) { span } else { at.piece(span, range.start, range.end - range.start) })
        .collect()
}

/// The span of an access at a constant place in a variable or behind a parameter. It is valid in the whole function.
fn fixed_span<'m>(at: &mut Cursor<'_, '_, '_, 'm>, analysis: &Analysis<'m>, access: Access) -> Span {
    let derivation = analysis.derivation(access.pointer);
    let root = at.tracker.bounds_of(at.tracked, at.body, at.reporter, derivation.root);
    let place = analysis.offset_range(derivation.steps()).min;
    at.body.in_prologue(|b| {
        let start = b.binary(Op::IAdd, root.start, root.offset);
        let length = if let Length::Bytes(length) = access.length { length } else { 0 };
        Span { object: root.object, offset: b.binary_with(Op::IAdd, start, place), length: b.size(length) }
    })
}

/// The address that a pointer has in its own space, which for a generic one is known only at run time.
fn address_in(b: &mut Builder<'_, '_>, pointer: Id, space: Id) -> Id {
    let pointee = b.module.pointee(pointer).filter(|_| b.module.storage_class(pointer) == Some(StorageClass::Generic));
    let Some(pointee) = pointee else { return b.address(pointer) };
    let [local, global] = [StorageClass::Workgroup, StorageClass::CrossWorkgroup].map(|class| {
        let ty = b.pointer_type(class, pointee);
        let cast = b.op(Op::GenericCastToPtr, ty, &[pointer]);
        b.address(cast)
    });
    let is_local = b.compare_with(Op::IEqual, space, Space::Local as u8);
    b.select(is_local, local, global)
}

/// Some lanes of a value as one number of 64 bits, which is the same for equal values.
fn folded(b: &mut Builder<'_, '_>, value: Id, counts: impl Fn(u32) -> bool) -> Option<Id> {
    const ODD_FACTOR: u64 = 0x0100_0000_01b3;
    let shape = b.module.shape_of(value).filter(|shape| shape.bits() <= 64 && shape.scalar != Scalar::Bool)?;
    let mut hash = None;
    for lane in (0..shape.lanes).filter(|&lane| counts(lane)) {
        let own = b.lane(value, lane);
        let mut bits = b.raw_bits(own);
        if let Some(so_far) = hash {
            let scaled = b.binary_with(Op::IMul, so_far, ODD_FACTOR);
            bits = b.binary(Op::IAdd, scaled, bits);
        }
        hash = Some(bits);
    }
    hash
}
