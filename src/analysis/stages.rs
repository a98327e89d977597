//! Sorts a kernel's code into stages, so that all items can pass all barriers whichever way they take.
//!
//! A piece is a stretch of a block up to its next gathering, which is a barrier or a group operation. A piece's stage
//! comes after those of all pieces that can run before it. A loop with gatherings has stages of its own, which are
//! repeated. If its items may not agree on the number of iterations, the loop is one stage, which is repeated once for
//! each gathering.
//!
//! ```text
//! a();                  Run(0)       a
//! do {                  Begin
//!     b();                  Run(1)   b
//!     barrier();            Meet(1)
//!     c();                  Run(2)   c, and the loop's test
//! } while (more);       RepeatFor(the place of b)
//! d();                  Run(3)       d
//! ```
//!
//! The example leaves out the meetings that have nothing to do. `edit/stages.rs` writes the code for a plan.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::loops::NaturalLoop;
use super::{Cfg, Gathering};
use crate::ir::{Function, GroupScope, Module};

/// Loops deeper than this are one stage.
const DEEPEST: usize = 16;

pub struct Piece {
    pub block: usize,
    /// The piece's instructions, without the gathering or the terminator that ends it.
    pub range: Range<usize>,
    /// The gathering that ends the piece, if no terminator does. The next piece resumes behind it.
    pub gathering: Option<Gathering>,
    pub stage: usize,
    /// The number by which an item says that it is to go on here; 0 if only its own stage leads here.
    pub place: u32,
}

pub enum StageStep {
    /// The items whose place is in this stage run until they leave it.
    Run(usize),
    /// All items pass the gatherings of one scope that end this stage's pieces.
    Meet(usize, GroupScope),
    /// Starts a loop.
    Begin,
    /// Ends the innermost loop, which goes round again while an item's place is one of these.
    RepeatFor(Range<u32>),
}

pub struct Stages<'a> {
    pub cfg: &'a Cfg,
    pub pieces: Vec<Piece>,
    /// The first piece of each block. Only reachable blocks have pieces.
    pub first_piece: Vec<usize>,
    /// For each stage, the pieces that have a place.
    pub entries: Vec<Vec<usize>>,
    pub steps: Vec<StageStep>,
    /// The headers of the loops with gatherings.
    pub gathering_loops: FxHashSet<usize>,
    /// Whether a cycle has several ways in. The whole kernel is then one stage, and has no loop but that.
    pub is_irreducible: bool,
}

/// The kernel's outermost code, or a loop with gatherings.
struct StageLevel {
    parent: usize,
    header: usize,
    nesting: usize,
    is_one_stage: bool,
    /// How many of its parent's stages run before this level.
    rank: usize,
}

impl<'a> Stages<'a> {
    /// Plans the stages of a kernel, which must call no function that gathers.
    pub fn new(module: &Module, kernel: &Function, cfg: &'a Cfg) -> Self {
        let mut stages = Self {
            cfg,
            pieces: Vec::new(),
            first_piece: vec![0; kernel.blocks.len()],
            entries: Vec::new(),
            steps: Vec::new(),
            gathering_loops: FxHashSet::default(),
            is_irreducible: cfg.irreducible_edges().next().is_some(),
        };
        stages.cut_into_pieces(module, kernel);
        let (mut levels, level_of) = stages.find_levels();
        let ranks = stages.rank(&mut levels, &level_of);
        let mut numbers = BTreeMap::new();
        for (piece, rank) in stages.pieces.iter_mut().zip(ranks) {
            let fresh = numbers.len();
            piece.stage = *numbers.entry((level_of[piece.block], rank)).or_insert(fresh);
        }
        stages.number_places(numbers.len());
        stages.lay_out(0, &levels, &numbers);
        stages
    }

    /// Whether a branch goes through its target's place. To resume inside a loop would otherwise be a second way into
    /// it, which some drivers cannot build.
    pub fn is_indirect(&self, from: &Piece, to: usize) -> bool {
        let leads_back = self.first_piece[to] <= self.first_piece[from.block];
        let repeats = leads_back && (self.is_irreducible || self.gathering_loops.contains(&to));
        repeats || from.stage != self.pieces[self.first_piece[to]].stage
    }

    fn cut_into_pieces(&mut self, module: &Module, kernel: &Function) {
        for &block in &self.cfg.order {
            self.first_piece[block] = self.pieces.len();
            let mut start = kernel.blocks[block].range.start;
            let end = kernel.blocks[block].exit;
            for inst in module.insts(start..end) {
                if let gathering @ Some(_) = Gathering::at(module, inst) {
                    self.pieces.push(Piece { block, range: start..inst.at(), gathering, stage: 0, place: 0 });
                    start = inst.end();
                }
            }
            self.pieces.push(Piece { block, range: start..end, gathering: None, stage: 0, place: 0 });
        }
    }

    fn scopes_in(&self, block: usize) -> impl Iterator<Item = GroupScope> {
        self.pieces[self.first_piece[block]..].iter().map_while(|piece| Some(piece.gathering?.scope))
    }

    /// Returns the levels, and the index of each block's level.
    fn find_levels(&mut self) -> (Vec<StageLevel>, Vec<usize>) {
        let mut levels =
            vec![StageLevel { parent: 0, header: 0, nesting: 0, is_one_stage: self.is_irreducible, rank: 0 }];
        let mut level_of = vec![0; self.first_piece.len()];
        for found in self.cfg.loops() {
            let body = self.cfg.body_of(&found);
            if body.iter().all(|&block| self.scopes_in(block).next().is_none()) {
                continue;
            }
            self.gathering_loops.insert(found.header);
            let parent = level_of[found.header];
            if !levels[parent].is_one_stage {
                let nesting = levels[parent].nesting + 1;
                let is_one_stage = nesting >= DEEPEST || !self.iterates_in_step(&found, &body);
                for &block in &body {
                    level_of[block] = levels.len();
                }
                levels.push(StageLevel { parent, header: found.header, nesting, is_one_stage, rank: 0 });
            }
        }
        (levels, level_of)
    }

    /// Whether the items of a correct kernel must all begin the same number of iterations. They must if each iteration
    /// gathers, and the ways out lie either all before its first gathering or all behind it.
    fn iterates_in_step(&self, found: &NaturalLoop, body: &FxHashSet<usize>) -> bool {
        let has = |block, scope| self.scopes_in(block).any(|own| own == scope);
        let is_for_group = body.iter().any(|&block| has(block, GroupScope::Workgroup));
        let gathers = |block| has(block, if is_for_group { GroupScope::Workgroup } else { GroupScope::Subgroup });
        // Each entry is a block, and whether the iteration has gathered by the end of that block.
        let mut pending = vec![(found.header, gathers(found.header))];
        let mut seen = FxHashSet::default();
        let mut ways_out = FxHashSet::default();
        while let Some((block, has_gathered)) = pending.pop() {
            for &next in &self.cfg.successors[block] {
                if next == found.header && !has_gathered {
                    return false;
                } else if !body.contains(&next) {
                    ways_out.insert(has_gathered);
                } else if next != found.header && seen.insert((next, has_gathered)) {
                    pending.push((next, has_gathered || gathers(next)));
                }
            }
        }
        ways_out.len() < 2
    }

    /// Returns for each piece how many stages of its level come before its own, and sets the ranks of the levels.
    fn rank(&self, levels: &mut [StageLevel], level_of: &[usize]) -> Vec<usize> {
        let mut ranks = vec![0; self.pieces.len()];
        let mut at_end = vec![0; level_of.len()];
        for (index, piece) in self.pieces.iter().enumerate() {
            let level = level_of[piece.block];
            if index > self.first_piece[piece.block] {
                ranks[index] = ranks[index - 1] + 1;
            } else {
                let is_header = level != 0 && levels[level].header == piece.block;
                let outer = if is_header { levels[level].parent } else { level };
                let after = |&before: &usize| {
                    let mut inner = level_of[before];
                    let mut rank = at_end[before];
                    while inner != outer && inner != 0 {
                        rank = levels[inner].rank + 1;
                        inner = levels[inner].parent;
                    }
                    rank
                };
                let before = self.cfg.predecessors[piece.block].iter();
                let rank = before.filter(|&&it| !self.cfg.is_back_edge(it, piece.block)).map(after).max().unwrap_or(0);
                if is_header {
                    levels[level].rank = rank;
                } else {
                    ranks[index] = rank;
                }
            }
            if levels[level].is_one_stage {
                ranks[index] = 0;
            }
            at_end[piece.block] = ranks[index];
        }
        ranks
    }

    /// Numbers the places. Those of one stage are consecutive, and those behind a subgroup's gathering come last.
    fn number_places(&mut self, stages: usize) {
        let mut entered = vec![0];
        for (index, piece) in self.pieces.iter().enumerate() {
            if piece.gathering.is_some() {
                entered.push(index + 1);
            } else {
                let targets = self.cfg.successors[piece.block].iter().filter(|&&to| self.is_indirect(piece, to));
                entered.extend(targets.map(|&to| self.first_piece[to]));
            }
        }
        entered.sort_unstable_by_key(|&piece| (self.pieces[piece].stage, self.is_behind_subgroup(piece), piece));
        entered.dedup();
        self.entries = vec![Vec::new(); stages];
        for (piece, place) in entered.into_iter().zip(1..) {
            self.pieces[piece].place = place;
            self.entries[self.pieces[piece].stage].push(piece);
        }
    }

    fn is_behind_subgroup(&self, piece: usize) -> bool {
        piece > 0 && self.pieces[piece - 1].gathering.is_some_and(|gathering| gathering.scope == GroupScope::Subgroup)
    }

    /// Adds the steps of a level. `numbers` has each stage by its level and its rank.
    fn lay_out(&mut self, level: usize, levels: &[StageLevel], numbers: &BTreeMap<(usize, usize), usize>) {
        if levels[level].is_one_stage {
            return self.repeat_stage(numbers[&(level, 0)]);
        }
        let inner = (1..levels.len()).filter(|&inner| levels[inner].parent == level);
        let mut parts: Vec<_> = inner.map(|inner| (levels[inner].rank, StageOrLoop::Loop(inner))).collect();
        parts.extend(
            numbers.range((level, 0)..(level + 1, 0)).map(|(&(_, rank), &stage)| (rank, StageOrLoop::Stage(stage))),
        );
        parts.sort_unstable();
        for (_, part) in parts {
            match part {
                StageOrLoop::Stage(stage) => self.steps.extend([
                    StageStep::Run(stage),
                    StageStep::Meet(stage, GroupScope::Subgroup),
                    StageStep::Meet(stage, GroupScope::Workgroup),
                ]),
                StageOrLoop::Loop(inner) if levels[inner].is_one_stage => self.lay_out(inner, levels, numbers),
                StageOrLoop::Loop(inner) => {
                    self.steps.push(StageStep::Begin);
                    self.lay_out(inner, levels, numbers);
                    self.steps.push(StageStep::RepeatFor(self.places_of(&[self.first_piece[levels[inner].header]])));
                }
            }
        }
    }

    /// Adds the steps of a level that is one stage. Each subgroup repeats it by itself until it comes to a gathering of
    /// the whole group.
    fn repeat_stage(&mut self, stage: usize) {
        let entries = &self.entries[stage];
        let of_subgroup = &entries[entries.partition_point(|&piece| !self.is_behind_subgroup(piece))..];
        let mut steps = vec![StageStep::Begin];
        if of_subgroup.is_empty() {
            steps.push(StageStep::Run(stage));
        } else {
            let again = StageStep::RepeatFor(self.places_of(of_subgroup));
            steps.extend([
                StageStep::Begin,
                StageStep::Run(stage),
                StageStep::Meet(stage, GroupScope::Subgroup),
                again,
            ]);
        }
        steps.extend([StageStep::Meet(stage, GroupScope::Workgroup), StageStep::RepeatFor(self.places_of(entries))]);
        self.steps.extend(steps);
    }

    /// The range of some pieces' places, which must be consecutive.
    fn places_of(&self, pieces: &[usize]) -> Range<u32> {
        let first = pieces.first().map_or(0, |&piece| self.pieces[piece].place);
        first..first + pieces.len() as u32
    }
}

/// Something that a level runs. At one rank the stage sorts first, since it may lead into the loops.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum StageOrLoop {
    Stage(usize),
    Loop(usize),
}
