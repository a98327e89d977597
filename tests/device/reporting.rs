//! How much gets printed, and that every form of module can print.

use std::collections::BTreeSet;

use libtest_mimic::Trial;
use pretty_assertions::assert_eq;

use crate::host::{self, Argument, Launch, Outcome, Report};
use crate::support::Producer::{TranslatorO0, TranslatorO2};
use crate::support::{Module, Run, Runtime, minimal_text, spirv_san};

const PRINT: [&str; 2] = ["--on-error", "print"];

type Test = fn(Runtime);

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, Test); 10] = [
        ("once-per-site-up-to-twenty", once_per_site_up_to_twenty),
        ("every-failure-without-variables", every_failure_without_variables),
        ("emulated-trap-is-silent", emulated_trap_is_silent),
        ("versions", versions),
        ("big-endian", big_endian),
        ("hostile-names", hostile_names),
        ("linked-libraries", linked_libraries),
        ("linked-behind-a-whole-program", linked_behind_a_whole_program),
        ("linked-namesakes", linked_namesakes),
        ("linked-sites-at-one-offset", linked_sites_at_one_offset),
    ];
    let on = |runtime| {
        tests.map(|(name, test)| crate::trial(format!("reporting::{name}::{runtime}"), move || test(runtime)))
    };
    Runtime::ALL.into_iter().flat_map(on).collect()
}

fn int(value: i32) -> Argument {
    Argument::Scalar(value.to_le_bytes().into())
}

/// A kernel in which every item fails at the first `count` of 25 sites.
fn many_sites() -> Module {
    let divisions: String = (0..25).map(|site| format!("*out += 840 / (count <= {site});\n")).collect();
    TranslatorO0.compile_text(
        &format!("kernel void many(global int *out, int count) {{ out += get_global_id(0);\n{divisions}}}"),
        &[],
    )
}

fn fail_at(sites: i32, items: usize) -> Launch {
    let arguments = vec![Argument::Buffer(vec![0; 4 * items]), int(sites)];
    Launch { kernel: "many".into(), global: vec![items], local: vec![4], arguments }
}

fn once_per_site_up_to_twenty(runtime: Runtime) {
    let launches = [3, 20, 25, 25].map(|sites| fail_at(sites, 4096));
    let outcomes = host::run(runtime, &many_sites().rewrite(&PRINT), &launches);
    let reports: Vec<Vec<Report>> = outcomes[..2].iter().map(Outcome::reports).collect();
    assert_eq!([reports[0].len(), reports[1].len()], [3, 17]);
    assert_eq!(reports.iter().flatten().map(|report| report.caller).collect::<BTreeSet<_>>().len(), 20);
    assert_eq!(outcomes[2].printed, "ubsan: too many errors\n");
    assert_eq!(outcomes[3].printed, "");
    assert!(outcomes[3].buffer(0) == (25 * 840_i32).to_le_bytes().repeat(4096), "silent sites must still recover");
}

fn every_failure_without_variables(runtime: Runtime) {
    let module = many_sites().rewrite(&["--on-error", "print", "--no-program-scope-variables"]);
    let reports = host::run(runtime, &module, &[fail_at(25, 8)])[0].reports();
    let distinct: BTreeSet<_> = reports.iter().map(|report| (report.caller, report.group, report.local)).collect();
    assert_eq!((reports.len(), distinct.len()), (25 * 8, 25 * 8));
}

/// Runs `modules/minimal.spvasm` so that it divides 6 by zero.
fn divide_by_zero(runtime: Runtime, module: &Module) -> Outcome {
    let arguments = vec![Argument::Buffer(vec![0; 4]), int(6), int(0)];
    host::run(runtime, module, &[Launch { kernel: "entry_name".into(), global: vec![1], local: vec![1], arguments }])
        .remove(0)
}

#[track_caller]
fn assert_reports_the_division(runtime: Runtime, input: &Module, output: &Module) {
    const OP_U_DIV: u16 = 134;
    let offset = input.instructions().iter().find(|found| found.opcode == OP_U_DIV).unwrap().offset;
    let expected = format!("ubsan: divrem-overflow by {offset:#x} at gid=[0,0,0] lid=[0,0,0]\n");
    assert_eq!(divide_by_zero(runtime, output).printed, expected);
}

fn emulated_trap_is_silent(runtime: Runtime) {
    let module = Module::assemble(&minimal_text()).rewrite(&["--on-error", "trap", "--abort", "emulate"]);
    let outcome = divide_by_zero(runtime, &module);
    assert_eq!((outcome.printed.as_str(), outcome.buffer(0)), ("", &[0; 4][..]));
}

fn versions(runtime: Runtime) {
    for version in ["1.0", "1.2", "1.4"] {
        let input = Module::assemble_as(version, &minimal_text());
        assert_reports_the_division(runtime, &input, &input.rewrite(&["--abort", "emulate"]));
    }
}

fn big_endian(runtime: Runtime) {
    let input = Module::assemble(&minimal_text());
    // The validator misreads the strings of a big-endian module.
    let output = spirv_san().arg(input.with_bytes_swapped().path()).args(["-o", "-"]).args(PRINT).run().success();
    let output = Module::from_bytes(output.stdout_bytes).with_bytes_swapped();
    assert_reports_the_division(runtime, &input, output.assert_valid());
}

fn hostile_names(runtime: Runtime) {
    let text = minimal_text().replace("callee_name", "%n%s%s\x1b[2J").replace("file_name", "%n%1000000d\n");
    let input = Module::assemble(&text);
    assert_reports_the_division(runtime, &input, &input.rewrite(&PRINT));
}

/// Each part is rewritten on its own, and brings its own built-in variables, runtime and site table.
fn linked_libraries(runtime: Runtime) {
    let header = "static int over(int whole, int parts) { return whole / parts; }";
    let library = "int share(int whole, int parts) { return over(whole, parts + get_local_id(0)); }";
    let program = "int share(int, int); kernel void entry_name(global int *out, int a, int b) {
        if (get_local_id(0) == 0) *out = share(a, b) + over(a, 2); }";
    let parts = [library, program].map(|source| TranslatorO0.compile_text(&format!("{header}\n{source}"), &[]));
    for mode in [PRINT, ["--abort", "emulate"]] {
        let [library, program] = parts.each_ref().map(|part| part.rewrite(&[mode[0], mode[1], "--strip-debug"]));
        for order in [[&library, &program], [&program, &library]] {
            let linked = Module::link(&order);
            let outcome = divide_by_zero(runtime, linked.assert_valid());
            assert_eq!(outcome.reports().iter().map(|report| &report.kind).collect::<Vec<_>>(), ["divrem-overflow"]);
            let described = linked.symbolize(&outcome.printed);
            assert!(described.contains("in over at") && described.contains("kernel.cl:1:"), "{described}");
        }
    }
}

/// Only the first module's built-in variables get a value, though that module does not look like a part.
fn linked_behind_a_whole_program(runtime: Runtime) {
    let sources = [
        "kernel void other(global int *out) { *out = get_local_size(0); }",
        "int share(int, int); kernel void entry_name(global int *out, int a, int b) { *out = share(a, b); }",
        "int share(int whole, int parts) { return get_local_size(0) > 0 ? whole / parts : 0; }",
    ];
    let parts = sources.map(|source| TranslatorO2.compile_text(source, &[]).rewrite(&PRINT));
    assert_eq!(divide_by_zero(runtime, &Module::link(&parts.each_ref())).reports().len(), 1);
}

/// The two copies of a header's function get different parameters and sites.
fn linked_namesakes(runtime: Runtime) {
    let header = "static int over(int *wholes, int at, int parts) { return wholes[at] / parts; }";
    let sources = [
        "kernel void other(global int *out, int at) { int two[2] = {at, at}; *out = over(two, at, at); }",
        "kernel void entry_name(global int *out, int a, int b) { *out = over((int *)(long)&a, 0, b); }",
    ];
    let parts = sources.map(|source| TranslatorO0.compile_text(&format!("{header}\n{source}"), &[]));
    let options = ["--on-error", "print", "--strip-debug"];
    let linked_first = Module::link(&parts.each_ref()).rewrite(&options);
    let checked = parts.map(|part| part.rewrite(&options));
    let checked_first = Module::link(&checked.each_ref()).rewrite(&["--sanitize", "none"]);
    for module in [linked_first, checked_first] {
        let described = module.symbolize(&divide_by_zero(runtime, module.assert_valid()).printed);
        assert!(described.contains("in over at") && described.contains("(kernel entry_name)"), "{described}");
    }
}

fn linked_sites_at_one_offset(runtime: Runtime) {
    let library = |name| format!("int {name}(int whole, int parts) {{ return whole / parts; }}");
    let program = "int one(int, int); int two(int, int);
        kernel void entry_name(global int *out, int a, int b) { *out = one(a, b) ^ two(a, b); }";
    let sources = [library("one"), library("two"), program.into()];
    let parts = sources.map(|source| TranslatorO2.compile_text(&source, &[]).rewrite(&PRINT));
    let reports = divide_by_zero(runtime, &Module::link(&parts.each_ref())).reports();
    assert_eq!(reports.len(), 2);
    assert_eq!(reports[0].caller, reports[1].caller);
}
