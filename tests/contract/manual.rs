//! What the program says about itself.

use pretty_assertions::assert_eq;
use regex::Regex;

use crate::assert_mentions;
use crate::support::{Run, repository, spirv_san};

fn printed(arguments: &[&str]) -> String {
    spirv_san().args(arguments).run().success().stdout
}

#[test]
fn a_kind_or_a_check_is_explained() {
    let race = printed(&["explain", "data-race"]);
    assert_mentions(&race, &["CLK_LOCAL_MEM_FENCE"]);
    assert_eq!(printed(&["explain", "Data_Race"]), race);
    assert_mentions(&printed(&["explain", "race"]), &[&race, "memory_scope_device"]);
    assert_mentions(&spirv_san().args(["explain", "rice"]).run().exits_with(2).stderr, &["`rice`", "data-race"]);
}

#[test]
fn every_kind_in_the_table_of_checks_is_explained() {
    let table = std::fs::read_to_string(repository().join("docs/checks.md")).unwrap();
    let rows = table.lines().skip_while(|line| !line.starts_with("|---")).take_while(|line| line.starts_with('|'));
    let name = Regex::new("`([a-z-]+)`").unwrap();
    let listed = printed(&["explain"]);
    let kinds: Vec<_> = rows.flat_map(|row| name.captures_iter(row.split('|').nth(3).unwrap())).collect();
    assert!(kinds.len() > 20);
    for kind in kinds {
        assert!(listed.lines().any(|line| *line == kind[1]), "`{}` is not explained", &kind[1]);
    }
}

#[test]
fn completions_and_the_manual_page_cover_the_subcommands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(&printed(&["completions", shell]), &["symbolize", "no-sanitize"]);
    }
    let script = printed(&["completions", "bash"]) + "COMP_WORDS=(spirv-san sym); COMP_CWORD=1";
    let complete = "; $(complete -p spirv-san | grep -o ' _[^ ]*') spirv-san sym spirv-san; echo ${COMPREPLY[@]}";
    let completed = std::process::Command::new("bash").run_with_input((script + complete).as_bytes());
    assert_eq!(completed.success().stdout, "symbolize\n");
    assert_mentions(&printed(&["man"]), &[".TH spirv-san 1", "SPIRV-SAN SYMBOLIZE", r"float\-cast\-overflow"]);
}
