//! Leaves lines and debug instructions out of a module. They slow some drivers' kernels down.

use std::ops::Range;

use crate::error::Result;
use crate::ir::{Id, Inst, Module, Revision, instructions};

pub fn without_debug(module: &Module) -> Vec<u32> {
    let mut out = Vec::new();
    let mut copied = 0;
    for range in left_out(module) {
        out.extend(&module.words()[copied..range.start]);
        copied = range.end;
    }
    out.extend(&module.words()[copied..]);
    out
}

/// As `without_debug`, in place.
pub fn strip(module: &mut Revision) -> Result<()> {
    let ranges = left_out(module.module()?);
    module.remove(&ranges);
    Ok(())
}

/// The words to leave out, in ascending order.
fn left_out(module: &Module) -> Vec<Range<usize>> {
    let describes_debug = |id: Id| module.is_debug_set(id) || module.def(id).is_some_and(|def| module.is_debug(def));
    let is_left_out = |inst: Inst<'_>| {
        let target = inst.as_name().or(inst.as_decorate().map(|found| found.target.id)).or(inst.result());
        module.is_debug(inst) || target.is_some_and(describes_debug)
    };
    instructions(module.words()).filter(|&inst| is_left_out(inst)).map(|inst| inst.at()..inst.end()).collect()
}
