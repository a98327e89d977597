//! Finds the pointers that may be outside their object when they get into memory or become an integer.
//!
//! Such an address may lie in another object, so a lookup must not trust it. Only a pointer that an index has moved
//! can be outside, and an unsure answer is that it may be.

use rustc_hash::FxHashSet;
use spirv::Op;

use super::{Analysis, PointerSource};
use crate::ir::{Id, Inst, Scalar, Type};

/// How many pointers the search for an index may visit. Beyond that, there may be one.
const MOST_VISITED: usize = 256;

/// Lists each such pointer, with the position of the instruction that lets it loose.
pub fn possible_strays(analysis: &Analysis<'_>) -> Vec<(usize, Id)> {
    let module = analysis.module;
    let operands = |inst| module.uses(inst).into_iter().map(|operand| operand.id);
    // Before SPIR-V 1.4, pointers are compared as integers. Such an integer never becomes a pointer again.
    let compares = |inst: Inst<'_>| {
        inst.result_type().is_some_and(|ty| *module.ty(ty) == Type::Scalar(Scalar::Bool)) && inst.as_call().is_none()
    };
    let is_address = |&id: &Id| module.def(id).is_some_and(|def| def.op() == Op::ConvertPtrToU);
    let kept: FxHashSet<_> =
        module.code().filter(|&inst| !compares(inst)).flat_map(operands).filter(is_address).collect();
    let mut strays = Vec::new();
    for inst in module.code() {
        let loosened: Vec<_> = match (inst.as_store(), inst.op()) {
            (Some(store), _) if analysis.holder(store.pointer).is_none_or(|holder| holder.slots.is_some()) => {
                vec![store.value]
            }
            (_, Op::CompositeConstruct | Op::CompositeInsert) => operands(inst).collect(),
            (_, Op::ConvertPtrToU) if inst.result().is_some_and(|id| kept.contains(&id)) => vec![inst.unary()],
            _ => continue,
        };
        let moved = loosened.into_iter().filter(|&id| module.is_pointer(id) && may_have_moved(analysis, id));
        strays.extend(moved.map(|pointer| (inst.at(), pointer)));
    }
    strays
}

/// Whether an index may lie between a pointer and its object, or the load that it came from.
fn may_have_moved(analysis: &Analysis<'_>, pointer: Id) -> bool {
    let mut pending = vec![pointer];
    let mut visited = FxHashSet::default();
    while let Some(pointer) = pending.pop() {
        if !visited.insert(pointer) {
            continue;
        }
        let moves = match analysis.source(pointer) {
            PointerSource::Chain(chain) => {
                let mut indices = chain.steps.iter().flatten().filter_map(|step| step.scaled());
                indices.any(|(index, _)| analysis.module.constant(index) != Some(0))
            }
            PointerSource::Displaced(_) => true,
            PointerSource::Held(holder) if holder.slots.is_some() => continue,
            _ => false,
        };
        if moves || visited.len() > MOST_VISITED {
            return true;
        }
        pending.extend(analysis.origins.sources(analysis, pointer));
    }
    false
}
