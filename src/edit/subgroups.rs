//! Holds kernels to a subgroup size. Drivers choose one by the size of the code, which the checks change.

use spirv::{BuiltIn, Capability, ExecutionMode, Op};

use super::Editor;
use crate::analysis::CallGraph;
use crate::error::Result;
use crate::ir::{GroupScope, Inst, Module, Section};

/// The version that brought the execution mode.
const SUBGROUP_SIZE_VERSION: (u8, u8) = (1, 1);

/// The names of the kernels that can tell their subgroups' size, and do not require one.
pub fn kernels_that_see_subgroups(module: &Module) -> Vec<String> {
    let sees = |range| module.insts(range).any(|inst| sees_subgroup(module, inst));
    let seeing = module.functions().iter().filter(|function| sees(function.range.clone()));
    let may_see = CallGraph::new(module).with_callers(seeing.map(|function| function.index));
    let mut names = Vec::new();
    for entry in module.entry_points() {
        let mode = [entry.function.0, ExecutionMode::SubgroupSize as u32];
        let is_requirement = |inst: Inst<'_>| inst.op() == Op::ExecutionMode && inst.words()[1..].starts_with(&mode);
        let sees = module.function(entry.function).is_some_and(|kernel| may_see[kernel.index]);
        if sees && !module.preamble().any(is_requirement) {
            names.push(entry.name.clone());
        }
    }
    names
}

fn sees_subgroup(module: &Module, inst: Inst<'_>) -> bool {
    use BuiltIn::*;
    let is_about_subgroups = |built_in| {
        matches!(built_in, SubgroupSize | SubgroupMaxSize | NumSubgroups | NumEnqueuedSubgroups | SubgroupId)
            || matches!(built_in, SubgroupLocalInvocationId | SubgroupEqMask | SubgroupGeMask | SubgroupGtMask)
            || matches!(built_in, SubgroupLeMask | SubgroupLtMask)
    };
    module.group_scope(inst) == Some(GroupScope::Subgroup)
        || module
            .as_import(inst)
            .is_some_and(|import| import.name.contains("sub_group") || import.name.contains("Subgroup"))
        || module.uses(inst).iter().any(|operand| module.built_in(operand.id).is_some_and(is_about_subgroups))
}

/// The module's bytes, in which each of the named kernels that it has requires its size.
pub fn with_subgroup_sizes(module: &Module, sizes: &[(String, u32)]) -> Result<Vec<u8>> {
    let module = Module::parse(&module.bytes_in_version(module.version().max(SUBGROUP_SIZE_VERSION)))?;
    let mut editor = Editor::new(&module);
    for entry in module.entry_points() {
        if let Some(&(_, size)) = sizes.iter().find(|(name, _)| *name == entry.name) {
            editor.require(Capability::SubgroupDispatch as u32);
            let operands = [entry.function.0, ExecutionMode::SubgroupSize as u32, size];
            editor.add(Section::EntryPoints, Op::ExecutionMode, operands);
        }
    }
    Ok(module.bytes_of(&editor.finish()?))
}
