//! The three forms of the report.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::bench::{Bench, FOUND, assert_has};
use crate::support::{Producer, Run};

const CASE: &str = "\
// global: 4
// local: 2
// arg: buffer int 4 2147483647,0,0,0
int next(int x) { return x + 1; }
kernel void step(global int *a) { a[get_global_id(0)] = next(a[get_global_id(0)]); }
";

fn launch(arguments: &str, colour: &str) -> String {
    let bench = Bench::new("ending");
    bench.write("a b.cl", CASE);
    bench
        .spirv_san(arguments)
        .arg("a b.cl")
        .env("CLICOLOR_FORCE", colour)
        .env_remove("NO_COLOR")
        .run()
        .exits_with(FOUND)
        .stderr
}

#[test]
fn text_has_the_values_the_line_and_the_work_item() {
    let text = launch("launch", "");
    let site = text.split(" by ").nth(1).unwrap().split(' ').next().unwrap();
    let expected = format!(
        "\
error[add-overflow]: 2147483647 + 1 does not fit in 32 bits
 --> a b.cl:4:28
  |
4 | int next(int x) {{ return x + 1; }}
  |                            ^
  |
  = note: in `next` at a b.cl:4:28
  = note: called from `step` at a b.cl:5:57
  = note: in kernel `step`, launch 1, global id [0,0,0]
  = note: ubsan: add-overflow by {site} at gid=[0,0,0] lid=[0,0,0]

spirv-san: 1 finding in 1 checked kernel
"
    );
    assert_eq!(text, expected);
    assert_has(launch("launch", "1"), "\u{1b}[");
}

#[test]
fn sarif_has_the_rule_and_an_escaped_location() {
    let log: Value = serde_json::from_str(&launch("launch --format sarif", "")).unwrap();
    assert_eq!(log["version"], "2.1.0");
    assert_eq!(log["runs"][0]["tool"]["driver"]["rules"], json!([{ "id": "add-overflow" }]));
    let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "a%20b.cl");
    assert_eq!(place["region"], json!({ "startLine": 4, "startColumn": 28 }));
}

#[test]
fn inlined_code_has_its_chain_of_calls() {
    let bench = Bench::new("ending");
    bench.write("step.cl", CASE);
    bench.write("step.spv", Producer::TranslatorO2.compile(&bench.path("step.cl"), &["-gline-tables-only"]).bytes());
    bench.spirv_san("launch step.spv --case step.cl --format json --report report.json").run().exits_with(FOUND);
    let chain = &bench.report()["findings"][0]["inlining"];
    let frames: Vec<_> =
        chain.as_array().unwrap().iter().map(|frame| json!([frame["function"], frame["line"]])).collect();
    assert_eq!(json!(frames.get(..2)), json!([["next", 4], ["step", 5]]));
}
