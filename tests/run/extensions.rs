//! The built-ins of the extensions that a device announces, in the kernels of `spirv-fixtures/extensions/`.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::bench::{Bench, FOUND};
use crate::support::{Run, Runtime, fixture};

/// A bench with the fixture as `kernels.cl`.
fn bench_for(runtime: Runtime, name: &str) -> Bench {
    let bench = Bench::on(runtime, "kernels");
    let source = std::fs::read_to_string(fixture(&format!("extensions/{name}.cl"))).unwrap();
    bench.write("kernels.cl", source.replace("\"../threads/kernel.h\"", &format!("{:?}", fixture("threads/kernel.h"))));
    bench
}

#[test]
fn they_are_checked_and_give_the_plain_results() {
    const ARGUMENTS: &str = "kernels.cl -cl-std=CL3.0 4 _clean";
    for (runtime, name) in [(Runtime::Intel, "common"), (Runtime::Intel, "intel"), (Runtime::Pocl, "common")] {
        let bench = bench_for(runtime, name);
        assert_eq!(bench.finds(ARGUMENTS, &[]).stdout, bench.plain(ARGUMENTS).run().success().stdout, "{runtime}");
    }
}

#[test]
fn an_atomic_on_floats_is_an_access() {
    let bench = bench_for(Runtime::Intel, "common");
    bench.checked("--sanitize all", "kernels.cl -cl-std=CL3.0 4 float_atomic_").run().exits_with(FOUND);
    let report = bench.report();
    let findings = report["findings"].as_array().unwrap().iter();
    let found: Vec<_> = findings.map(|finding| json!([finding["kernel"], finding["kind"]])).collect();
    for expected in [["float_atomic_outside", "buffer-overflow"], ["float_atomic_against_a_read", "data-race"]] {
        assert!(found.contains(&json!(expected)), "{found:?}");
    }
}

#[test]
fn a_header_may_be_the_only_one_to_use_intels() {
    let bench = Bench::new("arrive");
    bench.write("first.h", "#define FIRST(x) intel_sub_group_shuffle(x, 0)");
    bench.write(
        "add.cl",
        "#include \"first.h\"\nkernel void add(global int *out, int a) { out[get_global_id(0)] = FIRST(a); }",
    );
    assert_eq!(bench.finds("source add.cl -I.", &[]).stdout, "first: 2147483647\n");
}
