//! The three forms of the report, and the source that it points to.

use std::fs;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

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
    assert_eq!(log["runs"][0]["tool"]["driver"]["rules"][0]["id"], "add-overflow");
    let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["artifactLocation"]["uri"], "a%20b.cl");
    assert_eq!(place["region"], json!({ "startLine": 4, "startColumn": 28, "endLine": 4, "endColumn": 29 }));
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

#[test]
fn a_string_with_a_finding_is_kept_in_a_private_file_with_its_options() {
    let bench = Bench::new("kernels");
    let source = "kernel void fill(global int *out, global int *b, local int *c, int d)\n{\n    out[get_global_id(0) + STEP] = 1;\n}\n";
    bench.write("k.cl", source);
    bench.checked("", "k.cl -DSTEP=0 1").run().success();
    assert!(!bench.path("spirv-san-cache/sources").exists());

    let script = "./host k.cl -DSTEP=1000000 1; ./host k.cl -DSTEP=2000000 1";
    bench.spirv_san("run --format json --report report.json -- sh -c").arg(script).run().exits_with(FOUND);
    assert_eq!(bench.findings(), ["buffer-overflow line 3 x32"]);
    let found = &bench.report()["findings"][0];
    for build in [found, &found["also"][0]] {
        let [path, options] = [&build["location"]["file"], &build["build_options"]].map(|it| it.as_str().unwrap());
        assert_eq!(fs::read_to_string(path).unwrap(), format!("{source}\n\n// Build options: {options}\n"));
        let modes = Path::new(path).ancestors().take(2).map(|it| it.metadata().unwrap().permissions().mode() & 0o777);
        assert_eq!(modes.collect::<Vec<_>>(), [0o600, 0o700]);
    }
    assert_ne!(found["build_options"], found["also"][0]["build_options"]);

    bench.write("k.cl", format!("#line 2 \"absent.cl\"\n{source}"));
    let mut without_cache = bench.spirv_san("run -- ./host k.cl -DSTEP=1000000 1");
    without_cache.env("SPIRV_SAN_CACHE", "k.cl/cache").env("TMPDIR", bench.path(""));
    let said = without_cache.run().exits_with(FOUND).stderr;
    assert_has(&said, "note: built with `-DSTEP=1000000`");
    let kept = said.split("source is kept in ").nth(1).unwrap().lines().next().unwrap();
    assert_has(fs::read_to_string(kept).unwrap(), source);
}

#[test]
fn old_source_goes_for_lack_of_room_but_not_while_a_process_that_kept_some_runs() {
    let bench = Bench::new("kernels");
    bench.write("k.cl", "kernel void fill(global int *out, global int *b, local int *c, int d) { out[STEP] = 1; }");
    let keep = |step: u32| {
        let mut command = bench.checked("", &format!("k.cl -DSTEP={step} 1"));
        command.env("SPIRV_SAN_CACHE_SIZE", "0").run().exits_with(FOUND);
        Path::new(bench.report()["findings"][0]["location"]["file"].as_str().unwrap()).to_owned()
    };
    let old = keep(1_000_000);
    fs::File::open(old.parent().unwrap()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

    // This test stands in for the running process.
    let lock = fs::File::open(bench.path("spirv-san-cache/sources/lock")).unwrap();
    // SAFETY: zeros stand for the whole file, and the command takes such an argument.
    unsafe {
        let shared = libc::flock { l_type: libc::F_RDLCK as _, ..std::mem::zeroed() };
        assert_eq!(libc::fcntl(lock.as_raw_fd(), libc::F_SETLK, &shared), 0);
    }
    let recent = keep(2_000_000);
    assert!(old.exists());

    drop(lock);
    let latest = keep(3_000_000);
    assert_eq!([old, recent, latest].map(|file| file.exists()), [false, true, true]);
}

#[test]
fn one_missing_barrier_is_one_finding() {
    let bench = Bench::new("ending");
    let header = "// global: 8\n// local: 8\n// arg: buffer int 8 iota\n";
    let body =
        "local int t[8]; int i = get_local_id(0);\nt[i] = i;\nint x = t[i ^ 1];\nint y = t[i ^ 2];\na[i] = x + y;";
    bench.write("k.cl", format!("{header}kernel void k(global int *a) {{ {body} }}"));
    let said = bench.spirv_san("launch k.cl --sanitize thread").run().exits_with(FOUND).stderr;
    assert_has(&said, "1 finding in");
    assert_has(&said, "note: also at ");
}
