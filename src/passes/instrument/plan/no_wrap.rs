//! Tells whether a module's producer marked its signed arithmetic, and words the advice where it may not have.
//!
//! A module does not record its producer's flags. Producers declare the extension, or raise the version, only where
//! they use a decoration, so a module with unsigned arithmetic alone looks the same with the flags as without them.

use spirv::Op;

use crate::analysis::Analysis;
use crate::ir::{Id, Inst, Module};

const EXTENSION: &str = "SPV_KHR_no_integer_wrap_decoration";

/// Whether the producer could have marked signed arithmetic. LLVM's backend needs the extension in any version.
pub fn marks_no_wrap(module: &Module) -> bool {
    module.environment().integers_wrap()
        || module.has_extension(EXTENSION)
        || (module.version() >= (1, 4) && !module.is_from_llvm_backend())
        || module.preamble().filter_map(|inst| inst.as_decorate()).any(|found| found.claims_no_wrap())
}

/// The note on a module that has arithmetic, and no mark on any of it.
pub fn note_on_unmarked(module: &Module) -> String {
    let flags = if module.is_from_llvm_backend() {
        format!("clang was given `-mllvm --spirv-ext=+{EXTENSION}`")
    } else {
        format!("llvm-spirv was allowed SPIR-V 1.4 or given `--spirv-ext=+{EXTENSION}`")
    };
    format!(
        "no integer arithmetic in the module has a no-wrap decoration, so none is checked for signed overflow; \
         if {flags}, none of it is signed"
    )
}

/// Whether a module without marks is likely to have lost some.
///
/// llvm-spirv keeps them unless it is told not to, so its modules are suspect only if a result is used as signed.
pub fn may_have_lost_marks(analysis: &Analysis<'_>) -> bool {
    let module = analysis.module;
    if !module.is_from_llvm_translator() {
        return true;
    }
    let is_arithmetic = |value: Id| module.def(value).is_some_and(|def| module.as_arithmetic(def).is_some());
    for inst in module.code().filter(|&inst| takes_signed_operands(inst)) {
        for operand in module.uses(inst) {
            // A conversion between widths may also be one between signed and unsigned.
            let is_signed_sum = |input: Id| is_arithmetic(input) && module.type_of(input) == module.type_of(operand.id);
            if analysis.inputs_of([operand.id]).into_iter().any(is_signed_sum) {
                return true;
            }
        }
    }
    false
}

fn takes_signed_operands(inst: Inst<'_>) -> bool {
    matches!(
        inst.op(),
        Op::SDiv
            | Op::SRem
            | Op::SConvert
            | Op::ConvertSToF
            | Op::SLessThan
            | Op::SLessThanEqual
            | Op::SGreaterThan
            | Op::SGreaterThanEqual
    )
}
