//! The functions that clang has refused, and the kernels that cannot be checked because they reach one.
//!
//! Such a function's body is a call of a *marker*, a function that nothing defines.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::error::{CompileError, Result};
use crate::analysis::CallGraph;
use crate::ir::{Module, instructions};
use crate::passes::instrument::keeps_state;
use crate::system::digest;

/// Clang's errors, by the names of their markers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Refusals(BTreeMap<String, String>);

impl Refusals {
    pub fn of_all<'a>(each: impl Iterator<Item = &'a Refusals>) -> Self {
        Refusals(each.flat_map(|refusals| refusals.0.clone()).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Gives the statements to put in place of the function's own.
    pub fn add(&mut self, reason: String) -> String {
        let marker = format!("spirv_san_refused_{}", &digest(reason.as_bytes())[..16]);
        let statements = format!("void {marker}(void); {marker}();");
        self.0.insert(marker, reason);
        statements
    }

    /// Makes plain functions of the kernels that reach a refused function. Gives their names, each with its reason.
    pub fn take_kernels(&self, bytes: &mut Vec<u8>) -> Result<BTreeMap<String, String>> {
        let mut reasons = BTreeMap::new();
        if self.0.is_empty() {
            return Ok(reasons);
        }
        let module = Module::parse(bytes)?;
        let calls = CallGraph::new(&module);
        let mut taken = BTreeSet::new();
        for marker in module.functions() {
            let Some(reason) = module.name(marker.id).and_then(|name| self.0.get(&name)) else { continue };
            let reaches_marker = calls.with_callers([marker.index]);
            for kernel in module.entry_points() {
                if module.function(kernel.function).is_some_and(|function| reaches_marker[function.index]) {
                    reasons.entry(kernel.name.clone()).or_insert_with(|| reason.clone());
                    taken.insert(kernel.function);
                }
            }
        }
        // A kernel that runs plain would have other variables than the checked ones.
        if let Some(reason) = reasons.values().next().filter(|_| keeps_state(&module)) {
            return Err(CompileError::RefusedWithState(reason.clone()));
        }
        let mut words = module.words().to_vec();
        let entries =
            instructions(module.words()).filter(|inst| inst.entry_point().is_some_and(|id| taken.contains(&id)));
        for inst in entries.collect::<Vec<_>>().iter().rev() {
            words.drain(inst.at()..inst.end());
        }
        *bytes = module.bytes_of(&words);
        Ok(reasons)
    }
}
