//! A run passes only if it was checked in full.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::bench::{Bench, FOUND, HOST, OWN_FAILURE, assert_has};
use crate::support::{Producer, Run, files_under, tools_folder};

const TO_FILE: &str = "--format json --report report.json";

#[test]
fn one_unchecked_kernel_fails_the_run_unless_the_user_asked() {
    let bench = Bench::new("edges");
    let finished = bench.checked("", "large").run().exits_with(OWN_FAILURE);
    assert_has(finished.stderr, "exit status 125, because a kernel ran unchecked; --allow-unchecked");
    assert_eq!(bench.report()["incomplete"], json!(["unchecked-kernel"]));
    bench.checked("--kernel roomy", "large").run().success();
    assert_eq!(bench.report()["unchecked"][0]["requested"], true);
}

#[test]
fn a_launch_that_never_reported_fails_the_run_if_it_has_sites() {
    let bench = Bench::new("fates");
    bench.checked("--no-proofs", "queued").run().exits_with(OWN_FAILURE);
    assert_eq!(bench.report()["incomplete"], json!(["unreported-launch"]));
    bench.checked("--no-proofs --allow-unchecked", "queued").run().success();
    bench.finds("queued-quiet", &[]);
    assert_eq!(bench.report()["warnings"], json!([]));
}

#[test]
fn a_cancelled_event_excuses_only_the_launches_that_it_may_have_failed() {
    let bench = Bench::new("edges");
    bench.checked("--no-proofs", "after-cancelled").run().success();
    assert_has(&bench.report()["warnings"], "a launch of `add` failed");
    bench.mocked("breaks-off", "--no-proofs", "errors").run().exits_with(OWN_FAILURE);
    assert_eq!(bench.report()["incomplete"], json!(["unreported-launch"]));
}

#[test]
fn a_launch_that_an_exit_handler_waits_for_has_reported() {
    let bench = Bench::new("fates");
    bench.finds("waits-at-exit", &[]);
    bench.finds("waits-at-exit 2147483647", &["add-overflow line 3 x1"]);
    assert_eq!(bench.report()["incomplete"], json!([]));
}

#[test]
fn a_process_that_outlives_the_program_fails_the_run_if_it_uses_the_layer() {
    let bench = Bench::new("fates");
    let run = |script: String| bench.spirv_san(&format!("run {TO_FILE} -- sh -c")).arg(script).run();
    run(format!("{HOST} linger & until [ -e lingering ]; do sleep 0.1; done")).exits_with(OWN_FAILURE);
    assert_eq!(bench.report()["incomplete"], json!(["lingering-process"]));
    run(format!("{HOST} return; while [ -e lingering ]; do sleep 0.1; done &")).success();
    assert_has(&bench.report()["warnings"], "left a process running");
}

#[test]
fn a_child_that_run_inherits_is_not_the_programs() {
    let bench = Bench::new("fates");
    // Each loop stays until the test has removed its folder.
    let stay = format!("while [ -e {HOST} ]; do sleep 0.1; done &");
    let run = |script: String| bench.shell(&format!("{stay} exec \"$TOOL\" run {TO_FILE} -- sh -c '{script}'")).run();
    run(format!("{HOST} return")).success();
    assert_eq!(bench.report()["warnings"], json!([]));
    run(format!("{HOST} return; {stay}")).success();
    assert_has(&bench.report()["warnings"], "left a process running");
}

#[test]
fn a_damaged_journal_fails_the_run() {
    let bench = Bench::new("fates");
    let script = format!("{HOST} return; echo '{{' >\"${{OPENCL_LAYERS%/*}}\"/spirv-san-journals/cut");
    bench.spirv_san(&format!("run {TO_FILE} -- sh -c")).arg(script).run().exits_with(OWN_FAILURE);
    assert_eq!(bench.report()["incomplete"], json!(["dropped-records"]));
}

#[test]
fn a_record_from_outside_its_launch_is_the_drivers_fault() {
    let bench = Bench::new("ending");
    let finished = bench.mocked("wrong-ids", "--no-proofs", "clean 0").run().exits_with(OWN_FAILURE);
    assert_has(finished.stderr, "that is the driver's fault");
    assert_eq!(bench.report()["incomplete"], json!(["driver-fault"]));
    assert_eq!(bench.findings(), [""; 0]);
}

/// A function with more failing sites than a launch has slots of its own.
fn noisy_function() -> String {
    let terms: String = (1..=70).map(|term| format!("    sum ^= {term} / x;\n")).collect();
    format!("int noisy(int x) {{\n    int sum = 0;\n{terms}    return sum;\n}}\n")
}

#[test]
fn suppressed_sites_take_no_room_from_others() {
    let bench = Bench::new("ending");
    let header = "// global: 1\n// arg: buffer int 2 zero\n";
    let body = "a[1] = noisy(a[0]); a[a[0] + 2] = 1;";
    bench.write("k.cl", format!("{header}{}kernel void k(global int *a) {{ {body} }}", noisy_function()));
    let data = "layout(binding = 0) buffer Data { int a[]; };";
    bench.write("k.comp", format!("{header}#version 450\n{data}\n{}void main() {{ {body} }}", noisy_function()));
    bench.write("known", "divrem-overflow:^noisy\n");
    bench.build_mock();

    let vulkan = tools_folder().join("vulkan");
    let launch = |file: &str| bench.spirv_san(&format!("launch {file} --suppressions known {TO_FILE}"));
    let mut downloaded = launch("k.cl");
    downloaded.env("OPENCL_LAYERS", "./mock.so").env("MOCK", "no-svm");
    let mut shader = launch("k.comp");
    shader.env("VK_DRIVER_FILES", &files_under(&vulkan.join("share/vulkan/icd.d"), &["json"])[0]);
    shader.env("LD_LIBRARY_PATH", vulkan.join("lib"));
    for mut command in [launch("k.cl"), downloaded, shader] {
        command.run().exits_with(FOUND);
        assert_eq!(bench.report()["findings"][0]["kind"], "buffer-overflow");
        assert_eq!(bench.report()["suppressed"], 70);
        assert_eq!(bench.report()["incomplete"], json!([]));
    }
}

#[test]
fn launch_does_not_pass_a_module_that_printed_too_many_errors() {
    let bench = Bench::new("ending");
    let header = "// global: 1\n// arg: buffer int 1 zero\n";
    bench.write("k.cl", format!("{header}{}kernel void k(global int *a) {{ *a = noisy(*a); }}", noisy_function()));
    bench.write("k.spv", Producer::TranslatorO0.compile(&bench.path("k.cl"), &[]).bytes());
    bench.write("known", "*:k\n");
    bench.spirv_san("k.spv -o checked.spv --on-error print").run().success();
    let finished = bench
        .spirv_san("launch checked.spv --case k.cl --sanitize none --suppressions known")
        .run()
        .exits_with(OWN_FAILURE);
    assert_has(finished.stderr, "exit status 125, because records were dropped");
}
