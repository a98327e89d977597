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

#[test]
fn after_a_panic_in_a_hook_or_a_callback_the_plain_call_happens_once_and_the_run_fails() {
    let bench = Bench::new("counter");
    let expected = "sum: 1\nsum: 2\ncallbacks: 2\n";
    assert_eq!(bench.finds("", &[]).stdout, expected);
    let calls = [
        "clEnqueueNDRangeKernel",
        "clSetKernelArg",
        "clBuildProgram",
        "clSetEventCallback",
        "clSVMFree",
        "clMemBlockingFreeINTEL",
        "a callback of the program's",
    ];
    let around_calls = calls.into_iter().flat_map(|call| [("before", call), ("after", call)]);
    let in_our_own = ["an event's callback", "the report of a launch", "the exit handler"].map(|own| ("before", own));
    for (moment, place) in around_calls.chain(in_our_own) {
        let finished = bench.checked("", "").env(PANIC, format!("{moment} {place}")).run().exits_with(OWN_FAILURE);
        assert_eq!(finished.stdout, expected, "{moment} {place}");
        assert_has(finished.stderr, &format!("spirv-san failed in {place}"));
        assert_has(&bench.report()["incomplete"], "unchecked-kernel");
    }
}
