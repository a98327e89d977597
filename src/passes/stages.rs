//! Makes kernels with barriers or group operations run in stages, so that no branch leads round a barrier.
//!
//! It is the pass behind `Quirk::BarriersInStages` and `Quirk::TangledVotesInStages`. `analysis/stages.rs` plans the
//! stages, and `edit/stages.rs` has an example.

use rustc_hash::FxHashSet;

use crate::analysis::{Analysis, CallGraph, Cfg, Gathering, Stages, marked};
use crate::edit::{Editor, without_debug};
use crate::error::Result;
use crate::ir::{Exit, Function, GroupScope, Id, Inst, Module, Type};
use crate::runtime::Library;
use crate::target::Quirks;

/// Each round inlines one level of calls. Past these bounds a kernel keeps its shape.
const MOST_LEVELS: usize = 64;
const MOST_WORDS: usize = 1 << 20;

/// The kernels with a barrier in a cycle that has several ways in, each by its function.
pub fn tangled_kernels(module: &Module) -> FxHashSet<Id> {
    let gathers = gathering_functions(module);
    let is_tangled = |it: &Function| gathers[it.index] && Cfg::new(module, it).irreducible_edges().next().is_some();
    let reaches_one = CallGraph::new(module).with_callers(marked(&module.map_functions(is_tangled)));
    let kernels = module.entry_points().iter().filter_map(|entry| module.function(entry.function));
    kernels.filter(|kernel| reaches_one[kernel.index]).map(|kernel| kernel.id).collect()
}

/// The functions in which stages would change which lanes take part in a subgroup operation.
///
/// Give it the module without checks, where fewer branches seem to differ between lanes.
pub fn lane_dependent_functions(module: &Module) -> FxHashSet<Id> {
    let in_subgroup = |inst| module.group_scope(inst) == Some(GroupScope::Subgroup);
    if !module.insts(module.preamble_end()..module.words().len()).any(in_subgroup) {
        return FxHashSet::default();
    }
    let is_loose = Analysis::new(module).gathers_loosely();
    module.functions().iter().filter(|function| is_loose[function.index]).map(|function| function.id).collect()
}

/// Puts those of `kernels` that have barriers into stages. The module then loses its debug instructions.
pub fn run_in_stages(
    mut module: Module,
    mut kernels: FxHashSet<Id>,
    quirks: Quirks,
    warnings: &mut Vec<String>,
) -> Result<Module> {
    let gathers = gathering_functions(&module);
    kernels.retain(|&kernel| module.function(kernel).is_some_and(|function| gathers[function.index]));
    if kernels.is_empty() {
        return Ok(module);
    }
    let words = without_debug(&module);
    module = module.edited(words)?;
    let planned = kernels.len();
    let mut level = 0;
    while let Some(words) = inline_gatherings(&module, &mut kernels, level < MOST_LEVELS)? {
        module = module.edited(words)?;
        level += 1;
    }
    if kernels.len() < planned {
        let why = "a kernel's barriers lie behind too many calls, or among unknown instructions";
        warnings.push(format!("{why}, so it keeps a shape that the CPU runtimes may miscompile"));
    }
    let analysis = Analysis::new(&module);
    let mut editor = Editor::with_quirks(&module, quirks);
    for kernel in kernels_among(&module, &kernels) {
        let invariants = analysis.invariants(kernel, |function| Library::is_fixed(&module, function));
        editor.write_in_stages(kernel, &Stages::new(&module, kernel, analysis.cfg(kernel)), &invariants);
    }
    let words = editor.finish()?;
    module.edited(words)
}

/// The functions with these ids that can be kernels, in the module's order.
pub(super) fn kernels_among<'m>(module: &'m Module, ids: &FxHashSet<Id>) -> Vec<&'m Function> {
    let can_be_kernel = |it: &Function| it.is_defined() && *module.ty(it.return_type) == Type::Void;
    module.functions().iter().filter(|it| ids.contains(&it.id) && can_be_kernel(it)).collect()
}

/// `None` once no kernel calls a function that gathers. It drops the kernels in which that cannot be had.
fn inline_gatherings(module: &Module, kernels: &mut FxHashSet<Id>, may_go_on: bool) -> Result<Option<Vec<u32>>> {
    let gathers = gathering_functions(module);
    let mut editor = Editor::new(module);
    let mut has_changed = false;
    for kernel in kernels_among(module, kernels) {
        let calls = module.insts(kernel.range.clone()).filter_map(|inst| Some((inst, module.defined_callee(inst)?)));
        let (calls, callees): (Vec<_>, Vec<_>) = calls.filter(|(_, callee)| gathers[callee.index]).unzip();
        let all = || callees.iter().chain([&kernel]);
        let fits = all().map(|function| function.range.len()).sum::<usize>() <= MOST_WORDS && may_go_on;
        if !(calls.is_empty() || fits) || !all().all(|function| can_move(module, function)) {
            kernels.remove(&kernel.id);
        } else if !calls.is_empty() {
            editor.inline(kernel, &calls.iter().map(|call| call.at()).collect());
            has_changed = true;
        }
    }
    has_changed.then(|| editor.finish()).transpose()
}

/// For each function, whether it or one that it calls has a `Gathering`.
pub(super) fn gathering_functions(module: &Module) -> Vec<bool> {
    let gathers =
        |function: &&Function| module.insts(function.range.clone()).any(|inst| Gathering::at(module, inst).is_some());
    CallGraph::new(module).with_callers(module.functions().iter().filter(gathers).map(|function| function.index))
}

/// An unknown instruction may name any id, and an array on the stack does not outlive a stage.
fn can_move(module: &Module, function: &Function) -> bool {
    let is_plain = |inst: Inst<'_>| inst.is_known() && module.as_variable_length_array(inst).is_none();
    module.insts(function.range.clone()).all(is_plain)
        && function.blocks.iter().all(|block| !matches!(module.exit(block), Exit::Abort | Exit::Other))
}
