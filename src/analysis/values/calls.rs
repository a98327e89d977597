//! Walks a function once for each set of facts that it is called with, as far as a budget allows.
//!
//! Beyond that, and for callers that the module does not show, it is walked once knowing nothing.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Decoration;

use super::fact::Fact;
use super::launch::{KnownLaunch, LaunchInput, LaunchSizes};
use super::notes::{Notes, ValueNote};
use super::outline::Outline;
use super::registers::{BuiltInLane, ValueNames, blank, is_followed};
use super::state::State;
use super::walk::{Activation, CallContext, Calls, FixedMemory, Walk};
use crate::analysis::{Analysis, marked};
use crate::ir::{Exit, Function, Id, IdMap, Inst};

const DEEPEST_CALL: usize = 24;

/// A large module's roots are divided among so many walks. Each walks the callees that they have in common anew.
const MOST_SHARES: usize = 4;

/// The words that may be walked again in any module, and at a launch, where more can be won.
const SPARE_WORDS: usize = 1 << 17;
const SPARE_WORDS_AT_LAUNCH: usize = 1 << 21;

/// The notes of each function; `None` for one that does not run.
pub fn walk_module(analysis: &Analysis<'_>, launch: Option<&KnownLaunch<'_>>, faults_halt: bool) -> Vec<Option<Notes>> {
    let module = analysis.module;
    let functions = analysis.module.functions();
    if functions.is_empty() {
        return Vec::new();
    }
    if launch.is_some() {
        return Walk::new(analysis, launch, faults_halt, 1).through(|_| true);
    }
    let shares = module.shares().min(MOST_SHARES);
    let walk = |share| Walk::new(analysis, None, faults_halt, shares).through(|function| function % shares == share);
    let mut joined: Vec<Option<Notes>> = functions.iter().map(|_| None).collect();
    for share in module.map_parts(shares, walk) {
        for (function, notes) in functions.iter().zip(share) {
            let Some(notes) = notes else { continue };
            let known = &mut joined[function.index];
            *known = Some(match known.take() {
                Some(earlier) => earlier.joined(notes, function),
                None => notes,
            });
        }
    }

    // A function that no walk has reached is walked knowing nothing.
    let mut rest = Walk::new(analysis, None, faults_halt, shares);
    rest.calls.notes = joined;
    for function in 0..functions.len() {
        if rest.calls.notes[function].is_none() {
            rest.calls.generalise(function);
            rest.finish_pending();
        }
    }
    rest.calls.notes
}

impl<'a, 'm> Walk<'a, 'm> {
    /// Prepares one of `shares` walks, which divide the budget. The module must have a function.
    fn new(analysis: &'a Analysis<'m>, launch: Option<&'a KnownLaunch<'a>>, faults_halt: bool, shares: usize) -> Self {
        let module = analysis.module;
        let graph = &analysis.calls;
        let functions = analysis.module.functions();
        let halts = |function: &&Function| {
            faults_halt || function.blocks.iter().any(|it| matches!(module.exit(it), Exit::Unreachable | Exit::Abort))
        };
        let has_unseen_callers = |function: &Function| {
            let is_exported = launch.is_none() && graph.has_other_callers(function) && !graph.is_kernel(function);
            is_exported || graph.is_address_taken(function)
        };
        let spare = if launch.is_some() { SPARE_WORDS_AT_LAUNCH } else { SPARE_WORDS };
        Walk {
            analysis,
            module,
            launch,
            names: ValueNames::new(module),
            state: State::new(IdMap::new(module.words().len().min(module.bound() as usize) * 5 / 4)),
            memories: Vec::new(),
            calls: Calls {
                outlines: vec![None; functions.len()],
                notes: functions.iter().map(|_| None).collect(),
                walked: FxHashMap::default(),
                is_general: functions.iter().map(has_unseen_callers).collect(),
                may_halt: graph.with_callers(functions.iter().filter(halts).map(|function| function.index)),
                pending: Vec::new(),
                active: Vec::new(),
                budget: (module.words().len() / 8 + spare) / shares,
            },
            frame: Activation::new(&functions[0], analysis.cfg(&functions[0]), Rc::default(), LaunchSizes::default()),
            effort: None,
        }
    }

    /// Walks from each kernel, and each function with unseen callers, for whose index `is_own` holds.
    fn through(mut self, is_own: impl Fn(usize) -> bool) -> Vec<Option<Notes>> {
        let module = self.module;
        let launch = self.launch;
        self.calls.pending = marked(&self.calls.is_general).filter(|&function| is_own(function)).collect();
        let entries = module.entry_points().iter().filter(|entry| launch.is_none_or(|it| it.kernel == entry.name));
        for kernel in entries.filter_map(|entry| module.function(entry.function)).filter(|it| is_own(it.index)) {
            self.start_kernel(kernel);
        }
        self.finish_pending();
        self.calls.notes
    }

    fn start_kernel(&mut self, kernel: &'a Function) {
        let required = || self.module.required_group_size(kernel).map(LaunchSizes::requiring).unwrap_or_default();
        let geometry = self.launch.map_or_else(required, LaunchSizes::of);
        let arguments = kernel.params.iter().enumerate().map(|(index, &param)| self.argument(index, param));
        let arguments = arguments.map(Option::unwrap_or_default).collect();
        self.run(&CallContext { function: kernel.index, geometry, arguments }, true);
    }

    fn argument(&mut self, argument: usize, param: Id) -> Option<Fact> {
        let module = self.module;
        let ask = self.launch?.ask;
        if module.is_by_value(param) {
            return self
                .object(param, module.pointee(param)?, Some(FixedMemory::Argument(argument)))
                .map(Fact::Pointer);
        }
        if module.is_pointer(param) {
            let place = ask(LaunchInput::Pointer { argument, offset: None }).place()?;
            // The driver places local memory, and must align it for its type.
            let is_local = module.storage_class(param) == Some(spirv::StorageClass::Workgroup);
            let stated = if is_local { module.decoration_value(param, Decoration::Alignment) } else { None };
            return Some(Fact::Pointer(place.aligned(stated.unwrap_or(1).into())));
        }
        let shape = module.shape_of(param).filter(|shape| shape.lanes == 1 && shape.bits() % 8 == 0)?;
        blank(module, module.type_of(param)?).interval()?;
        Some(ask(LaunchInput::Integer { argument, offset: 0, bits: shape.bits() }))
    }

    fn finish_pending(&mut self) {
        while let Some(function) = self.calls.pending.pop() {
            self.run(&CallContext { function, geometry: LaunchSizes::default(), arguments: SmallVec::new() }, true);
        }
    }

    /// The fact of a call's result.
    pub fn call(&mut self, inst: Inst<'_>, callee: &Function, takes_notes: bool) -> Option<Fact> {
        let takes_notes = takes_notes && !self.calls.is_general[callee.index];
        // Drivers put their own code in the place of a helper's.
        let wants_result = is_followed(self.module, callee.return_type)
            && !self.analysis.is_helper(callee.id)
            && !(self.calls.may_halt[callee.index] && self.analysis.near_group_operations()[self.frame.function.index]);
        if !takes_notes && !wants_result {
            return None;
        }
        let arguments = inst.as_call()?.args().map(|argument| self.fact(argument)).collect();
        let context = CallContext { function: callee.index, geometry: self.frame.geometry, arguments };
        let calls = &mut self.calls;
        if let Some(&(returned, _)) = calls.walked.get(&context).filter(|&&(_, noted)| noted || !takes_notes) {
            return if wants_result { returned } else { None };
        }
        let cost = if takes_notes && calls.notes[callee.index].is_none() { 0 } else { callee.range.len() };
        if cost > calls.budget || calls.active.len() >= DEEPEST_CALL || calls.active.contains(&callee.index) {
            if takes_notes {
                calls.generalise(callee.index);
            }
            return None;
        }
        calls.budget -= cost;
        let returned = self.run(&context, takes_notes);
        self.calls.walked.insert(context, (returned, takes_notes));
        if wants_result { returned } else { None }
    }

    fn run(&mut self, context: &CallContext, takes_notes: bool) -> Option<Fact> {
        let analysis = self.analysis;
        let module = self.module;
        let function = &module.functions()[context.function];
        if !function.is_defined() {
            return None;
        }
        let make = || Outline::new(analysis, function, &mut self.names).map(Rc::new);
        let Some(outline) = self.calls.outlines[function.index].get_or_insert_with(make).clone() else {
            if takes_notes {
                for &callee in analysis.calls.callees(function.index) {
                    self.calls.generalise(callee);
                }
                self.calls.notes[function.index] = Some(Notes::of_nothing(function));
            }
            return None;
        };
        let frame = Activation::new(function, analysis.cfg(function), outline.clone(), context.geometry);
        let caller = std::mem::replace(&mut self.frame, frame);
        self.calls.active.push(function.index);
        self.enter(context);
        self.pass(&outline.order, None, takes_notes);
        self.calls.active.pop();
        let Activation { returned, mut notes, .. } = std::mem::replace(&mut self.frame, caller);
        if takes_notes {
            notes.facts.sort_by_key(ValueNote::key);
            notes.facts.dedup_by_key(|note| note.key());
            notes.facts.shrink_to_fit();
            let known = &mut self.calls.notes[function.index];
            *known = Some(match known.take() {
                Some(earlier) => notes.joined(earlier, function),
                None => notes,
            });
        }
        returned
    }

    fn enter(&mut self, context: &CallContext) {
        let module = self.module;
        let function = self.frame.function;
        for (index, &param) in function.params.iter().enumerate() {
            let passed = context.arguments.get(index).copied().unwrap_or_default();
            let fact = match passed {
                _ if module.is_by_value(param) => self.copy_for(function, param, passed).map(Fact::Pointer),
                Fact::Unknown => module.type_of(param).map(|ty| blank(module, ty)),
                _ => Some(passed),
            };
            self.state.define(param, fact.unwrap_or_default());
            if module.is_pointer(param)
                && let Some(def) = module.def(param)
            {
                self.note(def.at(), param);
            }
        }
        for &BuiltInLane { name, built_in, lane, blank } in &self.frame.outline.registers.built_ins {
            let known = context.geometry.built_in(built_in, lane).zip(blank.interval());
            self.state.define(name, known.map_or(blank, |(known, all)| Fact::Integer(known.resized(all.bits(), true))));
        }
    }
}
