//! Lists the values that a value is computed from, a short way back. The list is cut off at a fixed length.

use spirv::Op;

use super::Analysis;
use crate::ir::{Effect, Id};

const MOST_INPUTS: usize = 48;

impl Analysis<'_> {
    /// The inputs of `roots`, nearest first, with the roots themselves and without constants. The search looks through
    /// arithmetic, phis and single-store variables.
    pub fn inputs_of(&self, roots: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let module = self.module;
        let is_variable =
            |&id: &Id| module.def(id).is_some_and(|def| !def.op().is_constant()) && module.type_of(id).is_some();
        let mut found: Vec<_> = roots.into_iter().filter(is_variable).take(MOST_INPUTS).collect();
        let mut next = 0;
        while let Some(def) = found.get(next).and_then(|&value| module.def(value)) {
            next += 1;
            let is_helper_call = def.as_call().is_some_and(|call| self.is_helper(call.callee.id));
            let stored = def.result().and_then(|load| self.variables.forwarded(load)).filter(is_variable);
            if let Some(stored) = stored
                && found.len() < MOST_INPUTS
                && !found.contains(&stored)
            {
                found.push(stored);
            }
            if module.effect(def) == Effect::Pure || def.op() == Op::Phi || is_helper_call {
                for operand in module.uses(def).into_iter().map(|operand| operand.id).filter(is_variable) {
                    if found.len() < MOST_INPUTS && !found.contains(&operand) {
                        found.push(operand);
                    }
                }
            }
        }
        found
    }
}
