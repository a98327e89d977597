//! Each kind of wrong file gets one line that says what it is, exit status 1, and no output.

use std::fs;

use pretty_assertions::assert_eq;

use crate::support::{Module, Run, fixture, minimal_text, op, spirv_san, tool};
use crate::{assert_mentions, attempt, minimal};

#[track_caller]
fn assert_refused(input: &[u8], words: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let file = |name| folder.path().join(name);
    fs::write(file("in.spv"), input).unwrap();
    fs::write(file("old.spv"), "precious").unwrap();
    for output in ["new.spv", "old.spv"] {
        let refusal = spirv_san().arg(file("in.spv")).arg("-o").arg(file(output)).run().exits_with(1);
        assert_eq!((refusal.stdout.as_str(), refusal.stderr.lines().count()), ("", 1), "{}", refusal.stderr);
        assert_mentions(&refusal.stderr, &[words, &["in.spv"]].concat());
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2, "a file was left behind");
    assert_eq!(fs::read_to_string(file("old.spv")).unwrap(), "precious");
}

#[test]
fn an_empty_file() {
    assert_refused(&[], &["empty"]);
}

#[test]
fn a_truncated_module() {
    let module = minimal();
    let instructions = module.instructions();
    let inside_a_string = instructions.iter().find(|found| found.opcode == op::STRING).unwrap().offset + 12;
    let before_the_function_ends = module.bytes().len() - 4;
    for length in [2, 12, inside_a_string, inside_a_string + 1, before_the_function_ends] {
        assert_refused(&module.bytes()[..length], &["truncated"]);
    }
}

#[test]
fn a_module_cut_between_its_functions() {
    let module = minimal();
    let kernel = module.instructions().iter().rfind(|found| found.opcode == op::FUNCTION).unwrap().offset;
    assert_refused(&module.bytes()[..kernel], &[]);
}

#[test]
fn llvm_bitcode() {
    let mut clang = tool("clang-19");
    clang.args(["--target=spir64", "-emit-llvm", "-c", "-o", "-"]).arg(fixture("modules/images.cl"));
    assert_refused(&clang.run().success().stdout_bytes, &["bitcode", "llvm-spirv"]);
}

#[test]
fn assembly_text() {
    assert_refused(minimal_text().as_bytes(), &["text", "spirv-as"]);
}

#[test]
fn a_module_that_has_checks() {
    assert_refused(minimal().rewrite(&[]).bytes(), &["already", "--sanitize none"]);
}

#[test]
fn an_instruction_without_its_operands() {
    const OP_STORE: u16 = 62;
    let module = minimal();
    let mut instructions = module.instructions();
    let store = instructions.iter_mut().find(|found| found.opcode == OP_STORE).unwrap();
    store.operands.pop();
    let place = format!("word {}", store.offset / 4);
    assert_refused(module.with_instructions(instructions).bytes(), &[&place, "OpStore"]);
}

#[test]
fn files_that_cannot_be_opened() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("absent/file.spv");
    let unreadable = spirv_san().arg(&missing).args(["-o", "-"]).run().exits_with(1);
    let unwritable = spirv_san().arg(minimal().path()).arg("-o").arg(&missing).run().exits_with(1);
    for refusal in [unreadable, unwritable] {
        assert_mentions(&refusal.stderr, &["absent/file.spv"]);
    }
}

#[test]
fn a_refusal_writes_nothing_to_standard_output() {
    assert_eq!(attempt(&Module::from_bytes(b"not a module".into()), &[]).exits_with(1).stdout, "");
}
