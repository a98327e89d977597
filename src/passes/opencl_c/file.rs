//! The source file while it grows: its sections, and what it needs from the compiler.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::spelling::OWN_PREFIX;
use crate::abi::names::PRINTED_MARK;

#[derive(Default)]
pub struct SourceFile {
    /// Types, macros and helper functions. Each stands behind those that it uses.
    declarations: String,
    declared: FxHashSet<String>,
    pub variables: String,
    /// Each function stands behind those that it calls.
    pub functions: String,
    /// They come last, because a kernel's name may hide a built-in function.
    pub kernels: String,
    extensions: BTreeSet<&'static str>,
    needs_opencl_2: bool,
    pub forbids_contraction: bool,
}

impl SourceFile {
    pub fn has_declared(&self, name: &str) -> bool {
        self.declared.contains(name)
    }

    /// Adds the declaration of `name`, unless it is there.
    pub fn declare(&mut self, name: &str, declaration: impl FnOnce() -> String) {
        if !self.has_declared(name) {
            self.declared.insert(name.to_owned());
            self.declarations.push_str(&declaration());
            self.declarations.push('\n');
        }
    }

    pub fn enable(&mut self, extension: &'static str) {
        self.extensions.insert(extension);
    }

    pub fn require_opencl_2(&mut self) {
        self.needs_opencl_2 = true;
    }

    pub fn language(&self) -> &'static str {
        if self.needs_opencl_2 { "CL2.0" } else { "CL1.2" }
    }

    pub fn into_source(self, pointer_bits: u32) -> String {
        let language = self.language();
        let mut source = format!("{PRINTED_MARK} Build it with -cl-std={language} or later.\n");
        source += "#pragma clang diagnostic ignored \"-Weverything\"\n";
        for extension in &self.extensions {
            source += &format!("#pragma OPENCL EXTENSION {extension} : enable\n");
        }
        if self.forbids_contraction {
            source += "#pragma OPENCL FP_CONTRACT OFF\n";
        }
        // Every size and offset would be wrong on a device of the other kind.
        let bytes = pointer_bits / 8;
        source += &format!(
            "\ntypedef char {OWN_PREFIX}needs_{pointer_bits}_bit_addresses[sizeof(global char *) == {bytes} ? 1 : -1];\n"
        );
        for section in [self.declarations, self.variables, self.functions, self.kernels] {
            source += &section;
        }
        source
    }
}
