//! The pass behind `Quirk::PadOutOfLine`: makes the runtime's functions too large for a driver to inline.

use spirv::{FunctionControl, MemoryAccess, Op};

use crate::abi::names::RUNTIME_PREFIX;
use crate::analysis::{CallGraph, marked};
use crate::edit::{Body, Editor};
use crate::error::Result;
use crate::ir::{Function, Inst, Module, Scalar};

/// The driver inlines up to 240 instructions.
const PADDING: usize = 250;

/// A function that only tests whether it has work stays out of line if it would have so many copies.
const MANY_COPIES: u64 = 16;

/// The functions that only an item calls whose test has failed.
const COLD: [&str; 2] = ["count_failures", "fill"];

/// Pads the runtime's functions of which the driver would make several copies. With `only_cold` those on a correct
/// kernel's path are left to the driver.
pub fn keep_out_of_line(module: &Module, only_cold: bool) -> Result<Option<Vec<u32>>> {
    let calls = CallGraph::new(module);
    let needs_item = |function: &Function| module.insts(function.range.clone()).any(|inst| needs_item(module, inst));
    // The driver inlines these whatever their size, and would copy the padding too.
    let must_be_inlined = calls.with_callers(marked(&module.map_functions(needs_item)));
    let mut editor = Editor::new(module);
    let mut has_changed = false;
    let mut copies = vec![0u64; module.functions().len()];
    for index in calls.callers_first() {
        let function = &module.functions()[index];
        let name = module.name(function.id).unwrap_or_default();
        let is_padded = name.strip_prefix(RUNTIME_PREFIX).is_some_and(|name| {
            let asks = module.function_header(function).1.control.contains(FunctionControl::DONT_INLINE);
            let is_copied = copies[index] >= if asks { 2 } else { MANY_COPIES };
            let is_wanted = if only_cold { COLD.contains(&name) } else { asks || function.blocks.len() > 1 };
            is_wanted && is_copied && !must_be_inlined[index]
        });
        if is_padded {
            pad(Body::new(&mut editor, function), function);
            has_changed = true;
        }
        let own = if is_padded { 1 } else { copies[index].max(1) };
        for callee in module.insts(function.range.clone()).filter_map(|inst| module.defined_callee(inst)) {
            copies[callee.index] = copies[callee.index].saturating_add(own);
        }
    }
    has_changed.then(|| editor.finish()).transpose()
}

/// Whether the instruction reads an id or waits for other items.
fn needs_item(module: &Module, inst: Inst<'_>) -> bool {
    module.group_scope(inst).is_some() || module.uses(inst).iter().any(|used| module.built_in(used.id).is_some())
}

fn pad(mut body: Body<'_, '_>, function: &Function) {
    let module = body.module;
    for (index, block) in function.blocks.iter().enumerate() {
        body.enter(index);
        if index == 0 {
            // The optimiser leaves at least a third of what the function has.
            add_dead_stores(&mut body, PADDING.saturating_sub(module.insts(function.range.clone()).count() / 3));
        }
        for inst in module.insts(block.body..block.exit) {
            body.keep(inst);
        }
        body.keep_exit(index);
        body.leave(index);
    }
    body.finish();
}

/// They never run, but the driver cannot know that.
fn add_dead_stores(body: &mut Body<'_, '_>, count: usize) {
    let uint = body.ty(Scalar::Int(32));
    let variable = body.variable(uint);
    let zero = body.uint(0);
    body.store(variable, zero, MemoryAccess::VOLATILE);
    let loaded = body.load(uint, variable, MemoryAccess::VOLATILE);
    let never = body.compare(Op::INotEqual, loaded, zero);
    body.if_then(never, |b| {
        for _ in 0..count {
            b.store(variable, zero, MemoryAccess::VOLATILE);
        }
    });
}
