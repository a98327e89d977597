//! Faults in the program's own calls: copies, fills, frees and leaks.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use crate::bench::{Bench, FOUND, assert_has};
use crate::support::{Run, Runtime};

const SOURCE: &str = include_str!("hosts/host_calls.c");

/// The mark and the number of each line of the host that has one of these marks.
fn marked(marks: &[&str]) -> Vec<(String, u64)> {
    let mut lines = Vec::new();
    for (line, number) in SOURCE.lines().zip(1..) {
        if let Some((_, mark)) = line.split_once("// <- ").filter(|(_, mark)| marks.contains(mark)) {
            lines.push((mark.to_owned(), number));
        }
    }
    lines
}

fn found(bench: &Bench) -> Vec<(String, u64)> {
    let brief = |found: &Value| (found["kind"].as_str().unwrap().into(), found["location"]["line"].as_u64().unwrap());
    bench.report()["findings"].as_array().unwrap().iter().map(brief).collect()
}

#[test]
fn each_faulty_call_is_reported_at_its_line_and_survived() {
    let bench = Bench::new("host_calls");
    assert_eq!(bench.finds("faults fixed", &[]).stdout, "last: 7, beyond: 0\n");
    assert_eq!(bench.checked("", "faults").run().exits_with(FOUND).stdout, "last: 7, beyond: 0\n");
    assert_eq!(found(&bench), marked(&["buffer-overflow", "use-after-free", "double-free"]));

    let report = bench.report();
    let copy = report["findings"].as_array().unwrap().iter().find(|found| found["kind"] == "use-after-free").unwrap();
    assert_eq!(copy["message"], "`clEnqueueSVMMemcpy` reads 100 bytes at offset 0 of a freed allocation of 100 bytes");
    assert_eq!([&copy["call"], &copy["group"]], [&json!("clEnqueueSVMMemcpy"), &Value::Null]);
    let related = [0, 1].map(|index| &copy["related_calls"][index]);
    assert_eq!(related.map(|call| &call["call"]), ["clSVMFree", "clSVMAlloc"]);
    assert_eq!(related.map(|call| &call["location"]["function"]), ["frees", "svm"]);

    let merged = bench.spirv_san("merge report.json report.json").run().exits_with(FOUND);
    assert_has(merged.stdout + &merged.stderr, "the memory was freed by `clSVMFree`");
    bench.write("known.json", bench.read("report.json"));
    bench.checked("--baseline known.json", "faults").run().success();
}

#[test]
fn a_pointer_to_no_allocation_is_a_fault_only_where_the_device_cannot_take_it() {
    let pocl = Bench::on(Runtime::Pocl, "host_calls");
    pocl.mocked("no-svm", "--allow-unchecked", "strays").run().exits_with(FOUND);
    let lines = |findings: Vec<(String, u64)>| findings.into_iter().map(|(_, line)| line).collect::<Vec<_>>();
    assert_eq!(lines(found(&pocl)), lines(marked(&["stray"])));
    pocl.mocked("no-svm", "--allow-unchecked", "strays fixed").run().success();
    Bench::new("host_calls").checked("--allow-unchecked", "strays").run().success();
}

/// Of the two runtimes only PoCL gives the address out again at once.
#[test]
fn a_free_need_not_wait_for_the_commands_of_an_earlier_allocation_at_its_address() {
    Bench::on(Runtime::Pocl, "host_calls").checked("--allow-unchecked", "reused").run().success();
}

/// Of the two runtimes only PoCL has command buffers.
#[test]
fn a_free_gets_only_a_warning_if_the_program_may_have_waited_unseen() {
    let bench = Bench::on(Runtime::Pocl, "host_calls");
    for case in ["unknown", "flag"] {
        bench.checked("--allow-unchecked", case).run().success();
        assert_has(&bench.report()["warnings"], "`use-after-free` cannot tell whether `clSVMFree` came too early");
    }
}

#[test]
fn only_a_kernels_atomic_or_an_accepted_wait_excuses_a_free() {
    let bench = Bench::new("host_calls");
    for case in ["usm-signal", "system-signal"] {
        bench.checked("", case).run().success();
        assert_has(&bench.report()["warnings"], "may wait for a kernel's atomics");
    }
    bench.checked("", "refused-wait fixed").run().success();
    bench.checked("", "refused-wait").run().exits_with(FOUND);
    assert_eq!(found(&bench), [("use-after-free".into(), marked(&["unawaited"])[0].1)]);
}

#[test]
fn a_buffers_destructor_may_free_what_its_commands_have_read() {
    Bench::new("host_calls").checked("--allow-unchecked", "destructor").run().success();
}

#[test]
fn a_leak_is_what_neither_an_exit_handler_nor_a_destructor_frees() {
    let bench = Bench::new("host_calls");
    let options = "--sanitize leak --allow-unchecked";
    bench.checked(options, "leaks fixed").run().success();
    bench.checked(options, "leaks").run().exits_with(FOUND);
    let [(_, buffer), (_, svm)] = marked(&["memory-leak"])[..] else { panic!("two lines are marked") };
    assert_eq!(bench.findings(), [format!("memory-leak line {buffer} x1"), format!("memory-leak line {svm} x3")]);

    bench.write("known.txt", "leak:^main$");
    bench.checked(&format!("{options} --suppressions known.txt"), "leaks").run().success();
    assert_eq!(bench.report()["suppressed"], 2);
}
