//! Writes a kernel in the stages that `Stages` plans, so that no branch leads round a barrier.
//!
//! Each item keeps the place at which it is to go on, and sits out the stages that do not have that place:
//!
//! ```text
//! if (n > 0) {                    if (place == 1) { if (n > 0) { a(); place = 2; } else place = 3; }
//!     a();                        barrier();
//!     barrier();         becomes  switch (place) {
//!     b();                        case 2: b();
//! }                               case 3: c();
//! c();                            }
//! ```

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{BuiltIn, MemoryAccess, Op, OpenclStd100Op as Cl};

use super::meeting::{HANDED_OVER, Meeting};
use super::reshape::{LooseBlocks, renamed};
use super::spill::{SpillSlot, Spills, Substitutes, widens_booleans};
use super::{Builder, Editor};
use crate::analysis::{Cfg, Invariant, StageStep, Stages};
use crate::ir::{Exit, Function, GroupScope, Id, Inst, Scalar, Shape, Type};

/// The place of an item that has returned.
const END: u32 = 0;

impl<'m> Editor<'m> {
    /// Rewrites a kernel by its plan. The invariants move to the start, so that drivers still recognise arguments and
    /// ids, which they would not behind a variable.
    pub fn write_in_stages(&mut self, kernel: &'m Function, plan: &Stages<'_>, invariants: &[Invariant<'m>]) {
        self.rewrite(kernel, |b| {
            let mut blocks = LooseBlocks::default();
            let mut writer = StageWriter::new(b, kernel, plan, invariants);
            for (index, label) in writer.labels.clone().into_iter().enumerate() {
                blocks.write(b, label, |b| writer.write_piece(b, index));
            }
            for PlaceSetter { label, place, to } in std::mem::take(&mut writer.detours) {
                blocks.write(b, label, |b| writer.leave(b, place, to));
            }
            let entry = b.id();
            writer.write_steps(b, &mut blocks, entry, invariants);
            blocks.put_in_order(b, kernel, entry);
            writer.variables
        });
    }
}

/// The labels at the two ends of a stage.
#[derive(Clone, Copy)]
struct Ends {
    switch: Id,
    after: Id,
}

/// A block that only sets the item's place, and goes on to the label `to`.
struct PlaceSetter {
    label: Id,
    place: u32,
    to: Id,
}

struct StageWriter<'p, 'm> {
    kernel: &'m Function,
    plan: &'p Stages<'p>,
    invariants: FxHashSet<Id>,
    variables: Vec<u32>,
    spills: Spills<'m>,
    /// The variables whose address is made to escape, so that they stay in memory. In a kernel that is all one stage,
    /// each would become a web of phis with an edge for every place, over which LLVM takes very long.
    pinned: Vec<Id>,
    /// The variable that holds the item's place.
    place: Id,
    /// A variable that gets volatile stores, so that no optimiser merges their blocks with others, or runs a stage for
    /// all items.
    anchor: Id,
    /// The label of each piece.
    labels: Vec<Id>,
    /// The two ends of each stage.
    ends: Vec<Ends>,
    /// By stage and scope. A stage has none for a scope at which it does not gather.
    meetings: FxHashMap<(usize, GroupScope), Meeting<'m>>,
    detours: Vec<PlaceSetter>,
    /// By piece, the result of the operation that it resumes behind, and the variable that has it.
    results: FxHashMap<usize, (Id, SpillSlot)>,
}

impl<'p, 'm> StageWriter<'p, 'm> {
    fn new(b: &mut Builder<'_, 'm>, kernel: &'m Function, plan: &'p Stages<'p>, invariants: &[Invariant<'m>]) -> Self {
        let module = b.module;
        let invariants: FxHashSet<_> = invariants.iter().filter_map(|found| found.inst.result()).collect();
        let mut cuts: Vec<_> = plan.pieces.iter().filter(|it| it.gathering.is_some()).map(|it| it.range.end).collect();
        cuts.sort_unstable();
        let piece_at = |at: usize| (Cfg::block_at(kernel, at), cuts.partition_point(|&cut| cut < at));
        let leaves_piece = |value, user: Inst<'_>| {
            let Some(def) = module.def(value).filter(|def| Cfg::block_at(kernel, def.at()).is_some()) else {
                return false;
            };
            // A gathering's operands belong to the piece before it, and its result to the one behind.
            let is_beside = piece_at(def.at() + 1) == piece_at(user.at()) && user.op() != Op::Phi;
            !is_beside && !invariants.contains(&value) && module.as_variable(def).is_none()
        };
        let mut variables = Vec::new();
        let own = module.insts(kernel.blocks[0].range.clone());
        let mut shared: Vec<_> = own.filter_map(|inst| inst.result().zip(module.as_variable(inst))).collect();
        let widens = widens_booleans(b, kernel);
        let spills = Spills::new(b, kernel, leaves_piece, |b, ty| {
            let slot = SpillSlot::new(b, ty, widens, |b, contents| b.declare(&mut variables, contents, None));
            shared.push((slot.variable, ty));
            slot
        });
        shared.retain(|&(_, ty)| plan.is_irreducible && !matches!(module.ty(ty), Type::Event | Type::Other));
        let mut labels: Vec<_> = plan.pieces.iter().map(|_| b.id()).collect();
        for &block in &plan.cfg.order {
            labels[plan.first_piece[block]] = kernel.blocks[block].label;
        }
        let uint = b.ty(Scalar::Int(32));
        Self {
            kernel,
            plan,
            invariants,
            place: b.declare(&mut variables, uint, None),
            anchor: b.declare(&mut variables, uint, None),
            variables,
            spills,
            pinned: shared.into_iter().map(|(variable, _)| variable).collect(),
            labels,
            ends: plan.entries.iter().map(|_| Ends { switch: b.id(), after: b.id() }).collect(),
            meetings: FxHashMap::default(),
            detours: Vec::new(),
            results: FxHashMap::default(),
        }
    }

    fn write_piece(&mut self, b: &mut Builder<'_, 'm>, index: usize) -> Vec<Id> {
        let module = b.module;
        let piece = &self.plan.pieces[index];
        let mut names = Substitutes::default();
        if let Some((result, slot)) = self.results.remove(&index) {
            let own = slot.load(b, b.type_of(result), HANDED_OVER);
            self.spills.define(b, result, own, &mut names);
        }
        for inst in module.insts(piece.range.clone()) {
            if module.as_variable(inst).is_some() {
                self.variables.extend(inst.words());
            } else if !inst.is_lifetime_marker() && inst.result().is_none_or(|id| !self.invariants.contains(&id)) {
                self.spills.write(b, inst, false, &mut names);
            }
        }
        let Some(gathering) = piece.gathering else { return self.write_exit(b, index, &mut names) };
        let inst = module.inst(piece.range.end);
        let meeting = self.meetings.entry((piece.stage, gathering.scope)).or_default();
        if let Some(ordering) = gathering.barrier {
            meeting.barriers.push(ordering);
        } else {
            self.spills.load_operands(b, inst, &mut names);
            let slot = meeting.hand_in(b, &mut self.variables, inst, |id| names.get(&id).copied().unwrap_or(id));
            if let (Some(result), Some(slot)) = (inst.result(), slot) {
                self.results.insert(index + 1, (result, slot));
            }
        }
        if let Some(result) = inst.result() {
            b.forget(result);
        }
        self.leave(b, self.plan.pieces[index + 1].place, self.ends[piece.stage].after)
    }

    fn write_exit(&mut self, b: &mut Builder<'_, 'm>, index: usize, names: &mut Substitutes) -> Vec<Id> {
        let module = b.module;
        let plan = self.plan;
        let piece = &self.plan.pieces[index];
        let block = &self.kernel.blocks[piece.block];
        let ends = self.ends[piece.stage];
        if !matches!(module.exit(block), Exit::Branch { .. }) {
            return self.leave(b, END, ends.after);
        }
        let terminator = module.inst(block.terminator);
        self.spills.load_operands(b, terminator, names);
        let mut successors = Vec::new();
        for &next in &plan.cfg.successors[piece.block] {
            let label = self.kernel.blocks[next].label;
            let target = &plan.pieces[plan.first_piece[next]];
            self.spills.fill_phis(b, block.label, label, names);
            if plan.is_indirect(piece, next) {
                let detour = b.id();
                let to = if target.stage == piece.stage { ends.switch } else { ends.after };
                self.detours.push(PlaceSetter { label: detour, place: target.place, to });
                names.insert(label, detour);
            }
            successors.push(names.get(&label).copied().unwrap_or(label));
        }
        let hint = module.inst(block.exit);
        if self.keeps_hint(b, piece.block, hint) {
            b.code.extend(hint.words());
        }
        b.code.extend(renamed(module, terminator, names));
        successors
    }

    /// A loop without gatherings is still a loop, and keeps its request to be unrolled or not.
    fn keeps_hint(&self, b: &Builder<'_, 'm>, block: usize, hint: Inst<'m>) -> bool {
        let cfg = self.plan.cfg;
        let is_live = |label| Cfg::block_of(b.module, self.kernel, label).is_some_and(|it| cfg.is_reachable(it));
        hint.as_loop_merge().is_some_and(|found| is_live(found.merge) && is_live(found.continue_target.id))
            && cfg.loop_at(block).is_some()
            && !self.plan.gathering_loops.contains(&block)
            && !self.plan.is_irreducible
    }

    /// Sets the item's place, and ends the block.
    fn leave(&self, b: &mut Builder<'_, 'm>, place: u32, to: Id) -> Vec<Id> {
        let place = b.uint(place);
        b.store(self.place, place, MemoryAccess::NONE);
        self.pass_anchor(b, place, to)
    }

    fn pass_anchor(&self, b: &mut Builder<'_, 'm>, any_number: Id, to: Id) -> Vec<Id> {
        b.store(self.anchor, any_number, MemoryAccess::VOLATILE);
        jump(b, to)
    }

    /// Writes the code round the stages, each step in a block of its own.
    fn write_steps(&self, b: &mut Builder<'_, 'm>, blocks: &mut LooseBlocks, entry: Id, invariants: &[Invariant<'m>]) {
        let mut label = b.id();
        let mut zero = b.uint(0);
        blocks.write(b, entry, |b| {
            zero = opaque_zero(b);
            for &variable in &self.pinned {
                let address = b.address(variable);
                let address = b.resize(address, 32, false);
                b.store(self.anchor, address, MemoryAccess::VOLATILE);
            }
            for invariant in invariants {
                write_invariant(b, invariant);
            }
            self.leave(b, self.plan.pieces[0].place, label)
        });
        let mut headers = Vec::new();
        for step in &self.plan.steps {
            let mut next = b.id();
            match *step {
                StageStep::Run(stage) => {
                    blocks.write(b, label, |b| jump(b, self.ends[stage].switch));
                    blocks.write(b, self.ends[stage].switch, |b| self.enter_stage(b, stage, zero));
                    next = self.ends[stage].after;
                }
                StageStep::Meet(stage, scope) => blocks.write(b, label, |b| {
                    if let Some(meeting) = self.meetings.get(&(stage, scope)) {
                        meeting.write(b, scope);
                    }
                    jump(b, next)
                }),
                StageStep::Begin => {
                    headers.push(label);
                    blocks.write(b, label, |b| self.pass_anchor(b, zero, next));
                }
                StageStep::RepeatFor(ref places) => {
                    let header = b.sure(headers.pop(), "the start of a staged loop");
                    let exit = b.id();
                    blocks.write(b, label, |b| self.repeat_for(b, places, zero, [header, exit]));
                    blocks.write(b, exit, |b| self.pass_anchor(b, zero, next));
                }
            }
            label = next;
        }
        blocks.write(b, label, |b| {
            b.ret(None);
            Vec::new()
        });
    }

    fn load_place(&self, b: &mut Builder<'_, 'm>, zero: Id) -> Id {
        let place = b.load(b.type_of(zero), self.place, MemoryAccess::NONE);
        b.binary(Op::IAdd, place, zero)
    }

    fn enter_stage(&self, b: &mut Builder<'_, 'm>, stage: usize, zero: Id) -> Vec<Id> {
        let case = |&piece: &usize| (self.plan.pieces[piece].place, self.labels[piece]);
        let cases: Vec<_> = self.plan.entries[stage].iter().map(case).collect();
        let place = self.load_place(b, zero);
        b.switch(place, self.ends[stage].after, &cases);
        cases.into_iter().map(|(_, label)| label).chain([self.ends[stage].after]).collect()
    }

    fn repeat_for(&self, b: &mut Builder<'_, 'm>, places: &Range<u32>, zero: Id, [header, exit]: [Id; 2]) -> Vec<Id> {
        let place = self.load_place(b, zero);
        let among = b.binary_with(Op::ISub, place, places.start);
        let goes_on = b.compare_with(Op::ULessThan, among, places.end - places.start);
        b.branch_if(goes_on, header, exit);
        vec![header, exit]
    }
}

fn jump(b: &mut Builder<'_, '_>, to: Id) -> Vec<Id> {
    b.branch(to);
    vec![to]
}

/// Emits a zero that no optimiser can see through, to be added to each use of an item's place. An optimiser that could
/// follow the place would bring the old shape back.
///
/// The value is `(popcount(n) + clz(n)) / 33` for the number of groups, and that sum is at most 32. Most drivers see
/// that it is the same for all items, and keep their vectors. PoCL takes the result of any call to differ between
/// items, and so puts no barriers into the loops of a stage.
fn opaque_zero(b: &mut Builder<'_, '_>) -> Id {
    let shape = Shape { scalar: Scalar::Int(b.module.pointer_bits()), lanes: 3 };
    let groups = b.load_built_in(BuiltIn::NumWorkgroups, shape);
    let groups = b.lane(groups, 0);
    let groups = b.resize(groups, 32, false);
    let [set, leading] = [Cl::popcount, Cl::clz].map(|count| b.builtin(count, &[groups]));
    let bits = b.binary(Op::IAdd, set, leading);
    b.binary_with(Op::UDiv, bits, 33)
}

fn write_invariant<'m>(b: &mut Builder<'_, 'm>, invariant: &Invariant<'m>) {
    let Some((stored, result)) = invariant.forwarded.zip(invariant.inst.result()) else {
        return b.code.extend(invariant.inst.words());
    };
    let ty = b.type_of(result);
    let op = if ty == b.type_of(stored) { Op::CopyObject } else { Op::Bitcast };
    b.drop_decorations(result, |_| true);
    b.raw(op, [ty.0, result.0, stored.0]);
}
