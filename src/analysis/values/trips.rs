//! Finds the loops of unoptimised code that go round a small, constant number of times.

use super::arithmetic::{Comparison, binary};
use super::interval::Interval;
use super::outline::Outline;
use super::registers::ValueNames;
use crate::analysis::{Analysis, Cfg};
use crate::ir::{Block, Exit, Function, Id};

const MOST_TRIPS: usize = 32;

/// The most instructions that a loop may have with all trips written out, those of its inner loops too. An optimiser
/// keeps about a third of them.
const MOST_UNROLLED: usize = 2048;

/// A loop that is worth unrolling. The header is a block's index, and the other two are labels.
pub struct ShortLoop {
    pub header: usize,
    pub exit: Id,
    pub latch: Id,
}

impl Analysis<'_> {
    /// The short loops of each function.
    pub fn short_loops(&self) -> Vec<Vec<ShortLoop>> {
        let mut names = ValueNames::new(self.module);
        self.module.functions().iter().map(|function| self.short_loops_in(function, &mut names)).collect()
    }

    fn short_loops_in(&self, function: &Function, names: &mut ValueNames) -> Vec<ShortLoop> {
        let mut short = Vec::new();
        if !function.is_defined() || !self.variables.is_unoptimised(function) {
            return short;
        }
        let Some(outline) = Outline::new(self, function, names) else { return short };
        let module = self.module;
        let size_of = |block: &Block| module.insts(block.range.clone()).filter(|&inst| !module.is_debug(inst)).count();
        let mut sizes: Vec<_> = function.blocks.iter().map(size_of).collect();
        // Inner loops come first, and each that is unrolled adds its copies to its header's size.
        for &header in outline.order.iter().rev() {
            let Some((trips, found)) = self.trips(function, &outline, names, header) else { continue };
            let once: usize = outline.loops[header].iter().map(|&block| sizes[block]).sum();
            if once * trips <= MOST_UNROLLED {
                sizes[header] += once * (trips - 1);
                short.push(found);
            }
        }
        short
    }

    /// Counts the trips of a loop that starts by comparing its counter with a constant.
    fn trips(
        &self,
        function: &Function,
        outline: &Outline,
        names: &ValueNames,
        header: usize,
    ) -> Option<(usize, ShortLoop)> {
        let module = self.module;
        let cfg = self.cfg(function);
        let blocks = &outline.loops[header];
        let &[one, other] = &cfg.predecessors[header][..] else { return None };
        let Exit::Branch { selector: Some(condition), targets } = module.exit(&function.blocks[header]) else {
            return None;
        };
        let &[body, exit] = &targets[..] else { return None };
        let is_inside = |label| Cfg::block_of(module, function, label).is_some_and(|block| blocks.contains(&block));
        if !is_inside(body.id) || is_inside(exit.id) {
            return None;
        }
        let test = module.def(condition)?;
        let (_, counter) = outline.phi(names.of(test.binary().left)).filter(|&(block, _)| block == header)?;
        let (latch, back) = if blocks.contains(&one) { (one, 0) } else { (other, 1) };
        let step = module.def(counter.incoming[back]?).filter(|step| names.of(step.binary().left) == counter.id)?;

        let bits = counter.blank.interval()?.bits();
        let constant = |value| Some(Interval::exactly(module.constant(names.of(value))?, bits));
        let comparison = Comparison::of(test.op())?;
        let limit = constant(test.binary().right)?;
        let by = constant(step.binary().right)?;
        let values =
            std::iter::successors(constant(counter.incoming[1 - back]?), |&value| binary(step.op(), value, by));
        let trips = values.take(MOST_TRIPS + 1).position(|value| comparison.narrow(value, limit).is_none())?;
        (trips > 1).then_some((trips, ShortLoop { header, exit: exit.id, latch: function.blocks[latch].label }))
    }
}
