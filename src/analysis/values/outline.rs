//! The shape of a function as the walk needs it: the order of its blocks, its loops, and its phis.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::Op;

use super::arithmetic::Comparison;
use super::registers::{Registers, SsaPhi, ValueNames};
use crate::analysis::doom::Doom;
use crate::analysis::graph::{self, Edges, Graph};
use crate::analysis::{Analysis, Cfg};
use crate::ir::{Exit, Function, Id};

/// The deepest nest of loops that is walked. Each level multiplies the time.
const DEEPEST_LOOP: usize = 12;

/// How many of the values that a phi is compared with to remember, and through how many operations.
const MOST_LIMITS: usize = 4;
const MOST_STEPS_TO_LIMIT: usize = 3;

#[derive(Default)]
pub struct Outline {
    /// The blocks in preorder of the dominator tree. Each comes after all that lead to it other than round a loop.
    pub order: Vec<usize>,
    /// For each loop header, the loop's blocks in that order. Other blocks have an empty list.
    pub loops: Vec<Vec<usize>>,
    /// In how many loops each block is.
    pub depth: Vec<usize>,
    pub registers: Registers,
    /// Each phi's block, and its place there.
    pub phis: FxHashMap<Id, (usize, usize)>,
    /// For a phi, what it is compared with.
    pub limits: FxHashMap<Id, SmallVec<[Id; 2]>>,
    /// The values that a loop multiplies by themselves.
    pub squared: FxHashSet<Id>,
    /// The doomed blocks, or `None` if no path halts the item.
    pub doom: Option<Doom>,
}

impl Outline {
    /// Outlines a function. Returns `None` if it has a cycle with two ways in, or is too intricate.
    pub fn new(analysis: &Analysis<'_>, function: &Function, names: &mut ValueNames) -> Option<Self> {
        let module = analysis.module;
        let cfg = analysis.cfg(function);
        if !cfg.predecessors[0].is_empty() || cfg.irreducible_edges().next().is_some() {
            return None;
        }
        let order = dominator_preorder(cfg);
        let mut outline = Self { order, ..Self::default() };
        outline.list_loops(cfg)?;
        outline.registers = Registers::new(analysis, function, &outline.order, names)?;
        for (block, phis) in outline.registers.phis.iter().enumerate() {
            for (place, phi) in phis.iter().enumerate() {
                outline.phis.insert(phi.id, (block, place));
            }
        }
        let halts = function.blocks.iter().any(|block| matches!(module.exit(block), Exit::Unreachable | Exit::Abort));
        outline.doom = halts.then(|| Doom::new(analysis, function, |_| false));
        outline.find_limits(analysis, function, names);
        Some(outline)
    }

    pub fn phi(&self, id: Id) -> Option<(usize, &SsaPhi)> {
        self.phis.get(&id).map(|&(block, place)| (block, &self.registers.phis[block][place]))
    }

    /// Fills in `loops` and `depth`. Returns `None` if the loops nest too deeply.
    fn list_loops(&mut self, cfg: &Cfg) -> Option<()> {
        let count = cfg.successors.len();
        self.loops = vec![Vec::new(); count];
        self.depth = vec![0; count];
        let mut position = vec![0; count];
        for (index, &block) in self.order.iter().enumerate() {
            position[block] = index;
        }
        for found in cfg.loops() {
            let mut blocks = Vec::from_iter(cfg.body_of(&found));
            blocks.sort_by_cached_key(|&block| position[block]);
            for &block in &blocks {
                self.depth[block] += 1;
                if self.depth[block] > DEEPEST_LOOP {
                    return None;
                }
            }
            self.loops[found.header] = blocks;
        }
        Some(())
    }

    fn find_limits(&mut self, analysis: &Analysis<'_>, function: &Function, names: &ValueNames) {
        let module = analysis.module;
        let source = |&value: &Id| {
            let def = module.def(value)?;
            let is_step = matches!(def.op(), Op::IAdd | Op::ISub | Op::IMul | Op::SConvert | Op::UConvert);
            (is_step || def.as_shift().is_some()).then(|| names.of(def.unary()))
        };
        let in_loops = self.order.iter().filter(|&&block| self.depth[block] > 0);
        let insts = in_loops.flat_map(|&block| module.insts(function.blocks[block].range.clone()));
        for inst in insts {
            let operands = inst.binary();
            if inst.op() == Op::IMul && names.of(operands.left) == names.of(operands.right) {
                self.squared.insert(names.of(operands.left));
            }
            if Comparison::of(inst.op()).is_none() {
                continue;
            }
            for (value, limit) in [(operands.left, operands.right), (operands.right, operands.left)] {
                let mut sources = std::iter::successors(Some(names.of(value)), source).take(MOST_STEPS_TO_LIMIT);
                if let Some(phi) = sources.find(|value| self.phis.contains_key(value)) {
                    let limits = self.limits.entry(phi).or_default();
                    if limits.len() < MOST_LIMITS {
                        limits.push(limit);
                    }
                }
            }
        }
    }
}

/// The reachable blocks in preorder of the dominator tree, with each block's children in reverse postorder.
fn dominator_preorder(cfg: &Cfg) -> Vec<usize> {
    let mut children = vec![Edges::new(); cfg.successors.len()];
    for &block in &cfg.order {
        if let Some(parent) = cfg.dominators.parent(block) {
            children[parent].push(block);
        }
    }
    graph::depth_first(&Graph::new(children), 0).entered.into_iter().map(|(block, _)| block).collect()
}
