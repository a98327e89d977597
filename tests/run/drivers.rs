//! A checked kernel keeps to what its driver allows, and gets all the checks that its device can run.

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::bench::{Bench, FOUND, OWN_FAILURE, assert_has};
use crate::support::{Module, Run};

#[test]
fn a_launch_from_a_callback_is_checked_and_calls_nothing_there_that_it_must_not() {
    let bench = Bench::new("callbacks");
    let with_shadows = [("complete", "--sanitize undefined,uninit")];
    let others = ["early", "running", "build", "native", "release"].map(|how| (how, ""));
    for (how, options) in with_shadows.into_iter().chain(others) {
        let finished = bench.mocked("strict", options, how).run().exits_with(FOUND);
        assert_eq!(finished.stdout, "first: 2147483647\n", "{how}");
        assert_eq!(bench.findings(), ["add-overflow line 3 x15"], "{how}");
        assert_eq!(bench.report()["warnings"], json!([]), "{how}");
        std::fs::remove_dir_all(bench.path("spirv-san-cache")).unwrap();
    }
}

#[test]
fn a_callback_gets_its_build_from_each_driver() {
    for bench in Bench::on_each_runtime("callbacks") {
        for how in ["complete", "build", "native"] {
            bench.finds(how, &["add-overflow line 3 x15"]);
            std::fs::remove_dir_all(bench.path("spirv-san-cache")).unwrap();
        }
        bench.finds("nested", &["add-overflow line 3 x30"]);
    }
}

#[test]
fn a_twin_that_the_driver_refuses_is_asked_for_once_in_each_build() {
    let finished = Bench::new("ending").mocked("one-kernel", "", "twice").run().exits_with(OWN_FAILURE);
    assert_eq!(finished.stdout, "first: 1\nrefused\nrefused\nfirst: 2147483647\nfirst: 2147483647\n");
}

#[test]
fn a_kernel_keeps_the_subgroup_size_that_it_has_without_checks() {
    for bench in Bench::on_each_runtime("devices") {
        assert_eq!(bench.finds("subgroups", &[]).stdout, bench.plain("subgroups").run().success().stdout);
    }
    // No CPU driver changes its mind, so the mock claims another size for the plain kernel.
    let bench = Bench::new("devices");
    assert_eq!(bench.mocked("narrow", "", "subgroups").run().success().stdout, "seen: 4\n");
    let mut variant = bench.mocked("narrow", "", "subgroups");
    assert_eq!(variant.env("SPIRV_SAN_VARIANTS", "eager").run().success().stdout, "seen: 4\n");

    let kernel =
        "kernel void k(void) { if (get_global_id(0) == 0) printf(\"%u lanes\\n\", get_max_sub_group_size()); }";
    bench.write("k.cl", format!("// global: 16\n// local: 16\n// std: CL3.0\n{kernel}"));
    let launched = bench.spirv_san("launch k.cl").env("OPENCL_LAYERS", "./mock.so").env("MOCK", "narrow").run();
    assert_eq!(launched.success().stdout, "4 lanes\n");
}

#[test]
fn each_device_has_its_own_variables() {
    assert_eq!(Bench::new("devices").finds("variables", &[]).stdout, "seen: 20\nseen: 21\n");
}

#[test]
fn a_device_without_64_bit_atomics_gets_the_other_checks() {
    let bench = Bench::new("ending");
    for (mock, reason) in [("no-atomics", "cl_khr_int64_base_atomics"), ("refuses-atomics", "CL_INVALID_VALUE")] {
        bench.mocked(mock, "--sanitize undefined,race,uninit --no-proofs", "twice").run().exits_with(FOUND);
        assert_eq!(bench.findings(), ["add-overflow line 3 x30"]);
        assert_has(&bench.report()["warnings"], "kernel `add` ran without `race`: ");
        assert_has(&bench.report()["warnings"], reason);
    }
    bench.mocked("no-atomics", "--sanitize race", "twice").run().exits_with(OWN_FAILURE);
    assert_has(&bench.report()["unchecked"], "cl_khr_int64_base_atomics");
}

#[test]
fn a_kernel_without_room_for_shadows_gets_the_other_checks() {
    let bench = Bench::new("edges");
    bench.checked("--sanitize all --allow-unchecked", "large").run().success();
    assert_eq!(bench.report()["checked"], json!(["roomy"]));
    assert_has(&bench.report()["warnings"], "the arguments of `roomy` leave no room");
}

#[test]
fn a_kernel_that_another_calls_gets_the_other_checks() {
    let module = Module::assemble(
        r#"
        OpCapability Addresses
        OpCapability Kernel
        OpCapability Int64
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %inner "inner"
        OpEntryPoint Kernel %outer "outer"
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %one = OpConstant %uint 1
        %pointer = OpTypePointer CrossWorkgroup %uint
        %kernel = OpTypeFunction %void %pointer
        %inner = OpFunction %void None %kernel
        %data = OpFunctionParameter %pointer
        %inner_start = OpLabel
        %divisor = OpLoad %uint %data
        %quotient = OpUDiv %uint %one %divisor
        OpStore %data %quotient
        OpReturn
        OpFunctionEnd
        %outer = OpFunction %void None %kernel
        %passed = OpFunctionParameter %pointer
        %outer_start = OpLabel
        %nothing = OpFunctionCall %void %inner %passed
        OpReturn
        OpFunctionEnd"#,
    );
    let bench = Bench::new("ending");
    bench.write("k.spv", module.bytes());
    let mut launch = bench.spirv_san("launch k.spv --kernel inner --global 1 --sanitize all --arg");
    let stderr = launch.arg("buffer int 1 zero").run().exits_with(FOUND).stderr;
    assert_has(&stderr, "error[divrem-overflow]");
    assert_has(&stderr, "another kernel calls `inner`");
}
