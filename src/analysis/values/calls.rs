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
use crate::analysis::{Analysis, marked};
use crate::ir::{Exit, Function, Id, IdMap, Inst};

const DEEPEST_CALL: usize = 24;

/// A large module's roots are divided among so many walks. Each walks the callees that they have in common anew.
const MOST_SHARES: usize = 4;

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
    let (module, functions) = (analysis.module, analysis.module.functions());
    if functions.is_empty() {
        return Vec::new();
    }
    if launch.is_some() {
        return Walk::new(analysis, launch, faults_halt, 1).through(|_| true);
    }
    let shares = module.shares().min(MOST_SHARES);
    let walk = |share| Walk::new(analysis, None, faults_halt, shares).through(|function| function % shares == share);
    let joined = module.map_parts(shares, walk).into_iter().reduce(|all, share| {
        let join = |((one, other), function): ((Option<Notes>, _), _)| {
            one.into_iter().chain(other).reduce(|one, other| one.joined(other, function))
        };
        all.into_iter().zip(share).zip(functions).map(join).collect()
    });

    let mut rest = Walk::new(analysis, None, faults_halt, shares);
    rest.calls.notes = joined.unwrap_or_default();
    for function in 0..functions.len() {
        if rest.calls.notes[function].is_none() {
            rest.calls.generalise(function);
            rest.finish_pending();
        }
    }
    rest.calls.notes
}

impl<'a, 'm> Walk<'a, 'm> {
    /// One of `shares` walks, which divide the budget. The module must have a function.
    fn new(analysis: &'a Analysis<'m>, launch: Option<&'a Launch<'a>>, faults_halt: bool, shares: usize) -> Self {
        let (module, graph, functions) = (analysis.module, &analysis.calls, analysis.module.functions());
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
            names: Names::new(module),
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
            frame: Frame::new(&functions[0], analysis.cfg(&functions[0]), Rc::default(), Geometry::default()),
            effort: None,
        }
    }

    /// Starts from each kernel, and each function with unseen callers, whose place `is_own`.
    fn through(mut self, is_own: impl Fn(usize) -> bool) -> Vec<Option<Notes>> {
        let (module, launch) = (self.module, self.launch);
        self.calls.pending = marked(&self.calls.is_general).filter(|&function| is_own(function)).collect();
        let entries = module.entry_points().iter().filter(|entry| launch.is_none_or(|it| it.kernel == entry.name));
        for kernel in entries.filter_map(|entry| module.function(entry.function)).filter(|it| is_own(it.index)) {
            self.start_kernel(kernel);
        }
        self.finish_pending();
        self.calls.notes
    }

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
