//! Gives a hosted module's kernels their hidden arguments.

use rustc_hash::FxHashSet;
use spirv::StorageClass;

use crate::analysis::Analysis;
use crate::edit::{Body, Editor};
use crate::ir::{Function, Id};
use crate::runtime::Library;

/// llvm-spirv keeps each argument's type and qualifiers in strings: `PREFIX` `KERNEL.` and an entry for each.
const ARGUMENT_STRINGS: [(&str, &str); 2] = [("kernel_arg_type.", "ulong*,"), ("kernel_arg_type_qual.", ",")];

pub fn describe_hidden_arguments(editor: &mut Editor<'_>, count: usize) {
    let module = editor.module;
    for inst in module.preamble() {
        let Some(text) = inst.as_string() else { continue };
        if let Some((_, entry)) = ARGUMENT_STRINGS.iter().find(|(prefix, _)| text.starts_with(prefix)) {
            editor.replace_string(inst, &format!("{text}{}", entry.repeat(count)));
        }
    }
}

/// The functions that a driver would take for a kernel, by name, in place of its entry point.
pub fn namesakes(analysis: &Analysis<'_>) -> FxHashSet<Id> {
    let module = analysis.module;
    let namesakes = module.namesakes(module.entry_points().iter());
    namesakes.filter(|it| it.is_defined() && !analysis.calls.is_entry(it)).map(|function| function.id).collect()
}

/// Tells the launch block where each buffer argument lies, so that a pointer into it can be found by its address.
pub fn publish_arguments(body: &mut Body<'_, '_>, library: &mut Library, kernel: &Function, block: Id) {
    let module = body.module;
    for (index, &param) in kernel.params.iter().enumerate() {
        if matches!(module.storage_class(param), Some(StorageClass::CrossWorkgroup | StorageClass::UniformConstant)) {
            body.in_prologue(|b| {
                let address = b.address(param);
                library.publish_argument(b, block, index, address);
            });
        }
    }
}
