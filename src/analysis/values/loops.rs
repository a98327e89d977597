//! Finds what holds on every trip round a loop.
//!
//! The facts of the header's phis are widened until a walk of the loop confirms them. Each later walk of the header
//! narrows them again, to what can really arrive.

use smallvec::SmallVec;
use spirv::Op;

use super::fact::Fact;
use super::interval::{Interval, gcd};
use super::registers::SsaPhi;
use super::walk::Walk;
use crate::analysis::Range;
use crate::ir::Id;

/// After this many widenings, nothing is assumed of a loop's phis.
const MOST_WIDENINGS: u32 = 40;

/// What a trip adds to a phi.
#[derive(Clone, Copy)]
struct Increment {
    range: Range,
    /// A number that divides every increment.
    spacing: u64,
}

impl Walk<'_, '_> {
    /// What arrives for a phi from outside its loop, or from inside.
    fn arriving(&self, header: usize, place: usize, from_inside: bool) -> Option<Fact> {
        self.edges_into(header, from_inside)
            .filter_map(|edge| self.frame.arrival(header, edge, place))
            .reduce(Fact::join)
    }

    /// The edges into a block that can be taken: its back edges if `from_inside`, and otherwise the rest.
    pub fn edges_into(&self, block: usize, from_inside: bool) -> impl Iterator<Item = usize> {
        let cfg = self.frame.cfg;
        let frame = &self.frame;
        let is_wanted = move |&edge: &usize| cfg.is_back_edge(cfg.predecessors[block][edge], block) == from_inside;
        (0..cfg.predecessors[block].len()).filter(move |&edge| frame.is_taken(block, edge)).filter(is_wanted)
    }

    /// Walks a loop until the facts assumed for its header's phis cover all that comes back to them.
    pub fn settle(&mut self, header: usize) {
        let outline = self.frame.outline.clone();
        let phis = &outline.registers.phis[header];
        let mut assumed = self.frame.assumed.remove(&header).unwrap_or_default();
        for (place, phi) in phis.iter().enumerate() {
            let entering = self.arriving(header, place, false).unwrap_or(phi.blank);
            match assumed.facts.get_mut(place) {
                Some(fact) => *fact = fact.join(entering),
                None => assumed.facts.push(entering),
            }
        }
        loop {
            self.pass(&outline.loops[header], Some(&assumed.facts), false);
            let mut is_settled = true;
            for (place, (phi, fact)) in phis.iter().zip(&mut assumed.facts).enumerate() {
                if let Some(next) = self.arriving(header, place, true).filter(|&next| !fact.covers(next)) {
                    *fact = fact.widened(next, &self.limits(phi));
                    is_settled = false;
                }
            }
            if is_settled {
                break;
            }
            assumed.widenings += 1;
            if assumed.widenings > MOST_WIDENINGS {
                assumed.facts.fill(Fact::Unknown);
            }
        }
        self.frame.assumed.insert(header, assumed);
    }

    /// The values at which widening a counter should pause. A loop that tests its counter after the step needs these,
    /// or the step would seem to wrap. Likewise a test of a square tells nothing once the square may wrap.
    fn limits(&mut self, phi: &SsaPhi) -> SmallVec<[i128; 8]> {
        let outline = self.frame.outline.clone();
        let limits = outline.limits.get(&phi.id).into_iter().flatten();
        let limits = limits.filter_map(|&limit| self.state.get(self.names.of(limit))?.fact.interval());
        let mut limits: SmallVec<_> =
            limits.map(Interval::signed).flat_map(|it| [it.min + 1, it.min - 1, it.max - 1, it.max * 2]).collect();
        if let Some(all) = phi.blank.interval().filter(|_| outline.squared.contains(&phi.id)) {
            let root = all.signed().max.isqrt();
            limits.extend([-root, root]);
        }
        limits
    }

    /// The facts of a block's phis, from the edges into it.
    pub fn merged(&mut self, block: usize) -> SmallVec<[Fact; 8]> {
        let outline = self.frame.outline.clone();
        let phis = outline.registers.phis[block].iter().enumerate();
        let from_all = |(place, phi): (usize, &SsaPhi)| {
            let arriving = [false, true].into_iter().filter_map(|from_inside| self.arriving(block, place, from_inside));
            arriving.reduce(Fact::join).unwrap_or(phi.blank)
        };
        let mut facts: SmallVec<_> = phis.map(from_all).collect();
        if !outline.loops[block].is_empty() {
            self.bound_by_trips(block, &mut facts);
        }
        facts
    }

    /// A counter's range says how often the loop goes round, and so how far its other phis can move.
    fn bound_by_trips(&mut self, header: usize, facts: &mut [Fact]) {
        let outline = self.frame.outline.clone();
        let steps: Vec<_> = outline.registers.phis[header].iter().map(|phi| self.step(header, phi)).collect();
        let trips = steps.iter().zip(facts.iter()).filter_map(|(step, fact)| {
            let step = (*step)?.range;
            let counter = fact.interval()?;
            let never_wraps = counter.signed().plus(step).is_within(Range::signed(counter.bits()));
            let least = Some(step.min.max(-step.max)).filter(|&least| least > 0 && never_wraps)?;
            Some((counter.signed().max - counter.signed().min) / least)
        });
        let trips = trips.min();
        // The last walk of a header is the one with the final facts.
        self.frame.notes.trips[header] = trips.and_then(|trips| trips.try_into().ok());
        let Some(trips) = trips else { return };
        for (place, (fact, step)) in facts.iter_mut().zip(steps).enumerate() {
            *fact = match (*fact, self.arriving(header, place, false), step) {
                (Fact::Integer(known), Some(Fact::Integer(start)), Some(step)) => {
                    let reached = after_steps(start, step.range, step.spacing, trips);
                    Fact::Integer(reached.and_then(|reached| known.meet(reached)).unwrap_or(known))
                }
                (Fact::Pointer(known), Some(Fact::Pointer(start)), Some(step)) => {
                    Fact::Pointer(known.meet(start.moved(step.range.times(Range { min: 0, max: trips }), 0)))
                }
                _ => continue,
            };
        }
    }

    /// What each trip adds to a phi, if that is known. The operands still have their facts from the walk that settled
    /// the loop.
    fn step(&self, header: usize, phi: &SsaPhi) -> Option<Increment> {
        let module = self.module;
        let names = &self.names;
        let mut returning = self.edges_into(header, true).map(|edge| phi.incoming[edge]);
        let next = returning.next()??;
        if returning.any(|other| other != Some(next)) {
            return None;
        }
        let def = module.def(next)?;
        let operands = def.binary();
        let scaled = |value: Id, by: i128| {
            let value = self.state.get(names.of(value))?.fact.interval()?;
            let spacing = value.divisor().checked_mul(u64::try_from(by.abs()).ok()?)?;
            Some(Increment { range: value.signed().times(Range::exactly(by)), spacing })
        };
        match def.op() {
            Op::IAdd if names.of(operands.left) == phi.id => scaled(operands.right, 1),
            Op::IAdd if names.of(operands.right) == phi.id => scaled(operands.left, 1),
            Op::ISub if names.of(operands.left) == phi.id => scaled(operands.right, -1),
            _ => {
                let chain = module.as_chain(def).filter(|chain| names.of(chain.base) == phi.id)?;
                let &[step] = chain.steps.as_deref()? else { return None };
                if !self.analysis.origins.narrowings(next).is_empty() {
                    return None;
                }
                let (index, stride) = step.scaled()?;
                scaled(index, stride.into())
            }
        }
    }
}

/// What up to `trips` steps add to `start`, unless that may wrap.
fn after_steps(start: Interval, step: Range, spacing: u64, trips: i128) -> Option<Interval> {
    let range = start.signed().plus(step.times(Range { min: 0, max: trips }));
    let stride = gcd(start.stride(), spacing);
    range.is_within(Range::signed(start.bits())).then(|| Interval::spaced(range, stride, start.bits()))
}
