//! `sites`, `symbolize` and `--stats`: what a user can learn about a rewritten module.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};
use spirv_san::SiteTable;

use crate::support::{Module, Producer, Run, minimal_text, op, spirv_san, tool};
use crate::{assert_mentions, attempt, kinds, minimal};

const OP_U_DIV: u16 = 134;

fn sites(module: &Module, options: &[&str]) -> String {
    spirv_san().arg("sites").arg(module.path()).args(options).run().success().stdout
}

fn sites_as_json(module: &Module) -> Value {
    serde_json::from_str(&sites(module, &["--format", "json"])).unwrap()
}

fn stats(module: &Module, options: &[&str]) -> String {
    let output = tempfile::NamedTempFile::new().unwrap();
    let finished =
        spirv_san().arg(module.path()).arg("-o").arg(output.path()).arg("--stats").args(options).run().success();
    if finished.stdout.is_empty() { finished.stderr } else { finished.stdout }
}

fn division_offset(input: &Module) -> usize {
    input.instructions().iter().find(|found| found.opcode == OP_U_DIV).unwrap().offset
}

fn division_report(input: &Module) -> String {
    format!("ubsan: divrem-overflow by {:#x} at gid=[1,0,0] lid=[7,0,0]", division_offset(input))
}

#[test]
fn sites_lists_kind_caller_function_line_and_kernel() {
    let input = minimal();
    let listing = sites(&input.rewrite(&[]), &[]);
    let line = listing.lines().find(|line| line.contains("divrem-overflow")).unwrap();
    assert_mentions(
        line,
        &[&format!("{:#x}", division_offset(&input)), "callee_name", "file_name.cl:12:34", "entry_name"],
    );
}

#[test]
fn sites_as_json_has_a_version_and_the_same_facts() {
    let input = minimal();
    let document = sites_as_json(&input.rewrite(&[]));
    assert_eq!(document["version"], 1);
    let site = &document["sites"][0];
    assert_eq!((&site["kind"], &site["caller"]), (&json!("divrem-overflow"), &json!(division_offset(&input))));
    assert_mentions(&site.to_string(), &["callee_name", "file_name.cl", "entry_name"]);
}

#[test]
fn a_static_function_keeps_its_name_when_the_linker_numbers_it() {
    let input = Module::assemble(&minimal_text().replace("callee_name", "callee_name.6"));
    assert_mentions(&sites(&input.rewrite(&[]), &[]), &["in callee_name at"]);
}

#[test]
fn a_module_without_checks_has_no_sites_to_show() {
    for command in ["sites", "symbolize"] {
        assert_mentions(&spirv_san().arg(command).arg(minimal().path()).run().exits_with(1).stderr, &["no site table"]);
    }
}

#[test]
fn symbolize_adds_to_reports_and_copies_the_rest() {
    let input = minimal();
    let output = input.rewrite(&[]);
    let report = division_report(&input);
    let others = b"plain text\r\n\xff\xfe not UTF-8\nubsan: too many errors\nubsan: add-overflow by 0x\n";
    let log = [&others[..], format!("[job 3] {report}\n").as_bytes(), b"no final newline"].concat();
    let described = spirv_san().arg("symbolize").arg(output.path()).run_with_input(&log).success();
    assert!(described.stdout_bytes.starts_with(others), "{}", described.stdout);
    assert_mentions(
        &described.stdout,
        &[&format!("[job 3] {report}"), "callee_name", "file_name.cl:12:34", "entry_name"],
    );
    assert!(described.stdout.trim_end().ends_with("no final newline"));

    let file = Module::from_bytes(log);
    assert_eq!(
        spirv_san().arg("symbolize").args([output.path(), file.path()]).run().success().stdout,
        described.stdout
    );
}

#[test]
fn symbolize_does_not_guess_at_a_report_from_another_module() {
    let input = minimal();
    let described = input.rewrite(&[]).symbolize(&division_report(&input).replace("divrem", "sub"));
    assert!(described.contains("sub-overflow") && !described.contains("callee_name"), "{described}");
}

#[test]
fn the_site_table_survives_the_optimiser() {
    let output = minimal().rewrite(&["--on-error", "print"]);
    let optimised = tool("spirv-opt").arg(output.path()).args(["-O", "-o", "-"]).run().success();
    assert_eq!(kinds(&Module::from_bytes(optimised.stdout_bytes)), kinds(&output));
}

#[test]
fn a_site_table_may_outgrow_one_string() {
    const SITES: usize = 20_000;
    let divisions: String =
        (0..SITES).map(|n| format!("OpLine %file {n} 1\n%extra{n} = OpUDiv %int %a %b\n")).collect();
    let input = Module::assemble(&minimal_text().replace("OpStore", &format!("{divisions}OpStore")));
    let output = Module::from_bytes(attempt(&input, &["--sanitize", "integer-divide-by-zero"]).success().stdout_bytes);
    assert!(output.count(op::STRING) > 2);
    assert_eq!(kinds(&output).len(), SITES + 1);
}

#[test]
fn a_site_table_from_the_future_is_refused() {
    let mut bytes = minimal().rewrite(&[]).bytes().to_vec();
    let marker = b"spirv-san.sites 1";
    let at = bytes.windows(marker.len()).position(|window| window == marker).unwrap();
    bytes[at + marker.len() - 1] = b'9';
    let refusal = spirv_san().arg("sites").arg(Module::from_bytes(bytes).path()).run().exits_with(1);
    assert_mentions(&refusal.stderr, &["version"]);
}

#[test]
fn coverage_counts_checked_proved_and_unchecked() {
    let source = "kernel void k(global int *a, int n) {
        int table[4];
        table[n] = 840 / n;
        *a = n / 7;
    }";
    let input = Producer::TranslatorO0.compile_text(source, &[]);
    let coverage = SiteTable::read(input.rewrite(&[]).bytes()).unwrap().unwrap().coverage;
    let divisions = &coverage.checks["integer-divide-by-zero"];
    let bounds = &coverage.checks["bounds"];
    assert_eq!((divisions.checked, divisions.proved_safe, divisions.unchecked.len()), (1, 1, 0));
    // Only the host knows how large `a` is.
    assert_eq!((bounds.checked, bounds.unchecked.values().sum::<u64>()), (1, 1));

    let reason = bounds.unchecked.keys().next().unwrap();
    for text in [stats(&input, &[]), sites(&input.rewrite(&[]), &[])] {
        assert_mentions(&text, &["integer-divide-by-zero", reason]);
    }
    let expected = serde_json::to_string(&json!(coverage.checks)).unwrap();
    for document in
        [serde_json::from_str(&stats(&input, &["--format", "json"])).unwrap(), sites_as_json(&input.rewrite(&[]))]
    {
        assert_eq!(document["version"], 1);
        assert_mentions(&document.to_string(), &[&expected]);
    }
}

#[test]
fn what_the_user_excluded_counts_as_unchecked() {
    let list = Module::from_bytes(b"fun:divide".into());
    let source = "kernel void divide(global uint *a) { a[0] /= a[1]; } kernel void idle(void) {}";
    let input = Producer::TranslatorO2.compile_text(source, &[]);
    for option in [["--kernel", "idle"], ["--ignorelist", list.path().to_str().unwrap()]] {
        let coverage = SiteTable::read(input.rewrite(&option).bytes()).unwrap().unwrap().coverage;
        assert_eq!(coverage.checks["integer-divide-by-zero"].unchecked.values().sum::<u64>(), 1, "{option:?}");
    }
}

#[test]
fn stats_say_when_there_are_no_source_lines() {
    let module = minimal();
    let without = module.with_instructions(module.instructions().into_iter().filter(|found| found.opcode != op::LINE));
    assert_mentions(&stats(&without, &[]), &["source lines", "-g"]);
    assert!(!stats(&module, &[]).contains("source lines"));
}

#[test]
fn hostile_names_stay_text() {
    let hostile = "\x1b]0;owned\x07\r\nubsan: forged\u{9b}2J\u{202e}\\\"%n~";
    let text = ["callee_name", "file_name", "entry_name"]
        .iter()
        .fold(minimal_text(), |text, name| text.replace(name, hostile));
    let mut bytes = Module::assemble(&text).bytes().to_vec();
    for at in 2..bytes.len() {
        if &bytes[at - 2..=at] == b"%n~" {
            bytes[at] = 0xff;
        }
    }
    let input = Module::from_bytes(bytes);
    let output = input.rewrite(&[]);
    let unmatched = attempt(&input, &["--kernel", "absent"]).stderr;
    for text in [sites(&output, &[]), output.symbolize(&division_report(&input)), stats(&input, &[]), unmatched] {
        assert!(!text.chars().any(|it| it.is_control() && it != '\n' || it == '\u{202e}'), "{text:?}");
        assert!(!text.lines().any(|line| line.starts_with("ubsan: forged")), "{text:?}");
    }
    assert_mentions(&sites_as_json(&output).to_string(), &["owned"]);
}
