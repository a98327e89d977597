//! Plans how a work-item stops on a device that cannot abort.
//!
//! In a function without barriers the item returns, and so do its callers. In one with barriers it walks on to the next
//! barrier, and runs only the `Slice` that finds the way. There the group votes, halts as a whole, and walks to the
//! function's end together:
//!
//! ```text
//! a[i] = 1;             // The check fails here, so the item is now halted.
//! b[i] = 2;             // Treatment::Skip
//! if (n > 0) {          // Treatment::Run, since it decides which barrier comes next
//!     barrier();        // Treatment::Vote: the group learns of the halt
//!     c[i] = 3;         // Now the whole group skips this.
//! }
//! ```
//!
//! No item returns early from a function with barriers: that would make the later ones conditional, and PoCL
//! miscompiles those even on paths where nothing has failed.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::doom::Doom;
use super::slice::{self, GuardingCheck, Slice};
use super::{Analysis, graph, marked};
use crate::ir::{Block, Direction, Effect, Exit, Function, GroupScope, Inst, Operand};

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
    RunUnless(SmallVec<[GuardingCheck; 4]>),
    /// Vote with the group on whether any item has halted, and then run it.
    Vote,
}

/// The plan for a whole module. Its vectors are indexed by function.
pub struct Halting<'a, 'm> {
    analysis: &'a Analysis<'m>,
    halts: Vec<bool>,
    synchronises: Vec<bool>,
    shares_state: Vec<bool>,
    /// The positions of the instructions in the slice.
    needed: FxHashSet<usize>,
    /// `None` for a function that no halted item can be in.
    routes: Vec<Option<WayOut>>,
}

/// How a halted item moves through one function. The vectors are indexed by block.
struct WayOut {
    doom: Doom,
    ways_out: Vec<Option<u32>>,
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
        let module = analysis.module;
        let calls = &analysis.calls;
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
            routes: Vec::new(),
        };

        let doom = |function: &Function| Doom::new(analysis, function, |inst| plan.waits(inst));
        let is_involved = |function: &Function| involved[function.index] && function.is_defined();
        let dooms = module.map_functions(|function| is_involved(function).then(|| doom(function)));
        plan.needed = Slice::of(analysis, &dooms);
        plan.routes =
            module.functions().iter().zip(dooms).map(|(function, doom)| Some(plan.route(function, doom?))).collect();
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

    fn route(&self, function: &Function, doom: Doom) -> WayOut {
        let module = self.analysis.module;
        let last_needed = |block: &Block| {
            module.insts(block.range.clone()).map(Inst::at).filter(|at| self.needed.contains(at)).last().unwrap_or(0)
        };
        let mut needed_until: Vec<_> = function.blocks.iter().map(last_needed).collect();
        if self.synchronises[function.index] {
            for block in (0..needed_until.len()).filter(|&block| !doom.is_doomed(block)) {
                needed_until[block] = usize::MAX;
            }
        }
        let live_predecessors = doom.live_successors.reversed();
        let before_needed = (0..needed_until.len())
            .filter(|&block| needed_until[block] > 0)
            .flat_map(|block| live_predecessors[block].iter().copied());
        let leads_on =
            graph::reachable(needed_until.len(), before_needed, |block| live_predecessors[block].iter().copied());
        for block in marked(&leads_on) {
            needed_until[block] = usize::MAX;
        }
        WayOut {
            ways_out: doom.ways_out(&live_predecessors),
            entered_halted: vec![false; needed_until.len()],
            needed_until,
            doom,
        }
    }

    /// Finds the blocks that a halted item can enter.
    fn spread_halted(&mut self) {
        let module = self.analysis.module;
        let mut pending = Vec::new();
        for function in module.functions().iter().filter(|function| self.halts[function.index]) {
            pending.extend(self.analysis.cfg(function).order.iter().map(|&block| (function, block)));
        }
        while let Some((function, index)) = pending.pop() {
            let block = &function.blocks[index];
            let mut entered = Vec::new();
            let mut halted = self.is_entered_halted(function, index);
            for inst in module.insts(block.body..block.exit) {
                halted &= self.is_awaited(function, index, inst.at());
                if halted
                    && self.is_needed(inst)
                    && let Some(callee) = self.callee(inst)
                {
                    entered.push((callee, 0));
                }
                halted = self.halted_after(inst, halted);
            }
            let Some(route) = &self.routes[function.index] else { continue };
            let can_fail = self.analysis.cfg(function).successors[index].iter().any(|&next| route.doom.is_doomed(next));
            if (halted || can_fail) && self.is_awaited_after(function, index) {
                entered.extend(route.doom.live_successors[index].iter().map(|&next| (function, next)));
            }
            for (function, block) in entered {
                if let Some(route) = &mut self.routes[function.index]
                    && !std::mem::replace(&mut route.entered_halted[block], true)
                {
                    pending.push((function, block));
                }
            }
        }
    }

    /// Finds the functions that must share the halted flag with their callers, in either direction.
    fn share_state(&mut self) {
        let module = self.analysis.module;
        let mut starts = Vec::new();
        let mut tail_calls = vec![Vec::new(); self.halts.len()];
        for function in module.functions().iter().filter(|function| self.routes[function.index].is_some()) {
            if self.is_entered_halted(function, 0) {
                starts.push(function.index);
            }
            for block in &function.blocks {
                for inst in module.insts(block.body..block.exit) {
                    let Some(callee) = self.callee(inst).filter(|callee| self.halts[callee.index]) else { continue };
                    let mut after = module.insts(inst.end()..block.exit);
                    let is_tail =
                        matches!(module.exit(block), Exit::Return(_)) && after.all(|inst| module.is_debug(inst));
                    if is_tail {
                        tail_calls[function.index].push(callee.index);
                    } else {
                        starts.push(callee.index);
                    }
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
        self.routes[function.index].as_ref().is_some_and(|route| route.entered_halted[block])
    }

    /// Whether a halted item has anything left to do in the function, from this position on.
    pub fn is_awaited(&self, function: &Function, block: usize, at: usize) -> bool {
        self.routes[function.index].as_ref().is_some_and(|route| route.needed_until[block] >= at)
    }

    pub fn is_awaited_after(&self, function: &Function, block: usize) -> bool {
        self.is_awaited(function, block, usize::MAX)
    }

    pub fn is_needed(&self, inst: Inst<'_>) -> bool {
        self.needed.contains(&inst.at())
    }

    pub fn is_doomed(&self, function: &Function, block: usize) -> bool {
        self.routes[function.index].as_ref().is_some_and(|route| route.doom.is_doomed(block))
    }

    /// How many words it takes to give one branch its own copy of a doomed block and all after it.
    pub fn unshared_size(&self, function: &Function, block: usize) -> usize {
        self.routes[function.index].as_ref().map_or(usize::MAX, |route| route.doom.unshared_size(block))
    }

    /// The successor on a shortest way to the function's end; `None` at the end, and inside an endless loop.
    pub fn way_out(&self, function: &Function, block: usize) -> Option<usize> {
        self.routes[function.index].as_ref()?.ways_out[block].map(|next| next as usize)
    }

    pub fn is_in_endless_loop(&self, function: &Function, block: usize) -> bool {
        self.routes[function.index]
            .as_ref()
            .is_some_and(|route| route.ways_out[block].is_none() && !route.doom.live_successors[block].is_empty())
    }

    pub fn treatment(&self, function: &Function, block: usize, inst: Inst<'_>) -> Treatment {
        let analysis = self.analysis;
        let module = self.analysis.module;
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
        match &self.routes[function.index] {
            Some(route) if is_unseen && self.is_needed(inst) => {
                Treatment::RunUnless(slice::guards(analysis, function, &route.doom, block, inst))
            }
            _ => Treatment::Skip,
        }
    }
}
