//! The layer tells the device the true extent of each kind of memory.

use pretty_assertions::assert_eq;

use crate::bench::{Bench, FOUND};
use crate::support::Run;

#[test]
fn an_overrun_of_a_sub_buffer_does_not_land_in_its_parent() {
    for bench in Bench::on_each_runtime("memory") {
        bench.finds("sub-buffer 8", &[]);
        assert_eq!(bench.finds("sub-buffer 10", &["buffer-overflow line 2 x2"]).stdout, "last: 7\nbeyond: 0\n");
    }
}

#[test]
fn shared_memory_is_checked_however_its_pointer_arrives() {
    let bench = Bench::new("memory");
    for (how, line) in [("svm", 2), ("usm", 2), ("buffer", 2), ("by_value", 3), ("loaded", 4)] {
        bench.finds(&format!("{how} 8"), &[]);
        bench.finds(&format!("{how} 9"), &[&format!("buffer-overflow line {line} x1")]);
    }
}

#[test]
fn a_loaded_pointer_is_checked_on_a_device_that_cannot_read_the_hosts_table() {
    let bench = Bench::new("memory");
    bench.mocked("no-svm", "", "loaded 9").run().exits_with(FOUND);
    assert_eq!(bench.findings(), ["buffer-overflow line 4 x1"]);
}

#[test]
fn an_allocation_behind_a_loaded_pointer_has_its_shadow() {
    let bench = Bench::new("memory");
    bench.checked("--sanitize all", "unwritten 8").run().exits_with(FOUND);
    assert_eq!(bench.findings(), ["uninitialized-read line 5 x1"]);
}

#[test]
fn freed_memory_is_not_touched() {
    let bench = Bench::new("memory");
    for (how, line) in [("svm", 2), ("buffer", 2), ("by_value", 3), ("loaded", 4)] {
        bench.finds(&format!("{how} 8 freed"), &[&format!("use-after-free line {line} x8")]);
    }
}

#[test]
fn a_freed_address_is_not_given_out_again_at_once() {
    for bench in Bench::on_each_runtime("frees") {
        bench.finds("reused", &["use-after-free line 3 x16"]);
        bench.finds("enqueued", &["use-after-free line 3 x16"]);
        bench.finds("regained", &["use-after-free line 3 x16"]);
    }
}

#[test]
fn holding_memory_back_changes_no_correct_program() {
    for bench in Bench::on_each_runtime("frees") {
        bench.finds("gated", &[]);
        assert_eq!(bench.finds("context", &[]).stdout, "references: 1\n");
        assert_eq!(bench.finds("blocking", &[]).stdout, "waited: 1\nwaited: 1\n");
        let gigabytes = |text: String| text.trim().parse::<u32>().unwrap();
        let plain = bench.plain("churn").run().success().stdout;
        let checked = bench.finds("churn", &[]).stdout;
        assert!(gigabytes(checked) <= gigabytes(plain) + 2);
    }
}
