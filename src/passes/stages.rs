//! Makes kernels with barriers or group operations run in stages, so that no branch leads round a barrier.
//!
//! It is the pass behind `Quirk::BarriersInStages` and `Quirk::TangledVotesInStages`. `analysis/stages.rs` plans the
//! stages, and `edit/stages.rs` has an example.

use rustc_hash::FxHashSet;

use super::inlining::Inliner;
use crate::analysis::{Analysis, CallGraph, Cfg, Gathering, Stages, marked};
use crate::edit::{Editor, strip};
use crate::error::Result;
use crate::ir::{Exit, Function, GroupScope, Id, Inst, Module, Revision, Type};
use crate::runtime::Library;
use crate::target::Quirks;

/// Each round inlines one level of calls. Past this bound a kernel keeps its shape.
const MOST_LEVELS: usize = 64;

/// The kernels with a barrier in a cycle that has several ways in, each by its function.
pub fn tangled_kernels(module: &Module, gathering: &FxHashSet<Id>) -> FxHashSet<Id> {
    let is_tangled =
        |it: &Function| gathering.contains(&it.id) && Cfg::new(module, it).irreducible_edges().next().is_some();
    let reaches_one = CallGraph::new(module).with_callers(marked(&module.map_functions(is_tangled)));
    let kernels = module.entry_points().iter().filter_map(|entry| module.function(entry.function));
    kernels.filter(|kernel| reaches_one[kernel.index]).map(|kernel| kernel.id).collect()
}

/// The functions in which stages would change which lanes take part in a subgroup operation.
///
/// Give it the module without checks, where fewer branches seem to differ between lanes.
pub fn lane_dependent_functions(analysis: &Analysis<'_>) -> FxHashSet<Id> {
    let module = analysis.module;
    let in_subgroup = |inst| module.group_scope(inst) == Some(GroupScope::Subgroup);
    if !module.insts(module.preamble_end()..module.words().len()).any(in_subgroup) {
        return FxHashSet::default();
    }
    let is_loose = analysis.gathers_loosely();
    module.functions().iter().filter(|function| is_loose[function.index]).map(|function| function.id).collect()
}

/// Puts those of `kernels` that have barriers into stages. The module then loses its debug instructions.
pub fn run_in_stages(
    module: &mut Revision,
    mut kernels: FxHashSet<Id>,
    gathering: &FxHashSet<Id>,
    quirks: Quirks,
    warnings: &mut Vec<String>,
) -> Result<()> {
    kernels.retain(|kernel| gathering.contains(kernel));
    if kernels.is_empty() {
        return Ok(());
    }
    strip(module)?;
    let planned = kernels.len();
    let mut level = 0;
    while module.edit(|module| inline_gatherings(module, &mut kernels, gathering, level < MOST_LEVELS))? {
        level += 1;
    }
    if kernels.len() < planned {
        let why = "a kernel's barriers lie behind too many calls, or among unknown instructions";
        warnings.push(format!("{why}, so it keeps a shape that the CPU runtimes may miscompile"));
    }
    if !kernels.is_empty() {
        module.edit(|module| write_in_stages(module, &kernels, quirks).map(Some))?;
    }
    Ok(())
}

fn write_in_stages(module: &Module, kernels: &FxHashSet<Id>, quirks: Quirks) -> Result<Vec<u32>> {
    let analysis = Analysis::new(module);
    let mut editor = Editor::with_quirks(module, quirks);
    for kernel in kernels_among(module, kernels) {
        let invariants = analysis.invariants(kernel, |function| Library::is_fixed(module, function));
        editor.write_in_stages(kernel, &Stages::new(module, kernel, analysis.cfg(kernel)), &invariants);
    }
    editor.finish()
}

/// The functions with these ids that can be kernels, in the module's order.
pub(super) fn kernels_among<'m>(module: &'m Module, ids: &FxHashSet<Id>) -> Vec<&'m Function> {
    let can_be_kernel = |it: &Function| it.is_defined() && *module.ty(it.return_type) == Type::Void;
    module.functions().iter().filter(|it| ids.contains(&it.id) && can_be_kernel(it)).collect()
}

/// `None` once no kernel calls a function that gathers. It drops the kernels in which that cannot be had.
fn inline_gatherings(
    module: &Module,
    kernels: &mut FxHashSet<Id>,
    gathering: &FxHashSet<Id>,
    may_go_on: bool,
) -> Result<Option<Vec<u32>>> {
    let mut inliner = Inliner::new(module, may_go_on);
    for kernel in kernels_among(module, kernels) {
        let calls = module.insts(kernel.range.clone()).filter_map(|inst| Some((inst, module.defined_callee(inst)?)));
        let calls: Vec<_> = calls.filter(|(_, callee)| gathering.contains(&callee.id)).collect();
        let fits = calls.is_empty() || inliner.has_room(&calls, kernel.range.len());
        if fits && can_move(module, kernel) && calls.iter().all(|(_, callee)| can_move(module, callee)) {
            inliner.inline(kernel, &calls);
        } else {
            kernels.remove(&kernel.id);
        }
    }
    inliner.finish()
}

/// The functions that have a `Gathering`, or call one that does. Neither inlining nor a guard changes the set.
pub fn gathering_functions(module: &Module) -> FxHashSet<Id> {
    let has_one =
        |function: &Function| module.insts(function.range.clone()).any(|it| Gathering::at(module, it).is_some());
    let gathers = CallGraph::new(module).with_callers(marked(&module.map_functions(has_one)));
    marked(&gathers).map(|index| module.functions()[index].id).collect()
}

/// An unknown instruction may name any id, and an array on the stack does not outlive a stage.
fn can_move(module: &Module, function: &Function) -> bool {
    let is_plain = |inst: Inst<'_>| inst.is_known() && module.as_variable_length_array(inst).is_none();
    module.insts(function.range.clone()).all(is_plain)
        && function.blocks.iter().all(|block| !matches!(module.exit(block), Exit::Abort | Exit::Other))
}
