//! Walks a function once for each set of facts that it is called with, as far as a budget allows.
//!
//! Beyond that, and for callers that the module does not show, it is walked once knowing nothing.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Decoration;

use super::launch::Geometry;
use super::memory::Memory;
use super::outline::Outline;
use super::registers::{Names, blank, is_followed};
use super::state::State;
use super::walk::{Frame, Walk};
use super::{Fact, Input, Launch, Notes};
use crate::analysis::Analysis;
use crate::ir::{Exit, Function, Id, IdMap, Inst};

const DEEPEST_CALL: usize = 24;

/// The words that may be walked again in any module, and at a launch, where more can be won.
const SPARE_WORDS: usize = 1 << 17;
const SPARE_WORDS_AT_LAUNCH: usize = 1 << 21;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Context {
    function: usize,
    geometry: Geometry,
    arguments: SmallVec<[Fact; 4]>,
}

pub struct Calls {
    /// By function. The inner `None` is for one that cannot be walked.
    outlines: Vec<Option<Option<Rc<Outline>>>>,
    notes: Vec<Option<Notes>>,
    /// What each walk returned, and whether it took notes.
    walked: FxHashMap<Context, (Option<Fact>, bool)>,
    /// Which functions have been or will be walked knowing nothing.
    is_general: Vec<bool>,
    /// Which may return 0 to an item that has halted.
    may_halt: Vec<bool>,
    pending: Vec<usize>,
    active: Vec<usize>,
    budget: usize,
}

impl Calls {
    fn generalise(&mut self, function: usize) {
        if !std::mem::replace(&mut self.is_general[function], true) {
            self.pending.push(function);
        }
    }
}

/// The notes of each function; `None` for one that does not run.
pub fn walk_module(analysis: &Analysis<'_>, launch: Option<&Launch<'_>>, faults_halt: bool) -> Vec<Option<Notes>> {
    let (module, graph) = (analysis.module, &analysis.calls);
    let count = module.functions().len();
    let Some(any) = module.functions().first() else { return Vec::new() };
    let halts = |function: &&Function| {
        faults_halt || function.blocks.iter().any(|block| matches!(module.exit(block), Exit::Unreachable | Exit::Abort))
    };
    let mut walk = Walk {
        analysis,
        module,
        launch,
        names: Names::new(module),
        state: State::new(IdMap::new(module.words().len().min(module.bound() as usize) * 5 / 4)),
        memories: Vec::new(),
        calls: Calls {
            outlines: vec![None; count],
            notes: module.functions().iter().map(|_| None).collect(),
            walked: FxHashMap::default(),
            is_general: vec![false; count],
            may_halt: graph.with_callers(module.functions().iter().filter(halts).map(|function| function.index)),
            pending: Vec::new(),
            active: Vec::new(),
            budget: module.words().len() / 8 + if launch.is_some() { SPARE_WORDS_AT_LAUNCH } else { SPARE_WORDS },
        },
        frame: Frame::new(any, analysis.cfg(any), Rc::default(), Geometry::default()),
        effort: None,
    };
    for function in module.functions() {
        let is_exported = launch.is_none() && graph.has_other_callers(function) && !graph.is_kernel(function);
        if is_exported || graph.is_address_taken(function) {
            walk.calls.generalise(function.index);
        }
    }
    for entry in module.entry_points().iter().filter(|entry| launch.is_none_or(|launch| launch.kernel == entry.name)) {
        module.function(entry.function).into_iter().for_each(|kernel| walk.start_kernel(kernel));
    }
    walk.finish_pending();
    if launch.is_none() {
        for function in 0..count {
            if walk.calls.notes[function].is_none() {
                walk.calls.generalise(function);
                walk.finish_pending();
            }
        }
    }
    walk.calls.notes
}

impl<'a> Walk<'a, '_> {
    fn start_kernel(&mut self, kernel: &'a Function) {
        let required = || self.module.required_group_size(kernel).map(Geometry::requiring).unwrap_or_default();
        let geometry = self.launch.map_or_else(required, Geometry::of);
        let arguments = kernel.params.iter().enumerate().map(|(index, &param)| self.argument(index, param));
        let arguments = arguments.map(Option::unwrap_or_default).collect();
        self.run(&Context { function: kernel.index, geometry, arguments }, true);
    }

    fn argument(&mut self, argument: usize, param: Id) -> Option<Fact> {
        let (module, ask) = (self.module, self.launch?.ask);
        if module.is_by_value(param) {
            return self.object(param, module.pointee(param)?, Some(Memory::Argument(argument))).map(Fact::Pointer);
        }
        if module.is_pointer(param) {
            let place = ask(Input::Pointer { argument, offset: None }).place()?;
            // The driver places local memory, and must align it for its type.
            let is_local = module.storage_class(param) == Some(spirv::StorageClass::Workgroup);
            let stated = module.decoration_value(param, Decoration::Alignment).filter(|_| is_local);
            return Some(Fact::Pointer(place.aligned(stated.unwrap_or(1).into())));
        }
        let shape = module.shape_of(param).filter(|shape| shape.lanes == 1 && shape.bits() % 8 == 0)?;
        blank(module, module.type_of(param)?).interval()?;
        Some(ask(Input::Integer { argument, offset: 0, bits: shape.bits() }))
    }

    fn finish_pending(&mut self) {
        while let Some(function) = self.calls.pending.pop() {
            self.run(&Context { function, geometry: Geometry::default(), arguments: SmallVec::new() }, true);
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
        let context = Context { function: callee.index, geometry: self.frame.geometry, arguments };
        let calls = &mut self.calls;
        if let Some(&(returned, _)) = calls.walked.get(&context).filter(|&&(_, noted)| noted || !takes_notes) {
            return returned.filter(|_| wants_result);
        }
        let cost = if takes_notes && calls.notes[callee.index].is_none() { 0 } else { callee.range.len() };
        if cost > calls.budget || calls.active.len() >= DEEPEST_CALL || calls.active.contains(&callee.index) {
            takes_notes.then(|| calls.generalise(callee.index));
            return None;
        }
        calls.budget -= cost;
        let returned = self.run(&context, takes_notes);
        self.calls.walked.insert(context, (returned, takes_notes));
        returned.filter(|_| wants_result)
    }

    fn run(&mut self, context: &Context, takes_notes: bool) -> Option<Fact> {
        let (analysis, module) = (self.analysis, self.module);
        let function = Some(&module.functions()[context.function]).filter(|function| function.is_defined())?;
        let make = || Outline::new(analysis, function, &mut self.names).map(Rc::new);
        let Some(outline) = self.calls.outlines[function.index].get_or_insert_with(make).clone() else {
            if takes_notes {
                analysis.calls.callees(function.index).iter().for_each(|&callee| self.calls.generalise(callee));
                self.calls.notes[function.index] = Some(Notes::of_nothing(function));
            }
            return None;
        };
        let frame = Frame::new(function, analysis.cfg(function), outline.clone(), context.geometry);
        let caller = std::mem::replace(&mut self.frame, frame);
        self.calls.active.push(function.index);
        self.enter(context);
        self.pass(&outline.order, None, takes_notes);
        self.calls.active.pop();
        let Frame { returned, mut notes, .. } = std::mem::replace(&mut self.frame, caller);
        if takes_notes {
            notes.facts.sort_by_key(|&(at, value, _)| (at, value));
            notes.facts.dedup_by_key(|&mut (at, value, _)| (at, value));
            let known = &mut self.calls.notes[function.index];
            *known = Some(known.take().into_iter().fold(notes, |notes, earlier| notes.joined(earlier, function)));
        }
        returned
    }

    fn enter(&mut self, context: &Context) {
        let (module, function) = (self.module, self.frame.function);
        for (index, &param) in function.params.iter().enumerate() {
            let passed = context.arguments.get(index).copied().unwrap_or_default();
            let fact = match passed {
                _ if module.is_by_value(param) => self.copy_for(function, param, passed).map(Fact::Pointer),
                Fact::Unknown => module.type_of(param).map(|ty| blank(module, ty)),
                _ => Some(passed),
            };
            self.state.define(param, fact.unwrap_or_default());
            if let Some(def) = module.def(param).filter(|_| module.is_pointer(param)) {
                self.note(def.at(), param);
            }
        }
        for &(name, built_in, lane, blank) in &self.frame.outline.registers.built_ins {
            let known = context.geometry.built_in(built_in, lane).zip(blank.interval());
            self.state.define(name, known.map_or(blank, |(known, all)| Fact::Integer(known.resized(all.bits(), true))));
        }
    }
}
