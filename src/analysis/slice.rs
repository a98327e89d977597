//! The instructions that a halted item must still run to reach the same barrier as the rest of its group.
//!
//! This is a backward slice from the barriers: the branches that decide between barriers, and whatever those branches
//! are computed from, through calls and private memory. In a correct kernel the whole group agrees on those decisions,
//! so a faulty item's values do not enter.
//!
//! ```text
//! int n = count[0];                 // needed: the loop's test uses it
//! for (int k = 0; k < n; k++) {     // needed: it decides how often the barrier runs
//!     if (lid < k)                  // not needed: both ways lead to the barrier
//!         tile[lid] += in[k];       // not needed
//!     barrier();                    // needed
//! }
//! ```
//!
//! Instructions are identified by their position in the module.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::{Op, StorageClass};

use super::doom::Doom;
use super::graph::Edges;
use super::{Analysis, Cfg, Origin, PointerSource};
use crate::ir::{Direction, Exit, Function, GroupScope, Id, Inst};

/// A check that stands before an access.
#[derive(Clone, Copy)]
pub struct GuardingCheck {
    pub condition: Id,
    /// The value that the condition has when the check fails.
    pub fails_if: bool,
}

/// More checks than this never stand before one access.
const MOST_GUARDS: usize = 8;

/// Private memory, as finely as it can be told apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PrivateMemory {
    Plain(Id),
    Object(Id),
    Anywhere,
}

pub struct Slice<'a, 'm> {
    analysis: &'a Analysis<'m>,
    dooms: &'a [Option<Doom>],
    needed: FxHashSet<usize>,
    /// The instructions that are found to be needed, and not yet followed, each as its function and its position.
    pending: Vec<(usize, usize)>,
    /// For each function met so far and each of its blocks, the branches that decide whether the block runs. A block's
    /// list is emptied once the block is needed.
    deciders: FxHashMap<usize, Vec<Edges>>,
    /// The writes to private memory that are not yet needed.
    writes: FxHashMap<PrivateMemory, Vec<(usize, usize)>>,
    /// The calls of each function.
    calls: FxHashMap<usize, Vec<(usize, usize)>>,
    results_needed: FxHashSet<usize>,
    effects_needed: FxHashSet<usize>,
    all_writes_needed: bool,
}

impl<'a, 'm> Slice<'a, 'm> {
    /// The positions of the needed instructions, in the functions that have a `Doom`.
    pub fn of(analysis: &'a Analysis<'m>, dooms: &'a [Option<Doom>]) -> FxHashSet<usize> {
        let module = analysis.module;
        let mut slice = Self {
            analysis,
            dooms,
            needed: FxHashSet::default(),
            pending: Vec::new(),
            deciders: FxHashMap::default(),
            writes: FxHashMap::default(),
            calls: FxHashMap::default(),
            results_needed: FxHashSet::default(),
            effects_needed: FxHashSet::default(),
            all_writes_needed: false,
        };
        for (function, doom) in module.functions().iter().zip(dooms) {
            let Some(doom) = doom else { continue };
            let live = analysis.cfg(function).order.iter().filter(|&&block| !doom.is_doomed(block));
            for inst in live.flat_map(|&block| module.insts(function.blocks[block].range.clone())) {
                slice.note(function, inst);
            }
        }
        while let Some((function, at)) = slice.pending.pop() {
            if slice.needed.insert(at) {
                slice.follow(&module.functions()[function], module.inst(at));
            }
        }
        slice.needed
    }

    fn note(&mut self, function: &Function, inst: Inst<'_>) {
        let module = self.analysis.module;
        let here = (function.index, inst.at());
        if module.group_scope(inst).is_some() {
            self.pending.push(here);
        } else if let Some(callee) = inst.as_call().and_then(|call| module.function(call.callee.id)) {
            self.calls.entry(callee.index).or_default().push(here);
        }
        for access in module.accesses(inst).iter().filter(|access| access.direction != Direction::Read) {
            if self.analysis.is_private(access.pointer) {
                self.writes.entry(self.place(access.pointer)).or_default().push(here);
            }
        }
    }

    fn place(&self, pointer: Id) -> PrivateMemory {
        let root = || self.analysis.derivation(pointer).root;
        match self.analysis.variables.plain(pointer) {
            Some(variable) => PrivateMemory::Plain(variable),
            None if matches!(self.analysis.source(root()), PointerSource::Object(..)) => PrivateMemory::Object(root()),
            None => PrivateMemory::Anywhere,
        }
    }

    fn follow(&mut self, function: &Function, inst: Inst<'_>) {
        let module = self.analysis.module;
        let Some(block) = Cfg::block_at(function, inst.at()) else {
            return self.follow_parameter(function, inst);
        };
        self.need_block(function, block);
        if module.group_scope(inst).is_some() {
            // The item only has to arrive here, so the operands are not needed.
            return self.need_calls_of(function);
        }
        if let Some(incoming) = inst.as_phi() {
            for (value, from) in incoming {
                self.need_value(function, value);
                if let Some(from) = Cfg::block_of(module, function, from) {
                    self.pending.push((function.index, function.blocks[from].terminator));
                }
            }
        } else if let Some((call, callee)) = inst.as_call().zip(module.defined_callee(inst)) {
            for (&param, arg) in callee.params.iter().zip(call.args()) {
                if module.is_by_value(param) || module.def(param).is_some_and(|def| self.needed.contains(&def.at())) {
                    self.need_argument(function, param, arg);
                }
            }
        } else if inst.is_terminator() {
            let block_exit = module.exit(&function.blocks[block]);
            let decides = self.dooms[function.index].as_ref().is_some_and(|doom| doom.live_successors[block].len() > 1);
            match block_exit {
                Exit::Branch { selector: Some(selector), .. } if decides => self.need_value(function, selector),
                Exit::Return(Some(value)) => self.need_value(function, value),
                _ => {}
            }
        } else {
            for operand in module.uses(inst) {
                self.need_value(function, operand.id);
            }
            self.follow_accesses(function, block, inst);
        }
    }

    fn follow_parameter(&mut self, function: &Function, param: Inst<'_>) {
        let module = self.analysis.module;
        let Some(position) = function.params.iter().position(|&id| Some(id) == param.result()) else { return };
        for (caller, at) in self.calls.get(&function.index).cloned().unwrap_or_default() {
            let arg = module.inst(at).as_call().and_then(|call| call.arg(position));
            if let Some(arg) = arg
                && self.needed.contains(&at)
            {
                self.need_argument(&module.functions()[caller], function.params[position], arg);
            }
        }
    }

    fn need_argument(&mut self, caller: &Function, param: Id, arg: Id) {
        self.need_value(caller, arg);
        if self.analysis.module.is_by_value(param) {
            self.need_writes_to(arg);
        }
    }

    fn follow_accesses(&mut self, function: &Function, block: usize, inst: Inst<'_>) {
        for access in self.analysis.module.accesses(inst) {
            if access.direction != Direction::Write {
                self.need_writes_to(access.pointer);
            }
            if access.direction != Direction::Read && self.place(access.pointer) == PrivateMemory::Anywhere {
                self.need_calls_of(function);
            }
        }
        if let Some(doom) = &self.dooms[function.index] {
            for GuardingCheck { condition, .. } in guards(self.analysis, function, doom, block, inst) {
                self.need_value(function, condition);
            }
        }
    }

    fn need_writes_to(&mut self, pointer: Id) {
        let may_be_private =
            self.analysis.is_private(pointer) || self.analysis.origins.of(pointer).intersects(Origin::PRIVATE);
        let places = match self.place(pointer) {
            _ if !may_be_private => return,
            place @ PrivateMemory::Plain(_) => vec![place],
            place @ PrivateMemory::Object(_) => vec![place, PrivateMemory::Anywhere],
            PrivateMemory::Anywhere if std::mem::replace(&mut self.all_writes_needed, true) => return,
            PrivateMemory::Anywhere => {
                self.writes.keys().copied().filter(|place| !matches!(place, PrivateMemory::Plain(_))).collect()
            }
        };
        for place in places {
            self.pending.extend(self.writes.remove(&place).into_iter().flatten());
        }
    }

    fn need_value(&mut self, function: &Function, value: Id) {
        let module = self.analysis.module;
        let Some(def) = module.def(value).filter(|def| function.range.contains(&def.at())) else { return };
        self.pending.push((function.index, def.at()));
        // No vote comes before a subgroup's operation, so the halted lane's operands count.
        if module.group_scope(def) == Some(GroupScope::Subgroup) {
            let operands = module.uses(def).into_iter().filter_map(|operand| module.def(operand.id));
            let own = operands.filter(|operand| function.range.contains(&operand.at()));
            self.pending.extend(own.map(|operand| (function.index, operand.at())));
        }
        if let Some(callee) = module.defined_callee(def)
            && self.results_needed.insert(callee.index)
        {
            let returns = callee.blocks.iter().filter(|block| matches!(module.exit(block), Exit::Return(_)));
            self.pending.extend(returns.map(|block| (callee.index, block.terminator)));
        }
    }

    /// Needs all direct and indirect calls of a function, because it does something needed that outlasts it.
    fn need_calls_of(&mut self, function: &Function) {
        let mut callees = vec![function.index];
        while let Some(callee) = callees.pop() {
            if self.effects_needed.insert(callee) {
                let calls = self.calls.get(&callee).map_or(&[][..], Vec::as_slice);
                self.pending.extend(calls);
                callees.extend(calls.iter().map(|&(caller, _)| caller));
            }
        }
    }

    fn need_block(&mut self, function: &Function, block: usize) {
        let Some(doom) = &self.dooms[function.index] else { return };
        let branch = |block: usize| (function.index, function.blocks[block].terminator);
        let deciders = self.deciders.entry(function.index).or_insert_with(|| {
            let ControlDependence { deciders, kept } = control_dependence(doom);
            self.pending.extend(kept.into_iter().map(branch));
            deciders
        });
        self.pending.extend(std::mem::take(&mut deciders[block]).into_iter().map(branch));
    }
}

struct ControlDependence {
    /// For each block, the branches that it depends on.
    deciders: Vec<Edges>,
    /// The branches that are needed in any case: those around an endless loop, and those whose dependences would take
    /// more room than the function's size allows.
    kept: Vec<usize>,
}

fn control_dependence(doom: &Doom) -> ControlDependence {
    let blocks = doom.live_successors.len();
    let after = doom.post_dominators();
    let mut deciders = vec![Edges::new(); blocks];
    let mut kept = Vec::new();
    let mut budget = 64 * blocks + 4096;
    for (branch, successors) in doom.live_successors.iter().enumerate().filter(|(_, next)| next.len() > 1) {
        let mut keep = successors.iter().any(|&next| !after.is_reachable(next));
        for &successor in successors {
            let path = std::iter::successors(Some(successor), |&block| after.parent(block));
            for block in path.take_while(|&block| block < blocks && Some(block) != after.parent(branch)) {
                if budget == 0 {
                    keep = true;
                    break;
                }
                budget -= 1;
                deciders[block].push(branch);
            }
        }
        if keep {
            kept.push(branch);
        }
    }
    ControlDependence { deciders, kept }
}

/// The checks that stand directly before an access. An item that resumes after one of them failed must skip it.
pub fn guards(
    analysis: &Analysis<'_>,
    function: &Function,
    doom: &Doom,
    mut block: usize,
    inst: Inst<'_>,
) -> SmallVec<[GuardingCheck; 4]> {
    let module = analysis.module;
    let cfg = analysis.cfg(function);
    let mut found = SmallVec::new();
    if !analysis.is_risky_access(inst) {
        return found;
    }
    let mut end = inst.at();
    while found.len() < MOST_GUARDS
        && !module.insts(function.blocks[block].body..end).any(|before| analysis.is_risky_access(before))
        && let [before] = cfg.predecessors[block]
        && let Exit::Branch { selector: Some(condition), targets } = module.exit(&function.blocks[before])
        && module.inst(function.blocks[before].terminator).op() == Op::BranchConditional
        && cfg.successors[before].iter().any(|&next| doom.is_doomed(next))
    {
        found.push(GuardingCheck { condition, fails_if: targets[0].id != function.blocks[block].label });
        block = before;
        end = function.blocks[before].exit;
    }
    found
}

impl Analysis<'_> {
    /// Whether only this item can see what a pointer points to.
    pub fn is_private(&self, pointer: Id) -> bool {
        let origin = self.origins.of(pointer);
        let is_only_private = origin.intersects(Origin::PRIVATE)
            && origin
                .is_within(Origin::PRIVATE | Origin::MEMBER | Origin::NO_LAYOUT | Origin::OTHER_CALLER | Origin::NULL);
        is_only_private || self.module.storage_class(pointer) == Some(StorageClass::Function)
    }

    /// Whether an instruction touches any memory but built-ins, and private variables as a whole.
    pub fn is_risky_access(&self, inst: Inst<'_>) -> bool {
        let module = self.module;
        let is_private_variable = |pointer| {
            module.def(pointer).is_some_and(|def| module.as_variable(def).is_some()) && !module.is_global(pointer)
        };
        let is_whole = |pointer| self.variables.plain(pointer).is_some() || is_private_variable(pointer);
        let is_safe = |pointer| {
            module.built_in(pointer).is_some() || (matches!(inst.op(), Op::Load | Op::Store) && is_whole(pointer))
        };
        module.accesses(inst).iter().any(|access| !is_safe(access.pointer))
    }
}
