//! `sites` on the modules inside a SYCL program.

use std::fs;
use std::process::Command;

use pretty_assertions::assert_eq;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::Value;

use crate::assert_mentions;
use crate::support::{Finished, Producer, Run, spirv_san};

/// Runs `sites` on a shared library that holds `contents` where DPC++ puts its modules.
fn sites_in(contents: &[u8], options: &[&str]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("modules"), contents).unwrap();
    let assembly = ".section \"__CLANG_OFFLOAD_BUNDLE__sycl-spir64\",\"a\"\n.incbin \"modules\"\n";
    let mut cc = Command::new("cc");
    cc.current_dir(&folder).args(["-shared", "-x", "assembler", "-", "-o", "library.so"]);
    cc.run_with_input(assembly.as_bytes()).success();
    spirv_san().current_dir(&folder).args(["sites", "library.so"]).args(options).run()
}

fn kernel(name: &str) -> Vec<u8> {
    let source = format!("kernel void {name}(global int *a) {{ a[a[0]] = 1; }}");
    Producer::TranslatorO2.compile_text(&source, &[]).bytes().to_vec()
}

fn compressed(bytes: &[u8]) -> Vec<u8> {
    compress_to_vec(bytes, CompressionLevel::Fastest)
}

#[test]
fn each_module_is_listed_whether_compressed_or_not() {
    let contents = [kernel("a"), kernel("b"), compressed(&kernel("c")), vec![0; 5], kernel("d"), vec![0; 8]].concat();
    let listed: Value = serde_json::from_str(&sites_in(&contents, &["--format", "json"]).success().stdout).unwrap();
    let kernels = listed["modules"].as_array().unwrap().iter().map(|module| module["sites"][0]["kernels"][0].as_str());
    assert_eq!(kernels.collect::<Vec<_>>(), ["a", "b", "c", "d"].map(Some));
    assert_mentions(&sites_in(&contents, &[]).success().stdout, &["module 4 of 4", "buffer-overflow"]);
}

#[test]
fn a_program_without_a_whole_module_is_refused() {
    let plain = kernel("a");
    let packed = compressed(&kernel("a"));
    assert_mentions(&sites_in(b"native code", &[]).exits_with(1).stderr, &["library.so", "no SYCL module"]);
    assert_mentions(&sites_in(&plain[..plain.len() - 8], &[]).exits_with(1).stderr, &["module 1 of 1: "]);
    assert_mentions(&sites_in(&packed[..packed.len() / 2], &[]).exits_with(1).stderr, &["cannot unpack"]);
}
