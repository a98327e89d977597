//! `uninit` knows of every way in which memory gets written.

use pretty_assertions::assert_eq;

use crate::bench::{Bench, FOUND, assert_has};
use crate::support::{Run, Runtime};

/// The ways after which the other half is known to be unwritten.
const EXACT: [&str; 18] = [
    "write",
    "refused",
    "write-rect",
    "fill",
    "copy",
    "copy-rect",
    "map",
    "from-image",
    "parent",
    "child",
    "kernel",
    "svm-copy",
    "svm-fill",
    "svm-map",
    "svm-read",
    "usm-copy",
    "usm-fill",
    "usm-set",
];
/// The ways after which all counts as written.
const WHOLE: &str = "copy-host use-host as-image native unchecked svm-fine svm-buffer usm-host usm-shared";

#[test]
fn what_was_written_may_be_used() {
    for bench in Bench::on_each_runtime("writes") {
        bench.plain("").run().success();
        let ways = format!("8 {} {WHOLE} late late-behind-marker", EXACT.join(" "));
        bench.checked("--sanitize uninit --allow-unchecked", &ways).run().success();
    }
}

#[test]
fn the_next_int_may_not() {
    for bench in Bench::on_each_runtime("writes") {
        bench.checked("--sanitize uninit", &format!("9 {}", EXACT.join(" "))).run().exits_with(FOUND);
        assert_eq!(bench.findings(), [format!("uninitialized-read line 2 x{}", EXACT.len())]);
    }
}

#[test]
fn a_kernel_that_is_left_out_may_write_anything() {
    Bench::new("writes").checked("--sanitize uninit --kernel use", "8 kernel").run().success();
}

#[test]
fn so_may_a_command_that_the_layer_does_not_know() {
    let bench = Bench::on(Runtime::Pocl, "writes");
    bench.checked("--sanitize uninit", "8 svm-rect").run().success();
    assert_has(&bench.report()["warnings"], "the program asked for `clEnqueueSVMMemcpyRectPOCL`");
}
