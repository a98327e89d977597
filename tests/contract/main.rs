//! The rewriter's command line and promises, as far as they show without a device.

#[path = "../support/mod.rs"]
mod support;

mod architecture;
mod bad_input;
mod command_line;
mod debug_info;
mod driver;
mod embedded;
mod hosted;
mod limits;
mod lookups;
mod manual;
mod mutation;
mod opencl_c;
mod output;
mod promises;
mod quirks;
mod runtime;
mod selection;
mod sites;
mod specification;
mod symbolize;

use spirv_san::SiteTable;
use support::{Finished, Module, Run, minimal_text, spirv_san};

/// The options of each way to handle a fault.
const MODES: [&[&str]; 4] = [&[], &["--on-error", "print"], &["--on-error", "trap"], &["--abort", "emulate"]];

fn minimal() -> Module {
    Module::assemble(&minimal_text())
}

/// Runs a rewrite to standard output, whatever comes of it.
fn attempt(module: &Module, options: &[&str]) -> Finished {
    spirv_san().arg(module.path()).args(["-o", "-"]).args(options).run()
}

/// The kind of every site, in the order of the module.
fn kinds(module: &Module) -> Vec<String> {
    let table = SiteTable::read(module.bytes()).unwrap().unwrap_or_default();
    table.sites.iter().map(|site| site.kind.to_string()).collect()
}

#[track_caller]
fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is missing from {text:?}");
    }
}
