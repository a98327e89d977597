//! Holds kernels to a subgroup size. Drivers choose one by the size of the code, which the checks change.

use spirv::{BuiltIn, Capability, ExecutionMode, Op};

use super::Editor;
use crate::analysis::CallGraph;
use crate::error::Result;
use crate::ir::{EntryPoint, GroupScope, Id, Inst, Module, Section};

/// The version that brought the execution mode.
const SUBGROUP_SIZE_VERSION: (u8, u8) = (1, 1);

/// The names of the kernels that can tell their subgroups' size, and do not require one.
pub fn kernels_that_see_subgroups(module: &Module) -> Vec<String> {
    let sees = functions_that_see_subgroups(module);
    let is_wanted = |entry: &&EntryPoint| sees(entry.function) && !requires_size(module, entry.function);
    module.entry_points().iter().filter(is_wanted).map(|entry| entry.name.clone()).collect()
}

/// The functions of the kernels that neither see their subgroups nor require a size for them.
pub fn kernels_without_subgroups(module: &Module) -> Vec<Id> {
    let sees = functions_that_see_subgroups(module);
    let kernels = module.entry_points().iter().map(|entry| entry.function);
    kernels.filter(|&kernel| !sees(kernel) && !requires_size(module, kernel)).collect()
}

pub fn has_subgroups(module: &Module) -> bool {
    kernels_without_subgroups(module).len() < module.entry_points().len()
}

fn functions_that_see_subgroups(module: &Module) -> impl Fn(Id) -> bool {
    let sees = |range| module.insts(range).any(|inst| sees_subgroup(module, inst));
    let seeing = module.functions().iter().filter(|function| sees(function.range.clone()));
    let may_see = CallGraph::new(module).with_callers(seeing.map(|function| function.index));
    move |id| module.function(id).is_some_and(|function| may_see[function.index])
}

fn requires_size(module: &Module, kernel: Id) -> bool {
    let mode = [kernel.0, ExecutionMode::SubgroupSize as u32];
    module.preamble().any(|inst| inst.op() == Op::ExecutionMode && inst.words()[1..].starts_with(&mode))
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
