//! Leads all ways out of a region through one new block, which decides anew where to go on.
//!
//! Each region gets its own copy of its blocks, so that the new block is reached from one branch alone. A block that
//! served two would be a second way into a loop, and drivers miscompile barriers there. To copy blocks freely, the
//! function keeps its phis, and the values that leave a copied block, in variables.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{MemoryAccess, Op};

use super::reshape::{LooseBlocks, renamed, without_merge};
use super::spill::{SpillSlot, Spills, widens_booleans};
use super::{Builder, Editor};
use crate::analysis::{Cfg, Region};
use crate::ir::{Exit, Function, Id, Inst, Module, Scalar, Type};

/// A region, and for each of its exits a number that the new block gets to know.
pub struct Funnel {
    pub region: Region,
    pub numbers: Vec<u32>,
}

impl<'m> Editor<'m> {
    /// Rewrites a function with a funnel for each region. In the new block, `decide` gets the index of the exit that
    /// the item took and that exit's number, and returns the index of the exit to take.
    ///
    /// Returns each id that has a copy or is loaded anew, with the new id.
    pub fn funnel(
        &mut self,
        function: &'m Function,
        funnels: &[Funnel],
        mut decide: impl FnMut(&mut Builder<'_, 'm>, Id, Id) -> Id,
    ) -> Vec<(Id, Id)> {
        let mut copies = Vec::new();
        self.rewrite(function, |b| {
            let mut variables = Vec::new();
            let mut writer = FunnelWriter::new(b, function, funnels, &mut variables);
            let mut ways = FxHashMap::default();
            for funnel in funnels {
                ways.insert(funnel.region.branch, writer.write_region(b, funnel, &mut decide));
            }
            let unchanged = Detours::default();
            for block in 0..function.blocks.len() {
                writer.write_block(b, block, None, ways.get(&block).unwrap_or(&unchanged));
            }
            copies = writer.copies;
            writer.blocks.put_in_order(b, function, function.blocks[0].label);
            variables
        });
        copies
    }
}

/// Where a block's edges lead instead, by label. `None` is the function's end.
type Detours = FxHashMap<Option<Id>, Id>;

struct FunnelWriter<'m> {
    module: &'m Module,
    function: &'m Function,
    spills: Spills<'m>,
    /// The variable for the function's result, if it has one.
    result: Option<Id>,
    /// The variables for the index and the number of the exit that was taken.
    taken: [Id; 2],
    blocks: LooseBlocks,
    copies: Vec<(Id, Id)>,
}

impl<'m> FunnelWriter<'m> {
    fn new(b: &mut Builder<'_, 'm>, function: &'m Function, funnels: &[Funnel], variables: &mut Vec<u32>) -> Self {
        let module = b.module;
        let copied: FxHashSet<_> = funnels.iter().flat_map(|funnel| &funnel.region.blocks).collect();
        // An item that is forced another way finds zeros where it has computed nothing.
        let mut declare = |b: &mut Builder<'_, '_>, ty: Id| {
            let zero = module.has_null(ty).then(|| b.zero(ty));
            b.declare(variables, ty, zero)
        };
        let leaves_copy = |value, user: Inst<'_>| {
            let home = Cfg::block_of(module, function, value).filter(|home| copied.contains(home));
            home.is_some() && (home != Cfg::block_at(function, user.at()) || user.op() == Op::Phi)
        };
        let widens = widens_booleans(b, function);
        let spills = Spills::new(b, function, leaves_copy, |b, ty| SpillSlot::new(b, ty, widens, &mut declare));
        let result = (*module.ty(function.return_type) != Type::Void).then(|| declare(b, function.return_type));
        let uint = b.ty(Scalar::Int(32));
        Self {
            module,
            function,
            spills,
            result,
            taken: [uint; 2].map(|ty| declare(b, ty)),
            blocks: LooseBlocks::default(),
            copies: Vec::new(),
        }
    }

    /// Writes the region's copy and its new block. Returns where the edges of the region's branch must now lead.
    fn write_region(
        &mut self,
        b: &mut Builder<'_, 'm>,
        funnel: &Funnel,
        decide: &mut impl FnMut(&mut Builder<'_, 'm>, Id, Id) -> Id,
    ) -> Detours {
        let region = &funnel.region;
        let function = self.function;
        let label_of = |block: Option<usize>| block.map(|block| function.blocks[block].label);
        let ends = region.blocks.iter().map(|&block| Some(block)).chain(region.exits.iter().copied());
        let ways: Detours = ends.map(|block| (label_of(block), b.id())).collect();
        for &block in &region.blocks {
            self.write_block(b, block, Some(ways[&label_of(Some(block))]), &ways);
        }

        let meeting = b.id();
        let end = b.id();
        for ((&exit, &number), place) in region.exits.iter().zip(&funnel.numbers).zip(0..) {
            self.blocks.write(b, ways[&label_of(exit)], |b| {
                for (variable, value) in self.taken.into_iter().zip([place, number]) {
                    let value = b.uint(value);
                    b.store(variable, value, b.flag_access());
                }
                b.branch(meeting);
                vec![meeting]
            });
        }
        self.blocks.write(b, meeting, |b| {
            let uint = b.ty(Scalar::Int(32));
            let [place, number] = self.taken.map(|variable| b.load(uint, variable, b.flag_access()));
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
        self.blocks.write(b, end, |b| {
            let result = self.result.map(|variable| b.load(function.return_type, variable, MemoryAccess::NONE));
            b.ret(result);
            Vec::new()
        });
        ways
    }

    /// Writes the block itself, or with a label a copy of it.
    fn write_block(&mut self, b: &mut Builder<'_, 'm>, index: usize, copy: Option<Id>, ways: &Detours) {
        let module = self.module;
        let block = &self.function.blocks[index];
        // This maps each original id to the one that stands for it in this block.
        let mut ids = FxHashMap::default();
        self.blocks.write(b, copy.unwrap_or(block.label), |b| {
            let mut insts: Vec<_> = without_merge(module, block).collect();
            let terminator = insts.pop().unwrap_or(module.inst(block.terminator));
            for inst in insts {
                self.spills.write(b, inst, copy.is_some(), &mut ids);
            }
            let (targets, returned) = match module.exit(block) {
                Exit::Branch { targets, .. } => (targets.iter().map(|target| target.id).collect(), None),
                Exit::Return(value) => (Vec::new(), ways.get(&None).map(|&detour| (value, detour))),
                _ => (Vec::new(), None),
            };
            for &target in &targets {
                self.spills.fill_phis(b, block.label, target, &mut ids);
            }
            self.spills.load_operands(b, terminator, &mut ids);
            if let Some((value, detour)) = returned {
                let value = value.map(|value| self.spills.available(b, value, &mut ids));
                if let (Some(variable), Some(value)) = (self.result, value) {
                    b.store(variable, value, MemoryAccess::NONE);
                }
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
}
