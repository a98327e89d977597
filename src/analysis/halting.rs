//! Plans how a work-item stops on a device that cannot abort.
//!
//! In a function without barriers the item returns, and so do its callers. In one with barriers it walks on to the
//! next, running only the `Slice` that finds the way. There its whole group halts, and walks to the function's
//! end together.
//!
//! Nobody returns early from a function with barriers: that would make the later ones conditional, and PoCL
//! miscompiles those even on paths where nothing has failed.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::doom::Doom;
use super::slice::{self, Guard, Slice};
use super::{Analysis, graph, marked};
use crate::ir::{Direction, Effect, Exit, Function, GroupScope, Inst, Operand};

/// Which terminators stop an item.
#[derive(Clone, Copy)]
pub struct Stops {
    pub aborts: bool,
    pub unreachable: bool,
}

/// What an item that may have halted does with an instruction.
pub enum Treatment {
    Run,
    Skip,
    /// Run it, unless one of these checks failed or the group is on its way out.
    RequiredTests(SmallVec<[Guard; 4]>),
    /// Tell the group first.
    Vote,
}

pub struct Halting<'a, 'm> {
    analysis: &'a Analysis<'m>,
    halts: Vec<bool>,
    synchronises: Vec<bool>,
    shares_state: Vec<bool>,
    needed: FxHashSet<usize>,
    flows: Vec<Option<Flow>>,
}

struct Flow {
    doom: Doom,
    ways_out: Vec<Option<usize>>,
    /// For each block, the position of its last needed instruction; the end of the module if more can follow it.
    needed_until: Vec<usize>,
    entered_halted: Vec<bool>,
}

impl Analysis<'_> {
    /// For each function, whether it or one that it calls has a barrier or a group operation.
    pub fn synchronising(&self) -> &[bool] {
        let module = self.module;
        let has_one =
            |function: &Function| module.insts(function.range.clone()).any(|inst| module.group_scope(inst).is_some());
        self.synchronising.get_or_init(|| self.calls.with_callers(marked(&module.map_functions(has_one))))
    }

    /// For each function, whether a halted item may have to walk on through it.
    pub fn near_group_operations(&self) -> &[bool] {
        self.near_group_operations.get_or_init(|| self.calls.with_callees(marked(self.synchronising())))
    }
}

impl<'a, 'm> Halting<'a, 'm> {
    pub fn new(analysis: &'a Analysis<'m>, stops: Stops) -> Self {
        let (module, calls) = (analysis.module, &analysis.calls);
        let has_stop = |function: &&Function| {
            function.blocks.iter().any(|block| match module.exit(block) {
                Exit::Abort => stops.aborts,
                Exit::Unreachable => stops.unreachable,
                _ => false,
            })
        };
        let halts = calls.with_callers(module.functions().iter().filter(has_stop).map(|function| function.index));
        let synchronises = analysis.synchronising().to_vec();
        let involved = calls.with_callees((0..halts.len()).filter(|&function| halts[function]));
        let mut plan = Self {
            analysis,
            shares_state: vec![false; halts.len()],
            halts,
            synchronises,
            needed: FxHashSet::default(),
            flows: Vec::new(),
        };

        let doom = |function: &Function| Doom::new(analysis, function, |inst| plan.waits(inst));
        let dooms: Vec<_> =
            module.functions().iter().map(|f| (involved[f.index] && f.is_defined()).then(|| doom(f))).collect();
        plan.needed = Slice::of(analysis, &dooms);
        plan.flows =
            module.functions().iter().zip(dooms).map(|(function, doom)| Some(plan.flow(function, doom?))).collect();
        plan.spread_halted();
        plan.share_state();
        plan
    }

    fn callee(&self, inst: Inst<'_>) -> Option<&'m Function> {
        self.analysis.module.defined_callee(inst)
    }

    fn waits(&self, inst: Inst<'_>) -> bool {
        self.analysis.module.group_scope(inst).is_some()
            || self.callee(inst).is_some_and(|callee| self.synchronises[callee.index])
    }

    fn flow(&self, function: &Function, doom: Doom) -> Flow {
        let module = self.analysis.module;
        let last_needed = |block: &crate::ir::Block| {
            module.insts(block.range.clone()).map(Inst::at).filter(|at| self.needed.contains(at)).last().unwrap_or(0)
        };
        let mut needed_until: Vec<_> = function.blocks.iter().map(last_needed).collect();
        if self.synchronises[function.index] {
            for block in (0..needed_until.len()).filter(|&block| !doom.is_doomed(block)) {
                needed_until[block] = usize::MAX;
            }
        }
        let before_needed = (0..needed_until.len())
            .filter(|&block| needed_until[block] > 0)
            .flat_map(|block| doom.live_predecessors[block].clone());
        let leads_on =
            graph::reachable(needed_until.len(), before_needed, |block| doom.live_predecessors[block].clone());
        for (until, _) in needed_until.iter_mut().zip(leads_on).filter(|&(_, leads_on)| leads_on) {
            *until = usize::MAX;
        }
        Flow { ways_out: doom.ways_out(), entered_halted: vec![false; needed_until.len()], needed_until, doom }
    }

    /// Finds the blocks that a halted item can enter.
    fn spread_halted(&mut self) {
        let module = self.analysis.module;
        let halting = module.functions().iter().filter(|function| self.halts[function.index]);
        let mut pending: Vec<_> =
            halting.flat_map(|f| self.analysis.cfg(f).order.iter().map(move |&block| (f, block))).collect();
        while let Some((function, index)) = pending.pop() {
            let block = &function.blocks[index];
            let mut entered = Vec::new();
            let mut halted = self.is_entered_halted(function, index);
            for inst in module.insts(block.body..block.exit) {
                halted &= self.is_awaited(function, index, inst.at());
                let callee = self.callee(inst).filter(|_| halted && self.is_needed(inst));
                entered.extend(callee.map(|callee| (callee, 0)));
                halted = self.halted_after(inst, halted);
            }
            let Some(flow) = &self.flows[function.index] else { continue };
            let can_fail = self.analysis.cfg(function).successors[index].iter().any(|&next| flow.doom.is_doomed(next));
            if (halted || can_fail) && self.is_awaited_after(function, index) {
                entered.extend(flow.doom.live_successors[index].iter().map(|&next| (function, next)));
            }
            for (function, block) in entered {
                if let Some(flow) = &mut self.flows[function.index]
                    && !std::mem::replace(&mut flow.entered_halted[block], true)
                {
                    pending.push((function, block));
                }
            }
        }
    }

    /// Finds the functions whose callers must pass on, or hear, that the item has halted.
    fn share_state(&mut self) {
        let module = self.analysis.module;
        let mut starts = Vec::new();
        let mut tail_calls = vec![Vec::new(); self.halts.len()];
        for function in module.functions().iter().filter(|function| self.flows[function.index].is_some()) {
            if self.is_entered_halted(function, 0) {
                starts.push(function.index);
            }
            for block in &function.blocks {
                for inst in module.insts(block.body..block.exit) {
                    let Some(callee) = self.callee(inst).filter(|callee| self.halts[callee.index]) else { continue };
                    let mut after = module.insts(inst.end()..block.exit);
                    let is_tail =
                        matches!(module.exit(block), Exit::Return(_)) && after.all(|inst| module.is_debug(inst));
                    if is_tail { &mut tail_calls[function.index] } else { &mut starts }.push(callee.index);
                }
            }
        }
        self.shares_state = graph::reachable(self.halts.len(), starts, |function| tail_calls[function].clone());
    }

    pub fn halts_anywhere(&self) -> bool {
        self.halts.contains(&true)
    }

    /// Whether the function, or one that it calls, can stop the item.
    pub fn halts(&self, function: &Function) -> bool {
        self.halts[function.index]
    }

    /// Whether the function takes a pointer to the item's state.
    pub fn shares_state(&self, function: &Function) -> bool {
        self.shares_state[function.index]
    }

    pub fn halted_after(&self, inst: Inst<'_>, halted_before: bool) -> bool {
        halted_before || self.callee(inst).is_some_and(|callee| self.halts[callee.index])
    }

    pub fn is_entered_halted(&self, function: &Function, block: usize) -> bool {
        self.flows[function.index].as_ref().is_some_and(|flow| flow.entered_halted[block])
    }

    /// Whether a halted item has anything left to do in the function, from this position on.
    pub fn is_awaited(&self, function: &Function, block: usize, at: usize) -> bool {
        self.flows[function.index].as_ref().is_some_and(|flow| flow.needed_until[block] >= at)
    }

    pub fn is_awaited_after(&self, function: &Function, block: usize) -> bool {
        self.is_awaited(function, block, usize::MAX)
    }

    pub fn is_needed(&self, inst: Inst<'_>) -> bool {
        self.needed.contains(&inst.at())
    }

    pub fn is_doomed(&self, function: &Function, block: usize) -> bool {
        self.flows[function.index].as_ref().is_some_and(|flow| flow.doom.is_doomed(block))
    }

    /// How many words it takes to give one branch its own copy of a doomed block and all after it.
    pub fn unshared_size(&self, function: &Function, block: usize) -> usize {
        self.flows[function.index].as_ref().map_or(usize::MAX, |flow| flow.doom.unshared_size(block))
    }

    /// The successor on a shortest way to the function's end; `None` at the end, and inside an endless loop.
    pub fn way_out(&self, function: &Function, block: usize) -> Option<usize> {
        self.flows[function.index].as_ref()?.ways_out[block]
    }

    pub fn is_in_endless_loop(&self, function: &Function, block: usize) -> bool {
        self.flows[function.index]
            .as_ref()
            .is_some_and(|flow| flow.ways_out[block].is_none() && !flow.doom.live_successors[block].is_empty())
    }

    pub fn treatment(&self, function: &Function, block: usize, inst: Inst<'_>) -> Treatment {
        let (analysis, module) = (self.analysis, self.analysis.module);
        let accesses = module.accesses(inst);
        let names_memory = |used: &Operand| module.function(used.id).is_none() && module.shape_of(used.id).is_none();
        match module.group_scope(inst) {
            Some(GroupScope::Workgroup) => return Treatment::Vote,
            // A subgroup cannot leave without its group, and may wait for every lane. Its block accesses are skipped.
            Some(GroupScope::Subgroup) if !module.uses(inst).iter().any(names_memory) => return Treatment::Run,
            _ => {}
        }
        let effect = module.effect(inst);
        let is_plain_access = !accesses.is_empty() && !analysis.is_risky_access(inst);
        // An unknown instruction cannot be skipped, since it may define an id.
        if matches!(effect, Effect::Pure | Effect::Inert) || is_plain_access || !inst.is_known() {
            return Treatment::Run;
        }
        if self.callee(inst).is_some() {
            return if self.is_needed(inst) { Treatment::Run } else { Treatment::Skip };
        }
        let is_unseen = match inst.as_call() {
            Some(call) if accesses.is_empty() => !call.args().any(|arg| module.is_pointer(arg)),
            _ if accesses.is_empty() => effect == Effect::Reads,
            _ => {
                accesses.iter().all(|access| access.direction == Direction::Read || analysis.is_private(access.pointer))
            }
        };
        match &self.flows[function.index] {
            Some(flow) if is_unseen && self.is_needed(inst) => {
                Treatment::RequiredTests(slice::guards(analysis, function, &flow.doom, block, inst))
            }
            _ => Treatment::Skip,
        }
    }
}
