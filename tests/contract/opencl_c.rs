//! `--emit opencl-c`, as far as its text and clang show. The device tests run it.

use pretty_assertions::assert_eq;
use spirv_san::{Driver, Options, SiteTable, rewrite};

use crate::support::{Module, Producer, Run, fixture, minimal_text, spirv_san, tool};
use crate::{assert_mentions, attempt, minimal};

const FOR_NVIDIA: &str = "--driver=nvidia";
const PLAIN: &str = "--sanitize=none";
const HOSTED: [&str; 3] = ["--as-hosted=full", "--on-error=print", "--sanitize=all"];

fn compiled(source: &str) -> Module {
    Producer::TranslatorO0.compile_text(source, &["-cl-std=CL2.0", "-O1", "-Xclang", "-disable-llvm-passes"])
}

fn text(module: &Module, options: &[&str]) -> String {
    module.printed(options).source().unwrap().to_owned()
}

/// What clang makes of a printed module, with the language that its first line asks for.
#[track_caller]
fn through_clang(printed: &Module, flags: &[&str]) -> String {
    let mut clang = tool("clang-19");
    clang.args(["-x", "cl", "-Werror", "-o", "-", printed.language_option().unwrap()]).args(flags);
    clang.arg(printed.path()).run().success().stdout
}

fn optimised(printed: &Module) -> String {
    through_clang(printed, &["--target=spir64", "-O2", "-S", "-emit-llvm"])
}

#[test]
fn nvidia_gets_opencl_c_from_the_library_too_and_the_same_each_time() {
    let input = minimal();
    let output = rewrite(input.bytes(), &Options::for_driver(Driver::Nvidia)).unwrap();
    assert_eq!(output.language, Some("CL2.0"));
    assert_eq!(attempt(&input, &[FOR_NVIDIA]).success().stdout_bytes, output.bytes);
    assert!(input.rewrite(&[FOR_NVIDIA, "--emit=spirv"]).source().is_none());
}

#[test]
fn the_language_is_opencl_c_1_2_unless_the_module_needs_more() {
    assert_eq!(minimal().printed(&[]).language_option(), Some("-cl-std=CL2.0"));
    assert_eq!(minimal().printed(&["--no-program-scope-variables"]).language_option(), Some("-cl-std=CL1.2"));
    let copier = Producer::TranslatorO0.compile(&fixture("halting/async-copy.cl"), &[]);
    assert_eq!(copier.printed(&HOSTED).language_option(), Some("-cl-std=CL1.2"));
}

#[test]
fn an_abort_traps_and_is_the_only_one_to_print() {
    for printed in [text(&minimal(), &[FOR_NVIDIA]), text(&minimal().rewrite(&[]), &[FOR_NVIDIA, PLAIN])] {
        assert_mentions(&printed, &[r#"volatile("trap;")"#, r#"lid=[%u,%u,%u]\n", "add-overflow", "#]);
        assert!(!printed.contains("report_once"), "{printed}");
    }
    let silent = text(&minimal(), &[FOR_NVIDIA, "--on-error=trap"]);
    assert!(silent.contains("trap;") && !silent.contains("printf"), "{silent}");
    assert!(!text(&minimal(), &["--abort=khr"]).contains("trap;"));
}

#[test]
fn the_strings_of_printf_are_literals() {
    assert_mentions(&text(&minimal(), &["--on-error=print"]), &[r#"\n", "divrem-overflow", "#]);
}

#[test]
fn fences_reach_the_device() {
    let input = compiled(
        "kernel void k(global atomic_int *flag, global int *data) {
            data[0] = 1;
            atomic_store_explicit(flag, 1, memory_order_release, memory_scope_device);
            atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
            data[1] = atomic_load_explicit(flag, memory_order_relaxed, memory_scope_device);
            mem_fence(CLK_GLOBAL_MEM_FENCE);
        }",
    );
    let printed = text(&input, &[FOR_NVIDIA, PLAIN]);
    assert_eq!([printed.matches("membar.gl").count(), printed.matches("mem_fence(").count()], [2, 1], "{printed}");
    let elsewhere = optimised(&input.printed(&[PLAIN]));
    assert_eq!(elsewhere.matches("call spir_func void @_Z22atomic_work_item_fence").count(), 2, "{elsewhere}");
}

#[test]
fn subgroups_are_refused_for_a_driver_without_them() {
    let input = compiled("kernel void k(global int *a) { a[0] = sub_group_reduce_add(a[1]); }");
    assert_mentions(&text(&input, &[]), &["sub_group_reduce_add("]);
    let offset = input.instructions().iter().find(|it| it.opcode == spirv::Op::GroupIAdd as u16).unwrap().offset;
    let said = attempt(&input, &[FOR_NVIDIA]).exits_with(1).stderr;
    assert_mentions(&said, &[&format!("OpGroupIAdd at offset {offset:#x} "), "no subgroup functions"]);
}

#[test]
fn a_kernel_that_is_not_selected_may_be_left_out() {
    let input = compiled(
        "kernel void good(global int *a) { a[0] /= a[1]; }
        kernel void bad(global int *a) { a[0] = get_sub_group_size(); }",
    );
    let finished = attempt(&input, &[FOR_NVIDIA, "--kernel=good"]).success();
    assert_mentions(&finished.stderr, &["kernel `bad` is left out", "no subgroup functions"]);
    assert!(finished.stdout.contains("kernel void good(") && !finished.stdout.contains("kernel void bad("));
    attempt(&input, &[FOR_NVIDIA, "--kernel=bad"]).exits_with(1);
}

#[test]
fn functions_of_halves_go_through_floats_for_a_driver_without_them() {
    let input = compiled(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global half2 *a) { a[0] = isnan(a[1].x) ? sqrt(a[2]) : a[3]; }",
    );
    let code = optimised(&input.printed(&[FOR_NVIDIA, PLAIN]));
    assert_mentions(&code, &["@_Z4sqrtf", "@_Z5isnanf"]);
    assert_mentions(&optimised(&input.printed(&[PLAIN])), &["@_Z4sqrtDv2_Dh", "@_Z5isnanDh"]);
}

#[test]
fn what_makes_a_kernel_fast_reaches_the_compiler() {
    let input = compiled(
        "__attribute__((noinline)) float4 twice(float4 x) { return x + x; }
        __attribute__((reqd_work_group_size(8, 4, 2), vec_type_hint(float4)))
        kernel void k(global float4 *restrict a, constant float4 *b, volatile global int *flag, int n) {
            float4 sums[2] = {0.0f, 0.0f};
            #pragma nounroll
            for (int i = 0; i < n; i++) sums[0] += b[i + 1];
            #pragma unroll 1000
            for (int i = 0; i < n; i++) { barrier(CLK_LOCAL_MEM_FENCE); sums[1] += *flag; }
            a[0] = twice(sums[0] + sums[1]);
        }",
    );
    let printed = input.printed(&[PLAIN]);
    let unoptimised =
        through_clang(&printed, &["--target=spir64", "-O1", "-Xclang", "-disable-llvm-passes", "-S", "-emit-llvm"]);
    assert_mentions(
        &unoptimised,
        &["llvm.loop.unroll.disable", r#""llvm.loop.unroll.count", i32 1000"#, "add nsw i32"],
    );
    let code = through_clang(&printed, &["--target=spir64", "-O2", "-S", "-emit-llvm", "-Wno-pass-failed"]);
    assert_mentions(&code, &["noinline", " noalias ", "load <4 x float>, ptr addrspace(2)", "load volatile i32"]);
    assert_mentions(&code, &["!{i32 8, i32 4, i32 2}", "!vec_type_hint", "store <4 x float>"]);
    assert!(!code.contains("alloca") && !code.contains("align 1,"), "{code}");
}

#[test]
fn a_branch_keeps_its_hint() {
    let assembly = minimal_text()
        .replace("%void = OpTypeVoid", "%void = OpTypeVoid\n%bool = OpTypeBool\n%no = OpConstantFalse %bool");
    let branch =
        "%same = OpIEqual %bool %a %b\n%rare = OpExpectKHR %bool %same %no\nOpBranchConditional %rare %then %end
        %then = OpLabel\nOpStore %out %sum\nOpBranch %end\n%end = OpLabel";
    let input = Module::assemble(&assembly.replace("OpStore %out %sum", branch));
    assert_mentions(&optimised(&input.printed(&[PLAIN])), &["branch_weights"]);
}

#[test]
fn inline_assembly_is_printed_as_it_was_written() {
    let source = r#"kernel void k(global uint *a) {
        uint lane, sum;
        __asm__ volatile("{ mov.u32 %0, %%laneid; add.u32 %1, %2, 1; }" : "=r"(lane), "=r"(sum) : "r"(a[1]) : "memory");
        a[0] = lane + sum;
    }"#;
    let mut clang = tool("clang-19");
    clang.args(["-x", "cl", "--target=spir64", "-O2", "-c", "-emit-llvm", "-", "-o", "-"]);
    let bitcode = clang.run_with_input(source.as_bytes()).success().stdout_bytes;
    let mut translator = tool("llvm-spirv-19");
    translator.args(["--spirv-ext=+SPV_INTEL_inline_assembly", "-", "-o", "-"]);
    let input = Module::from_bytes(translator.run_with_input(&bitcode).success().stdout_bytes);
    let printed = text(&input, &[FOR_NVIDIA]);
    assert_mentions(&printed, &[r#""{ mov.u32 %0, %%laneid; add.u32 %1, %2, 1; }" : "=r"(v"#, r#": "memory");"#]);
}

#[test]
fn names_from_the_module_stay_text() {
    let renamed = |old: &str, new: &str| Module::assemble(&minimal_text().replace(old, new));
    let hostile = "*/ x\n#error ??/\\\\";
    for old in ["callee_name", "file_name.cl"] {
        let printed = renamed(old, hostile).printed(&[]);
        optimised(&printed);
        let table = SiteTable::read(printed.bytes()).unwrap().unwrap();
        assert!(format!("{:?}", table.sites).contains("#error"));
    }
    for name in ["M_PI", "sqrt", "v1"] {
        assert_mentions(
            &optimised(&renamed("entry_name", name).printed(&[])),
            &[&format!("spir_kernel void @{name}(")],
        );
    }
    for name in [hostile, "while", "float4", "a.b", ""] {
        let said = attempt(&renamed("entry_name", name), &[FOR_NVIDIA]).exits_with(1).stderr;
        assert_mentions(&said, &["OpEntryPoint at offset 0x", "the name of a kernel"]);
        assert_eq!(said.lines().count(), 1, "{said}");
    }
}

#[test]
fn sites_and_symbolize_read_a_printed_module_and_a_folder_of_them() {
    let folder = tempfile::tempdir().unwrap();
    let input = minimal();
    spirv_san().arg(input.path()).args([FOR_NVIDIA, "-o"]).arg(folder.path().join("out/")).run().success();
    let output = folder.path().join("out").join(input.path().with_extension("cl").file_name().unwrap());
    let binary = input.rewrite(&[]);
    let sites = |path| spirv_san().arg("sites").arg(path).run().success().stdout;
    assert_eq!(sites(output.as_path()), sites(binary.path()));

    let site = SiteTable::read(binary.bytes()).unwrap().unwrap().sites.remove(0);
    let log = format!("ubsan: {} by {:#x} at gid=[0,0,0] lid=[0,0,0]\n", site.kind, site.caller);
    let said = spirv_san().arg("symbolize").arg(folder.path()).run_with_input(log.as_bytes()).success().stdout;
    assert_mentions(&said, &["file_name.cl:12:34"]);
}

#[test]
fn what_has_no_place_in_opencl_c_is_refused_with_its_cause() {
    let said = |module: &Module| attempt(module, &["--emit=opencl-c"]).exits_with(1).stderr;
    let importer = compiled("int other(int); kernel void k(global int *a) { a[0] = other(1); }");
    assert_mentions(&said(&importer), &["OpFunctionCall at offset", "`other`", "link it first"]);
    assert_mentions(&said(&compiled("int f(int x) { return x + 1; }")), &["no kernel"]);
    let piper = compiled("kernel void k(read_only pipe int p, global int *a) { read_pipe(p, a); }");
    assert_mentions(&said(&piper), &[" at offset ", "Pipe"]);
    let shader = Module::assemble(&std::fs::read_to_string(fixture("shaders/claims.spvasm")).unwrap());
    assert_mentions(&said(&shader), &["Vulkan shader", "--emit spirv"]);
}

#[test]
fn what_no_runtime_of_the_tests_takes_is_accepted_by_clang() {
    let accepts = |module: &Module, target: &str, options: &[&str]| {
        through_clang(&module.printed(options), &[target, "-fsyntax-only"]);
    };
    let narrow = Producer::TranslatorO0.compile_32_bit(&fixture("hosted/every-check.cl"), &["-cl-std=CL2.0"]);
    accepts(&narrow, "--target=spir", &[]);
    accepts(&narrow, "--target=spir", &HOSTED);
    for producer in Producer::ALL {
        accepts(&producer.compile(&fixture("modules/images.cl"), &[]), "--target=spir64", &[]);
    }
    let images = Producer::TranslatorO0.compile(&fixture("modules/image-kinds.cl"), &["-cl-std=CL2.0"]);
    accepts(&images, "--target=spir64", &HOSTED);
    let untyped = Module::assemble(&std::fs::read_to_string(fixture("modules/untyped-pointers.spvasm")).unwrap());
    accepts(&untyped, "--target=spir64", &[]);
}
