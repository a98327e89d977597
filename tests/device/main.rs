//! Tests that run rewritten kernels on real OpenCL runtimes.

#[path = "../support/mod.rs"]
mod support;

mod aborts;
mod boundaries;
mod case;
mod checks;
mod clang_checks;
mod differential;
mod element;
mod fixtures;
mod host;
mod reporting;
mod rusticl;
mod traps;

use libtest_mimic::{Arguments, Trial};

fn main() {
    host::serve_if_child();
    let trials = [
        fixtures::trials(),
        checks::trials(),
        boundaries::trials(),
        aborts::trials(),
        traps::trials(),
        reporting::trials(),
        clang_checks::trials(),
        differential::trials(),
        rusticl::trials(),
    ];
    let conclusion = libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect());
    differential::tally::conclude();
    conclusion.exit();
}

/// A test that fails by panicking, like a `#[test]`.
fn trial(name: impl Into<String>, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}
