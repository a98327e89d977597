//! Prints a kernel module as OpenCL C, for drivers that take no SPIR-V. docs/opencl-c.md shows the output.
//!
//! Each value becomes a variable, each block a label, and each phi a copy on the edges that lead to it. Integers are
//! unsigned and pointers point to bytes, so a cast stands wherever the sign or the pointee matters. The output keeps
//! to what clang 7 takes, and to OpenCL C 1.2 unless the module needs more.

mod aborts;
mod arithmetic;
mod assembly;
mod atomics;
mod bits;
mod comparisons;
mod composites;
mod constants;
mod control;
mod conversions;
mod fences;
mod file;
mod functions;
mod groups;
mod halves;
mod handles;
mod helpers;
mod images;
mod imports;
mod instructions;
mod kernels;
mod library;
mod mangling;
mod memory;
mod numeric;
mod pointers;
mod printer;
mod printf;
mod refusal;
mod specialise;
mod spelling;
#[cfg(test)]
mod tests;
mod types;
mod variables;
mod work_items;

use std::collections::BTreeMap;

use printer::Printer;
use refusal::refuse;

use crate::error::{Error, Result};
use crate::ir::{EntryPoint, Environment, Module};
use crate::target::Quirks;

/// A module as OpenCL C.
pub struct Printed {
    pub source: String,
    /// The least `-cl-std=` that the source needs: `CL1.2` or `CL2.0`. `CL3.0` serves for either, if the device has
    /// the features.
    pub language: &'static str,
    /// Whether it has fences or atomic accesses that a GPU keeps in order across groups only from OpenCL C 2.0 on.
    pub has_device_scope: bool,
}

/// A kernel that is not in the source.
pub struct LeftOut {
    pub kernel: String,
    pub cause: Error,
}

/// Prints the kernels and all that they reach. Each kernel keeps its name and its parameters.
/// `constants` are the values of specialisation constants, by their ids.
pub fn print(module: &Module, quirks: Quirks, constants: &BTreeMap<u32, Vec<u8>>) -> Result<Printed> {
    let (printed, left_out) = print_printable(module, quirks, constants)?;
    match left_out.into_iter().next() {
        Some(first) => Err(first.cause),
        None => Ok(printed),
    }
}

/// As `print`, but a kernel that cannot be printed is left out, with all that only it needs.
pub fn print_printable(
    module: &Module,
    quirks: Quirks,
    constants: &BTreeMap<u32, Vec<u8>>,
) -> Result<(Printed, Vec<LeftOut>)> {
    if module.environment() != Environment::OpenCl {
        return Err(Error::Unsupported("only a kernel module can be printed as OpenCL C, and this is a shader".into()));
    }
    // The host may access such a variable even if no kernel does.
    if let Some(decoration) = variables::host_access(module) {
        return refuse("the language has no variable that the host can access by name").map_err(|it| it.at(decoration));
    }
    let specialised = specialise::specialised(module, constants)?;
    let module = specialised.as_ref().unwrap_or(module);
    let mut kernels: Vec<&EntryPoint> = module.entry_points().iter().collect();
    let mut left_out = Vec::new();
    // A kernel that fails has left its declarations in the file, so the others are printed anew.
    loop {
        let mut printer = Printer::new(module, quirks);
        let failed_before = left_out.len();
        kernels.retain(|entry| match printer.print_kernel(entry) {
            Ok(()) => true,
            Err(cause) => {
                left_out.push(LeftOut { kernel: entry.name.clone(), cause });
                false
            }
        });
        if left_out.len() == failed_before {
            let language = printer.file.language();
            let has_device_scope = printer.file.has_declared(fences::DEVICE_SCOPE);
            let source = printer.file.into_source(module.pointer_bits());
            return Ok((Printed { source, language, has_device_scope }, left_out));
        }
    }
}
