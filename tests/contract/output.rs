//! What a rewrite adds: the abort's types, and no more of the runtime than it calls.

use std::collections::BTreeMap;

use pretty_assertions::assert_eq;

use crate::support::{Module, Producer, Run, fixture, minimal_text, op, tool};
use crate::{MODES, assert_mentions, kinds, minimal};

/// A type's definition with the types in it spelt out.
fn spell(definitions: &BTreeMap<&str, &str>, id: &str) -> String {
    let spell_word =
        |word: &str| if word.starts_with('%') { format!("({})", spell(definitions, word)) } else { word.into() };
    definitions[id].trim_start_matches("OpType").split(' ').map(spell_word).collect::<Vec<_>>().join(" ")
}

/// The type of each abort's message.
fn message_types(module: &Module) -> Vec<String> {
    let text = module.disassemble();
    assert_mentions(&text, &["OpCapability AbortKHR\n", "OpExtension \"SPV_KHR_abort\"\n"]);
    assert!(!text.contains("OpMemberDecorate"), "kernels have no explicit layout");
    let definitions = text.lines().filter_map(|line| line.split_once(" = ")).collect();
    let aborts = text.lines().filter_map(|line| line.strip_prefix("OpAbortKHR "));
    let mut types: Vec<String> =
        aborts.map(|operands| spell(&definitions, operands.split(' ').next().unwrap())).collect();
    types.dedup();
    types
}

#[test]
fn the_abort_message_has_the_proposed_type() {
    for bits in [32, 64] {
        let input = Module::assemble_as("1.0", &minimal_text().replace("Physical64", &format!("Physical{bits}")));
        let output = input.rewrite(&[]);
        let string = "(Pointer UniformConstant (Int 8 0))";
        let id = "(Vector (Int 32 0) 3)";
        assert_eq!(message_types(&output), [format!("Struct {string} {string} (Int {bits} 0) {id} {id}")]);
        tool("spirv-val").args(["--target-env", "spv1.0"]).arg(output.path()).run().success();
    }
}

#[test]
fn a_trap_carries_one_word_and_prints_nothing() {
    let output = minimal().rewrite(&["--on-error", "trap"]);
    assert_eq!(message_types(&output), ["Int 32 0"]);
    assert_eq!(output.count(op::EXT_INST) + output.count(op::VARIABLE), 0);
}

#[test]
fn print_and_emulate_need_no_abort_extension() {
    let aborting = minimal().rewrite(&[]);
    let unreachable =
        Producer::TranslatorO0.compile(&fixture("checks/unreachable/reached.cl"), &[]).without_debug_info();
    for output in [
        unreachable.rewrite(&["--on-error", "print"]),
        unreachable.rewrite(&["--abort", "emulate"]),
        aborting.rewrite(&["--sanitize", "none", "--abort", "emulate"]),
    ] {
        let text = output.disassemble();
        assert!(!text.contains("AbortKHR") && !text.contains("SPV_KHR_abort"));
    }
}

#[test]
fn everything_that_is_linked_is_used() {
    for mode in MODES {
        let text = minimal().rewrite(mode).disassemble();
        let code: Vec<&str> =
            text.lines().filter(|line| !line.starts_with("OpName") && !line.starts_with("OpDecorate")).collect();
        for (id, definition) in code.iter().filter_map(|line| line.split_once(" = ")) {
            // These are for the modules that are linked to this one.
            if text.contains(&format!("OpName {id} \"__spirv_san.built_in.")) {
                continue;
            }
            if definition.starts_with("OpFunction ") || definition.starts_with("OpVariable ") {
                let is_kernel = |line: &&&str| line.starts_with(&format!("OpEntryPoint Kernel {id} "));
                let uses = code.iter().filter(|line| is_kernel(line) || !line.starts_with("OpEntryPoint"));
                let uses = uses.filter(|line| line.split(' ').skip(1).any(|word| word == id));
                assert!(uses.count() > 0, "{mode:?} links an unused {id} = {definition}");
            }
        }
        assert!(!text.contains("OpControlBarrier") && !text.contains(" Export"), "{mode:?}");
    }
}

#[test]
fn a_module_with_nothing_to_check_gains_no_code() {
    let input = Producer::TranslatorO2.compile_text("kernel void idle(void) {}", &[]);
    let output = input.rewrite(&[]);
    assert_eq!(kinds(&output), [""; 0]);
    for opcode in [op::FUNCTION, op::VARIABLE, op::CAPABILITY, op::EXTENSION] {
        assert_eq!(output.count(opcode), input.count(opcode), "opcode {opcode}");
    }
}

#[test]
fn program_scope_variables_can_be_avoided() {
    let has_one = |options: &[&str]| {
        let text = minimal().rewrite(options).disassemble();
        text.lines().any(|line| line.contains("= OpVariable") && line.contains("CrossWorkgroup"))
    };
    assert!(has_one(&["--abort", "emulate"]));
    assert!(!has_one(&["--abort", "emulate", "--no-program-scope-variables"]));
}

#[test]
fn a_checked_operation_loses_its_no_wrap_decoration() {
    let grouped = Module::assemble(
        &std::fs::read_to_string(fixture("checks/signed-integer-overflow/group-decorations.spvasm")).unwrap(),
    );
    for input in [minimal(), grouped] {
        let text = input.rewrite(&["--on-error", "print"]).disassemble();
        let applied = |line: &str| line.starts_with("OpGroupDecorate") && line.split(' ').count() > 2;
        let group = |line: &str| text.contains(&format!("{} = OpDecorationGroup", line.split(' ').nth(1).unwrap()));
        assert!(!text.lines().any(|line| applied(line) || line.ends_with(" NoSignedWrap") && !group(line)), "{text}");
    }
}
