//! What a branch's condition says of the values that it was computed from.
//!
//! Each method narrows the current facts, and returns false if the condition cannot hold. One that returns an `Option`
//! gives `None` where it learns nothing.

use spirv::{Op, OpenclStd100Op as Cl};

use super::arithmetic::{self, Comparison};
use super::fact::Fact;
use super::interval::Interval;
use super::walk::Walk;
use crate::analysis::Range;
use crate::ir::{Exit, Id, Inst, Select};

/// How many values one condition may narrow.
const MOST_NARROWED: u32 = 32;

/// The most cases of a switch, or edges of a phi, that are looked into.
const MOST_CASES: usize = 32;

impl Walk<'_, '_> {
    pub fn assume(&mut self, condition: Id, holds: bool) -> bool {
        self.with_effort(|walk| walk.narrow(condition, Interval::boolean(Some(holds))))
    }

    /// Assumes that the item goes from one block of the function to another.
    pub fn assume_edge(&mut self, from: usize, to: usize) -> bool {
        let successors = &self.frame.cfg.successors[from];
        if successors.len() < 2 || successors.len() > MOST_CASES {
            return true;
        }
        // An item that halts may come back, and go the other way after all.
        let outline = self.frame.outline.clone();
        let is_doomed = |block| outline.doom.as_ref().is_some_and(|doom| doom.is_doomed(block));
        let may_come_back = |walk: &mut Self, other| {
            let scope = walk.state.begin();
            let is_possible = walk.with_effort(|walk| walk.narrow_selector(from, other));
            walk.state.end(scope);
            is_possible
        };
        (!is_doomed(to) && successors.iter().any(|&other| is_doomed(other) && may_come_back(self, other)))
            || self.with_effort(|walk| walk.narrow_selector(from, to))
    }

    fn with_effort(&mut self, narrow: impl FnOnce(&mut Self) -> bool) -> bool {
        let is_outermost = self.effort.is_none();
        self.effort.get_or_insert(MOST_NARROWED);
        let is_possible = narrow(self);
        if is_outermost {
            self.effort = None;
        }
        self.state.conditions += 1;
        is_possible
    }

    fn narrow_selector(&mut self, from: usize, to: usize) -> bool {
        let module = self.module;
        let function = self.frame.function;
        let block = &function.blocks[from];
        let label = function.blocks[to].label;
        let Exit::Branch { selector: Some(selector), targets } = module.exit(block) else { return true };
        let Some(known) = self.interval(selector) else { return true };
        if targets.len() > MOST_CASES {
            return true;
        }
        let terminator = module.inst(block.terminator);
        if terminator.op() == Op::BranchConditional {
            return self.narrow(selector, Interval::boolean(Some(targets[0].id == label)));
        }
        let cases = || module.switch_cases(terminator).map(|(value, to)| (Interval::exactly(value, known.bits()), to));
        if targets[0].id == label {
            let is_elsewhere = |value: Interval| cases().any(|(case, to)| case == value && to != label);
            return !self.is_one_of(selector, &is_elsewhere);
        }
        let chosen = cases().filter(|&(_, to)| to == label).filter_map(|(value, _)| known.meet(value));
        chosen.reduce(Interval::join).is_some_and(|chosen| self.narrow(selector, chosen))
    }

    /// Whether every value that can arrive passes `test`. Clang leaves a scope through a switch on a phi of constants.
    fn is_one_of(&mut self, value: Id, test: &dyn Fn(Interval) -> bool) -> bool {
        let outline = self.frame.outline.clone();
        if self.interval(value).is_some_and(test) {
            return true;
        }
        let Some((_, phi)) = outline.phi(self.names.of(value)) else { return false };
        let is_listed = |&incoming: &Option<Id>| {
            let Some(incoming) = incoming else { return false };
            let is_fixed = self.module.constant(incoming).is_some() || outline.phis.contains_key(&incoming);
            is_fixed && self.spend() && self.is_one_of(incoming, test)
        };
        phi.incoming.iter().all(is_listed)
    }

    /// Uses up one unit of the current condition's effort, and returns whether any is left.
    fn spend(&mut self) -> bool {
        self.effort = self.effort.map(|effort| effort.saturating_sub(1));
        self.effort > Some(0)
    }

    fn narrow(&mut self, value: Id, allowed: Interval) -> bool {
        let value = self.names.of(value);
        let Some(known) = self.interval(value).filter(|known| known.bits() == allowed.bits()) else { return true };
        let Some(narrowed) = known.meet(allowed) else { return false };
        // Other functions see a global value too, and their walks are remembered.
        if narrowed == known || self.module.is_global(value) || !self.spend() {
            return true;
        }
        self.state.refine(value, Fact::Integer(narrowed));
        match self.module.def(value) {
            Some(def) if def.op() != Op::Phi => self.narrow_operands(def, narrowed).unwrap_or(true),
            _ => self.narrow_phi(value, narrowed).unwrap_or(true),
        }
    }

    fn narrow_operands(&mut self, def: Inst<'_>, result: Interval) -> Option<bool> {
        let left = def.binary().left;
        let right = def.binary().right;
        if let Some(comparison) = Comparison::of(def.op()) {
            return self.compare(if result.single()? == 1 { comparison } else { comparison.negated() }, left, right);
        }
        if let Some(select) = def.as_select() {
            return self.narrow_select(select, result);
        }
        Some(match def.op() {
            Op::LogicalNot => self.narrow(left, Interval::boolean(Some(result.single()? == 0))),
            Op::LogicalAnd | Op::LogicalOr => {
                let neutral = i64::from(def.op() == Op::LogicalAnd);
                let needs_both = result.single()? == neutral;
                [(left, right), (right, left)].into_iter().all(|(one, other)| {
                    let decides = needs_both || self.interval(other).and_then(Interval::single) == Some(neutral);
                    !decides || self.narrow(one, result)
                })
            }
            Op::SConvert | Op::UConvert if !self.module.is_saturated(def) => {
                let source = self.interval(left)?;
                let keeps_value =
                    source.bits() <= result.bits() || source.signed().is_within(Range::signed(result.bits()));
                if !keeps_value {
                    return None;
                }
                self.narrow(left, result.resized(source.bits(), true))
            }
            Op::IAdd => {
                let a = self.interval(left)?;
                let b = self.interval(right)?;
                self.narrow(left, result.minus(b)) && self.narrow(right, result.minus(a))
            }
            Op::ISub => {
                let a = self.interval(left)?;
                let b = self.interval(right)?;
                self.narrow(left, result.plus(b)) && self.narrow(right, a.minus(result))
            }
            Op::IMul if self.names.of(left) == self.names.of(right) => {
                let value = self.interval(left)?;
                value.within(arithmetic::roots(value, result)?).is_some_and(|value| self.narrow(left, value))
            }
            op if matches!(op, Op::IMul | Op::SDiv | Op::UDiv) || def.as_shift().is_some() => {
                let value = self.interval(left)?;
                let range = arithmetic::left_operand(op, value, self.interval(right)?.single()?, result)?;
                value.within(range).is_some_and(|value| self.narrow(left, value))
            }
            // Optimisers test that two numbers are not negative, or below one power of two, in one go.
            Op::BitwiseOr if result.is_natural() => {
                let allowed = Interval::of(Range { min: 0, ..result.signed() }, result.bits());
                self.narrow(left, allowed) && self.narrow(right, allowed)
            }
            Op::ExtInst => {
                let builtin = self.module.as_builtin(def)?;
                let all = Range::signed(result.bits());
                let range = match builtin.function {
                    Cl::s_min => Range { min: result.signed().min, ..all },
                    Cl::s_max => Range { max: result.signed().max, ..all },
                    _ => return None,
                };
                builtin.args.iter().all(|&arg| self.narrow(arg, Interval::of(range, result.bits())))
            }
            _ => return None,
        })
    }

    fn compare(&mut self, comparison: Comparison, left: Id, right: Id) -> Option<bool> {
        let Some((a, b)) = comparison.narrow(self.interval(left)?, self.interval(right)?) else { return Some(false) };
        if let Comparison::Below { signed, gap, swapped } = comparison
            && (signed || (a.is_natural() && b.is_natural()))
            && !(self.module.is_global(left) && self.module.is_global(right))
        {
            let (low, high) = if swapped { (right, left) } else { (left, right) };
            self.state.relate(self.names.of(low), self.names.of(high), gap);
        }
        Some(self.narrow(left, a) && self.narrow(right, b))
    }

    fn narrow_select(&mut self, select: Select, result: Interval) -> Option<bool> {
        let may_be_true = self.interval(select.if_true)?.meet(result).is_some();
        let may_be_false = self.interval(select.if_false)?.meet(result).is_some();
        if may_be_true == may_be_false {
            return None;
        }
        let chosen = if may_be_true { select.if_true } else { select.if_false };
        Some(self.narrow(select.condition, Interval::boolean(Some(may_be_true))) && self.narrow(chosen, result))
    }

    /// If only one way into a block can give this result, the item came that way, as after `a && b`.
    fn narrow_phi(&mut self, value: Id, result: Interval) -> Option<bool> {
        let outline = self.frame.outline.clone();
        let cfg = self.frame.cfg;
        let (block, place) = *outline.phis.get(&value).filter(|(block, _)| outline.loops[*block].is_empty())?;
        let phi = Some(&outline.registers.phis[block][place]).filter(|phi| phi.incoming.len() <= MOST_CASES)?;
        let mut possible = (0..phi.incoming.len()).filter(|&edge| {
            let arrived = self.frame.arrival(block, edge, place);
            arrived.is_some_and(|fact| fact.interval().is_none_or(|arrived| arrived.meet(result).is_some()))
        });
        let (Some(edge), None) = (possible.next(), possible.next()) else { return None };
        let mut step = (cfg.predecessors[block][edge], block);
        loop {
            if !self.assume_edge(step.0, step.1) {
                return Some(false);
            }
            match cfg.predecessors[step.0][..] {
                [before] if Some(step.0) != cfg.dominators.parent(block) && self.spend() => step = (before, step.0),
                _ => return Some(self.narrow(phi.incoming[edge]?, result)),
            }
        }
    }
}
