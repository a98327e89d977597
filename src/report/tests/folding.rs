//! One cause is one finding, and two causes are two.

use pretty_assertions::assert_eq;

use super::{in_kernel, marked, plain, race, report_of};
use crate::report::{Finding, Format, Shown};

fn sizes(findings: impl IntoIterator<Item = Finding>) -> Vec<usize> {
    report_of(findings).faults().iter().map(|fault| fault.findings().count()).collect()
}

/// Each pair has the numbers of two marks.
fn races(text: &str, pairs: &[(usize, usize)]) -> Vec<Finding> {
    let accesses = marked("k.cl", text);
    pairs.iter().map(|&(own, other)| race(&accesses[own], &accesses[other])).collect()
}

#[test]
fn the_instances_of_a_template_are_one_but_not_the_callers_of_a_helper() {
    let fault = marked("a.cpp", "{ @p[i + 1] = 1; }").remove(0);
    let instance = |kernel| in_kernel(kernel, "void put<T>(T*)", fault.clone());
    assert_eq!(sizes(["Fill<int>", "Fill<float>", "Scale<int>"].map(instance)), [2, 1]);
}

#[test]
fn strings_that_differ_in_their_macros_are_one_unless_the_statement_is_another() {
    let with_int = marked("program-00000001.cl", "#define T int\nkernel void k() {\n@a[9] = 1;\n@a[9] = 1;\n}");
    let with_long = marked("program-00000002.cl", "#define T long\n\nkernel void k() {\n@a[9] = 1;\na[9] = 1;\n}");
    let another = marked("program-00000003.cl", "#define T int\nkernel void k() {\n@b[9] = 1;\n}");
    assert_eq!(sizes([with_int, with_long, another].concat()), [2, 1, 1]);
}

#[test]
fn races_are_one_if_one_barrier_would_mend_them() {
    let halo = "@t[i] = 1;\n@t[h] = 1;\nx = @t[i - 1];\ny = @t[i + 1];";
    assert_eq!(sizes(races(halo, &[(2, 0), (3, 1), (0, 3)])), [3]);
    let two_barriers = "@t[i] = 1;\nx = @t[i - 1];\n@t[i] = x;";
    assert_eq!(sizes(races(two_barriers, &[(1, 0), (2, 1)])), [1, 1]);
    let unrelated = "@t[i] = 1;\n@u[i] = 1;\nx = @u[i - 1];\ny = @t[i + 1];";
    assert_eq!(sizes(races(unrelated, &[(2, 1), (3, 0)])), [1, 1]);
}

#[test]
fn a_write_that_races_with_itself_joins_only_the_read_of_its_own_statement() {
    assert_eq!(sizes(races("s[0] @= @s[0] + x;", &[(0, 0), (1, 0)])), [2]);
    assert_eq!(sizes(races("s[0] @= i; x = @s[0];", &[(0, 0), (1, 0)])), [1, 1]);
}

#[test]
fn races_between_equal_values_are_a_list_that_hides_no_other_race() {
    let unequal = races(&"@flag = 1;\n".repeat(13), &(0..13).map(|line| (line, line)).collect::<Vec<_>>());
    let equal = unequal.iter().map(|race| Finding { equal_values: true, ..race.clone() });
    let text = plain(&report_of(equal.chain([unequal[0].clone()])).render(Format::Text));
    assert_eq!(text.matches("error[").count(), 2, "{text}");
    for part in ["--> k.cl:1:1", "12 races between", "k.cl:2:1 in kernel `k`", "and 3 more", "--allow-equal-writes"] {
        assert!(text.contains(part), "no `{part}` in\n{text}");
    }
}

#[test]
fn a_fault_is_shown_once_and_the_end_tells_what_came_later() {
    let [first, later] = &races("@t[i] = 1;\nx = @t[i - 1];\ny = @t[i + 1];", &[(1, 0), (2, 0)])[..] else { panic!() };
    let mut report = report_of([first.clone()]);
    let mut shown = Shown::default();
    assert!(plain(&shown.news(&report)).starts_with("error[data-race]"));
    assert_eq!(shown.rest(&report), "");
    report.add(later.clone());
    assert_eq!(shown.news(&report), "");
    let update = "note: the finding at k.cl:2:5 in `k` occurred 2 times in all\n  also at 3:5 and 1:1\n";
    assert_eq!(plain(&shown.rest(&report)), update);
}

#[test]
fn a_finding_that_joins_a_shown_one_can_be_named_at_once() {
    let instances =
        ["Fill<int>", "Fill<float>"].map(|kernel| in_kernel(kernel, "put", marked("a.cpp", "@p[9] = 1;").remove(0)));
    let mut shown = Shown::default();
    shown.news(&report_of([instances[0].clone()]));
    assert_eq!(shown.news(&report_of(instances.clone())), "");
    let named = shown.held_back(instances.iter());
    assert!(named.contains("Fill<float>") && !named.contains("Fill<int>"), "{named}");
}
