//! Leaves out of a module what a driver would only spend time on.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::analysis::CallGraph;
use crate::error::Result;
use crate::ir::{Id, Inst, Module, Revision, instructions};

/// The module's words without lines and debug instructions, which slow some drivers' kernels down.
pub fn without_debug(module: &Module) -> Vec<u32> {
    for_driver(module, None)
}

/// As `without_debug`. With `only_kernel`, the kernels that it does not call become plain functions, which a driver
/// drops.
pub fn for_driver(module: &Module, only_kernel: Option<&str>) -> Vec<u32> {
    let mut out = Vec::new();
    let mut copied = 0;
    for range in left_out(module, only_kernel) {
        out.extend(&module.words()[copied..range.start]);
        copied = range.end;
    }
    out.extend(&module.words()[copied..]);
    out
}

/// As `for_driver`, in place.
pub fn strip(module: &mut Revision, only_kernel: Option<&str>) -> Result<()> {
    let ranges = left_out(module.module()?, only_kernel);
    module.remove(&ranges);
    Ok(())
}

/// The words to leave out, in ascending order.
fn left_out(module: &Module, only_kernel: Option<&str>) -> Vec<Range<usize>> {
    let others = only_kernel.map(|name| other_kernels(module, name)).unwrap_or_default();
    let describes_debug = |id: Id| module.is_debug_set(id) || module.def(id).is_some_and(|def| module.is_debug(def));
    let is_left_out = |inst: Inst<'_>| {
        let target = inst.as_name().or(inst.as_decorate().map(|found| found.target.id)).or(inst.result());
        module.is_debug(inst)
            || target.is_some_and(describes_debug)
            || inst.entry_point().is_some_and(|kernel| others.contains(&kernel))
    };
    instructions(module.words()).filter(|&inst| is_left_out(inst)).map(|inst| inst.at()..inst.end()).collect()
}

fn other_kernels(module: &Module, name: &str) -> FxHashSet<Id> {
    let kernels = || module.entry_points().iter().filter_map(|it| Some((&it.name, module.function(it.function)?)));
    let wanted = kernels().filter(|(own, _)| *own == name).map(|(_, function)| function.index);
    let is_reached = CallGraph::new(module).with_callees(wanted);
    kernels().filter(|(_, function)| !is_reached[function.index]).map(|(_, function)| function.id).collect()
}
