//! A driver that takes no SPIR-V gets the checked module as OpenCL C.

use std::process::Command;

use pretty_assertions::assert_eq;
use serde_json::json;

use crate::bench::{Bench, FOUND, OWN_FAILURE, assert_has};
use crate::support::{Module, Producer, Run, Runtime};

const FORCED: &str = "--emit opencl-c";
/// The parameters that `hosts/kernels.c` gives each kernel.
const PARAMETERS: &str = "(global int *counted, global int *unwritten, local int *tile, int four)";

/// A bench with `kernels.cl`, in which `(...)` stands for the parameters.
fn bench_with(runtime: Runtime, source: &str) -> Bench {
    let bench = Bench::on(runtime, "kernels");
    bench.write("kernels.cl", source.replace("(...)", PARAMETERS));
    bench
}

/// Each finding of the last run as `KERNEL: KIND line LINE`, in alphabetical order.
fn faults(bench: &Bench) -> Vec<String> {
    let mut faults = Vec::new();
    for found in bench.report()["findings"].as_array().unwrap() {
        let [kernel, kind] = ["kernel", "kind"].map(|field| found[field].as_str().unwrap());
        faults.push(format!("{kernel}: {kind} line {}", found["location"]["line"]));
    }
    faults.sort();
    faults
}

#[test]
fn debians_pocl_checks_a_program_with_every_check() {
    let bench = bench_with(
        Runtime::DebianPocl,
        "#define ID get_local_id(0)
        kernel void mirror(...) {
            tile[ID] = counted[ID + 241];
            counted[ID] = tile[15 - ID] / (four - 4);
            if (ID == 0 && unwritten[0]) unwritten[1] = 1;
        }
        kernel void mirror_clean(...) {
            tile[ID] = counted[ID + 240];
            barrier(CLK_LOCAL_MEM_FENCE);
            counted[ID] = tile[15 - ID] / four;
        }",
    );
    const ARGUMENTS: &str = "kernels.cl -w 1";
    let checked = bench.checked("--sanitize all", ARGUMENTS).run().exits_with(FOUND);
    assert_eq!(checked.stdout, bench.plain(&format!("{ARGUMENTS} _clean")).run().success().stdout);
    assert_eq!(bench.report()["checked"], json!(["mirror", "mirror_clean"]));
    assert_eq!(bench.report()["warnings"], json!([]));
    let mut kinds: Vec<_> =
        faults(&bench).iter().map(|fault| fault.split(" line").next().unwrap().to_owned()).collect();
    kinds.dedup();
    let expected = ["buffer-overflow", "data-race", "divrem-overflow", "uninitialized-read"];
    assert_eq!(kinds, expected.map(|kind| format!("mirror: {kind}")));

    assert_has(bench.spirv_san("doctor").run().success().stdout, "checked as OpenCL C");
    bench.checked("--emit spirv", &format!("{ARGUMENTS} _clean")).run().exits_with(OWN_FAILURE);
    assert_has(&bench.report()["unchecked"], "takes no SPIR-V");
}

#[test]
fn a_divergent_barrier_is_reported_there() {
    let bench = bench_with(
        Runtime::DebianPocl,
        "kernel void k(...) { if (get_local_id(0) < four) barrier(CLK_LOCAL_MEM_FENCE); }",
    );
    bench.checked("--sanitize barrier", "kernels.cl -w 1").run().exits_with(FOUND);
    assert_eq!(faults(&bench), ["k: barrier-divergence line 1"]);
}

#[test]
fn launch_runs_a_module_there() {
    let bench = Bench::on(Runtime::DebianPocl, "arrive");
    let source = "kernel void k(global int *out, int by) { *out = 840 / by; }";
    bench.write("k.spv", Producer::TranslatorO0.compile_text(source, &[]).bytes());
    let launch =
        |by| bench.spirv_san("launch k.spv --global 1").args(["--arg", "buffer int 1 zero", "--arg", by]).run();
    assert_has(launch("int 0").exits_with(FOUND).stderr, "error[divrem-overflow]");
    launch("int 2").success();
}

#[test]
fn source_takes_its_drivers_branches_and_keeps_its_assembly() {
    let bench = bench_with(
        Runtime::DebianPocl,
        r#"#include "outer.h"
        kernel void vendor_clean(...) {
            float sum = four;
            __asm__("addss %1, %0" : "+x"(sum) : "x"(0.5f));
            int lower, upper;
            __asm__("movl %2, %0; movl %3, %1" : "=&r"(lower), "=r"(upper) : "r"(four), "n"(BITS));
            __asm__ volatile("movl %1, (%0)" : : "r"((ulong)(unwritten + get_global_id(0))), "r"(upper) : "memory");
            _Pragma("unroll STEPS")
            for (int step = 0; step < STEPS; step++)
                counted[get_global_id(0)] += sum * 2 + lower + unwritten[get_global_id(0)] + __clang_major__;
            if (get_global_id(0) == 3)
                four += INT_MAX;
        }"#,
    );
    bench.write("outer.h", "#if defined(__x86_64__) && !defined(__SPIR__)\n#include \"inner.h\"\n#endif\n");
    bench.write("inner.h", "#ifndef POCL_DEVICE_ADDRESS_BITS\n#error\n#endif\n#define BITS POCL_DEVICE_ADDRESS_BITS\n");
    let run = |mut command: Command| command.args(["-I. -DSTEPS=2", "1"]).run();
    let checked = run(bench.checked("--sanitize undefined,address,uninit", "kernels.cl")).exits_with(FOUND);
    assert_eq!(checked.stdout, run(bench.plain("kernels.cl")).success().stdout);
    assert_eq!(faults(&bench), ["vendor_clean: add-overflow line 12"]);
    assert_has(&bench.report()["gaps"], "inline assembly may access memory");
}

#[test]
fn source_may_use_its_drivers_default_language() {
    let source = "#if __OPENCL_C_VERSION__ >= 200
        #define ADD(pointer, value) atomic_fetch_add((global atomic_int *)pointer, value)
        #endif
        kernel void count_clean(...) { ADD(counted, four); }";
    let bench = bench_with(Runtime::DebianPocl, source);
    assert_eq!(bench.finds("kernels.cl -w 1", &[]).stdout, bench.plain("kernels.cl -w 1").run().success().stdout);
}

#[test]
fn what_clang_refuses_costs_only_the_kernels_that_reach_it() {
    let source = "int rest(void) { __builtin_ia32_pause(); return 1; }
        kernel void resting_clean(...) { counted[get_global_id(0)] = rest(); }
        kernel void other(...) { counted[get_global_id(0)] = INT_MAX + four; }";
    let bench = bench_with(Runtime::DebianPocl, source);
    let checked = bench.checked("", "kernels.cl -w 1").run().exits_with(FOUND);
    assert_eq!(checked.stdout, bench.plain("kernels.cl -w 1 _clean").run().success().stdout);
    assert_eq!(faults(&bench), ["other: add-overflow line 3"]);
    let unchecked = &bench.report()["unchecked"];
    assert_eq!(unchecked.as_array().unwrap().len(), 1);
    assert_eq!(unchecked[0]["kernel"], "resting_clean");
    assert_has(&unchecked[0]["reason"], ".cl:1: error: use of undeclared identifier '__builtin_ia32_pause'");
}

#[test]
fn kernels_that_share_variables_are_not_parted() {
    let bench = Bench::new("arrive");
    let launch = |space: &str| {
        let kernels = "kernel void odd(void) { __vendor(n); }\nkernel void k(void) { printf(\"%d\", n); }";
        bench.write("k.cl", format!("// global: 1\n// std: CL2.0\n{space} int n = 7;\n{kernels}"));
        bench.spirv_san(&format!("launch k.cl --kernel k {FORCED}")).run()
    };
    assert_has(launch("global").exits_with(1).stderr, "variables that the kernels share");
    assert_eq!(launch("constant").success().stdout, "7");
}

#[test]
fn a_kernel_that_the_driver_refuses_costs_the_others_nothing() {
    let source = "kernel void doomed(...) { counted[get_global_id(0)] = INT_MAX + four; }
        kernel void other(...) { counted[get_global_id(0)] = INT_MAX + four; }";
    let bench = bench_with(Runtime::Intel, source);
    bench.mocked("picky", FORCED, "kernels.cl -w 1").run().exits_with(FOUND);
    assert_eq!(faults(&bench), ["other: add-overflow line 2"]);
    assert_eq!(bench.report()["unchecked"][0]["kernel"], "doomed");
}

#[test]
fn options_for_the_programs_source_do_not_reach_ours() {
    let source = "kernel void third_clean(...) {
            counted[get_global_id(0)] = as_long(four * as_double(0x3fd5555555555555L)) + (int)(0.1 * 1e9) + N;
        }";
    let bench = bench_with(Runtime::Intel, source);
    let run = |mut command: Command| {
        command.args(["-Werror -DN=1 -Dulong=unsigned -cl-single-precision-constant", "1"]).run().success().stdout
    };
    assert_eq!(run(bench.checked(FORCED, "kernels.cl")), run(bench.plain("kernels.cl")));
}

#[test]
fn images_and_samplers_give_the_same_texels() {
    let bench = Bench::new("images");
    assert_eq!(bench.checked(FORCED, "").run().success().stdout, bench.plain("").run().success().stdout);
    assert_eq!(bench.report()["checked"], json!(["reads"]));
}

#[test]
fn a_specialisation_constant_has_the_programs_value() {
    let module = Module::assemble(
        r#"
        OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %add "add"
        OpDecorate %divisor SpecId 7
        %void = OpTypeVoid
        %uint = OpTypeInt 32 0
        %divisor = OpSpecConstant %uint 1
        %pointer = OpTypePointer CrossWorkgroup %uint
        %kernel = OpTypeFunction %void %pointer %uint
        %add = OpFunction %void None %kernel
        %out = OpFunctionParameter %pointer
        %bias = OpFunctionParameter %uint
        %start = OpLabel
        %quotient = OpUDiv %uint %bias %divisor
        OpStore %out %quotient
        OpReturn
        OpFunctionEnd"#,
    );
    let bench = Bench::new("arrive");
    bench.write("add.spv", module.bytes());
    assert_eq!(bench.checked(FORCED, "specialised add.spv 2").run().success().stdout, "first: 1073741823\n");
    bench.checked(FORCED, "specialised add.spv 0").run().exits_with(FOUND);
}

#[test]
fn linked_programs_saved_binaries_and_the_layer_on_its_own_are_printed_too() {
    let bench = Bench::new("arrive");
    bench.mocked("no-modules", FORCED, "link").run().exits_with(FOUND);
    assert_eq!(bench.findings(), ["mul-overflow line 1 x15", "add-overflow line 2 x15"]);
    for state in ["miss", "hit"] {
        assert_has(bench.mocked("no-modules", FORCED, "keyed-cache binary").run().exits_with(FOUND).stdout, state);
    }
    let layer = bench.spirv_san(&format!("layer kept {FORCED}")).run().success().stdout;
    let mut alone = bench.plain("pieces");
    alone.env("OPENCL_LAYERS", format!("./mock.so:{}", layer.trim())).env("MOCK", "no-modules");
    assert_has(alone.run().exits_with(FOUND).stderr, "error[add-overflow]");
}
