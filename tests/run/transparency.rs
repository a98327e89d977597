//! The program notices nothing, and no finding is lost however it behaves.

use pretty_assertions::assert_eq;

use crate::bench::{Bench, assert_has};
use crate::support::Run;

#[test]
fn a_correct_program_sees_what_it_sees_without_the_layer() {
    for bench in Bench::on_each_runtime("observe") {
        let plain = bench.plain("").run().success().stdout;
        assert_has(&plain, "call 2, 1\n");
        assert_eq!(bench.finds("", &[]).stdout, plain);
        assert_eq!(bench.report()["checked"], serde_json::json!(["add", "count", "speak"]));
    }
}

#[test]
fn findings_survive_an_abrupt_end() {
    for bench in Bench::on_each_runtime("ending") {
        for how in ["killed", "poll", "profile", "callback", "marker", "cancelled"] {
            bench.finds(how, &["add-overflow line 3 x15"]);
        }
    }
}

#[test]
fn a_forked_child_and_its_parent_each_count_their_own() {
    let bench = Bench::new("family");
    bench.finds("fork", &["add-overflow line 3 x75"]);
    assert_eq!(bench.report()["findings"][0]["also"][0]["count"], 45);
}

#[test]
fn source_is_compiled_for_a_program_that_ignores_its_children() {
    Bench::new("family").finds("childless", &["add-overflow line 3 x15"]);
}

#[test]
fn eight_threads_lose_no_finding() {
    Bench::new("threads").finds("1250", &["add-overflow line 3 x10000"]);
}
