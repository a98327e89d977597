//! A loop that only a dropped read keeps going ends with its report, and a correct one runs to its own end.

mod support;

use std::fs;

use pretty_assertions::assert_eq;
use serde_json::Value;
use support::{Producer, Run, Runtime, files_under, spirv_san, tool, tools_folder};

/// Each looks for a 5 in `keys`. In the last, a module without a host finds the overrun too.
const SEARCHES: &str = "int key_at(global int *keys, size_t j) { return keys[j]; }
kernel void direct(global int *keys, global int *out) { size_t j = 0; while (keys[j] != 5) j++; *out = j; }
kernel void through_a_call(global int *keys, global int *out) { size_t j = 0; while (key_at(keys, j) != 5) j++; *out = j; }
kernel void through_a_flag(global int *keys, global int *out) {
    size_t j = 0;
    for (bool found = false; !found; j++)
        if (keys[j] == 5) found = true;
    *out = j;
}
kernel void by_one_item(global int *keys, global int *out) {
    local int key;
    size_t j = 0;
    for (bool found = false; !found; j++) {
        if (get_local_id(0) == 0) key = keys[j];
        barrier(CLK_LOCAL_MEM_FENCE);
        found = key == 5;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    *out = j;
}
kernel void with_a_dropped_step(global int *keys, global int *out) {
    uint step = keys[keys[3] == 5 ? 3 : 4], j = 0;
    while (j < 10000000) j += step;
    *out = j;
}
kernel void in_a_table(global int *keys, global int *out) {
    int table[4] = {keys[0], keys[1], keys[2], keys[3]};
    size_t j = 0;
    while (table[j] != 5) j++;
    *out = j;
}";

const SHADER: &str = "#version 450
layout(local_size_x = 2) in;
layout(binding = 0) buffer Keys { int keys[]; };
layout(binding = 1) buffer Out { uint place; };
int key_at(uint j) { return keys[j]; }
void main() { uint j = 0; while (key_at(j) != 5) j++; place = j; }";

const WITHOUT_A_MATCH: &str = "--arg=buffer int 4 1,2,3,4";
const WITH_A_MATCH: &str = "--arg=buffer int 4 1,2,3,5";

/// The kinds that were found, and the buffers' digests.
fn launch(runtime: Option<Runtime>, file: (&str, &[u8]), options: &[&str]) -> (Vec<String>, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(file.0), file.1).unwrap();
    let mut command = spirv_san();
    command.current_dir(&folder).env("SPIRV_SAN_CACHE", folder.path());
    for (variable, program) in [("CLANG", "clang-19"), ("LLVM_SPIRV", "llvm-spirv-19"), ("GLSLANG", "glslang")] {
        command.env(format!("SPIRV_SAN_{variable}"), tool(program).get_program());
    }
    if let Some(runtime) = runtime {
        runtime.select(&mut command).arg("launch").arg("--local=2");
    } else {
        let vulkan = tools_folder().join("vulkan");
        command.env("VK_DRIVER_FILES", &files_under(&vulkan.join("share/vulkan/icd.d"), &["json"])[0]);
        command.env("LD_LIBRARY_PATH", vulkan.join("lib")).arg("launch");
    }
    command.args([file.0, "--global=2", "--format=json", "--report=report.json"]).args(options);
    let digests = command.arg("--arg=buffer int 1 zero").run().stdout;
    let report: Value = serde_json::from_slice(&fs::read(folder.path().join("report.json")).unwrap()).unwrap();
    let kinds = report["findings"].as_array().unwrap().iter().map(|found| found["kind"].as_str().unwrap().to_owned());
    (kinds.collect(), digests)
}

#[track_caller]
fn ends(runtime: Option<Runtime>, file: (&str, &[u8]), kernel: &str, kind: &str) {
    assert_eq!(launch(runtime, file, &["--kernel", kernel, WITHOUT_A_MATCH]).0, [kind], "{kernel}");
    let (kinds, digests) = launch(runtime, file, &["--kernel", kernel, WITH_A_MATCH]);
    assert_eq!(kinds, [""; 0], "{kernel}");
    assert_eq!(digests, launch(runtime, file, &["--kernel", kernel, WITH_A_MATCH, "--sanitize=none"]).1, "{kernel}");
}

#[test]
fn in_kernels() {
    let file = ("searches.cl", SEARCHES.as_bytes());
    for kernel in ["direct", "through_a_call", "through_a_flag", "by_one_item", "with_a_dropped_step"] {
        ends(Some(Runtime::Intel), file, kernel, "buffer-overflow");
    }
    ends(Some(Runtime::Pocl), file, "by_one_item", "buffer-overflow");
}

#[test]
fn in_a_rewritten_module() {
    let module = Producer::TranslatorO0.compile_text(SEARCHES, &[]).rewrite(&["--on-error", "print"]);
    for runtime in Runtime::ALL {
        ends(Some(runtime), ("searches.spv", module.bytes()), "in_a_table", "out-of-bounds");
    }
}

#[test]
fn in_a_shader() {
    ends(None, ("search.comp", SHADER.as_bytes()), "main", "buffer-overflow");
}
