//! Suppressions as people write them.

use crate::bench::{Bench, FOUND, assert_has};
use crate::support::Run;

fn bench_with_an_overflow() -> Bench {
    let bench = Bench::new("arrive");
    bench.write("k#1.cl", "// global: 1\n// arg: buffer int 1 1\nkernel void k(global int *a) { *a += INT_MAX; }");
    bench
}

#[test]
fn comments_line_ends_and_letter_case_do_not_matter() {
    let bench = bench_with_an_overflow();
    for (list, status) in [
        ("# known\rshift:k\rADD-Overflow:k  # until the next release\r", 0),
        ("Integer:^k$\t# clang's group", 0),
        ("undefined:k#1.cl", 0),
        ("undefined:k#2.cl", FOUND),
        ("undefined:k#1.cl:3", 0),
        ("undefined:k#1.cl:30", FOUND),
        ("shift:k # add-overflow:k", FOUND),
    ] {
        bench.write("known", list);
        let finished = bench.spirv_san("launch k#1.cl --suppressions known").run().exits_with(status);
        assert!(!finished.stderr.contains("warning"), "{}", finished.stderr);
    }
}

#[test]
fn a_rule_that_matched_nothing_gets_a_notice() {
    let bench = bench_with_an_overflow();
    bench.write("known", "add-overflow:k\nshift:k\n*:^k$\nvptr:host.cpp\n");
    let expected = "note: unused suppression: known:2: `shift:k` matched nothing
spirv-san: 0 findings in 1 checked kernel; 1 suppressed\n";
    assert_eq!(bench.spirv_san("launch k#1.cl --suppressions known").run().success().stderr, expected);
}

#[test]
fn an_unknown_name_gets_a_warning_unless_it_is_another_sanitizers() {
    let bench = bench_with_an_overflow();
    bench.write("known", "vptr:a\nleak:b\nad-overflow:k\nimplicit-integer-sign-change:c\nnonnull-arg:d");
    let said = bench.spirv_san("launch k#1.cl --suppressions known").run().exits_with(FOUND).stderr;
    assert_has(&said, "warning: known:3: no kind, check or group is called `ad-overflow`");
    assert_has(&said, "did you mean `add-overflow`?");
    assert_eq!(said.matches("warning: known:").count(), 1, "{said}");
}
