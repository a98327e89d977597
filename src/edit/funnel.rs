//! Leads all ways out of a region through one new block, which decides anew where to go on.
//!
//! Each region gets its own copy of its blocks, so that the new block is reached from one branch alone. A block that
//! served two would be a second way into a loop, and drivers miscompile barriers there. To copy blocks freely, the
//! function keeps its phis, and the values that leave a copied block, in variables.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{MemoryAccess, Op};

use super::reshape::{renamed, without_merge};
use super::{Builder, Editor};
use crate::analysis::{Cfg, Region};
use crate::ir::{Exit, Function, Id, Inst, Module, Scalar, Type};

/// A region, and for each of its exits a number that the new block gets to know.
pub struct Funnel {
    pub region: Region,
    pub numbers: Vec<u32>,
}

impl<'m> Editor<'m> {
    /// `decide` gets the place of the exit that was taken, and its number. It returns the place of the one to take.
    /// Returns each id that has a copy or is loaded anew, with the new one.
    pub fn funnel(
        &mut self,
        function: &'m Function,
        funnels: &[Funnel],
        mut decide: impl FnMut(&mut Builder<'_, 'm>, Id, Id) -> Id,
    ) -> Vec<(Id, Id)> {
        let mut copies = Vec::new();
        self.rewrite(function, |b| {
            let mut variables = Vec::new();
            let mut writer = Writer::new(b, function, funnels, &mut variables);
            let mut ways = FxHashMap::default();
            for funnel in funnels {
                ways.insert(funnel.region.branch, writer.write_region(b, funnel, &mut decide));
            }
            let unchanged = Ways::default();
            (0..function.blocks.len())
                .for_each(|block| writer.write_block(b, block, None, ways.get(&block).unwrap_or(&unchanged)));
            copies = std::mem::take(&mut writer.copies);
            writer.put_in_order(b);
            variables
        });
        copies
    }
}

/// Where a block's edges lead instead, by label. `None` is the function's end.
type Ways = FxHashMap<Option<Id>, Id>;

struct Writer<'m> {
    module: &'m Module,
    function: &'m Function,
    /// The variables for values, and those that the edges into a phi fill.
    values: FxHashMap<Id, Id>,
    phis: FxHashMap<Id, Id>,
    result: Option<Id>,
    /// The place and the number of the exit that was taken.
    taken: [Id; 2],
    /// By label, each block's code and successors.
    blocks: FxHashMap<Id, (Vec<u32>, Vec<Id>)>,
    copies: Vec<(Id, Id)>,
}

impl<'m> Writer<'m> {
    fn new(b: &mut Builder<'_, 'm>, function: &'m Function, funnels: &[Funnel], variables: &mut Vec<u32>) -> Self {
        let module = b.module;
        let copied: FxHashSet<_> = funnels.iter().flat_map(|funnel| &funnel.region.blocks).collect();
        // An item that is forced another way finds zeros where it has computed nothing.
        let mut declare = |b: &mut Builder<'_, '_>, ty: Id| {
            let zero = module.has_null(ty).then(|| b.zero(ty));
            b.declare(variables, ty, zero)
        };
        let (mut values, mut phis) = (FxHashMap::default(), FxHashMap::default());
        for (index, block) in function.blocks.iter().enumerate() {
            for inst in module.insts(block.range.clone()) {
                phis.extend(
                    inst.as_phi()
                        .and(inst.result())
                        .map(|phi| (phi, declare(b, module.type_of(phi).unwrap_or_default()))),
                );
                for id in module.uses(inst).into_iter().map(|operand| operand.id) {
                    let home = Cfg::block_of(module, function, id).filter(|home| copied.contains(home));
                    if let Some((home, ty)) = home.zip(module.type_of(id))
                        && (home != index || inst.op() == Op::Phi)
                    {
                        values.entry(id).or_insert_with(|| declare(b, ty));
                    }
                }
            }
        }
        let result = (*module.ty(function.return_type) != Type::Void).then(|| declare(b, function.return_type));
        let uint = b.ty(Scalar::Int(32));
        Self {
            module,
            function,
            values,
            phis,
            result,
            taken: [uint; 2].map(|ty| declare(b, ty)),
            blocks: FxHashMap::default(),
            copies: Vec::new(),
        }
    }

    fn keep(&mut self, b: &mut Builder<'_, 'm>, label: Id, write: impl FnOnce(&Self, &mut Builder<'_, 'm>) -> Vec<Id>) {
        let start = b.code.len();
        b.start(label);
        let successors = write(self, b);
        self.blocks.insert(label, (b.code.split_off(start), successors));
    }

    /// Returns the ways into it.
    fn write_region(
        &mut self,
        b: &mut Builder<'_, 'm>,
        funnel: &Funnel,
        decide: &mut impl FnMut(&mut Builder<'_, 'm>, Id, Id) -> Id,
    ) -> Ways {
        let (region, function) = (&funnel.region, self.function);
        let label_of = |block: Option<usize>| block.map(|block| function.blocks[block].label);
        let ends = region.blocks.iter().map(|&block| Some(block)).chain(region.exits.iter().copied());
        let ways: Ways = ends.map(|block| (label_of(block), b.id())).collect();
        region.blocks.iter().for_each(|&block| self.write_block(b, block, Some(ways[&label_of(Some(block))]), &ways));

        let (meeting, end) = (b.id(), b.id());
        for ((&exit, &number), place) in region.exits.iter().zip(&funnel.numbers).zip(0..) {
            self.keep(b, ways[&label_of(exit)], |this, b| {
                for (variable, value) in this.taken.into_iter().zip([place, number]) {
                    let value = b.uint(value);
                    b.store(variable, value, MemoryAccess::VOLATILE);
                }
                b.branch(meeting);
                vec![meeting]
            });
        }
        self.keep(b, meeting, |this, b| {
            let uint = b.ty(Scalar::Int(32));
            let [place, number] = this.taken.map(|variable| b.load(uint, variable, MemoryAccess::VOLATILE));
            let chosen = decide(b, place, number);
            let cases: Vec<_> = (0..).zip(region.exits.iter().map(|&exit| label_of(exit).unwrap_or(end))).collect();
            match cases[..] {
                [(_, only)] => b.branch(only),
                [(_, first), (_, second)] => {
                    let is_first = b.compare_with(Op::IEqual, chosen, 0);
                    b.branch_if(is_first, first, second);
                }
                _ => b.switch(chosen, cases[0].1, &cases[1..]),
            }
            cases.into_iter().map(|(_, label)| label).collect()
        });
        self.keep(b, end, |this, b| {
            let result = this.result.map(|variable| b.load(function.return_type, variable, MemoryAccess::NONE));
            b.ret(result);
            Vec::new()
        });
        ways
    }

    /// Writes the block itself, or with a label a copy of it.
    fn write_block(&mut self, b: &mut Builder<'_, 'm>, index: usize, copy: Option<Id>, ways: &Ways) {
        let (module, block) = (self.module, &self.function.blocks[index]);
        // What stands for each original id in this block.
        let mut ids = FxHashMap::default();
        self.keep(b, copy.unwrap_or(block.label), |this, b| {
            let mut insts: Vec<_> = without_merge(module, block).collect();
            let terminator = insts.pop().unwrap_or(module.inst(block.terminator));
            for inst in insts {
                this.write_inst(b, inst, copy.is_some(), &mut ids);
            }
            let (targets, returned) = match module.exit(block) {
                Exit::Branch { targets, .. } => (targets.iter().map(|target| target.id).collect(), None),
                Exit::Return(value) => (Vec::new(), ways.get(&None).map(|&detour| (value, detour))),
                _ => (Vec::new(), None),
            };
            targets.iter().for_each(|&target| this.fill_phis(b, block.label, target, &mut ids));
            module.uses(terminator).iter().for_each(|operand| _ = this.available(b, operand.id, &mut ids));
            if let Some((value, detour)) = returned {
                let value = value.map(|value| this.available(b, value, &mut ids));
                this.result
                    .zip(value)
                    .into_iter()
                    .for_each(|(variable, value)| b.store(variable, value, MemoryAccess::NONE));
                b.branch(detour);
                return vec![detour];
            }
            let successors: Vec<_> =
                targets.iter().map(|&target| ways.get(&Some(target)).copied().unwrap_or(target)).collect();
            ids.extend(targets.into_iter().zip(successors.iter().copied()));
            b.code.extend(renamed(module, terminator, &ids));
            successors
        });
        self.copies.extend(ids);
    }

    fn write_inst(&self, b: &mut Builder<'_, 'm>, inst: Inst<'m>, is_copy: bool, ids: &mut FxHashMap<Id, Id>) {
        let module = self.module;
        let phi = inst.result().and_then(|result| self.phis.get(&result));
        module.uses(inst).iter().filter(|_| phi.is_none()).for_each(|operand| _ = self.available(b, operand.id, ids));
        let Some(result) = inst.result() else { return b.code.extend(renamed(module, inst, ids)) };
        let ty = inst.result_type().unwrap_or_default();
        let own = if is_copy { b.value(ty) } else { result };
        ids.insert(result, own);
        match phi {
            Some(variable) => {
                b.drop_decorations(result, |_| true);
                b.raw(Op::Load, [ty.0, own.0, variable.0]);
            }
            None => {
                if is_copy {
                    b.copy_decorations(module, result, own);
                }
                b.code.extend(renamed(module, inst, ids));
            }
        }
        self.values.get(&result).into_iter().for_each(|&variable| b.store(variable, own, MemoryAccess::NONE));
    }

    /// A value's id in the block being written.
    fn available(&self, b: &mut Builder<'_, 'm>, value: Id, ids: &mut FxHashMap<Id, Id>) -> Id {
        let Some(&variable) = self.values.get(&value) else { return ids.get(&value).copied().unwrap_or(value) };
        *ids.entry(value).or_insert_with(|| b.load(b.type_of(value), variable, MemoryAccess::NONE))
    }

    fn fill_phis(&self, b: &mut Builder<'_, 'm>, from: Id, to: Id, ids: &mut FxHashMap<Id, Id>) {
        let Some(target) = Cfg::block_of(self.module, self.function, to).map(|block| &self.function.blocks[block])
        else {
            return;
        };
        for phi in self.module.insts(target.range.start..target.body) {
            let value = phi.as_phi().into_iter().flatten().find(|&(_, label)| label == from);
            if let Some(((value, _), &variable)) = value.zip(phi.result().and_then(|result| self.phis.get(&result))) {
                let value = self.available(b, value, ids);
                b.store(variable, value, MemoryAccess::NONE);
            }
        }
    }

    /// Emits the blocks that can still be reached, each after those that dominate it.
    fn put_in_order(mut self, b: &mut Builder<'_, 'm>) {
        let entry = self.function.blocks[0].label;
        let (mut finished, mut stack) = (Vec::new(), Vec::from_iter(self.blocks.remove(&entry)));
        while let Some((_, successors)) = stack.last_mut() {
            match successors.pop() {
                Some(next) => stack.extend(self.blocks.remove(&next)),
                None => finished.extend(stack.pop().map(|(code, _)| code)),
            }
        }
        b.code.extend(finished.into_iter().rev().flatten());
        for block in self.function.blocks.iter().filter(|block| self.blocks.contains_key(&block.label)) {
            self.module
                .insts(block.range.clone())
                .filter_map(Inst::result)
                .chain([block.label])
                .for_each(|id| b.forget(id));
        }
    }
}
