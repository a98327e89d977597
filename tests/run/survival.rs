//! What a kernel has found outlives a crash, a hang and a signal.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::bench::{Bench, FOUND, HOST, OWN_FAILURE, assert_has};
use crate::support::{Producer, Run, Runtime, files_under, tools_folder};

const OVERFLOWS: &str = "2147483647";
const NAMED: &str = "launch 1 of kernel `doomed` was still running";

const HEADER: &str = "// global: 1\n// arg: buffer int 2 2147483647,1\n";
const CRASHING: &str = "kernel void doomed(volatile global int *a)
{ a[0] += 1; *(volatile global int *)(size_t)(a[1] * 4096u) = 0; }";
const HANGING: &str = "kernel void doomed(volatile global int *a) { a[0] += 1; while (a[1]) {} }";

#[test]
fn findings_survive_a_crash_or_a_hang_later_in_their_kernel() {
    for bench in Bench::on_each_runtime("fates") {
        for how in ["crash", "hang"] {
            bench.finds(&format!("{how} {OVERFLOWS}"), &["add-overflow line 3 x1"]);
            assert_eq!(bench.report()["findings"][0]["message"], "2147483647 + 1 does not fit in 32 bits");
            assert_has(&bench.report()["warnings"], NAMED);
        }
    }
}

#[test]
fn a_crash_that_a_wrapper_hides_does_not_pass() {
    let bench = Bench::new("fates");
    let finished = bench.spirv_san("run -- sh -c").arg(format!("{HOST} crash; true")).run().exits_with(OWN_FAILURE);
    assert_has(&finished.stderr, NAMED);
    assert_has(&finished.stderr, "exit status 125, because a launch never reported");
}

#[test]
fn a_kernel_without_sites_is_named_too() {
    let bench = Bench::new("fates");
    bench.checked("", "queued-quiet-killed").run().exits_with(128 + 9);
    assert_has(&bench.report()["warnings"], "kernel `quiet` may still have been running");
}

#[test]
fn a_device_without_shared_memory_reports_and_names_a_kernel_that_cannot() {
    let bench = Bench::new("fates");
    bench.mocked("no-svm", "", &format!("return {OVERFLOWS}")).run().exits_with(FOUND);
    assert_eq!(bench.findings(), ["add-overflow line 3 x1"]);
    bench.mocked("no-svm", "", &format!("hang {OVERFLOWS}")).run().exits_with(128 + 9);
    assert_has(&bench.report()["warnings"], NAMED);
}

#[test]
fn the_layer_on_its_own_reports_a_crash_and_leaves_nothing_behind() {
    let bench = Bench::new("fates");
    let library = bench.spirv_san("layer kept").run().success().stdout;
    fs::create_dir(bench.path("tmp")).unwrap();
    for (how, is_named) in [("crash", true), ("return", false)] {
        let mut alone = bench.plain(&format!("{how} {OVERFLOWS}"));
        // A pipe is read until the watcher has closed it too.
        let output = alone.env("OPENCL_LAYERS", library.trim()).env("TMPDIR", bench.path("tmp")).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(stderr.matches("error[add-overflow]").count(), 1, "{stderr}");
        assert_eq!(stderr.contains(NAMED), is_named, "{stderr}");
        assert_eq!(files_under(&bench.path("tmp"), &["json"]).len(), 0);
    }
}

#[test]
fn findings_survive_a_parent_that_ignores_its_children() {
    let bench = Bench::new("fates");
    bench.write("k.cl", format!("{HEADER}kernel void k(global int *a) {{ a[0] += 1; }}"));
    let tool = |arguments: &str| bench.shell(&format!("env --ignore-signal=CHLD \"$TOOL\" {arguments}")).run();
    tool(&format!("run -- {HOST} return {OVERFLOWS}")).exits_with(FOUND);
    tool("launch k.cl").exits_with(FOUND);
    let listed = tool("run --allow-unchecked -- env --list-signal-handling true").success();
    assert_has(listed.stderr, "CHLD");
}

#[test]
fn a_terminals_hangup_reaches_the_program_when_run_leads_the_session() {
    let script = format!("{HOST} \"$TOOL\" run -- sh -c 'sleep 1; echo; exec sleep 30'");
    Bench::new("hangup").shell(&script).run().exits_with(128 + 1);
}

#[test]
fn launch_reports_a_kernel_that_crashes() {
    let bench = Bench::new("fates");
    bench.write("k.cl", format!("{HEADER}{CRASHING}"));
    bench.spirv_san("launch k.cl --format json --report report.json").run().exits_with(FOUND);
    assert_eq!(bench.findings(), ["add-overflow line 4 x1"]);
    assert_has(&bench.report()["warnings"], NAMED);
}

#[test]
fn a_module_that_came_with_checks_keeps_what_it_has_printed() {
    let bench = Bench::on(Runtime::Pocl, "fates");
    bench.write("k.cl", format!("{HEADER}{CRASHING}"));
    let checked =
        Producer::TranslatorO0.compile(&bench.path("k.cl"), &[]).rewrite(&["--on-error=print", "--no-proofs"]);
    bench.write("k.spv", checked.without_original().bytes());
    for checks in ["none", "address"] {
        let launch = format!("launch k.spv --case k.cl --sanitize {checks} --format json --report report.json");
        bench.spirv_san(&launch).run().exits_with(FOUND);
        assert_eq!(bench.report()["findings"][0]["kind"], "add-overflow");
    }
}

#[test]
fn launch_reports_a_kernel_that_hangs() {
    let bench = Bench::new("fates");
    bench.write("k.cl", format!("{HEADER}{HANGING}"));
    cancel_after_overflow(&bench, bench.spirv_san("launch k.cl"));
    assert_eq!(bench.findings(), ["add-overflow line 3 x1"]);
}

#[test]
fn launch_reports_a_shader_that_hangs() {
    let bench = Bench::new("fates");
    // lavapipe cuts a loop off after 65,535 rounds, so it takes many groups to keep it busy for hours.
    let shader = "// global: 65535,65535
// arg: buffer int 2 2147483647,1
#version 450
layout(local_size_x = 1) in;
layout(binding = 0) buffer Data { volatile int a[]; };
void main() {
    if (gl_WorkGroupID == uvec3(0)) a[a[0]] = 1;
    if (gl_WorkGroupID != uvec3(0)) while (a[1] != 0) {}
}";
    bench.write("k.comp", shader);
    let vulkan = tools_folder().join("vulkan");
    let mut launch = bench.spirv_san("launch k.comp");
    launch.env("VK_DRIVER_FILES", &files_under(&vulkan.join("share/vulkan/icd.d"), &["json"])[0]);
    launch.env("LD_LIBRARY_PATH", vulkan.join("lib"));
    cancel_after_overflow(&bench, launch);
    assert_eq!(bench.findings(), ["buffer-overflow line 7 x1"]);
}

/// Sends `SIGTERM` once the device has recorded the operand of the overflow.
fn cancel_after_overflow(bench: &Bench, mut launch: Command) {
    fs::create_dir(bench.path("tmp")).unwrap();
    launch.args(["--format", "json", "--report", "report.json"]).env("TMPDIR", bench.path("tmp"));
    let mut child = launch.stderr(File::create(bench.path("stderr")).unwrap()).spawn().unwrap();
    let polls = 0..6_000;
    for _ in polls.take_while(|_| !has_recorded(&bench.path("tmp")) && child.try_wait().unwrap().is_none()) {
        std::thread::sleep(Duration::from_millis(10));
    }
    Command::new("sh").arg("-c").arg(format!("kill {}", child.id())).run();
    assert_eq!(child.wait().unwrap().code(), Some(FOUND), "{}", bench.read("stderr"));
    assert_eq!(bench.report()["incomplete"], json!(["unreported-launch", "unfinished-run"]));
}

fn has_recorded(path: &Path) -> bool {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flatten().any(|entry| has_recorded(&entry.path()));
    }
    let operand = u64::from(i32::MAX as u32).to_ne_bytes();
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("records-"))
        && fs::read(path).is_ok_and(|bytes| bytes.windows(operand.len()).any(|window| window == operand))
}
