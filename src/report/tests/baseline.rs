//! What a baseline knows again, and what it must not. In the sources, `@` marks a fault.

use pretty_assertions::assert_eq;

use super::{in_kernel, in_launch, marked, race, report_of};
use crate::report::{Baseline, Finding, Format, Report};

const OLD: &str = "kernel void k() {\n    int i = id();\n    @a[i] = 1;\n    i += 2;\n}";

/// The lines of the new findings, and the number of those that are gone.
fn compare(old: Vec<Finding>, new: Vec<Finding>) -> (Vec<u32>, usize) {
    let baseline = Baseline::of(&Report::from_json(&report_of(old).render(Format::Json)).unwrap());
    let mut report = report_of(new);
    report.compare_with(&baseline);
    let lines = report.findings().map(|finding| finding.location.line.unwrap_or(0)).collect();
    (lines, report.comparison.unwrap().gone.len())
}

fn old_string(text: &str) -> Vec<Finding> {
    marked("/cache/1/program-00000001.cl", text)
}

fn new_string(text: &str) -> Vec<Finding> {
    marked("/cache/2/program-00000002.cl", text)
}

/// As a release without contexts wrote them.
fn early(mut findings: Vec<Finding>) -> Vec<Finding> {
    for finding in &mut findings {
        finding.location.context = None;
    }
    findings
}

#[test]
fn a_finding_stays_known_wherever_its_statement_moves() {
    for moved in [
        format!("\n\nvoid other() {{ a[i] = 1; }}\n{OLD}"),
        "kernel void k() { int i = id(); /* Was 0. */ @a[ i ]=1; b = 2; } // One line.".to_owned(),
        OLD.replace("int i", "a[i] = 1;\nbarrier();\nint i"),
    ] {
        assert_eq!(compare(old_string(OLD), new_string(&moved)), (vec![], 0), "{moved}");
        assert_eq!(compare(early(old_string(OLD)), new_string(&moved)), (vec![], 0), "{moved}");
    }
    assert_eq!(compare(marked("/ci/1/k.cl", OLD), marked("/ci/2/k.cl", OLD)), (vec![], 0));
}

#[test]
fn a_copy_of_a_known_statement_is_new() {
    let copied = OLD.replace("int i", "@a[i] = 1;\nbarrier();\nint i");
    assert_eq!(compare(old_string(OLD), new_string(&copied)), (vec![2], 0));
    assert_eq!(compare(early(old_string(OLD)), new_string(&copied)).0.len(), 1);

    let only_the_copy_fails = OLD.replace('@', "").replace("int i", "@a[i] = 1;\nbarrier();\nint i");
    assert_eq!(compare(old_string(OLD), new_string(&only_the_copy_fails)), (vec![2], 1));
    assert_eq!(compare(old_string("{ @a = 1; a = 1; }"), new_string("{ a = 1; @a = 1; }")), (vec![1], 1));

    let in_two_files = [marked("a/k.cl", OLD), marked("b/k.cl", &format!("\n{OLD}"))].concat();
    assert_eq!(compare(marked("a/k.cl", OLD), in_two_files), (vec![4], 0));
}

#[test]
fn the_instances_in_an_early_baseline_excuse_no_copies() {
    let instances = [old_string(OLD), marked("program-00000003.cl", &format!("#define T long\n{OLD}"))].concat();
    let copied = OLD.replace("i += 2;", "@a[i] = 1;");
    assert_eq!(compare(early(instances), new_string(&copied)), (vec![4], 0));
}

#[test]
fn another_kind_kernel_file_or_place_in_the_statement_is_new() {
    let known = marked("k.cl", OLD).remove(0);
    for new in [
        Finding { kind: "misaligned-pointer-use".into(), ..known.clone() },
        in_kernel("other", "k", known.clone()),
        marked("other.cl", OLD).remove(0),
        marked("k.cl", &OLD.replace("@a[i]", "a[@i]")).remove(0),
        marked("k.cl", &OLD.replace("a[i]", "a[i + 1]")).remove(0),
    ] {
        assert_eq!(compare(vec![known.clone()], vec![new]), (vec![3], 1));
    }
}

#[test]
fn a_lambda_stays_known_under_another_number_and_for_other_types() {
    let in_lambda = |name: &str| in_kernel(name, name, marked("a.cpp", OLD).remove(0));
    let new = ["f<int>::{lambda(id)#2}", "f<long>::{lambda(id)#2}"].map(in_lambda).into();
    assert_eq!(compare(vec![in_lambda("void f<int>()::{lambda(id)#1}")], new), (vec![], 0));
}

#[test]
fn a_race_is_known_from_either_side_but_equal_values_excuse_no_others() {
    let [write, read] = &marked("k.cl", "{\n@t[i] = 1;\nx = @t[j];\n}")[..] else { panic!() };
    assert_eq!(compare(vec![race(write, read)], vec![race(read, write)]), (vec![], 0));
    let equal = Finding { equal_values: true, ..race(write, write) };
    assert_eq!(compare(vec![race(write, write)], vec![equal.clone()]), (vec![], 0));
    assert_eq!(compare(vec![equal], vec![race(write, write)]), (vec![2], 1));
}

#[test]
fn without_source_the_wording_tells_faults_apart() {
    let saying = |message: &str| vec![Finding { message: message.into(), ..in_launch(1) }];
    assert_eq!(compare(saying("read at offset 4"), saying("read at offset 128")), (vec![], 0));
    assert_eq!(compare(saying("read at offset 4"), saying("write at offset 4")), (vec![0], 1));
}

#[test]
fn another_program_with_the_same_statement_is_new_unless_it_was_known_too() {
    let other = || marked("/cache/3/program-00000003.cl", "kernel void k() {\n\nint i = 9;\n@a[i] = 1;\nb = 1;\n}");
    assert_eq!(compare(old_string(OLD), [new_string(OLD), other()].concat()), (vec![4], 0));
    assert_eq!(compare([old_string(OLD), other()].concat(), [new_string(OLD), other()].concat()), (vec![], 0));
}
