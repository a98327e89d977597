//! `spirv-san launch`, on real runtimes.

mod support;

use std::fs;

use pretty_assertions::assert_eq;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use support::{Finished, Module, Producer, Run, Runtime, spirv_san};
use tempfile::TempDir;

const FOUND: i32 = 66;
const ADD: &str = "\
// kernel: add
// global: 8
// local: 4
// arg: buffer int 8 iota
// arg: int 2147483641
kernel void add(global int *a, int bias)
{
    a[get_global_id(0)] += bias;
}
kernel void speak(global float4 *out, local int *scratch, float4 value)
{
    printf(\"%d, and no line end\", 5);
    *out = value / (float)(1 / (int)value.x);
}
";

/// With this, a module that has checks runs with its own, and not as its original.
const AS_IT_IS: [&str; 2] = ["--sanitize", "none"];

struct Case {
    folder: TempDir,
    module: Module,
}

impl Case {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("add.cl");
        fs::write(&source, ADD).unwrap();
        Case { module: Producer::TranslatorO0.compile(&source, &[]), folder }
    }

    fn rewritten(self, options: &[&str]) -> Self {
        Case { module: self.module.rewrite(options), ..self }
    }

    fn command(&self, runtime: Runtime) -> std::process::Command {
        let mut command = spirv_san();
        runtime.select(&mut command).current_dir(&self.folder).env_remove("UBSAN_OPTIONS");
        command.arg("launch").arg(self.module.path()).args(["--case", "add.cl"]);
        command
    }

    fn launch(&self, options: &[&str]) -> Finished {
        self.command(Runtime::Intel).args(options).run()
    }

    fn refuses(&self, options: &[&str], why: &str) {
        let finished = self.launch(options).exits_with(1);
        assert!(finished.stderr.contains(why) && finished.stderr.lines().count() == 1, "{}", finished.stderr);
        assert_eq!(finished.stdout, "");
    }
}

fn hash_line(values: impl IntoIterator<Item = i32>) -> String {
    let bytes: Vec<u8> = values.into_iter().flat_map(i32::to_le_bytes).collect();
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect::<String>() + "  arg0\n"
}

fn wrapped() -> impl Iterator<Item = i32> {
    (0..8).map(|item: i32| item.wrapping_add(2147483641))
}

#[test]
fn a_fault_is_shown_at_its_line_and_the_kernel_goes_on() {
    let case = Case::new();
    for runtime in Runtime::ALL {
        let finished = case.command(runtime).run().exits_with(FOUND);
        for part in ["error[add-overflow]", "add.cl:8:25", "+= bias;", "global id [7,0,0]", "gid=[1,0,0] lid=[3,0,0]"] {
            assert!(finished.stderr.contains(part), "{runtime}: no `{part}` in\n{}", finished.stderr);
        }
        assert_eq!(finished.stdout, hash_line(wrapped()));
    }
}

#[test]
fn flags_override_the_header_and_a_clean_launch_succeeds() {
    let finished = Case::new().launch(&["--global", "4", "--arg", "buffer int 4 1,-2", "--arg", "int 0x10"]).success();
    assert_eq!(finished.stdout, hash_line([17, 14, 17, 14]));
    assert_eq!(finished.stderr, "spirv-san: 0 findings in 1 checked kernel\n");
}

#[test]
fn the_report_goes_to_a_file_as_json_with_a_chosen_status() {
    let case = Case::new();
    case.launch(&["--format", "json", "--report", "out.json", "--error-exitcode", "9"]).exits_with(9);
    let report: Value = serde_json::from_slice(&fs::read(case.folder.path().join("out.json")).unwrap()).unwrap();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report:#}") };
    let fields = ["/kind", "/kernel", "/count", "/location/line", "/location/function", "/group", "/local", "/global"];
    assert_eq!(
        json!(fields.map(|field| finding.pointer(field))),
        json!(["add-overflow", "add", 1, 8, "add", [1, 0, 0], [3, 0, 0], [7, 0, 0]])
    );
    assert_eq!((&report["version"], &report["unchecked"]), (&json!(1), &json!([])));
}

#[test]
fn an_abort_is_emulated_and_halts_the_faulty_item() {
    let halted = hash_line(wrapped().take(7).chain([7]));
    assert_eq!(Case::new().launch(&["--on-error", "abort"]).exits_with(FOUND).stdout, halted);
    assert_eq!(Case::new().launch(&["--on-error", "trap"]).exits_with(FOUND).stdout, halted);
    let case = Case::new().rewritten(&[]);
    for runtime in Runtime::ALL {
        let finished = case.command(runtime).args(AS_IT_IS).run().exits_with(FOUND);
        assert!(finished.stderr.contains("add.cl:8:25"), "{}", finished.stderr);
        assert_eq!(finished.stdout, halted);
    }
}

#[test]
fn a_module_that_traps_does_not_pass_for_clean() {
    Case::new().rewritten(&["--on-error", "trap"]).refuses(&AS_IT_IS, "`--on-error trap`, which reports nothing");
}

#[test]
fn the_kernels_own_output_passes_through() {
    let options = "--kernel|speak|--global|1|--local|1|--arg|buffer float 4 none|--arg|local 4|--arg|float 0,1,2,3";
    let printing = Case::new().rewritten(&["--on-error", "print"]);
    for case in [Case::new(), Case { module: printing.module.without_original(), ..printing }] {
        let finished = case.launch(&options.split('|').collect::<Vec<_>>()).exits_with(FOUND);
        assert!(
            finished.stdout.starts_with("5, and no line end") && !finished.stdout.contains("ubsan"),
            "{}",
            finished.stdout
        );
        assert!(finished.stderr.contains("error[divrem-overflow]"), "{}", finished.stderr);
    }
}

#[test]
fn a_launch_that_does_not_suit_the_kernel_is_refused() {
    let case = Case::new();
    case.refuses(&["--kernel", "sub"], "there is no kernel `sub`; the module has `add`, `speak`");
    case.refuses(&["--arg", "int 1"], "takes 2 arguments (a buffer, 1 32-bit integer), but was given 1");
    case.refuses(&["--arg", "long 1", "--arg", "int 1"], "argument 0 of kernel `add` is a buffer");
    case.refuses(&["--arg", "buffer int 8 zero", "--arg", "float 1"], "argument 1 of kernel `add`");
    case.refuses(&["--arg", "buffer int 9999999999999999999 iota", "--arg", "int 1"], "over the device's limit");
    case.refuses(&["--local", "3"], "does not divide");
    case.refuses(&["--local", "4,1"], "differ in their dimensions");
    case.refuses(&["--global", "16777216", "--local", "16777216"], "CL_INVALID_WORK_");
    case.refuses(&["--device", "7"], "there is no device `7`; the devices are 0: ");
    case.refuses(&["--report", "no/such/folder"], "no/such/folder");
    let too_much =
        ["--kernel", "speak", "--arg", "buffer float 4 zero", "--arg", "local 99999999999", "--arg", "float 1,1,1,1"];
    case.refuses(&too_much, "bytes of local memory");
    case.launch(&["--arg", "buffer int"]).exits_with(2);
}

#[test]
fn a_bad_header_is_named_with_its_line() {
    let case = Case::new();
    fs::write(case.folder.path().join("add.cl"), ADD.replace("int 2147483641", "int 2147483648")).unwrap();
    case.refuses(&[], "add.cl:5: arg: `2147483648` is not a value of type int");
}

#[test]
fn a_module_for_another_device_is_refused() {
    let case = Case::new();
    let module = Producer::TranslatorO0.compile_32_bit(&case.folder.path().join("add.cl"), &[]);
    Case { module, ..case }.refuses(&[], "the module has 32-bit pointers");
}

#[test]
fn a_machine_without_a_device_is_told_what_to_install() {
    let case = Case::new();
    let nothing = tempfile::tempdir().unwrap();
    let finished = case.command(Runtime::Intel).env("OCL_ICD_VENDORS", nothing.path()).run().exits_with(1);
    assert!(finished.stderr.contains("found no OpenCL device; install a runtime"), "{}", finished.stderr);
}

#[test]
fn a_divided_product_builds_on_intel() {
    let mut launch = spirv_san();
    launch.env("SPIRV_SAN_CLANG", support::tool("clang-19").get_program());
    launch.env("SPIRV_SAN_LLVM_SPIRV", support::tool("llvm-spirv-19").get_program());
    let source = support::fixture("clean/producer-helpers.cl");
    let done = Runtime::Intel.select(&mut launch).arg("launch").arg(source).run().success();
    assert!(done.stderr.contains("0 findings in 1 checked kernel"), "{}", done.stderr);
}

#[test]
fn a_shader_beyond_what_vulkan_allows_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let vulkan = support::tools_folder().join("vulkan");
    let refusal = |body: &str, options: &[&str]| {
        let start = "// global: 1\n// arg: buffer int 4 zero\n#version 460\nlayout(constant_id = 0) const int N = 1;\n";
        fs::write(folder.path().join("s.comp"), format!("{start}layout(binding = 0) buffer B {{ int n; }};\n{body}"))
            .unwrap();
        let mut launch = spirv_san();
        launch.env("VK_DRIVER_FILES", &support::files_under(&vulkan.join("share/vulkan/icd.d"), &["json"])[0]);
        launch.env("LD_LIBRARY_PATH", vulkan.join("lib"));
        launch.env("SPIRV_SAN_GLSLANG", support::tool("glslang").get_program());
        launch.current_dir(&folder).args(["launch", "s.comp"]).args(options).run().exits_with(1).stderr
    };
    let tile = "shared int tile[N]; void main() { tile[n] = 1; }";
    for (body, options, why) in [
        (tile, &["--constant=0 int 1000000"][..], "needs 4000000 bytes of shared memory"),
        (tile, &["--constant=0 int 1", "--constant=0 int 2"], "constant 0 is given twice"),
        ("layout(binding = 0) buffer C { int d[5]; }; void main() { d[4] = n; }", &[], "has 20 bytes or more"),
        (
            "layout(set = 60, binding = 0) buffer C { int m; }; void main() { m = n; }",
            &["--arg=buffer int 1 zero"; 2],
            "cannot bind set 60",
        ),
    ] {
        let said = refusal(body, options);
        assert!(said.contains(why), "{said}");
    }
}

#[test]
fn pocl_computes_the_same_where_a_group_may_skip_a_barrier() {
    let plain = Producer::TranslatorO0.compile(&support::fixture("modules/skippable-barriers.cl"), &[]);
    let standalone = ["--abort=emulate", "--on-error=print"].map(|mode| plain.rewrite(&[mode]));
    for kernel in ["loop_after_a_return", "loop_over_a_buffer", "barrier_after_a_return", "branch_after_that_barrier"] {
        let digests = |runtime: Runtime, module: &Module, options: &[&str]| {
            let mut launch = spirv_san();
            runtime.select(&mut launch).arg("launch").arg(module.path()).args(["--kernel", kernel]).args(options);
            launch.args([
                "--global=8",
                "--local=4",
                "--arg=buffer int 8 iota",
                "--arg=buffer int 8 zero",
                "--arg=int 5",
            ]);
            launch.run().success().stdout
        };
        let expected = digests(Runtime::Intel, &plain, &[]);
        assert_eq!(digests(Runtime::Pocl, &plain, &[]), expected, "{kernel}");
        for module in &standalone {
            assert_eq!(digests(Runtime::Pocl, module, &AS_IT_IS), expected, "{kernel}");
        }
    }
}

#[test]
fn local_arrays_keep_their_alignment_beside_a_ballot() {
    let source = "kernel void k(global int *out, int index) {
        local float first[5], second[4];
        first[index] = second[index] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[0] = (size_t)first % 128, out[1] = (size_t)second % 128, out[2] = first[index] + second[index];
    }";
    let plain = Producer::TranslatorO0.compile_text(source, &[]);
    let digests = |module: &Module, checks| {
        let mut launch = spirv_san();
        Runtime::Intel.select(&mut launch).arg("launch").arg(module.path()).args(["--sanitize", checks]);
        launch.args(["--global=1", "--local=1", "--arg=buffer int 3 zero", "--arg=int 0"]).run().success().stdout
    };
    let expected = digests(&plain, "none");
    assert_eq!(digests(&plain, "all"), expected);
    assert_eq!(digests(&plain.rewrite(&["--abort=emulate"]), "none"), expected);
}
