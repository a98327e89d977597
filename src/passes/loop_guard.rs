//! The pass behind `Quirk::GuardLoops`: a kernel with loops and no barriers starts with a return that no item takes.
//!
//! After that, the driver takes no loop for one that all items run alike.

use rustc_hash::FxHashSet;
use spirv::Op;

use super::stages::kernels_among;
use crate::analysis::{CallGraph, Cfg, marked};
use crate::edit::{Body, Editor};
use crate::error::Result;
use crate::ir::{Function, Id, Module};
use crate::runtime::Library;

/// Guards those of `kernels` that have loops, and gives the new words if any has. None of them may have a barrier.
pub fn guard_loops(module: &Module, kernels: &FxHashSet<Id>) -> Result<Option<Vec<u32>>> {
    if kernels.is_empty() {
        return Ok(None);
    }
    let has_loop = module.map_functions(|function| Cfg::new(module, function).loops().next().is_some());
    let loops = CallGraph::new(module).with_callers(marked(&has_loop));
    let mut kernels = kernels_among(module, kernels);
    kernels.retain(|kernel| loops[kernel.index]);
    if kernels.is_empty() {
        return Ok(None);
    }
    let mut editor = Editor::new(module);
    let mut library = Library::for_pass("guard");
    for kernel in kernels {
        guard(&mut editor, &mut library, kernel);
    }
    editor.finish().map(Some)
}

fn guard<'m>(editor: &mut Editor<'m>, library: &mut Library, kernel: &'m Function) {
    let module = editor.module;
    let mut body = Body::new(editor, kernel);
    for (index, block) in kernel.blocks.iter().enumerate() {
        body.enter(index);
        if index == 0 {
            // The largest `size_t` is past the end of any launch.
            let id = library.first_global_id(&mut body);
            let never = body.compare_with(Op::IEqual, id, -1);
            body.if_then(never, |b| b.ret_zero(kernel));
        }
        for inst in module.insts(block.body..block.exit) {
            body.keep(inst);
        }
        body.keep_exit(index);
        body.leave(index);
    }
    body.finish();
}
