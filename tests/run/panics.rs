//! A bug of ours changes nothing for the program, and never gives a green run. Only a debug build can be made to panic.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::bench::{Bench, OWN_FAILURE, assert_has};
use crate::support::Run;

const PANIC: &str = "SPIRV_SAN_PANIC";

#[test]
fn a_panic_of_the_rewriter_fails_the_run_although_other_checks_remain() {
    let bench = Bench::new("ending");
    let finished = bench.checked("--sanitize undefined,race", "clean 0").env(PANIC, "in shadows").run();
    assert_has(finished.exits_with(OWN_FAILURE).stderr, "kernel `add` ran without `race`: spirv-san failed");
    assert_eq!(bench.report()["checked"], json!(["add"]));
    assert_eq!(bench.report()["incomplete"], json!(["unchecked-kernel"]));
}
