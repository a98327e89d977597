//! Which lanes of a vector a load or store is really about.
//!
//! Compilers write `v[i].x = a` as a load and a store of the whole vector, and `v[i].x` as a load of it.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use spirv::Op;

use super::Analysis;
use crate::ir::{Function, Id, Inst};

/// How many insertions and shuffles to look through.
const MOST_MOVES: usize = 40;

/// For each access that leaves some lanes alone, by its position, a mask of the lanes that it is about.
pub struct Lanes(FxHashMap<usize, u32>);

impl Lanes {
    pub(super) fn new(analysis: &Analysis<'_>) -> Self {
        let mut found = Self(FxHashMap::default());
        for function in analysis.module.functions() {
            found.scan(analysis, function);
        }
        found
    }

    fn scan(&mut self, analysis: &Analysis<'_>, function: &Function) {
        let module = analysis.module;
        let blocks = analysis.cfg(function).order.iter().map(|&block| function.blocks[block].range.clone());
        let insts: Vec<_> = blocks.flat_map(|range| module.insts(range)).collect();
        // The scan runs backwards, and may meet a phi's input before the phi. So all lanes of those inputs count as
        // wanted.
        let phi_inputs = insts.iter().filter_map(|inst| inst.as_phi()).flatten();
        let mut wanted: FxHashMap<Id, u32> = phi_inputs.map(|(value, _)| (value, u32::MAX)).collect();
        for &inst in insts.iter().rev() {
            let own = inst.result().and_then(|result| wanted.get(&result).copied()).unwrap_or(0);
            let mut want = |value: Id, lanes: u32| {
                if all_lanes(analysis, value).is_some() {
                    *wanted.entry(value).or_default() |= lanes;
                }
            };
            if let Some((store, all)) = inst.as_store().and_then(|s| Some((s, all_lanes(analysis, s.value)?))) {
                let changed = changed_lanes(analysis, store.pointer, store.value, all);
                if changed != all {
                    self.0.insert(inst.at(), changed);
                }
                want(store.value, changed);
            } else if let Some((load, all)) = inst.as_load().zip(inst.result().and_then(|id| all_lanes(analysis, id))) {
                if own & all != all && !load.volatile {
                    self.0.insert(inst.at(), own & all);
                }
            } else if let Some((vector, lane)) = analysis.extracted_lane(inst) {
                want(vector, 1 << lane);
            } else if let Some(all) = moved_lanes(analysis, inst) {
                for (source, lane) in each(own & all).filter_map(|lane| source_of(analysis, inst, lane)) {
                    want(source, 1 << lane);
                }
            } else {
                for operand in module.uses(inst) {
                    want(operand.id, u32::MAX);
                }
            }
        }
    }

    pub fn touches(&self, inst: Inst<'_>, lane: u32) -> bool {
        self.0.get(&inst.at()).is_none_or(|mask| mask >> lane & 1 == 1)
    }

    /// The bytes that an access of `length` bytes is about.
    pub fn pieces(&self, analysis: &Analysis<'_>, inst: Inst<'_>, length: u64) -> SmallVec<[Range<u64>; 1]> {
        let value = inst.as_store().map(|store| store.value).or(inst.result());
        let Some((&mask, shape)) = self.0.get(&inst.at()).zip(value.and_then(|id| analysis.module.shape_of(id))) else {
            return smallvec![0..length];
        };
        let size = length / u64::from(shape.lanes);
        let mut pieces = SmallVec::<[Range<u64>; 1]>::new();
        for start in each(mask).map(|lane| u64::from(lane) * size) {
            match pieces.last_mut() {
                Some(last) if last.end == start => last.end += size,
                _ => pieces.push(start..start + size),
            }
        }
        pieces
    }
}

fn each(mask: u32) -> impl Iterator<Item = u32> {
    (0..u32::BITS).filter(move |lane| mask >> lane & 1 == 1)
}

/// The mask of all lanes of a value, if it is a vector.
fn all_lanes(analysis: &Analysis<'_>, value: Id) -> Option<u32> {
    let lanes = analysis.module.shape_of(value)?.lanes;
    (2..=u32::BITS).contains(&lanes).then(|| u32::MAX >> (u32::BITS - lanes))
}

/// The mask of all lanes of the result, if the instruction is an insertion or a shuffle.
fn moved_lanes(analysis: &Analysis<'_>, inst: Inst<'_>) -> Option<u32> {
    match inst.op() {
        Op::CompositeInsert | Op::VectorShuffle => all_lanes(analysis, inst.result()?),
        _ => None,
    }
}

/// The vector and the lane that one lane of an insertion or a shuffle comes from.
fn source_of(analysis: &Analysis<'_>, inst: Inst<'_>, lane: u32) -> Option<(Id, u32)> {
    let moved = inst.as_lane_move()?;
    let &[first, second] = moved.sources else { return None };
    if inst.op() == Op::CompositeInsert {
        return (moved.indices != [lane]).then_some((Id(second), lane));
    }
    let index = *moved.indices.get(lane as usize)?;
    let lanes = analysis.module.shape_of(Id(first))?.lanes;
    let source = if index < lanes { (Id(first), index) } else { (Id(second), index - lanes) };
    Some(source).filter(|&(_, lane)| lane < u32::BITS)
}

/// The mask of the lanes that a store does not just put back as they were loaded.
fn changed_lanes(analysis: &Analysis<'_>, pointer: Id, value: Id, all: u32) -> u32 {
    let module = analysis.module;
    let uncast = |pointer| std::iter::successors(Some(pointer), |&id| analysis.copy_of(id)).take(MOST_MOVES).last();
    let is_put_back = |lane| {
        let back = |&(value, lane): &(Id, u32)| {
            let def = module.def(value)?;
            moved_lanes(analysis, def).and_then(|_| source_of(analysis, def, lane))
        };
        let Some((source, from)) = std::iter::successors(Some((value, lane)), back).take(MOST_MOVES).last() else {
            return false;
        };
        let load = module.def(source).and_then(Inst::as_load);
        source != value && from == lane && load.is_some_and(|load| uncast(load.pointer) == uncast(pointer))
    };
    each(all).filter(|&lane| !is_put_back(lane)).map(|lane| 1 << lane).sum()
}

impl Analysis<'_> {
    /// The vector and the lane that an instruction takes, if that is a constant.
    pub(super) fn extracted_lane(&self, inst: Inst<'_>) -> Option<(Id, u32)> {
        let (vector, lane) = match inst.op() {
            Op::VectorExtractDynamic => {
                let lane = inst.as_dynamic_lane()?;
                (lane.vector, u32::try_from(self.module.constant(lane.index)?).ok()?)
            }
            Op::CompositeExtract => (inst.unary(), *inst.as_lane_move()?.indices.first()?),
            _ => return None,
        };
        (lane < u32::BITS && all_lanes(self, vector).is_some()).then_some((vector, lane))
    }
}
