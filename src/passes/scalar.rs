//! The pass behind `Quirk::ScalarScatter`: marks kernels as not to be vectorised.

use crate::analysis::Analysis;
use crate::edit::{Editor, kernels_without_subgroups};
use crate::error::Result;
use crate::ir::{Id, Module};

/// The kernels that index private memory by an item's own data, each by its function.
///
/// One that needs subgroups is left out: it is vectorised with or without checks, and must stay so.
pub fn scattering_kernels(module: &Module) -> Vec<Id> {
    let scatters = Analysis::new(module).scatters_in_private_memory();
    if !scatters.contains(&true) {
        return Vec::new();
    }
    let mut kernels = kernels_without_subgroups(module);
    kernels.retain(|&kernel| module.function(kernel).is_some_and(|function| scatters[function.index]));
    kernels
}

pub fn keep_scalar(module: Module, kernels: &[Id]) -> Result<Module> {
    if kernels.is_empty() {
        return Ok(module);
    }
    let mut editor = Editor::new(&module);
    for &kernel in kernels {
        editor.keep_scalar(kernel);
    }
    let words = editor.finish()?;
    module.edited(words)
}
