//! The pass behind `Quirk::FuseAcrossStatements`: fuses products into sums as the driver would in the plain build.
//!
//! The driver fuses a product whose only uses are sums and differences in its own block. Tests split blocks, so its choices,
//! and the last bits of results, would depend on the checks. So we make those choices first.

use rustc_hash::FxHashMap;
use spirv::{ExecutionMode, MemoryAccess, Op, OpenclStd100Op as Cl};

use crate::analysis::{Analysis, Fusion};
use crate::edit::{Body, Builder, Editor};
use crate::error::Result;
use crate::ir::{Function, Id, Inst, Module, Scalar};

/// Returns the new words of an unoptimised module. It loses its requests not to contract, which llvm-spirv adds by itself.
pub fn fuse_products(module: &Module) -> Result<Vec<u32>> {
    let analysis = Analysis::new(module);
    let mut editor = Editor::new(module);
    for inst in module.preamble().filter(|inst| inst.op() == Op::ExecutionMode) {
        if inst.words().get(2) == Some(&(ExecutionMode::ContractionOff as u32)) {
            editor.remove(inst);
        }
    }
    for (function, short_loops) in module.functions().iter().zip(analysis.short_loops()) {
        let fusions = analysis.fusions(function, &short_loops);
        if !fusions.is_empty() {
            rewrite(Body::new(&mut editor, function), function, &fusions);
        }
    }
    editor.finish()
}

fn rewrite<'m>(mut body: Body<'_, 'm>, function: &Function, fusions: &FxHashMap<usize, Fusion<'m>>) {
    let module = body.module;
    let boolean = body.ty(Scalar::Bool);
    let mut loops: Vec<_> = fusions.values().filter_map(|fusion| fusion.first_trip_of).collect();
    loops.sort_unstable();
    loops.dedup();
    // Each loop gets a variable that says whether this is its first trip.
    let flags: Vec<_> = loops.into_iter().map(|start| (start, body.variable(boolean))).collect();
    for (index, block) in function.blocks.iter().enumerate() {
        body.enter(index);
        for inst in module.insts(block.body..block.exit) {
            let Some(fusion) = fusions.get(&inst.at()) else {
                body.keep(inst);
                continue;
            };
            let mut sum = fused_sum(&mut body, inst, fusion);
            if let Some(&(_, flag)) = flags.iter().find(|&&(start, _)| Some(start) == fusion.first_trip_of) {
                let is_first = body.load(boolean, flag, MemoryAccess::NONE);
                let lanes = body.shape_of(sum).lanes;
                let is_first = body.splat(is_first, lanes);
                let unfused = body.duplicate(inst, inst.words()).unwrap_or(sum);
                sum = body.select(is_first, sum, unfused);
            }
            body.stand_in_for(inst, Some(sum));
        }
        for &(start, flag) in flags.iter().filter(|(start, _)| index == start.before || index == start.first) {
            let is_first = body.boolean(index == start.before);
            body.store(flag, is_first, MemoryAccess::NONE);
        }
        body.keep_exit(index);
        body.leave(index);
    }
    body.finish();
}

fn fused_sum<'m>(b: &mut Builder<'_, 'm>, sum: Inst<'m>, fusion: &Fusion<'m>) -> Id {
    let terms = sum.binary();
    let factors = fusion.product.binary();
    let mut left = factors.left;
    let mut addend = if fusion.is_left { terms.right } else { terms.left };
    if sum.op() == Op::FSub {
        let subtracted = if fusion.is_left { &mut addend } else { &mut left };
        let ty = b.type_of(*subtracted);
        *subtracted = b.op(Op::FNegate, ty, &[*subtracted]);
    }
    b.builtin(Cl::fma, &[left, factors.right, addend])
}
