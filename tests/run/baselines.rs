//! Adoption in a project that has findings: baselines, and the merged reports of a job's ranks.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::bench::{Bench, FOUND, HOST, OWN_FAILURE, assert_has};
use crate::support::Run;

/// The report of the first release for `KERNEL`, from `run`.
const RELEASED: &str = include_str!("released-report.json");
const KERNEL: &str = "kernel void add(global int *out, int bias)\n{\n    out[get_global_id(0)] = bias + 1;\n}\n";

#[test]
fn a_known_finding_neither_shows_nor_stops_the_run_and_its_copy_does() {
    let bench = Bench::new("arrive");
    bench.write("released.json", RELEASED);
    bench.write("add.cl", KERNEL);
    bench.spirv_san(&format!("run --format json --report known.json -- {HOST} source add.cl")).run().exits_with(FOUND);
    let run = |options: &str| bench.spirv_san(&format!("run {options} -- {HOST} source add.cl")).run();

    bench.write("add.cl", format!("\n\n{}", KERNEL.replace("    ", "\t")));
    for options in ["--baseline known.json", "--baseline released.json --on-error abort"] {
        let finished = run(options).success();
        assert_eq!(finished.stderr, "spirv-san: 0 findings in 1 checked kernel; 1 known from the baseline, 0 gone\n");
        assert_has(finished.stdout, "first: ");
    }
    bench.write(
        "add.cl",
        KERNEL.replace("{\n", "{\n    out[0] = 0; out[get_global_id(0)] = bias + 1;\n    bias |= out[0] & 1;\n"),
    );
    assert_has(run("--baseline known.json").exits_with(FOUND).stderr, ".cl:3:");
    assert_has(run("--baseline released.json").exits_with(FOUND).stderr, "1 finding in");

    bench.write("add.cl", KERNEL.replace("}", "    out[99] = 0;\n}"));
    assert_has(run("--baseline known.json --on-error abort").exits_with(FOUND).stderr, "buffer-overflow");

    let known = bench.read("known.json");
    assert_has(run("--baseline known.json --report ./known.json").exits_with(OWN_FAILURE).stderr, "would replace");
    assert_eq!(bench.read("known.json"), known);
    assert_has(run("--baseline add.cl").exits_with(OWN_FAILURE).stderr, "add.cl: this is no JSON report");
}

#[test]
fn known_findings_take_no_room_from_new_ones() {
    let bench = Bench::new("ending");
    let case = |terms: std::ops::Range<u32>, last: &str| {
        let terms: String = terms.map(|term| format!("    sum ^= {term} / a[0];\n")).collect();
        let header = "// global: 1\n// arg: buffer int 2 zero\n";
        bench.write("k.cl", format!("{header}kernel void k(global int *a) {{\nint sum = 0;\n{terms}{last} = sum; }}"));
    };
    for (part, terms) in [("first", 1..41), ("second", 41..81)] {
        case(terms, "a[1]");
        bench.spirv_san(&format!("launch k.cl --format json --report {part}.json")).run().exits_with(FOUND);
    }
    bench.spirv_san("merge first.json second.json --format json --report known.json").run().exits_with(FOUND);
    case(2..81, "a[a[0] + 2]");
    let launch = "launch k.cl --baseline known.json --format json --report report.json";
    assert_has(bench.spirv_san(launch).run().exits_with(FOUND).stderr, "79 known from the baseline, 1 gone");
    assert_eq!(bench.findings(), ["buffer-overflow line 84 x1"]);
    assert_eq!(bench.report()["incomplete"], json!([]));
}

#[test]
fn each_rank_of_mpirun_writes_a_report_and_merge_judges_them_all() {
    let bench = Bench::new("ending");
    // Rank 0 launches nothing.
    let job = |arguments: &str| {
        let run = "$TOOL run --allow-unchecked --error-exitcode 0 --format json --report rank-%q{PMI_RANK}.json";
        let rank = format!("[ $PMI_RANK = 0 ] || {HOST} {arguments}");
        bench.shell(&format!("mpirun -n 3 {run} -- sh -c '{rank}'")).run().success();
    };
    let merge = |options: &str| bench.spirv_san(&format!("merge rank-0.json rank-1.json rank-2.json {options}")).run();
    job("clean 0");
    assert_eq!(merge("").success().stderr, "spirv-san: 0 findings in 1 checked kernel\n");
    bench.spirv_san("merge rank-0.json").run().exits_with(OWN_FAILURE);

    job("twice");
    merge("--format json --report report.json").exits_with(FOUND);
    assert_eq!(bench.findings(), ["add-overflow line 3 x60"]);
    assert_has(merge("--format sarif --error-exitcode 3").exits_with(3).stderr, "\"occurrenceCount\": 60");
    merge("--baseline report.json").success();
    assert_has(merge("--report rank-1.json").exits_with(OWN_FAILURE).stderr, "would replace");
    assert_has(merge("rank-3.json").exits_with(OWN_FAILURE).stderr, "rank-3.json: No such file");
}
