//! Keeps Intel's CPU runtime from vectorising the kernels that it would get wrong.
//!
//! Release 2026.2 interleaves the private arrays of neighbouring items, and loses a store once its optimiser has turned
//! the index into a choice between two addresses. Checks can tip it into vectorising a kernel that it left alone before.

use crate::analysis::Analysis;
use crate::edit::{Editor, kernels_without_subgroups};
use crate::error::Result;
use crate::ir::{Id, Module};

/// The kernels to keep scalar, each by its function.
#[derive(Default)]
pub struct ScalarKernels(Vec<Id>);

impl ScalarKernels {
    /// A kernel that needs subgroups is vectorised with or without checks, and must stay so.
    pub fn of(module: &Module) -> Self {
        let scatters = Analysis::new(module).scatters_in_private_memory();
        if !scatters.contains(&true) {
            return Self::default();
        }
        let mut kernels = kernels_without_subgroups(module);
        kernels.retain(|&kernel| module.function(kernel).is_some_and(|function| scatters[function.index]));
        Self(kernels)
    }

    pub fn apply(&self, module: Module) -> Result<Module> {
        if self.0.is_empty() {
            return Ok(module);
        }
        let mut editor = Editor::new(&module);
        for &kernel in &self.0 {
            editor.hint_at_vectors(kernel);
        }
        let words = editor.finish()?;
        module.edited(words)
    }
}
