//! Decides which functions get more parameters, for bounds and for the launch block, and which need a wrapper.

use rustc_hash::{FxHashMap, FxHashSet};

use super::carry::Carrier;
use super::hosted;
use crate::analysis::Analysis;
use crate::edit::{Caller, Editor};
use crate::ir::Id;
use crate::runtime::Library;

/// A function's new parameters: those for bounds, then the launch block.
pub struct Extra {
    pub for_bounds: Vec<Id>,
    pub block: Option<Id>,
}

/// By the function's place.
pub fn extend_signatures(
    analysis: &Analysis<'_>,
    carrier: &Carrier<'_, '_>,
    is_hosted: bool,
    editor: &mut Editor<'_>,
) -> FxHashMap<usize, Extra> {
    let (module, calls) = (analysis.module, &analysis.calls);
    let (mut has_block, mut namesakes) = (vec![false; module.functions().len()], FxHashSet::default());
    if is_hosted {
        hosted::describe_hidden_argument(editor);
        has_block = calls.with_callees(module.functions().iter().filter(|f| calls.is_entry(f)).map(|f| f.index));
        namesakes = hosted::namesakes(analysis);
    }
    let mut extras = FxHashMap::default();
    for function in module.functions().iter().filter(|function| function.is_defined()) {
        let is_namesake = namesakes.contains(&function.id);
        if is_namesake {
            editor.make_internal(function);
        }
        let mut types = carrier.extra_params(editor, function);
        let block_type = has_block[function.index].then(|| Library::block_type(editor));
        types.extend(block_type);
        if types.is_empty() {
            continue;
        }
        let is_informed = !calls.has_other_callers(function)
            || (is_hosted && !calls.is_address_taken(function) && (is_namesake || calls.is_entry(function)));
        let mut params =
            editor.extend_signature(function, &types, if is_informed { Caller::Informed } else { Caller::Uninformed });
        if !is_informed {
            editor.wrap(function, |b| {
                let mut arguments = carrier.no_bounds(b, function);
                arguments.extend(block_type.map(|ty| b.zero(ty)));
                arguments
            });
        }
        let block = block_type.and_then(|_| params.pop());
        extras.insert(function.index, Extra { for_bounds: params, block });
    }
    extras
}
