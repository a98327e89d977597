//! The files that a run writes and the folders that it makes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use pretty_assertions::assert_eq;

use crate::bench::{Bench, HOST, OWN_FAILURE, assert_has};
use crate::support::Run;

#[test]
fn a_report_to_an_inherited_file_keeps_what_else_is_in_it() {
    let bench = Bench::new("ending");
    let runs = [
        "$TOOL run --report /dev/stdout -- ./host twice",
        "$TOOL run --report - -- ./host twice",
        "$TOOL run --report log -- ./host twice",
        "$TOOL run --report /proc/self/fd/2 -- ./host twice 2>&1",
        "UBSAN_OPTIONS=log_path=stdout OPENCL_LAYERS=$($TOOL layer kept) ./host twice",
    ];
    bench.shell(&format!("{{ echo before; {}; echo after; }} >log", runs.join("; "))).run().success();
    let log = bench.read("log");
    assert!(log.starts_with("before\n") && log.ends_with("after\n"), "{log}");
    assert_eq!(log.matches("first: 1\n").count(), runs.len(), "{log}");
    assert_eq!(log.matches("error[add-overflow]: 1 + 2147483647").count(), runs.len(), "{log}");
}

#[test]
fn nobody_else_can_write_to_the_layers_folder() {
    let bench = Bench::new("ending");
    let script = "umask 0; $TOOL run --allow-unchecked -- sh -c 'stat -c %a \"${OPENCL_LAYERS%/*}\"'
        $TOOL layer new >/dev/null; mkdir empty; $TOOL layer empty >/dev/null; stat -c %a new empty";
    assert_eq!(bench.shell(script).run().success().stdout, "700\n755\n755\n");

    fs::create_dir_all(bench.path("common/theirs")).unwrap();
    fs::set_permissions(bench.path("common"), Permissions::from_mode(0o777)).unwrap();
    assert_has(bench.spirv_san("layer common").run().exits_with(1).stderr, "other users can write to common");
}

/// Mounting takes privileges, so a preloaded library gives the system's answer.
#[test]
fn a_noexec_tmpdir_is_named_before_the_program_starts() {
    let bench = Bench::new("ending");
    bench.build_library("noexec");
    let run = |arguments: &str| bench.spirv_san(arguments).env("LD_PRELOAD", bench.path("noexec.so")).run();
    let finished = run(&format!("run -- {HOST} clean 0")).exits_with(OWN_FAILURE);
    assert_eq!(finished.stdout, "");
    assert_has(finished.stderr, "is mounted noexec, so no program can load the layer from it; set TMPDIR");
    assert_has(run("doctor").stdout, "is mounted noexec");
    assert_has(run("layer kept").exits_with(1).stderr, "kept is mounted noexec");
}
