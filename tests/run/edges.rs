//! The layer at the edges of the OpenCL specification: refused calls, limits, old drivers and lifetimes.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::bench::{Bench, FOUND, OWN_FAILURE, assert_has};
use crate::support::{Producer, Run, Runtime};

#[test]
fn errors_are_the_drivers_own_and_a_refused_free_frees_nothing() {
    let bench = Bench::new("edges");
    let plain = bench.plain("errors").run().success().stdout;
    assert_eq!(plain, "cancelled: -77\nbad wait list: -57\nnot USM: -30\nno queue: -36\n");
    assert_eq!(bench.finds("errors", &[]).stdout, plain);
}

#[test]
fn a_kernel_without_room_for_a_hidden_argument_is_named() {
    let bench = Bench::new("edges");
    bench.checked("--allow-unchecked", "large").run().success();
    assert_eq!(bench.report()["checked"], json!(["roomy"]));
    assert_has(&bench.report()["unchecked"], r#""kernel":"full","reason":"its arguments leave no room"#);
    assert_has(&bench.report()["warnings"], "`full` shared no program-scope variables");
}

#[test]
fn a_pointer_without_bounds_is_named() {
    let bench = Bench::new("edges");
    bench.finds("system", &[]);
    assert_has(&bench.report()["warnings"], "argument 0 (`out`) of `add` pointed to no known allocation");
}

#[test]
fn a_launch_without_items_has_checked_nothing() {
    let bench = Bench::new("edges");
    bench.checked("", "empty").run().exits_with(OWN_FAILURE);
    assert_eq!(bench.report()["checked"], json!([]));
}

#[test]
fn the_loader_may_be_closed_and_opened_again() {
    assert_eq!(Bench::new("reopen").checked("--allow-unchecked", "").run().success().stdout, "0\n0\n");
}

#[test]
fn a_second_loader_that_only_gets_handles_has_the_layer_too() {
    let bench = Bench::new("two_loaders");
    std::fs::copy(Runtime::Intel.loader(), bench.path("libOpenCL-copy.so")).unwrap();
    bench.finds("./libOpenCL-copy.so", &["add-overflow line 3 x15"]);
    bench.checked("", "./libOpenCL-copy.so late").run().exits_with(OWN_FAILURE);
    assert_has(&bench.report()["unchecked"], "out of the layer's sight");
    assert!(!bench.report()["warnings"].to_string().contains("takes no layers"));
}

#[test]
fn a_second_loader_without_layers_is_named_and_its_waits_accuse_nobody() {
    let bench = Bench::new("two_loaders");
    bench.build_library("old_loader");
    std::fs::rename(bench.path("old_loader.so"), bench.path("libOpenCL-old.so")).unwrap();
    bench.checked("--allow-unchecked", "./libOpenCL-old.so waits").run().success();
    assert_has(&bench.report()["warnings"], "takes no layers, so any calls through it were not checked");
}

#[test]
fn a_driver_from_before_opencl_2_1_is_checked_through_its_extension() {
    let bench = Bench::new("arrive");
    bench.build_library("old_driver");
    let add = "kernel void add(global int *out, int bias) { *out = bias + 1; }";
    bench.write("add.spv", Producer::TranslatorO0.compile_text(add, &[]).bytes());

    let layers = format!("./old_driver.so:{}", bench.spirv_san("layer kept").run().success().stdout.trim());
    let finished = bench.plain("module-khr add.spv").env("OPENCL_LAYERS", &layers).run();
    assert_has(finished.exits_with(FOUND).stderr, "error[add-overflow]");
    assert_eq!(bench.plain("module add.spv").env("OPENCL_LAYERS", &layers).run().status.code(), None);
}
