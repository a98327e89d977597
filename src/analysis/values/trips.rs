//! Finds the loops of unoptimised code that go round a small, constant number of times.

use super::arithmetic::{Comparison, binary};
use super::interval::Interval;
use super::outline::Outline;
use super::registers::Names;
use crate::analysis::{Analysis, Cfg};
use crate::ir::{Block, Exit, Function, Id};

const MOST_TRIPS: usize = 32;

/// The instructions of a loop with all trips written out, its inner loops' too. An optimiser keeps a third of them.
const MOST_UNROLLED: usize = 2048;

/// The header goes by its place, the others by their labels.
pub struct ShortLoop {
    pub header: usize,
    pub exit: Id,
    pub latch: Id,
}

impl Analysis<'_> {
    /// For each function.
    pub fn short_loops(&self) -> Vec<Vec<ShortLoop>> {
        let mut names = Names::new(self.module);
        let of_function = |function: &Function| {
            let is_wanted = function.is_defined() && self.variables.is_unoptimised(function);
            let outline = is_wanted.then(|| Outline::new(self, function, &mut names)).flatten()?;
            let code =
                |block: &Block| self.module.insts(block.range.clone()).filter(|&it| !self.module.is_debug(it)).count();
            let mut sizes: Vec<_> = function.blocks.iter().map(code).collect();
            let inner_first = outline.order.iter().rev().filter_map(|&header| {
                let (trips, found) = self.trips(function, &outline, &names, header)?;
                let once: usize = outline.loops[header].iter().map(|&block| sizes[block]).sum();
                (once * trips <= MOST_UNROLLED).then(|| sizes[header] += once * (trips - 1))?;
                Some(found)
            });
            Some(inner_first.collect())
        };
        self.module.functions().iter().map(of_function).map(Option::unwrap_or_default).collect()
    }

    /// For a loop that starts by comparing its counter with a constant.
    fn trips(
        &self,
        function: &Function,
        outline: &Outline,
        names: &Names,
        header: usize,
    ) -> Option<(usize, ShortLoop)> {
        let (module, cfg, blocks) = (self.module, self.cfg(function), &outline.loops[header]);
        let &[one, other] = &cfg.predecessors[header][..] else { return None };
        let Exit::Branch { selector: Some(condition), targets } = module.exit(&function.blocks[header]) else {
            return None;
        };
        let &[body, exit] = &targets[..] else { return None };
        let is_inside = |label| Cfg::block_of(module, function, label).is_some_and(|block| blocks.contains(&block));
        let test = module.def(condition).filter(|_| is_inside(body.id) && !is_inside(exit.id))?;
        let (_, counter) = outline.phi(names.of(test.binary().left)).filter(|&(block, _)| block == header)?;
        let (latch, back) = if blocks.contains(&one) { (one, 0) } else { (other, 1) };
        let step = module.def(counter.incoming[back]).filter(|step| names.of(step.binary().left) == counter.id)?;

        let bits = counter.blank.interval()?.bits();
        let constant = |value| Some(Interval::exactly(module.constant(names.of(value))?, bits));
        let (comparison, limit, by) =
            (Comparison::of(test.op())?, constant(test.binary().right)?, constant(step.binary().right)?);
        let values = std::iter::successors(constant(counter.incoming[1 - back]), |&value| binary(step.op(), value, by));
        let trips = values.take(MOST_TRIPS + 1).position(|value| comparison.narrow(value, limit).is_none())?;
        (trips > 1).then_some((trips, ShortLoop { header, exit: exit.id, latch: function.blocks[latch].label }))
    }
}
