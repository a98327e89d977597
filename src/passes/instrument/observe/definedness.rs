//! Carries an `UnwrittenTag` beside each value that may be undefined: out of memory, through variables, arithmetic and
//! calls, and back into memory. `Unwritten` says which values need one.

use rustc_hash::FxHashMap;
use spirv::{MemoryAccess, Op};

use super::tag_bytes::{computed_tag, tag_of_inputs};
use super::{Cursor, ObservedSite};
use crate::abi::launch_block::{Space, UnwrittenTag};
use crate::analysis::{Analysis, Spread, Unwritten};
use crate::checks::{Observation, Tolerance};
use crate::edit::{Body, Builder};
use crate::ir::{Access, Function, Id, Inst, Length, Scalar, Shape, Sync};
use crate::passes::instrument::tags::{LaneTags, with_lanes};
use crate::runtime::Values;

pub struct Definedness<'a, 'm> {
    analysis: &'a Analysis<'m>,
    unwritten: &'a Unwritten,
    function: &'m Function,
    tags: LaneTags<'a, 'm>,
    /// For each variable that holds one value, the variable that holds its tag.
    registers: FxHashMap<Id, Id>,
    /// Those variables count as flags wherever a barrier may lie between their store and their load.
    register_access: MemoryAccess,
}

fn tag_type(b: &mut Builder<'_, '_>, of: Id) -> Id {
    let lanes = b.shape(of).lanes;
    b.ty(Shape { scalar: Scalar::Int(32), lanes })
}

fn from_lanes(b: &mut Builder<'_, '_>, value: Id, lanes: &[Id]) -> Id {
    let ty = tag_type(b, b.type_of(value));
    if let &[only] = lanes { only } else { b.concatenate(ty, lanes) }
}

impl<'a, 'm> Definedness<'a, 'm> {
    pub fn new(at: &mut Cursor<'_, 'a, '_, 'm>, analysis: &'a Analysis<'m>, function: &'m Function) -> Self {
        let module = analysis.module;
        let unwritten = analysis.unwritten();
        let may_wait = |inst| module.group_scope(inst).is_some() || module.defined_callee(inst).is_some();
        let register_access =
            if module.insts(function.range.clone()).any(may_wait) { at.body.flag_access() } else { MemoryAccess::NONE };
        let mut tags = LaneTags::new(analysis);
        let (mut calls, body) = at.calls();
        body.in_prologue(|b| {
            for (index, first) in unwritten.passed(analysis, function) {
                let param = function.params[index];
                let lanes: Vec<_> =
                    (0..b.shape_of(param).lanes).map(|lane| calls.passed_tag(b, first + lane)).collect();
                tags.set(param, from_lanes(b, param, &lanes));
            }
            if let Some(frame) = unwritten.frame(analysis, function) {
                calls.forget_marks(b, frame);
            }
        });
        Self { analysis, unwritten, function, tags, registers: FxHashMap::default(), register_access }
    }

    pub fn report_uses(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, sited: &[ObservedSite]) {
        for &ObservedSite { site, what, .. } in sited {
            if let Observation::Defined(value) = what
                && let Some(tag) = self.tags.of(value)
            {
                let is_undefined = at.body.compare_with(Op::INotEqual, tag, 0);
                report(at, site, is_undefined, tag);
            }
        }
    }

    pub fn before(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>, sited: &[ObservedSite]) {
        let analysis = self.analysis;
        let module = self.analysis.module;
        for &sited in sited {
            self.report_global_write(at, inst, sited);
        }
        if let Some(variable) = inst.as_lifetime_start().map(|pointer| analysis.derivation(pointer).root) {
            self.begin_life(at, variable);
        } else if let Some((call, callee)) = inst.as_call().zip(module.defined_callee(inst)) {
            for (index, first) in self.unwritten.passed(analysis, callee) {
                if let Some(arg) = call.arg(index) {
                    self.pass(at, arg, first);
                }
            }
        } else if let Some((store, variable)) =
            inst.as_store().and_then(|s| Some((s, self.unwritten.register(analysis, s.pointer)?)))
        {
            if self.unwritten.is_tagged(variable) {
                let register = self.register(at, variable);
                let tag = self.tags.of_or_good(at.body, store.value);
                at.body.store(register, tag, self.register_access);
            }
        } else {
            self.mark_writes(at, inst);
        }
        if matches!(module.as_sync(inst), Some(Sync::Barrier(..) | Sync::Fence(_) | Sync::Atomic(_))) {
            let (mut calls, b) = at.calls();
            calls.flush_marks(b, false);
        }
    }

    fn report_global_write(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>, sited: ObservedSite) {
        let (access, tag, tolerance) = match sited.what {
            Observation::DefinedIfGlobal { value, access, tolerance } => {
                let Some(tag) = self.tags.of(value) else { return };
                let b = &mut **at.body;
                let counted: Vec<_> = (0..b.shape_of(value).lanes)
                    .map(|lane| b.uint(if self.counts(inst, value, lane, tolerance) { u32::MAX } else { 0 }))
                    .collect();
                let counted = from_lanes(b, value, &counted);
                (access, b.binary(Op::BitwiseAnd, tag, counted), tolerance)
            }
            Observation::Updated(access) => {
                let span = at.span(access);
                let (mut calls, b) = at.calls();
                (access, calls.loaded_tag(b, span), Tolerance::Nothing)
            }
            _ => return,
        };
        let span = at.span(access);
        let space = at.space(access.pointer, span.object);
        let b = &mut **at.body;
        let is_global = b.compare_with(Op::IEqual, space, Space::Global as u8);
        let happens = b.compare_with(Op::INotEqual, span.length, 0);
        let applies = b.and(is_global, happens);
        let applies = b.splat(applies, b.shape_of(tag).lanes);
        let is_undefined = b.compare_with(Op::INotEqual, tag, 0);
        let mut fails = b.and(is_undefined, applies);
        if let (Tolerance::Part, Length::Bytes(length)) = (tolerance, access.length) {
            let bytes = (length / u64::from(b.shape_of(tag).lanes)).min(8);
            let defined = b.binary_with(Op::BitwiseAnd, tag, (1u32 << bytes) - 1);
            let is_all_undefined = b.compare_with(Op::IEqual, defined, 0);
            fails = b.and(fails, is_all_undefined);
        }
        report(at, sited.site, fails, tag);
    }

    /// An optimiser copies a vector of three as one of four, whose last lane is padding.
    fn counts(&self, store: Inst<'_>, value: Id, lane: u32, tolerance: Tolerance) -> bool {
        let module = self.analysis.module;
        let is_copy_of_four = module.shape_of(value).is_some_and(|shape| shape.lanes == 4)
            && module.def(value).is_some_and(|def| def.op() == Op::Load);
        self.analysis.lanes().touches(store, lane) && !(lane == 3 && is_copy_of_four && tolerance == Tolerance::Part)
    }

    fn mark_writes(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>) {
        let module = self.analysis.module;
        let accesses = module.accesses(inst);
        for &access in accesses.iter().filter(|access| access.writes() && !matches!(access.length, Length::Unknown)) {
            if !self.unwritten.may_be_followed(self.analysis, access.pointer) {
                continue;
            }
            if let Some(&source) = accesses.iter().find(|access| !access.writes()) {
                self.mark_copy(at, inst, [access, source]);
                continue;
            }
            let updates = module.atomic_for(inst, access).is_some_and(|atomic| atomic.updates);
            let span = at.span(access);
            let value = module.stored_value(inst);
            let tag = match self.analysis.inputs_of_two_results(inst) {
                Some(inputs) => tag_of_inputs(at.body, &self.tags, &inputs),
                None => value.and_then(|value| self.tags.of(value)),
            };
            let lanes = match tag {
                Some(tag) => at.body.shape_of(tag).lanes,
                None => value.and_then(|value| module.shape_of(value)).map_or(1, |shape| shape.lanes),
            };
            let touched: Vec<_> = (0..lanes).filter(|&lane| self.analysis.lanes().touches(inst, lane)).collect();
            match (tag, access.length) {
                // What an atomic makes of an undefined value stays undefined.
                _ if updates => {}
                (_, Length::Bytes(length)) if lanes > 1 && (tag.is_some() || touched.len() < lanes as usize) => {
                    let size = length / u64::from(lanes);
                    for lane in touched {
                        let piece = at.piece(span, u64::from(lane) * size, size);
                        let (mut calls, b) = at.calls();
                        let own = tag.map(|tag| b.lane(tag, lane)).unwrap_or_else(|| b.uint(0));
                        calls.store_tag(b, piece, own);
                    }
                }
                _ => {
                    let (mut calls, b) = at.calls();
                    let tag = tag.map(|tag| with_lanes(b, tag, 1)).unwrap_or_else(|| b.uint(0));
                    calls.store_tag(b, span, tag);
                }
            }
        }
    }

    fn mark_copy(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>, accesses: [Access; 2]) {
        let is_async = self.analysis.module.group_scope(inst).is_some();
        // Both sides of an async copy go by elements, though only one has a stride.
        let one = at.body.size(1);
        let sides = accesses.map(|access| match access.length {
            Length::Elements { count, size, stride: None } if is_async => {
                at.elements(Access { length: Length::Elements { count, size, stride: Some(one) }, ..access })
            }
            _ => at.elements(access),
        });
        let [(target, count), (mut source, _)] = sides;
        let (mut calls, b) = at.calls();
        // A source that is out of bounds has no marks.
        let is_outside = b.compare_with(Op::IEqual, source.span.length, 0);
        source.span.object = b.select(is_outside, source.span.length, source.span.object);
        calls.copy_marks(b, [target, source], count, is_async);
    }

    fn begin_life(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, variable: Id) {
        if let Some(extent) = self.unwritten.extent_of(self.analysis, variable) {
            let (mut calls, b) = at.calls();
            calls.forget_marks(b, extent);
        } else if self.unwritten.may_be_read_first(variable) {
            let register = self.register(at, variable);
            let tag = self.first_tag(at, variable);
            at.body.store(register, tag, self.register_access);
        }
    }

    fn first_tag(&self, at: &mut Cursor<'_, 'a, '_, 'm>, variable: Id) -> Id {
        let module = self.analysis.module;
        let contents = at.body.sure(module.def(variable).and_then(|def| module.as_variable(def)), "a variable's type");
        let is_unwritten = self.unwritten.may_be_read_first(variable);
        let tag = if is_unwritten { UnwrittenTag::of_variable(at.tracker.number_of(variable)) } else { 0 };
        let ty = tag_type(at.body, contents);
        at.body.constant(ty, tag.into())
    }

    fn register(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, variable: Id) -> Id {
        if let Some(&known) = self.registers.get(&variable) {
            return known;
        }
        let first = self.first_tag(at, variable);
        let ty = at.body.type_of(first);
        let register = at.body.variable(ty);
        at.body.in_prologue(|b| b.store(register, first, self.register_access));
        *self.registers.entry(variable).or_insert(register)
    }

    fn pass(&self, at: &mut Cursor<'_, 'a, '_, 'm>, value: Id, first: u32) {
        let (mut calls, b) = at.calls();
        let tag = self.tags.of_or_good(b, value);
        for lane in 0..b.shape_of(tag).lanes {
            let own = b.lane(tag, lane);
            calls.pass_tag(b, first + lane, own);
        }
    }

    pub fn before_return(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, value: Option<Id>) {
        if let Some(value) = value
            && self.unwritten.is_tagged(self.function.id)
        {
            self.pass(at, value, 0);
        }
    }

    pub fn after(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>) {
        let analysis = self.analysis;
        let module = self.analysis.module;
        // One item has marked the copy for all.
        if matches!(module.as_sync(inst), Some(Sync::Wait)) {
            let (mut calls, b) = at.calls();
            calls.flush_marks(b, true);
        }
        let is_value =
            |&result: &Id| self.unwritten.is_tagged(result) && self.unwritten.register(analysis, result).is_none();
        let Some(result) = inst.result().filter(is_value) else { return };
        let lanes = at.body.shape_of(result).lanes;
        let tag =
            if let Some(variable) = inst.as_load().and_then(|load| self.unwritten.register(analysis, load.pointer)) {
                match analysis.variables.forwarded(result) {
                    Some(stored) => self.tags.of(stored),
                    None => {
                        let register = self.register(at, variable);
                        let loaded = at.body.type_of(result);
                        let ty = tag_type(at.body, loaded);
                        Some(at.body.load(ty, register, self.register_access))
                    }
                }
            } else if self.unwritten.is_read_from_memory(analysis, inst) {
                self.loaded_tag(at, inst, result)
            } else if module.defined_callee(inst).is_some() && matches!(analysis.spread(inst), Spread::Use) {
                let (mut calls, b) = at.calls();
                let lanes: Vec<_> = (0..lanes).map(|lane| calls.passed_tag(b, lane)).collect();
                Some(from_lanes(b, result, &lanes))
            } else {
                computed_tag(at.body, &mut at.reporter.library, analysis, &mut self.tags, inst)
            };
        if let Some(tag) = tag {
            self.tags.set(result, tag);
        }
    }

    fn loaded_tag(&mut self, at: &mut Cursor<'_, 'a, '_, 'm>, inst: Inst<'m>, result: Id) -> Option<Id> {
        let access = *self.analysis.module.accesses(inst).first()?;
        let Length::Bytes(length) = access.length else { return None };
        let span = at.span(access);
        let shape = at.body.shape_of(result);
        let size = length / u64::from(shape.lanes);
        let lane_tag = |lane| {
            if !self.analysis.lanes().touches(inst, lane) || size > 8 {
                return at.body.uint(0);
            }
            let piece = if shape.lanes == 1 { span } else { at.piece(span, u64::from(lane) * size, size) };
            let (mut calls, b) = at.calls();
            calls.loaded_tag(b, piece)
        };
        let lanes: Vec<_> = (0..shape.lanes).map(lane_tag).collect();
        Some(from_lanes(at.body, result, &lanes))
    }

    pub fn finish(self, body: &mut Body<'_, 'm>) {
        self.tags.finish(body);
    }
}

fn report(at: &mut Cursor<'_, '_, '_, '_>, site: usize, lanes: Id, tag: Id) {
    let fails = at.body.any(lanes);
    at.body.if_then(fails, |b| at.reporter.note(b, site, &Values::of(lanes, [tag])));
}
