//! Finds the products of floats whose only uses are sums and differences in their own block.
//!
//! The code is unoptimised, so products are followed through plain variables. A short loop will be unrolled, so the start of its
//! first trip counts as a part of the block before it.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::values::ShortLoop;
use super::{Analysis, Cfg};
use crate::ir::{Function, Id, Inst};

/// The product that a sum or a difference can take in.
pub struct Fusion<'m> {
    pub product: Inst<'m>,
    /// Whether the product is the left operand.
    pub is_left: bool,
    /// Set if the product lies before a loop, and the sum inside.
    pub first_trip_of: Option<LoopStart>,
}

/// The block before a loop, and the first of its body.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LoopStart {
    pub before: usize,
    pub first: usize,
}

impl<'m> Analysis<'m> {
    /// A function's fusions, by the position of the sum.
    pub fn fusions(&self, function: &Function, short_loops: &[ShortLoop]) -> FxHashMap<usize, Fusion<'m>> {
        let cfg = self.cfg(function);
        let shared = shared_between_blocks(self, function);
        let mut fusions = FxHashMap::default();
        for &block in &cfg.order {
            let mut run = vec![block];
            if let &[header] = &cfg.successors[block][..]
                && let Some(found) = short_loops.iter().find(|found| found.header == header)
                && !cfg.is_back_edge(block, header)
            {
                run.push(header);
                run.extend(cfg.successors[header].iter().find(|&&next| function.blocks[next].label != found.exit));
            }
            let mut products = Products::default();
            for inst in run.iter().flat_map(|&block| self.module.insts(function.blocks[block].range.clone())) {
                products.follow(self, inst);
            }
            for (at, product, is_left) in products.fusable(&shared) {
                let first = Cfg::block_at(function, at).filter(|&own| own != block);
                let is_made_here = Cfg::block_at(function, product.at()) == Some(block);
                if is_made_here && first.is_none_or(|first| Some(&first) == run.last()) {
                    let first_trip_of = first.map(|first| LoopStart { before: block, first });
                    fusions.insert(at, Fusion { product, is_left, first_trip_of });
                }
            }
        }
        fusions
    }
}

/// Follows the products through code without branches.
#[derive(Default)]
struct Products<'m> {
    /// The product that each value is, or that each variable holds.
    held: FxHashMap<Id, Inst<'m>>,
    /// The positions of the products that have another use.
    needed: FxHashSet<usize>,
    /// The position of each sum, and the products that its operands are.
    sums: Vec<(usize, Vec<Option<Inst<'m>>>)>,
}

impl<'m> Products<'m> {
    fn follow(&mut self, analysis: &Analysis<'m>, inst: Inst<'m>) {
        let module = analysis.module;
        if module.is_debug(inst) || module.as_pointer_cast(inst).is_some() || inst.is_lifetime_marker() {
            return;
        }
        let used: Vec<_> = module.uses(inst).iter().map(|operand| self.held.get(&operand.id).copied()).collect();
        let plain = |pointer, is_volatile: bool| analysis.variables.plain(pointer).filter(|_| !is_volatile);
        if let Some(store) = inst.as_store()
            && let Some(variable) = plain(store.pointer, store.volatile)
        {
            match self.held.get(&store.value).copied() {
                Some(product) => self.held.insert(variable, product),
                None => self.held.remove(&variable),
            };
        } else if let Some((load, result)) = inst.as_load().zip(inst.result())
            && let Some(variable) = plain(load.pointer, load.volatile)
        {
            // A load through a cast may see the same bits as another type.
            match self.held.get(&variable).copied() {
                Some(product) if product.result_type() == inst.result_type() => _ = self.held.insert(result, product),
                other => self.needed.extend(other.map(Inst::at)),
            }
        } else if matches!(inst.op(), Op::FAdd | Op::FSub) {
            self.sums.push((inst.at(), used));
        } else {
            self.needed.extend(used.into_iter().flatten().map(Inst::at));
            // Any other store, such as a volatile one, leaves the variable with an unknown value.
            if let Some(variable) = inst.as_store().and_then(|store| analysis.variables.plain(store.pointer)) {
                self.held.remove(&variable);
            }
            if inst.op() == Op::FMul {
                self.held.extend(inst.result().map(|result| (result, inst)));
            }
        }
    }

    /// Each sum that takes in a product, with that product, and whether it is the left operand.
    fn fusable(mut self, shared: &FxHashSet<Id>) -> Vec<(usize, Inst<'m>, bool)> {
        self.needed.extend(self.held.iter().filter(|(id, _)| shared.contains(id)).map(|(_, product)| product.at()));
        let mut found = Vec::new();
        for (at, operands) in self.sums {
            let is_free = |operand: &Option<Inst<'_>>| operand.is_some_and(|it| !self.needed.contains(&it.at()));
            if let Some(place) = operands.iter().position(is_free) {
                found.extend(operands[place].map(|product| (at, product, place == 0)));
            }
        }
        found
    }
}

/// The values that a block takes from another, and the plain variables whose contents it does.
fn shared_between_blocks(analysis: &Analysis<'_>, function: &Function) -> FxHashSet<Id> {
    let module = analysis.module;
    let mut shared = FxHashSet::default();
    for block in &function.blocks {
        let mut own = FxHashSet::default();
        for inst in module.insts(block.range.clone()) {
            if let Some(variable) = inst.as_store().and_then(|store| analysis.variables.plain(store.pointer)) {
                own.insert(variable);
            }
            if let Some(variable) = inst.as_load().and_then(|load| analysis.variables.plain(load.pointer)) {
                shared.extend((!own.contains(&variable)).then_some(variable));
            }
            let is_foreign = |id: &Id| !module.is_pointer(*id) && (inst.op() == Op::Phi || !own.contains(id));
            shared.extend(module.uses(inst).iter().map(|operand| operand.id).filter(is_foreign));
            own.extend(inst.result().filter(|&result| !module.is_pointer(result)));
        }
    }
    shared
}
