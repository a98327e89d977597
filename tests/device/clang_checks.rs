//! Modules in which clang has put its own checks, which do not run until we finish them.

use std::collections::BTreeSet;

use libtest_mimic::Trial;
use pretty_assertions::assert_eq;

use crate::host::{self, Argument, Launch};
use crate::support::Producer::{self, BackendO0, BackendO2};
use crate::support::Runtime::{self, Intel, Pocl};
use crate::support::{fixture, op};

/// Each value of the kernel's argument `fault`, with the kind of fault that it causes.
const FAULTS: [(i32, &str); 7] = [
    (1, "add-overflow"),
    (2, "add-overflow"),
    (3, "mul-overflow"),
    (4, "divrem-overflow"),
    (5, "out-of-bounds"),
    (6, "float-cast-overflow"),
    (7, "negate-overflow"),
];
/// The faults that are harmless to run past when nothing but clang's handler guards them.
const SURVIVABLE: [i32; 5] = [1, 2, 3, 6, 7];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flavour {
    Recover,
    Abort,
    Trap,
}

pub fn trials() -> Vec<Trial> {
    use Flavour::{Abort, Recover, Trap};
    const BOTH_PRINT: &[&str] = &["--on-error", "print"];
    const BOTH_HALT: &[&str] = &["--abort", "emulate"];
    const ALONE_PRINT: &[&str] = &["--sanitize", "none", "--on-error", "print"];
    const ALONE_HALT: &[&str] = &["--sanitize", "none", "--abort", "emulate"];
    let mut rows = vec![(Pocl, BackendO0, Recover, BOTH_PRINT), (Pocl, BackendO2, Trap, BOTH_HALT)];
    for producer in [BackendO0, BackendO2] {
        for flavour in [Recover, Abort, Trap] {
            rows.extend(
                [BOTH_PRINT, BOTH_HALT, ALONE_PRINT, ALONE_HALT].map(|options| (Intel, producer, flavour, options)),
            );
        }
    }
    let trial = |(runtime, producer, flavour, options): (Runtime, Producer, Flavour, &'static [&str])| {
        let name = format!("clang-checks::{flavour:?}::{}::{producer}::{runtime}", options.join("-").replace("--", ""));
        crate::trial(name, move || each_fault_is_reported_once(runtime, producer, flavour, options))
    };
    rows.into_iter().map(trial).chain([crate::trial("clang-checks::ubsan-abort", ubsan_abort)]).collect()
}

fn launch(fault: i32) -> Launch {
    let values = [i32::MAX, 0, 4, i32::MIN, 0];
    let arguments = vec![
        Argument::Buffer(values.map(i32::to_le_bytes).concat()),
        Argument::Buffer(vec![0; 4]),
        Argument::Scalar(fault.to_le_bytes().into()),
    ];
    Launch { kernel: "faults".into(), global: vec![1], local: vec![1], arguments }
}

fn each_fault_is_reported_once(runtime: Runtime, producer: Producer, flavour: Flavour, options: &[&str]) {
    let flags: &[&str] = match flavour {
        Flavour::Recover => &["-fsanitize-minimal-runtime"],
        Flavour::Abort => &["-fsanitize-minimal-runtime", "-fno-sanitize-recover=all"],
        Flavour::Trap => &["-fsanitize-trap=all", "-mllvm", "--spirv-ext=+SPV_KHR_abort"],
    };
    // Merged checks would share a site.
    let common = ["-fsanitize=undefined", "-fno-sanitize-merge"];
    let output = producer.compile(&fixture("modules/clang-checks.cl"), &[&common, flags].concat()).rewrite(options);
    assert_eq!(output.count(op::ABORT), 0);
    assert!(!output.disassemble().lines().any(|line| line.contains("__ubsan") && line.ends_with("Import")));

    let goes_on = flavour == Flavour::Recover && options.contains(&"print");
    // Once clang's handler returns, only our checks stand between the fault and a crash, and only
    // in unoptimised code, where clang has not yet assumed that the fault cannot happen.
    let recovers = !goes_on || (!options.contains(&"none") && !producer.optimises());
    let faults: Vec<_> = FAULTS.into_iter().filter(|(fault, _)| recovers || SURVIVABLE.contains(fault)).collect();
    let launches: Vec<Launch> = [0].into_iter().chain(faults.iter().map(|&(fault, _)| fault)).map(launch).collect();
    let outcomes = host::run(runtime, &output, &launches);
    assert_eq!((outcomes[0].printed.as_str(), outcomes[0].buffer(1)[0]), ("", 1), "the launch without a fault");
    let mut callers = BTreeSet::new();
    for ((fault, kind), outcome) in faults.iter().zip(&outcomes[1..]) {
        let reports = outcome.reports();
        assert_eq!(reports.iter().map(|report| &report.kind).collect::<Vec<_>>(), [kind], "fault {fault}");
        assert!(callers.insert(reports[0].caller), "fault {fault} shares its site");
        assert!(output.symbolize(&outcome.printed).contains("faults"), "fault {fault} is not in the site table");
        assert_eq!(outcome.buffer(1)[0], u8::from(goes_on), "whether the item went on after fault {fault}");
    }
}

fn ubsan_abort() {
    let source = "void __ubsan_abort(void);
        kernel void faults(global int *v, global int *finished, int fault) { if (fault) __ubsan_abort(); *finished = 1; }";
    let output = BackendO0.compile_text(source, &[]).rewrite(&["--abort", "emulate"]);
    let outcomes = host::run(Intel, &output, &[launch(0), launch(1)]);
    let seen: Vec<_> = outcomes.iter().map(|outcome| (outcome.printed.as_str(), outcome.buffer(1)[0])).collect();
    assert_eq!(seen, [("", 1), ("ubsan: abort by 0x0 at gid=[0,0,0] lid=[0,0,0]\n", 0)]);
}
