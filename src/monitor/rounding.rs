//! Tells whether a kernel's results depend on the driver's optimiser, for `Quirk::UnoptimisedFirst`.
//!
//! Most arithmetic has one right result. The driver may choose for some built-ins, and it chooses otherwise when it
//! inlines or vectorises them.

use spirv::{Decoration, FPFastMathMode, Op, OpenclStd100Op as Cl};

use crate::edit::has_subgroups;
use crate::ir::{Inst, Module, Scalar};

/// `is_scalar` says that the driver would not vectorise the module anyway.
pub fn depends_on_optimiser(module: &Module, is_scalar: bool) -> bool {
    has_subgroups(module)
        || module.code().any(|inst| is_relaxed(module, inst) || may_round_otherwise(module, inst, is_scalar))
}

fn is_relaxed(module: &Module, inst: Inst<'_>) -> bool {
    let harmless = FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF | FPFastMathMode::NSZ;
    let flags = inst.result().and_then(|result| module.decoration_value(result, Decoration::FPFastMathMode));
    flags.is_some_and(|flags| flags & !harmless.bits() != 0)
}

fn may_round_otherwise(module: &Module, inst: Inst<'_>, is_scalar: bool) -> bool {
    match module.as_builtin(inst).map(|builtin| builtin.function) {
        // The optimiser fuses these, unless it can share, hoist or fold the product.
        Some(Cl::mad | Cl::mix) => true,
        Some(Cl::rsqrt | Cl::native_rsqrt | Cl::native_recip | Cl::native_divide) => !is_scalar,
        _ => {
            let scalar = || inst.result().and_then(|result| module.shape_of(result)).map(|shape| shape.scalar);
            inst.op() == Op::Dot && scalar() == Some(Scalar::Float(64))
        }
    }
}
