//! Gives kernels hints for a driver, without the cost of indexing the module.

use spirv::{ExecutionMode, Op};

use crate::ir::{Id, Revision, Section, encode, instructions};

/// Says that these kernels compute with vectors already, so that a driver does not vectorise them. A kernel's own
/// hint stays.
pub fn keep_scalar(module: &mut Revision, kernels: &[Id]) {
    const FLOAT4: u32 = 4 << 16 | 5;
    add_mode(module, kernels, ExecutionMode::VecTypeHint, &[FLOAT4]);
}

/// Tells a driver to fuse no product into a sum in these kernels.
pub fn forbid_contraction(module: &mut Revision, kernels: &[Id]) {
    add_mode(module, kernels, ExecutionMode::ContractionOff, &[]);
}

fn add_mode(module: &mut Revision, kernels: &[Id], mode: ExecutionMode, operands: &[u32]) {
    let is_late = |op: Op| op == Op::Function || Section::of(op).is_some_and(|section| section > Section::EntryPoints);
    let early: Vec<_> = instructions(module.words()).take_while(|inst| !is_late(inst.op())).collect();
    let Some(place) = early.last().map(|inst| inst.end()) else { return };
    let mut hints = Vec::new();
    for kernel in kernels {
        let mode = [kernel.0, mode as u32];
        if !early.iter().any(|inst| inst.op() == Op::ExecutionMode && inst.words()[1..].starts_with(&mode)) {
            encode(&mut hints, Op::ExecutionMode as u16, mode.iter().chain(operands).copied());
        }
    }
    module.insert(place, &hints);
}
