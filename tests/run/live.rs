//! What the user sees, and what the report file holds, while the program still runs.

use std::fs;
use std::os::unix::process::CommandExt;

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::bench::{Bench, FOUND, HOST, OWN_FAILURE, assert_has};
use crate::support::Run;

/// A script that waits, for a minute at most, until a file has the text.
fn until(text: &str, file: &str) -> String {
    format!("timeout 60 sh -c 'until grep -q {text} {file}; do sleep 0.02; done'")
}

#[test]
fn a_finding_is_shown_at_once_and_only_once() {
    let bench = Bench::new("ending");
    let script = format!("{HOST} twice; {} && {HOST} twice", until("add-overflow", "log"));
    for options in ["2>log", "--report - >log"] {
        bench
            .shell(&format!("$TOOL run {options} -- sh -c \"$SCRIPT\""))
            .env("SCRIPT", &script)
            .run()
            .exits_with(FOUND);
        let log = bench.read("log");
        assert_eq!(log.matches("add-overflow]").count(), 1, "{log}");
        assert!(
            log.ends_with("in `add` occurred 60 times in all\nspirv-san: 1 finding in 1 checked kernel\n"),
            "{log}"
        );
    }
}

#[test]
fn a_report_file_is_whole_all_along_and_stderr_gets_a_line_for_each_finding() {
    let bench = Bench::new("ending");
    let script =
        format!("cp report.json first.json; {HOST} twice; {}; cp report.json early.json", until("found", "log"));
    let run = "$TOOL run --format json --report report.json -- sh -c \"$SCRIPT\" 2>log";
    bench.shell(run).env("SCRIPT", script).run().exits_with(FOUND);
    assert_eq!(bench.report()["incomplete"], json!([]));
    let log = bench.read("log");
    assert!(log.starts_with("spirv-san: found add-overflow at ") && log.lines().count() == 2, "{log}");

    let first = bench.spirv_san("merge first.json --allow-unchecked").run().exits_with(OWN_FAILURE);
    assert_has(first.stderr, "exit status 125, because the run did not finish\n");
    assert_has(bench.spirv_san("merge early.json").run().exits_with(FOUND).stderr, "has not ended yet");
}

#[test]
fn sigkill_of_the_whole_group_leaves_what_a_hung_kernel_had_found() {
    let bench = Bench::new("fates");
    fs::create_dir(bench.path("tmp")).unwrap();
    let mut run = bench.checked("", "hang-group 2147483647");
    // The pipes end when the last of our processes has.
    let ended = run.env("TMPDIR", bench.path("tmp")).process_group(0).output().unwrap();
    assert_eq!(ended.status.code(), None);
    assert_eq!(bench.findings(), ["add-overflow line 3 x1"]);
    assert_eq!(bench.report()["incomplete"], json!(["unreported-launch", "unfinished-run"]));
    let names = fs::read_dir(bench.path("tmp")).unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().starts_with("spirv-san")).count(), 0);
}

#[test]
fn a_program_that_fails_on_being_cancelled_has_not_finished() {
    let bench = Bench::new("ending");
    let script = format!("trap 'exit 3' TERM; {HOST} clean 0; kill $PPID; while :; do sleep 0.02; done");
    bench.spirv_san("run --format json --report report.json -- sh -c").arg(script).run().exits_with(3);
    assert_eq!(bench.report()["incomplete"], json!(["unfinished-run"]));
    bench.spirv_san("merge report.json").run().exits_with(3);
}

#[test]
fn the_report_also_reaches_a_file_that_was_open_before() {
    let bench = Bench::new("ending");
    let script = format!(": >held; ln held report.json; $TOOL run --report report.json -- {HOST} twice");
    bench.shell(&script).run().exits_with(FOUND);
    assert_has(bench.read("held"), "error[add-overflow]");
    assert_eq!(bench.read("held"), bench.read("report.json"));
}

#[test]
fn only_a_terminal_gets_the_progress_of_a_slow_build() {
    let bench = Bench::new("ending");
    bench.build_mock();
    let host = format!("OPENCL_LAYERS=./mock.so:$OPENCL_LAYERS MOCK=slow-build {HOST} twice 2>/dev/null");
    bench.write("run.sh", format!("$TOOL run -- sh -c '{host}'"));
    assert!(!bench.shell("SPIRV_SAN_CACHE=other sh run.sh").run().exits_with(FOUND).stderr.contains("building"));
    let screen = bench.shell("script -qec 'sh run.sh' /dev/null").env("TERM", "xterm").run().exits_with(FOUND).stdout;
    assert_has(&screen, "spirv-san: building kernel `add` (");
    let (_, after_progress) = screen.rsplit_once("building kernel").unwrap();
    assert_has(after_progress.lines().next().unwrap(), "\u{1b}8\u{1b}[K");
}
