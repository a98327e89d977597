//! A finding says who launched its kernel, and through which calls the kernel came to the fault.

use pretty_assertions::assert_eq;
use regex::Regex;
use serde_json::{Value, json};

use crate::bench::{Bench, FOUND, HOST, assert_has};
use crate::support::Run;

/// The two fields of each place or frame in a list.
fn fields(list: &Value, [one, other]: [&str; 2]) -> Value {
    list.as_array().unwrap().iter().map(|item| json!([item[one], item[other]])).collect()
}

#[test]
fn a_finding_names_its_process_its_test_and_the_hosts_calls() {
    let bench = Bench::new("callers");
    for symbolizer in ["addr2line", ""] {
        let mut run = bench.checked("", "--size 3 --token hunter2");
        run.env("SPIRV_SAN_SYMBOLIZER", symbolizer).run().exits_with(FOUND);
        let launcher = &bench.report()["findings"][0]["launcher"];
        assert_eq!(launcher["command"], json!([HOST, "--size", "3", "--token", "***"]));
        assert_eq!(launcher["test"], "test_add.py::test_large");
        assert_eq!(launcher["stack"][0]["module"], json!(bench.path("host").canonicalize().unwrap()));
        let frames = fields(&launcher["stack"], ["function", "line"]);
        if symbolizer.is_empty() {
            assert_eq!(frames[0], json!([null, null]));
        } else {
            assert_eq!(frames.as_array().unwrap()[2..], [json!(["second", 13]), json!(["main", 23])]);
        }
    }
}

#[test]
fn a_finding_that_outlives_its_process_has_its_launcher() {
    let bench = Bench::new("fates");
    let mut run = bench.spirv_san("run -- sh -c");
    run.arg(format!("echo $$; exec {HOST} hang 2147483647")).env("PYTEST_CURRENT_TEST", "test_a.py::test_b (setup)");
    let finished = run.run().exits_with(FOUND);
    assert_has(&finished.stderr, "launched in test `test_a.py::test_b (setup)`");
    assert_has(&finished.stderr, &format!("launched by process {}: {HOST} hang 2147483647", finished.stdout.trim()));
    let frames = Regex::new(r"#0 0x[0-9a-f]+ in launch \S+/fates\.c:\d+\n +#1 0x[0-9a-f]+ in main ").unwrap();
    assert!(frames.is_match(&finished.stderr), "{}", finished.stderr);
}

#[test]
fn a_fault_in_a_helper_has_the_calls_that_are_certain() {
    let bench = Bench::new("callers");
    bench.write(
        "calls.cl",
        "int next(int x) { return x + 1; }
        int outer(int x) { return next(x); }
        kernel void once(global int *a) { a[0] = outer(a[0]); }
        kernel void twice(global int *a) { a[0] = outer(a[0]);
            a[1] = outer(a[1]); }",
    );
    let launch = |options: &str| {
        let mut launch = bench.spirv_san(&format!("launch calls.cl --global 1 {options} --arg"));
        launch.arg("buffer int 2 2147483647,0").run().exits_with(FOUND).stderr
    };
    launch("--kernel once --format json --report report.json");
    let found = &bench.report()["findings"][0];
    assert_eq!(fields(&found["calls"], ["function", "line"]), json!([["outer", 2], ["once", 3]]));
    assert_eq!([&found["possible_calls"], &found["launcher"]], [&json!([]), &Value::Null]);
    let text = launch("--kernel twice");
    assert_has(&text, "called from `outer` at calls.cl:2:35");
    assert_has(&text, "called from one of 2 places: in `twice` at calls.cl:4:51; in `twice` at calls.cl:5:20");
}
