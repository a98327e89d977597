//! Holds a kernel to a work-group size. A GPU's compiler then takes no more registers than such a group can have.

use spirv::{ExecutionMode, Op};

use super::Editor;
use crate::error::Result;
use crate::ir::{Module, Section};

/// The module's bytes, in which each kernel that requires no size yet requires this one.
pub fn with_group_size(module: &Module, size: [u32; 3]) -> Result<Vec<u8>> {
    let mut editor = Editor::new(module);
    for entry in module.entry_points() {
        let has_mode = |op, mode: ExecutionMode| {
            let start = [entry.function.0, mode as u32];
            module.preamble().any(|inst| inst.op() == op && inst.words()[1..].starts_with(&start))
        };
        if !has_mode(Op::ExecutionMode, ExecutionMode::LocalSize)
            && !has_mode(Op::ExecutionModeId, ExecutionMode::LocalSizeId)
        {
            let [x, y, z] = size;
            editor.add(
                Section::EntryPoints,
                Op::ExecutionMode,
                [entry.function.0, ExecutionMode::LocalSize as u32, x, y, z],
            );
        }
    }
    Ok(module.bytes_of(&editor.finish()?))
}
