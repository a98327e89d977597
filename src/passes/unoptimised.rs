//! The pass behind `Quirk::UnoptimisedFirst`: makes a module whose results do not depend on the driver's optimiser.
//!
//! Most arithmetic has one right result. The driver may choose for some built-ins, and it chooses otherwise when it
//! inlines or vectorises them.

use spirv::{Decoration, FPFastMathMode, Op, OpenclStd100Op as Cl};

use crate::edit::kernels_without_subgroups;
use crate::ir::{Inst, Module, Scalar};

/// The place of an extended instruction's number among its words.
const FUNCTION_WORD: usize = 4;

/// The module's bytes for a build without the optimiser, or `None` if its results might then change. `is_scalar` says
/// that the driver would not vectorise it anyway.
pub fn for_unoptimised_build(module: &Module, is_scalar: bool) -> Option<Vec<u8>> {
    if kernels_without_subgroups(module).len() < module.entry_points().len() {
        return None;
    }
    let mut words = module.words().to_vec();
    for inst in module.code() {
        if is_left_to_optimiser(module, inst) {
            return None;
        }
        match module.as_builtin(inst).map(|builtin| builtin.function) {
            // The optimiser would fuse it.
            Some(Cl::mad) if inst.op() == Op::ExtInst => words[inst.at() + FUNCTION_WORD] = Cl::fma as u32,
            Some(Cl::mad | Cl::mix) => return None,
            Some(Cl::rsqrt | Cl::native_rsqrt | Cl::native_recip | Cl::native_divide) if !is_scalar => return None,
            _ => {}
        }
    }
    Some(module.bytes_of(&words))
}

fn is_left_to_optimiser(module: &Module, inst: Inst<'_>) -> bool {
    let Some(result) = inst.result() else { return false };
    let harmless = FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF | FPFastMathMode::NSZ;
    let is_relaxed =
        module.decoration_value(result, Decoration::FPFastMathMode).is_some_and(|flags| flags & !harmless.bits() != 0);
    let is_double = || module.shape_of(result).is_some_and(|shape| shape.scalar == Scalar::Float(64));
    is_relaxed || (inst.op() == Op::Dot && is_double())
}
