//! Findings at a work-item and at a host call, side by side through each part of a report.

use pretty_assertions::assert_eq;
use serde_json::{Value, json};

use super::*;

fn in_launch(launch: u64) -> Finding {
    let item = WorkItem {
        kernel: "k".into(),
        launch,
        site: 0x40,
        group: [1, 0, 0],
        local: [2, 0, 0],
        global: Some([6, 0, 0]),
    };
    Finding { at: FoundAt::WorkItem(item), ..in_call("") }
}

fn in_call(call: &str) -> Finding {
    Finding {
        kind: "use-after-free".into(),
        check: "use-after-free".into(),
        message: "the memory was freed".into(),
        count: 1,
        at: FoundAt::HostCall(call.into()),
        ..Finding::default()
    }
}

fn report_of(findings: impl IntoIterator<Item = Finding>) -> Report {
    let mut report = Report::default();
    for finding in findings {
        report.add(finding);
    }
    report
}

fn parsed(finding: Finding, format: Format) -> Value {
    serde_json::from_str(&report_of([finding]).render(format)).unwrap()
}

#[test]
fn json_has_null_ids_for_a_host_call() {
    let mut expected = json!({
        "kind": "use-after-free", "check": "use-after-free", "message": "the memory was freed", "count": 1,
        "kernel": "k", "launch": 3, "site": 64, "group": [1, 0, 0], "local": [2, 0, 0], "global": [6, 0, 0],
        "location": { "file": null, "line": null, "column": null, "function": null, "source": null },
        "inlining": [], "other": null, "equal_values": false, "help": null,
    });
    assert_eq!(parsed(in_launch(3), Format::Json)["findings"][0], expected);

    for field in ["kernel", "launch", "site", "group", "local", "global"] {
        expected[field] = Value::Null;
    }
    expected["call"] = json!("clSVMFree");
    assert_eq!(parsed(in_call("clSVMFree"), Format::Json)["findings"][0], expected);
}

#[test]
fn sarif_names_the_kernel_or_the_call() {
    let result = |finding| parsed(finding, Format::Sarif)["runs"][0]["results"][0].take();
    let of_item = json!({ "kernel": "k", "launch": 3, "group": [1, 0, 0], "local": [2, 0, 0], "global": [6, 0, 0] });
    assert_eq!(result(in_launch(3))["properties"], of_item);
    let of_call = result(in_call("clSVMFree"));
    assert_eq!(of_call["properties"]["call"], "clSVMFree");
    assert_eq!(of_call["locations"], json!([{ "logicalLocations": [{ "name": "clSVMFree", "kind": "function" }] }]));
}

#[test]
fn text_shows_ids_only_for_a_work_item() {
    let notes = |finding: Finding| -> Vec<String> {
        let text = anstream::adapter::strip_str(&finding.render()).to_string();
        text.lines().filter_map(|line| Some(line.split_once("note: ")?.1.to_owned())).collect()
    };
    assert_eq!(
        notes(in_launch(3)),
        ["in kernel `k`, launch 3, global id [6,0,0]", "ubsan: use-after-free by 0x40 at gid=[1,0,0] lid=[2,0,0]"]
    );
    let twice = Finding { count: 2, ..in_call("clSVMFree") };
    assert_eq!(notes(twice), ["in a call of `clSVMFree` on the host; 2 times in all"]);
}

#[test]
fn the_journals_of_two_processes_merge_by_kernel_and_by_call() {
    let mut report = Report::default();
    for findings in [
        [in_launch(5), in_call("clSVMFree"), in_call("clSVMFree")],
        [in_call("clEnqueueSVMMemcpy"), in_launch(2), in_call("clSVMFree")],
    ] {
        let mut journal = Vec::new();
        let mut writer = JournalWriter::new(&mut journal).unwrap();
        for finding in findings {
            writer.add(finding).unwrap();
        }
        report.read_journal(&journal[..]);
    }
    let expected = [
        in_call("clEnqueueSVMMemcpy"),
        Finding { count: 3, ..in_call("clSVMFree") },
        Finding { count: 2, ..in_launch(2) },
    ];
    assert_eq!(report.findings().cloned().collect::<Vec<_>>(), expected);
}

#[test]
fn a_suppression_names_a_call_as_it_does_a_kernel() {
    let covered = |rule: &str| {
        let suppressions: Suppressions = rule.parse().unwrap();
        [in_launch(1), in_call("clSVMFree")].map(|finding| suppressions.cover(&finding))
    };
    assert_eq!(covered("use-after-free:^k$"), [true, false]);
    assert_eq!(covered("address:clSVM*"), [false, true]);
    assert_eq!(covered("shift:*"), [false, false]);
}
