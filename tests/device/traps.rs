//! An abort that is printed for a driver with a trap shows one line, however many items fail.
//!
//! A CPU has no PTX, so here the trap is taken out and the item returns. That still runs the claim and the wait.

use libtest_mimic::Trial;
use pretty_assertions::assert_eq;

use crate::host::{self, Argument, Launch};
use crate::support::{Module, Producer, Runtime};

/// Every item from `first` on fails, the even ones at one site and the odd ones at another.
const SOURCE: &str = "kernel void k(global int *a, int first) {
    int i = get_global_id(0);
    int is_faulty = i >= first;
    if (i % 2)
        a[0] = 1 / !is_faulty;
    else
        a[1] = INT_MAX + is_faulty;
}";
const ITEMS: usize = 1 << 16;

pub fn trials() -> Vec<Trial> {
    vec![crate::trial("traps::one-line::intel", one_line_arrives)]
}

fn one_line_arrives() {
    let printed = Producer::TranslatorO0.compile_text(SOURCE, &[]).printed(&["--driver", "nvidia"]);
    let source = printed.source().unwrap().replace(r#"__asm__ volatile("trap;")"#, "");
    let source = source.replace("membar.sys;", "").replace("__builtin_unreachable()", "return");
    let module = Module::from_bytes(source.into_bytes());
    let reports_from = |first: usize| {
        let arguments = vec![Argument::Buffer(vec![0; 8]), Argument::Scalar((first as u32).to_le_bytes().into())];
        let launch = Launch { kernel: "k".into(), global: vec![ITEMS], local: vec![64], arguments };
        host::run(Runtime::Intel, &module, &[launch]).remove(0).reports()
    };
    assert_eq!(reports_from(0).len(), 1);
    let [last] = &reports_from(ITEMS - 1)[..] else { panic!("one item failed, but there is not one line") };
    assert_eq!((&*last.kind, last.group, last.local), ("divrem-overflow", [ITEMS / 64 - 1, 0, 0], [63, 0, 0]));
    assert!(printed.symbolize(&format!("{}\n", last.line)).contains("kernel.cl:5:"));
}
