//! Lowers the halts of a kernel module, as `Halting` plans it.

mod steer;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Op;

use crate::analysis::{Analysis, GuardingCheck, Halting, Stops, Treatment};
use crate::edit::{Body, Builder, Caller, Editor};
use crate::error::Result;
use crate::ir::{Exit, Function, Id, Inst, Length, Module, Scalar};
use crate::runtime::Library;
use crate::target::Quirks;

/// An item's state. Once it has halted, it counts the decisions that the item has followed since.
const RUNNING: u32 = 0;
const HALTED: u32 = 1;
/// From here on the item takes the shortest way out: its whole group has halted, or it has followed so many
/// decisions that it must be in a loop which only its skipped effects could end.
const LEAVING: u32 = 1 << 22;

/// The new words, or `None` if there is nothing to lower.
pub fn emulate(module: &Module, stops: Stops, quirks: Quirks) -> Result<Option<Vec<u32>>> {
    let mut blocks = module.functions().iter().flat_map(|function| &function.blocks);
    let keeps_aborts = !stops.aborts && blocks.any(|block| matches!(module.exit(block), Exit::Abort));
    let abort_headers: Vec<_> = module.preamble().filter(|inst| !keeps_aborts && inst.enables_abort()).collect();
    let analysis = Analysis::new(module);
    let plan = Halting::new(&analysis, stops);
    if abort_headers.is_empty() && !plan.halts_anywhere() {
        return Ok(None);
    }
    let mut editor = Editor::with_quirks(module, quirks);
    for inst in abort_headers {
        editor.remove(inst);
    }
    editor.mark_functions_impure();

    let mut states = FxHashMap::default();
    let mut rebuilt: Vec<_> = module.functions().iter().map(|function| plan.halts(function)).collect();
    for function in module.functions().iter().filter(|function| plan.shares_state(function)) {
        states.insert(function.index, share_word(&mut editor, &analysis, function));
        for &index in analysis.calls.callers(function.index).iter().chain([&function.index]) {
            rebuilt[index] = true;
        }
    }
    let mut library = Library::default();
    for function in module.functions().iter().filter(|function| rebuilt[function.index]) {
        let body = Body::new(&mut editor, function);
        let state = states.get(&function.index).copied();
        KernelLowering {
            analysis: &analysis,
            plan: &plan,
            library: &mut library,
            stops,
            function,
            body,
            state,
            halted: None,
        }
        .run();
    }
    // The module grows once more as it is put together, so what is no longer needed goes first.
    drop(plan);
    drop(analysis);
    editor.finish().map(Some)
}

/// Gives the function a parameter that points to a word of the item's own. For a caller from outside it starts as 0.
pub fn share_word(editor: &mut Editor<'_>, analysis: &Analysis<'_>, function: &Function) -> Id {
    let uint = editor.ty(Scalar::Int(32));
    let pointer = editor.pointer_type(spirv::StorageClass::Function, uint);
    let caller = if analysis.calls.has_other_callers(function) { Caller::Uninformed } else { Caller::Informed };
    let params = editor.extend_signature(function, &[pointer], caller);
    if caller == Caller::Uninformed {
        editor.wrap(function, |b| {
            let state = b.variable(uint);
            set_state(b, state, RUNNING);
            vec![state]
        });
    }
    params[0]
}

fn set_state(b: &mut Builder<'_, '_>, state: Id, value: u32) {
    let value = b.uint(value);
    b.store(state, value, b.flag_access());
}

/// Returns from the function, or goes to the block at which the item resumes.
fn go_on(b: &mut Builder<'_, '_>, function: &Function, resume: Option<Id>) {
    match resume {
        Some(label) => b.branch(label),
        None => b.ret_zero(function),
    }
}

struct KernelLowering<'a, 'e, 'm> {
    analysis: &'a Analysis<'m>,
    plan: &'a Halting<'a, 'm>,
    library: &'a mut Library,
    stops: Stops,
    function: &'m Function,
    body: Body<'e, 'm>,
    /// The pointer to the item's state, once there is one.
    state: Option<Id>,
    /// Whether the item has halted, where that has been loaded and cannot have changed.
    halted: Option<Id>,
}

impl<'m> KernelLowering<'_, '_, 'm> {
    fn run(mut self) {
        let cfg = self.analysis.cfg(self.function);
        for block in cfg.all_blocks() {
            self.body.enter(block);
            self.lower_block(block);
            self.body.leave(block);
            if block > 0 && self.plan.is_doomed(self.function, block) {
                self.body.move_to_end(block);
            }
        }
        self.body.finish();
    }

    fn state(&mut self) -> Id {
        *self.state.get_or_insert_with(|| {
            let uint = self.body.ty(Scalar::Int(32));
            let state = self.body.variable(uint);
            self.body.in_prologue(|b| set_state(b, state, RUNNING));
            state
        })
    }

    fn load_state(&mut self) -> Id {
        let state = self.state();
        let uint = self.body.ty(Scalar::Int(32));
        let access = self.body.flag_access();
        self.body.load(uint, state, access)
    }

    fn is_halted(&mut self) -> Id {
        let known = self.halted.unwrap_or_else(|| {
            let state = self.load_state();
            self.body.compare_with(Op::INotEqual, state, RUNNING)
        });
        *self.halted.insert(known)
    }

    fn go_on_if(&mut self, condition: Id, resume: Option<Id>) {
        self.body.if_then(condition, |b| go_on(b, self.function, resume));
    }

    fn lower_block(&mut self, index: usize) {
        let module = self.analysis.module;
        let plan = self.plan;
        let function = self.function;
        let block = &function.blocks[index];
        self.halted = None;
        let mut may_be_halted = plan.is_entered_halted(function, index);
        for inst in module.insts(block.body..block.exit) {
            if may_be_halted && !module.is_debug(inst) && !plan.is_awaited(function, index, inst.at()) {
                may_be_halted = false;
                let halted = self.is_halted();
                self.go_on_if(halted, None);
            }
            let treatment = if may_be_halted { plan.treatment(function, index, inst) } else { Treatment::Run };
            self.lower(index, inst, treatment, may_be_halted);
            may_be_halted = plan.halted_after(inst, may_be_halted);
        }
        match module.exit(block) {
            Exit::Branch { selector, targets } if plan.is_awaited_after(function, index) => {
                self.steer(index, selector, &targets, may_be_halted);
            }
            Exit::Branch { .. } if may_be_halted => {
                let halted = self.is_halted();
                self.go_on_if(halted, None);
                self.body.keep_exit(index);
            }
            exit if self.is_stop(&exit) => self.stop(None),
            _ => self.body.keep_exit(index),
        }
    }

    /// Any `OpUnreachable` counts, since a function that never returned may do so now.
    fn is_stop(&self, exit: &Exit) -> bool {
        matches!(exit, Exit::Unreachable) || (self.stops.aborts && matches!(exit, Exit::Abort))
    }

    fn stop(&mut self, resume: Option<Id>) {
        if resume.is_some() || self.plan.shares_state(self.function) {
            let state = self.state();
            set_state(&mut self.body, state, HALTED);
        }
        go_on(&mut self.body, self.function, resume);
    }

    /// An instruction's words, with the state for a callee that takes it.
    fn words(&mut self, inst: Inst<'m>) -> (SmallVec<[u32; 8]>, bool) {
        let callee = inst.as_call().and_then(|call| self.analysis.module.function(call.callee.id));
        if callee.is_some_and(|callee| self.plan.shares_state(callee)) {
            let state = self.state();
            return (self.body.extended_call(inst, &[state]), true);
        }
        (self.body.with_moved_function(inst).unwrap_or_else(|| inst.words().into()), false)
    }

    fn lower(&mut self, block: usize, inst: Inst<'m>, treatment: Treatment, may_be_halted: bool) {
        let (mut words, passes_state) = self.words(inst);
        if let Some(division) = inst.as_int_division().filter(|_| may_be_halted) {
            // A halted item's operands are whatever is left.
            let mut traps = self.body.compare_with(Op::IEqual, division.divisor.id, 0);
            if division.signed {
                let overflows = self.body.is_min_and_minus_one(division.dividend, division.divisor.id);
                traps = self.body.or(traps, overflows);
            }
            let one = self.body.like(division.divisor.id, 1);
            words = inst.with([(division.divisor, self.body.select(traps, one, division.divisor.id))]);
        }
        let skip = match treatment {
            Treatment::Run => None,
            Treatment::Skip => Some(self.is_halted()),
            Treatment::RunUnless(guards) => {
                let failed = |&GuardingCheck { condition, fails_if }| {
                    if fails_if { condition } else { self.body.not(condition) }
                };
                let mut reasons: Vec<_> = guards.iter().map(failed).collect();
                reasons.push(self.is_leaving());
                Some(self.body.or_all(reasons))
            }
            Treatment::Vote => {
                let is_leaving = self.vote();
                if self.plan.is_in_endless_loop(self.function, block) {
                    self.go_on_if(is_leaving, None);
                }
                // The group still runs an async copy together, but of nothing.
                if let Some(Length::Elements { count, .. }) =
                    self.analysis.module.accesses(inst).first().map(|access| access.length)
                {
                    let none = self.body.like(count.id, 0);
                    words = inst.with([(count, self.body.select(is_leaving, none, count.id))]);
                }
                None
            }
        };
        match skip {
            Some(skip) => self.body.keep_unless(skip, inst, &words, |_| None),
            None => self.body.keep_as(inst, &words),
        }
        if passes_state || self.analysis.module.group_scope(inst).is_some() {
            self.halted = None;
        }
        if passes_state && self.plan.is_in_endless_loop(self.function, block) {
            let is_leaving = self.is_leaving();
            self.go_on_if(is_leaving, None);
        }
    }

    fn is_leaving(&mut self) -> Id {
        let state = self.load_state();
        self.body.compare_with(Op::UGreaterThanEqual, state, LEAVING)
    }

    /// Returns whether the item is leaving.
    fn count_decision(&mut self) -> Id {
        let state = self.state();
        let now = self.load_state();
        let is_halted = self.body.compare_with(Op::INotEqual, now, RUNNING);
        let counted = self.body.binary_with(Op::IAdd, now, 1);
        let next = self.body.select(is_halted, counted, now);
        let access = self.body.flag_access();
        self.body.store(state, next, access);
        self.body.compare_with(Op::UGreaterThanEqual, now, LEAVING)
    }

    /// Returns whether any item of the group has halted, in which case all now have.
    fn vote(&mut self) -> Id {
        let state = self.state();
        let own = self.load_state();
        let any = self.library.any_halted(&mut self.body, own);
        let any = self.body.compare_with(Op::INotEqual, any, 0);
        let [leaving, running] = [LEAVING, RUNNING].map(|value| self.body.uint(value));
        let next = self.body.select(any, leaving, running);
        let access = self.body.flag_access();
        self.body.store(state, next, access);
        any
    }
}
