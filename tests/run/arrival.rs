//! Every way in which a program reaches the driver gets its checks, or is named.

use pretty_assertions::assert_eq;

use crate::bench::{Bench, FOUND, OWN_FAILURE, assert_has};
use crate::support::{Module, Producer, Run, Runtime};

const ADD: &str =
    "kernel void add(global int *out, int bias)\n{ out[get_global_id(0)] = (int)get_global_id(0) + bias; }";
const ON_LINE_3: &[&str] = &["add-overflow line 3 x15"];

fn module(source: &str) -> Module {
    Producer::TranslatorO0.compile_text(source, &[])
}

#[test]
fn source_in_pieces_with_a_build_callback() {
    for bench in Bench::on_each_runtime("arrive") {
        bench.finds("pieces", &["add-overflow line 4 x15"]);
    }
}

#[test]
fn source_is_compiled_with_its_options_and_again_when_a_header_changes() {
    let bench = Bench::new("arrive");
    std::fs::create_dir(bench.path("lib")).unwrap();
    bench.write(
        "add.cl",
        "#include \"f.h\"\nkernel void add(global int *out, int bias) { out[get_global_id(0)] = f(bias); }",
    );
    for (operator, status, findings) in [("-", 0, &[][..]), ("*", FOUND, &["mul-overflow line 1 x16"])] {
        bench.write("lib/f.h", format!("inline int f(int x) {{ return x {operator} N; }}"));
        let build_options = "-I lib -D N=2";
        bench.checked("", "source add.cl").arg(build_options).run().exits_with(status);
        assert_eq!(bench.findings(), findings);
    }
    assert_eq!(bench.report()["findings"][0]["location"]["file"], "lib/f.h");
}

#[test]
fn a_character_in_the_options_keeps_its_quotes() {
    let bench = Bench::new("arrive");
    bench.write("add.cl", "kernel void add(global int *out, int a) { out[get_global_id(0)] = C; }");
    assert_eq!(bench.finds("source add.cl -DC='a'", &[]).stdout, "first: 97\n");
}

#[test]
fn source_without_signed_arithmetic_gets_no_advice_on_flags() {
    for bench in Bench::on_each_runtime("arrive") {
        bench.write("add.cl", "kernel void add(global uint *out, uint a) { out[get_global_id(0)] = a * 3; }");
        assert_eq!(bench.finds("source add.cl", &[]).stderr, "spirv-san: 0 findings in 1 checked kernel\n");
    }
}

#[test]
fn source_sees_the_features_and_the_rounding_of_its_device() {
    let source = "kernel void add(global int *out, int bias) {
        float third = 1.0f / 3 + (bias & 0);
        int seen = __OPENCL_VERSION__ + 1000 * __IMAGE_SUPPORT__;
        #ifdef cl_khr_fp16
        seen += 10000;
        #endif
        out[get_global_id(0)] = as_int(third * 3 - 1) + as_int(mad(third, 3, -1)) + seen;
    }";
    for bench in Bench::on_each_runtime("arrive") {
        bench.write("add.cl", source);
        assert_eq!(bench.finds("source add.cl", &[]).stdout, bench.plain("source add.cl").run().success().stdout);
    }
}

#[test]
fn source_sees_neither_clangs_extensions_nor_its_version() {
    let source = "kernel void add(global int *out, int bias) {
        *out = __OPENCL_C_VERSION__;
        #ifdef cl_khr_subgroup_rotate
        *out += 1000;
        #endif
    }";
    for (runtime, standard, seen) in [(Runtime::Pocl, "CL3.0", 300), (Runtime::Intel, "CL3.1", 1310)] {
        let bench = Bench::on(runtime, "arrive");
        bench.write("add.cl", source);
        assert_eq!(bench.finds(&format!("source add.cl -cl-std={standard}"), &[]).stdout, format!("first: {seen}\n"));
    }
}

#[test]
fn the_driver_chooses_between_two_headers_of_one_name() {
    let bench = Bench::new("arrive");
    assert_eq!(bench.checked("--allow-unchecked", "namesakes").run().success().stdout, "first: 1\n");
    assert_has(&bench.report()["unchecked"], "two different embedded headers are called `n.h`");
}

#[test]
fn compiled_and_linked_source_with_an_embedded_header() {
    for bench in Bench::on_each_runtime("arrive") {
        bench.finds("link", &["mul-overflow line 1 x15", "add-overflow line 2 x15"]);
        assert_has(&bench.report()["findings"][1]["location"], r#""file":"lib/sum.h""#);
        assert_has(&bench.report()["findings"][1]["location"]["source"], "return a + b;");
    }
}

#[test]
fn a_module_with_or_without_checks_of_its_own() {
    let plain = module(ADD);
    for bench in Bench::on_each_runtime("arrive") {
        bench.write("plain.spv", plain.bytes());
        bench.finds("module plain.spv", &["add-overflow line 2 x15"]);
        bench.write("aborting.spv", plain.rewrite(&[]).bytes());
        assert_eq!(bench.finds("module aborting.spv", &["add-overflow line 2 x15"]).stdout, "first: 2147483647\n");
    }
}

#[test]
fn a_programs_own_cache_hides_nothing_and_stays_plain() {
    let bench = Bench::new("arrive");
    let plain = || bench.plain("keyed-cache binary").run().success().stdout;
    assert_eq!(plain(), "miss\nfirst: 2147483647\n");
    assert_has(bench.finds("keyed-cache binary", ON_LINE_3).stdout, "miss");
    assert_has(bench.finds("keyed-cache binary", ON_LINE_3).stdout, "hit");
    std::fs::remove_dir_all(bench.path("spirv-san-cache")).unwrap();
    bench.finds("keyed-cache binary", ON_LINE_3);
    assert_eq!(plain(), "hit\nfirst: 2147483647\n");
}

#[test]
fn a_binary_of_unknown_origin_is_named_or_rejected() {
    let bench = Bench::new("arrive");
    bench.plain("cache binary").run().success();
    assert_eq!(bench.checked("", "cache binary").run().exits_with(OWN_FAILURE).stdout, "hit\nfirst: 2147483647\n");
    assert_has(&bench.report()["unchecked"][0]["reason"], "--reject-binaries");

    assert_has(bench.checked("--reject-binaries", "cache binary").run().exits_with(FOUND).stdout, "miss");
    assert_has(bench.finds("cache binary", ON_LINE_3).stdout, "hit");
    assert_eq!(bench.plain("cache binary").run().success().stdout, "hit\nfirst: 2147483647\n");
}

#[test]
fn a_kernel_that_enqueues_another_runs_unchanged() {
    let bench = Bench::new("arrive");
    let source = "kernel void add(global int *out, int bias) {
        *out = 1;
        if (bias == 0)
            enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), ^{ *out = 2; });
    }";
    bench.write("add.cl", source);
    assert_eq!(bench.checked("--allow-unchecked", "source add.cl -cl-std=CL2.0").run().success().stdout, "first: 1\n");
    assert_has(&bench.report()["unchecked"], "enqueues kernels from the device");
}

#[test]
fn without_a_compiler_the_program_runs_unchanged_and_the_run_fails() {
    let bench = Bench::new("arrive");
    let without = |options| bench.checked(options, "pieces").env("SPIRV_SAN_CLANG", bench.path("absent")).run();
    let finished = without("").exits_with(OWN_FAILURE);
    assert_eq!(finished.stdout, "first: 2147483647\n");
    assert_has(finished.stderr, "no checked kernel ran");
    assert_has(&bench.report()["unchecked"], r#""kernel":"add","reason":"checking OpenCL C source needs clang"#);
    without("--allow-unchecked").success();
}

#[test]
fn launch_compiles_a_case_file() {
    let bench = Bench::new("arrive");
    bench.write("add.cl", format!("// global: 16\n// arg: buffer int 15 zero\n// arg: int 0\n{ADD}"));
    let finished = bench.spirv_san("launch add.cl").run().exits_with(FOUND);
    assert_has(&finished.stderr, "error[buffer-overflow]");
    assert_has(&finished.stderr, "--> add.cl:5:");
    bench.write("add.cl", "kernel void k() { oops; }");
    assert_has(bench.spirv_san("launch add.cl --global 1").run().exits_with(1).stderr, "add.cl:1:19: error");
}

#[test]
fn a_producers_helper_function_still_builds() {
    let bench = Bench::new("arrive");
    let rotating = "kernel void add(global uint *out, uint x) { out[get_global_id(0)] = x << 5 | x >> 27; }";
    bench.write("rotate.spv", Producer::TranslatorO2.compile_text(rotating, &[]).bytes());
    assert_eq!(bench.finds("module rotate.spv", &[]).stdout, "first: -17\n");
}

#[test]
fn a_helper_that_the_driver_must_replace_keeps_its_signature() {
    let bench = Bench::new("arrive");
    let fits = "kernel void add(global uint *out, uint y) {
        uint x = out[get_global_id(0)] + 1;
        out[get_global_id(0)] = x != 0 && x * y / x != y ? 5 : 7;
    }";
    bench.write("fits.spv", Producer::TranslatorO2.compile_text(fits, &[]).bytes());
    assert_eq!(bench.finds("module fits.spv", &[]).stdout, "first: 7\n");
}

/// Its loop goes by a loaded number, so a failed read may halt an item ahead of the shuffle.
const BUTTERFLY: &str = "kernel void add(global int *out, int bias) {
    int i = get_global_id(0), sum = i + 1, lanes = 8 + (out[i] & bias & 0);
    for (int mask = lanes / 2; mask; mask /= 2)
        sum += intel_sub_group_shuffle_xor(sum, mask);
    out[i] = sum;
}";

#[test]
fn subgroups_in_source_for_debugging_keep_their_size() {
    let bench = Bench::new("arrive");
    bench.write("add.cl", BUTTERFLY);
    assert_eq!(bench.finds("source add.cl -cl-opt-disable", &[]).stdout, "first: 36\n");
}

#[test]
fn subgroups_in_a_module_for_debugging_do_not_crash_the_driver() {
    let bench = Bench::new("arrive");
    bench.write(
        "add.cl",
        format!("int __attribute__((overloadable)) intel_sub_group_shuffle_xor(int, uint);\n{BUTTERFLY}"),
    );
    let compile = "clang-19 --target=spir64 -O0 -c -emit-llvm add.cl
        llvm-spirv-19 --spirv-max-version=1.4 --spirv-ext=+SPV_INTEL_optnone,+SPV_INTEL_subgroups add.bc";
    bench.shell(compile).run().success();
    let finished = bench.checked("--no-proofs", "module add.spv -cl-opt-disable").run().success();
    assert_eq!(finished.stdout, "first: 36\n");
}
