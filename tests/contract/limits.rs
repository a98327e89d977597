//! Modules that are very deep, or claim to be very large.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use pretty_assertions::assert_eq;

use crate::support::{Finished, Module, Run, to_bytes, to_words};
use crate::{assert_mentions, attempt, kinds, minimal};

const CHAIN: usize = 100_000;

/// Rewrites in an address space so small that a table sized by the input's claims cannot fit.
fn rewrite_in_200_mb(input: &Path) -> Finished {
    let script = r#"ulimit -v 200000 && exec "$0" "$1" -o -"#;
    Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_spirv-san")]).arg(input).run()
}

fn with_id_bound(bound: u32) -> Module {
    let mut words = to_words(minimal().bytes());
    words[3] = bound;
    Module::from_bytes(to_bytes(&words))
}

#[test]
fn four_billion_ids_are_refused() {
    assert_mentions(&rewrite_in_200_mb(with_id_bound(u32::MAX).path()).exits_with(1).stderr, &["id bound", "limit"]);
}

#[test]
fn unused_ids_cost_no_memory() {
    rewrite_in_200_mb(with_id_bound(100_000_000).path()).success();
}

#[test]
fn a_huge_file_is_refused_unread() {
    let module = minimal();
    File::options().write(true).open(module.path()).unwrap().set_len(64 << 30).unwrap();
    assert_mentions(&rewrite_in_200_mb(module.path()).exits_with(1).stderr, &["size", "limit"]);
}

fn chain(link: impl Fn(usize, usize) -> String) -> String {
    (1..=CHAIN).map(|n| link(n, n - 1) + "\n").collect()
}

/// A kernel whose `body` follows a private `%array` of four, and ends in a division by `%last` and a barrier.
/// The validator would take minutes over these modules.
#[track_caller]
fn assert_survives(declarations: &str, functions: &str, body: &str, expected: &str) {
    let module = Module::assemble(&format!(
        "OpCapability Addresses
        OpCapability Kernel
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %kernel \"deep\"
        OpDecorate %sum NoSignedWrap
        %void = OpTypeVoid
        %bool = OpTypeBool
        %int = OpTypeInt 32 0
        %one = OpConstant %int 1
        %two = OpConstant %int 2
        %four = OpConstant %int 4
        %four_ints = OpTypeArray %int %four
        %array_pointer = OpTypePointer Function %four_ints
        %pointer = OpTypePointer Function %int
        %global = OpTypePointer CrossWorkgroup %int
        %callee_type = OpTypeFunction %int %pointer
        %kernel_type = OpTypeFunction %void %global %int
        {declarations}
        {functions}
        %kernel = OpFunction %void None %kernel_type
        %out = OpFunctionParameter %global
        %x = OpFunctionParameter %int
        %block0 = OpLabel
        %array = OpVariable %array_pointer Function
        {}
        %quotient = OpUDiv %int %x %last
        OpControlBarrier %two %two %two
        OpStore %out %quotient
        OpReturn
        OpFunctionEnd",
        body.replace(
            "START",
            "%element0 = OpAccessChain %pointer %array %x\n%sum = OpIAdd %int %x %x\n%test = OpIEqual %bool %x %one"
        )
    ));
    let output = Module::from_bytes(attempt(&module, &["--abort", "emulate"]).success().stdout_bytes);
    assert_eq!(kinds(&output).iter().filter(|kind| *kind == expected).count(), 1);
}

#[test]
fn a_chain_of_blocks() {
    let blocks = chain(|n, _| format!("OpBranch %block{n}\n%block{n} = OpLabel"));
    assert_survives("", "", &format!("START\n{blocks}%last = OpLoad %int %element0"), "out-of-bounds");
}

#[test]
fn a_chain_of_nested_branches() {
    let down = chain(|n, _| format!("OpBranchConditional %test %block{n} %join{n}\n%block{n} = OpLabel"));
    let up = chain(|n, _| format!("OpBranch %join{0}\n%join{0} = OpLabel", CHAIN + 1 - n));
    assert_survives("", "", &format!("START\n{down}{up}%last = OpLoad %int %element0"), "out-of-bounds");
}

#[test]
fn a_chain_of_pointers() {
    let steps = chain(|n, before| format!("%element{n} = OpPtrAccessChain %pointer %element{before} %x"));
    assert_survives("", "", &format!("START\n{steps}%last = OpLoad %int %element{CHAIN}"), "out-of-bounds");
}

#[test]
fn a_chain_of_values_that_may_be_poison() {
    let steps = chain(|n, before| format!("%value{n} = OpBitwiseXor %int %value{before} %x"));
    let body = format!("START\n%value0 = OpCopyObject %int %sum\n{steps}%last = OpSelect %int %test %value{CHAIN} %x");
    assert_survives("", "", &body, "add-overflow");
}

#[test]
fn a_chain_of_calls() {
    let function = |n: usize, operation: &str| {
        format!(
            "%f{n} = OpFunction %int None %callee_type\n%p{n} = OpFunctionParameter %pointer\n%entry{n} = OpLabel
            %r{n} = {operation} %p{n}\nOpReturnValue %r{n}\nOpFunctionEnd\n"
        )
    };
    let functions =
        function(0, "OpLoad %int") + &chain(|n, before| function(n, &format!("OpFunctionCall %int %f{before}")));
    assert_survives(
        "",
        &functions,
        &format!("START\n%last = OpFunctionCall %int %f{CHAIN} %element0"),
        "out-of-bounds",
    );
}

#[test]
fn a_chain_of_types() {
    let nested = chain(|n, before| match n % 2 {
        0 => format!("%type{n} = OpTypeStruct %type{before}"),
        _ => format!("%type{n} = OpTypeArray %type{before} %one"),
    });
    let declarations =
        format!("%type0 = OpTypeStruct %int\n{nested}%deep_pointer = OpTypePointer Function %type{CHAIN}");
    let body = "%deep = OpVariable %deep_pointer Function\nSTART
        %first = OpBitcast %pointer %deep\n%element = OpPtrAccessChain %pointer %first %x\n%last = OpLoad %int %element";
    assert_survives(&declarations, "", body, "out-of-bounds");
}

#[test]
fn a_chain_of_specialisation_constants() {
    let sums = chain(|n, before| format!("%length{n} = OpSpecConstantOp %int IAdd %length{before} %one"));
    let declarations = format!(
        "%length0 = OpSpecConstant %int 1\n{sums}%long = OpTypeArray %int %length{CHAIN}
        %long_pointer = OpTypePointer Function %long"
    );
    let body = "%own = OpVariable %long_pointer Function\nSTART
        %element = OpAccessChain %pointer %own %x\n%last = OpLoad %int %element";
    assert_survives(&declarations, "", body, "divrem-overflow");
}

#[test]
fn a_function_that_calls_itself() {
    let function = "%again = OpFunction %int None %callee_type\n%p = OpFunctionParameter %pointer\n%entry = OpLabel
        %loaded = OpLoad %int %p\n%next = OpPtrAccessChain %pointer %p %loaded
        %r = OpFunctionCall %int %again %next\nOpReturnValue %r\nOpFunctionEnd";
    assert_survives("", function, "START\n%last = OpFunctionCall %int %again %element0", "divrem-overflow");
}
