//! Recognises the functions that producers write for LLVM's intrinsics. They overflow and overshift by design.

use spirv::Op;

use crate::ir::{Function, Module};

/// The helpers that would raise a false alarm, for modules without names.
const SHAPES: [&[Op]; 3] = [
    // Funnel shifts, left and right.
    &[Op::UMod, Op::ShiftLeftLogical, Op::ISub, Op::ShiftRightLogical, Op::BitwiseOr, Op::ReturnValue],
    &[Op::UMod, Op::ShiftRightLogical, Op::ISub, Op::ShiftLeftLogical, Op::BitwiseOr, Op::ReturnValue],
    // Unsigned multiplication with overflow.
    &[Op::IMul, Op::UDiv, Op::INotEqual, Op::CompositeInsert, Op::CompositeInsert, Op::ReturnValue],
];

/// The translator links these from LLVM text, without the `spirv.` that it gives its other helpers.
const LINKED: [&str; 3] = ["llvm_sadd_with_overflow_", "llvm_bitreverse_", "old_llvm."];

pub fn is_helper(module: &Module, function: &Function) -> bool {
    let is_helper_name =
        |name: String| name.starts_with("spirv.llvm_") || LINKED.iter().any(|start| name.starts_with(start));
    if module.name(function.id).is_some_and(is_helper_name) {
        return true;
    }
    let [block] = function.blocks.as_slice() else { return false };
    let ops = || module.insts(block.range.clone()).filter(|&inst| !module.is_debug(inst)).map(|inst| inst.op());
    SHAPES.iter().any(|shape| ops().eq(shape.iter().copied()))
}
