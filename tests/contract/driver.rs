//! What `--driver` chooses, and what a user hears who has chosen none.

use std::process::Command;

use pretty_assertions::assert_eq;
use spirv_san::{Driver, Options, rewrite};

use crate::support::{Module, Run, op};
use crate::{assert_mentions, attempt, minimal};

const NAMED: [(&str, Driver); 4] = [
    ("pocl", Driver::Pocl),
    ("intel-cpu", Driver::IntelCpu),
    ("intel-gpu", Driver::IntelGpu),
    ("rusticl", Driver::Rusticl),
];

fn has_program_scope_variable(module: &Module) -> bool {
    module.disassemble().lines().any(|line| line.contains("OpVariable") && line.contains("CrossWorkgroup"))
}

/// What a rewrite says when its standard error is a terminal, which `script` gives it.
fn said_on_a_terminal(options: &str) -> String {
    let input = minimal();
    let mut script = Command::new("script");
    script.args(["--quiet", "--return", "/dev/null", "--command", &format!(r#""$TOOL" "$IN" -o "$IN" {options}"#)]);
    script.env("TOOL", env!("CARGO_BIN_EXE_spirv-san")).env("IN", input.path()).run().success().stdout
}

#[test]
fn any_is_the_default_and_keeps_its_aborts() {
    let output = minimal().rewrite(&["--driver=any"]);
    assert!(output.bytes() == minimal().rewrite(&[]).bytes());
    assert!(output.count(op::ABORT) > 0);
}

#[test]
fn a_named_driver_gets_only_what_it_takes_from_the_library_too() {
    let input = minimal();
    for (name, driver) in NAMED {
        let output = input.rewrite(&["--driver", name]);
        assert_eq!(output.count(op::ABORT), 0, "{name}");
        assert_eq!(has_program_scope_variable(&output), name != "rusticl", "{name}");
        assert!(rewrite(input.bytes(), &Options::for_driver(driver)).unwrap().bytes == output.bytes(), "{name}");
    }
}

#[test]
fn an_explicit_option_wins() {
    assert!(minimal().rewrite(&["--abort=khr", "--driver=pocl"]).count(op::ABORT) > 0);
    assert!(has_program_scope_variable(&minimal().rewrite(&["--program-scope-variables", "--driver=rusticl"])));
    assert!(!has_program_scope_variable(&minimal().rewrite(&["--no-program-scope-variables", "--driver=pocl"])));
}

#[test]
fn an_unknown_driver_is_refused_with_the_known_ones() {
    assert_mentions(&attempt(&minimal(), &["--driver=mesa"]).exits_with(2).stderr, &NAMED.map(|(name, _)| name));
}

#[test]
fn only_a_person_who_has_not_chosen_hears_of_the_drivers() {
    let said = said_on_a_terminal("");
    assert_eq!(said.lines().count(), 1, "{said}");
    assert_mentions(&said, &["OpAbortKHR", "--driver"]);
    assert_mentions(&said, &NAMED.map(|(name, _)| name));
    for options in ["--driver any", "--driver pocl", "--abort khr", "--on-error print", "--sanitize none"] {
        assert_eq!(said_on_a_terminal(options), "", "{options}");
    }
    assert_eq!(attempt(&minimal(), &[]).success().stderr, "");
}
