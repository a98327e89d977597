//! Finds the kernels that are not to be vectorised, for `Quirk::ScalarScatter` and `Quirk::ScalarBesideReports`.
//!
//! One that needs subgroups is left out: it is vectorised with or without checks, and must stay so.

use crate::analysis::{Analysis, marked};
use crate::edit::kernels_without_subgroups;
use crate::ir::{Exit, Function, Id, Module};

/// The kernels that index private memory by an item's own data, each by its function.
pub fn scattering_kernels(analysis: &Analysis<'_>) -> Vec<Id> {
    kernels_where(analysis.module, &analysis.scatters_in_private_memory())
}

/// The kernels that halt an item ahead of a barrier, or in one of these loops. The module must still have its aborts.
pub fn kernels_that_halt_midway(module: &Module, is_search: impl Fn(&Function) -> bool) -> Vec<Id> {
    let analysis = Analysis::new(module);
    let has_abort = |function: &Function| function.blocks.iter().any(|block| matches!(module.exit(block), Exit::Abort));
    let aborts = analysis.calls.with_callers(marked(&module.map_functions(has_abort)));
    let mut halts =
        analysis.calls.with_callers(module.functions().iter().filter(|it| is_search(it)).map(|it| it.index));
    for function in marked(analysis.synchronising()) {
        halts[function] |= aborts[function];
    }
    kernels_where(module, &halts)
}

/// `holds` is indexed by function.
fn kernels_where(module: &Module, holds: &[bool]) -> Vec<Id> {
    if !holds.contains(&true) {
        return Vec::new();
    }
    let mut kernels = kernels_without_subgroups(module);
    kernels.retain(|&kernel| module.function(kernel).is_some_and(|function| holds[function.index]));
    kernels
}
