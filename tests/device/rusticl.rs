//! `run` on rusticl, which lacks much that the other runtimes have. `tools/check-mesa` runs these tests.

use libtest_mimic::Trial;
use pretty_assertions::assert_eq;

use crate::host::{self, Argument, Around, Launch, Outcome};
use crate::support::Module;
use crate::support::Runtime::Rusticl;

pub fn trials() -> Vec<Trial> {
    let trials = [
        crate::trial("run::source-needs-no-fma::rusticl", source_needs_no_fma),
        crate::trial("run::an-array-has-initial-values::rusticl", an_array_has_initial_values),
        crate::trial("run::checks-need-no-generic-pointers::rusticl", checks_need_no_generic_pointers),
        crate::trial("run::a-race-is-found::rusticl", a_race_is_found),
    ];
    trials.map(|trial| trial.with_ignored_flag(true)).into()
}

/// Launches the kernel `k` on 16 floats, plain or under `run` with these checks.
fn launch(source: &str, checks: Option<&str>) -> Result<Vec<Outcome>, String> {
    let floats = (1..=16u8).flat_map(|number| (f32::from(number) * 1.1).to_le_bytes()).collect();
    let arguments = vec![Argument::Buffer(floats)];
    let launch = Launch { kernel: "k".into(), global: vec![16], local: vec![8], arguments };
    let options = checks.map(|checks| ["--no-proofs", "--sanitize", checks]);
    let around = Around { run: options.as_ref().map(|options| &options[..]), ..Around::default() };
    host::try_run_with(around, Rusticl, &Module::from_bytes(source.into()), "", &[launch])
}

fn assert_unchanged(source: &str, checks: &str) {
    assert_eq!(launch(source, Some(checks)).unwrap(), launch(source, None).unwrap());
}

/// It cannot link a float `fma`, so a contraction of ours would leave the kernel unchecked.
fn source_needs_no_fma() {
    let source = "kernel void k(global float *a) { size_t i = get_global_id(0); a[i] = a[i] * a[i] - 1.21f; }";
    assert_unchanged(source, "undefined,address");
}

fn an_array_has_initial_values() {
    let source = "kernel void k(global float *a) {
        float own[8] = {0};
        own[get_local_id(0)] = 2;
        a[get_global_id(0)] = own[3];
    }";
    assert_unchanged(source, "undefined,address");
}

fn checks_need_no_generic_pointers() {
    let source = "kernel void k(global float *a) {
        local float tile[8];
        float own[2] = {1, 2};
        size_t me = get_local_id(0);
        tile[me] = a[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        a[get_global_id(0)] = tile[7 - me] + own[me % 2];
    }";
    assert_unchanged(source, "all");
}

fn a_race_is_found() {
    let source = |index: &str| format!("kernel void k(global float *a) {{ a[{index}] = get_global_id(0); }}");
    assert_unchanged(&source("get_global_id(0)"), "race");
    let said = launch(&source("get_local_id(0)"), Some("race")).unwrap_err();
    assert!(said.contains("error[data-race]"), "{said}");
}
