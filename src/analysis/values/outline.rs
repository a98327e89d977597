//! The shape of a function as the walk needs it: the order of its blocks, its loops, and its phis.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::Op;

use super::arithmetic::Comparison;
use super::registers::{Names, Phi, Registers};
use crate::analysis::doom::Doom;
use crate::analysis::graph::{self, Edges};
use crate::analysis::{Analysis, Cfg};
use crate::ir::{Exit, Function, Id};

/// A walk takes longer with each level.
const DEEPEST_LOOP: usize = 12;

/// How many of the values that a phi is compared with to remember, and through how many operations.
const MOST_LIMITS: usize = 4;
const MOST_STEPS_TO_LIMIT: usize = 3;

#[derive(Default)]
pub struct Outline {
    /// Down the dominator tree, each block after all that lead to it other than round a loop.
    pub order: Vec<usize>,
    /// By header, the loop's blocks in that order. Empty for other blocks.
    pub loops: Vec<Vec<usize>>,
    /// In how many loops each block is.
    pub depth: Vec<usize>,
    pub registers: Registers,
    /// Each phi's block, and its place there.
    pub phis: FxHashMap<Id, (usize, usize)>,
    /// For a phi, what it is compared with.
    pub limits: FxHashMap<Id, SmallVec<[Id; 2]>>,
    /// `None` if no path halts the item.
    pub doom: Option<Doom>,
}

impl Outline {
    /// `None` for a function with a loop that has two ways in, or that is too intricate.
    pub fn new(analysis: &Analysis<'_>, function: &Function, names: &mut Names) -> Option<Self> {
        let (module, cfg) = (analysis.module, analysis.cfg(function));
        let order = down_the_tree(cfg).filter(|_| cfg.predecessors[0].is_empty())?;
        let (loops, depth) = find_loops(cfg, &order)?;
        let registers = Registers::new(analysis, function, &order, names)?;
        let places = |(block, phis): (usize, &Vec<Phi>)| {
            phis.iter().enumerate().map(move |(place, phi)| (phi.id, (block, place))).collect::<Vec<_>>()
        };
        let phis = registers.phis.iter().enumerate().flat_map(places).collect();
        let halts = function.blocks.iter().any(|block| matches!(module.exit(block), Exit::Unreachable | Exit::Abort));
        let doom = halts.then(|| Doom::new(analysis, function, |_| false));
        let mut outline = Self { order, loops, depth, registers, phis, limits: FxHashMap::default(), doom };
        outline.find_limits(analysis, function, names);
        Some(outline)
    }

    pub fn phi(&self, id: Id) -> Option<(usize, &Phi)> {
        self.phis.get(&id).map(|&(block, place)| (block, &self.registers.phis[block][place]))
    }

    fn find_limits(&mut self, analysis: &Analysis<'_>, function: &Function, names: &Names) {
        let module = analysis.module;
        let source = |&value: &Id| {
            let def = module.def(value)?;
            let is_step = matches!(def.op(), Op::IAdd | Op::ISub | Op::IMul | Op::SConvert | Op::UConvert);
            (is_step || def.as_shift().is_some()).then(|| names.of(def.unary()))
        };
        let in_loops = self.order.iter().filter(|&&block| self.depth[block] > 0);
        let insts = in_loops.flat_map(|&block| module.insts(function.blocks[block].range.clone()));
        for operands in insts.filter(|inst| Comparison::of(inst.op()).is_some()).map(|inst| inst.binary()) {
            for (value, limit) in [(operands.left, operands.right), (operands.right, operands.left)] {
                let mut sources = std::iter::successors(Some(names.of(value)), source).take(MOST_STEPS_TO_LIMIT);
                if let Some(phi) = sources.find(|value| self.phis.contains_key(value)) {
                    let limits = self.limits.entry(phi).or_default();
                    limits.extend((limits.len() < MOST_LIMITS).then_some(limit));
                }
            }
        }
    }
}

/// `None` if an edge leads back to a block that does not dominate it.
fn down_the_tree(cfg: &Cfg) -> Option<Vec<usize>> {
    let mut children = vec![Edges::new(); cfg.successors.len()];
    let mut is_earlier = vec![false; children.len()];
    for &block in &cfg.order {
        is_earlier[block] = true;
        if cfg.successors[block].iter().any(|&next| is_earlier[next] && !cfg.dominators.dominates(next, block)) {
            return None;
        }
        cfg.dominators.parent(block).into_iter().for_each(|parent| children[parent].push(block));
    }
    Some(graph::depth_first(&children, 0).0.into_iter().map(|(block, _)| block).collect())
}

fn find_loops(cfg: &Cfg, order: &[usize]) -> Option<(Vec<Vec<usize>>, Vec<usize>)> {
    let count = cfg.successors.len();
    let (mut loops, mut depth, mut position) = (vec![Vec::new(); count], vec![0; count], vec![0; count]);
    order.iter().enumerate().for_each(|(index, &block)| position[block] = index);
    let mut last_header = vec![usize::MAX; count];
    for &header in order {
        let inside = |&&block: &&usize| cfg.dominators.dominates(header, block);
        let mut pending: Vec<usize> = cfg.predecessors[header].iter().filter(inside).copied().collect();
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut last_header[block], header) != header {
                loops[header].push(block);
                depth[block] = Some(depth[block] + 1).filter(|&depth| depth <= DEEPEST_LOOP)?;
                pending.extend(cfg.predecessors[block].iter().filter(|before| block != header && inside(before)));
            }
        }
        loops[header].sort_unstable_by_key(|&block| position[block]);
    }
    Some((loops, depth))
}
