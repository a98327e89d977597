//! Modules that the driver links, and modules that come with checks, get all the checks of one plain module.

use pretty_assertions::assert_eq;

use crate::bench::{Bench, FOUND, OWN_FAILURE, assert_has};
use crate::support::{Instruction, Module, Producer, Run, Runtime};

const LIBRARY: &str = "constant int steps[3] = {0, 1, 2};
    static int pick(int i) { return i + get_global_id(0); }
    global int *put(global int *out, int i) { out[pick(i)] = 1; return out; }
    kernel void unused(global int *out) { *out = 0; }";

/// It overruns its buffer in the library, by `STEP` elements.
const PROGRAM: &str = "extern constant int steps[3]; global int *put(global int *, int);
    static int pick(int i) { return steps[i]; }
    kernel void add(global int *out, int bias) { put(out, pick(STEP)); }";

/// With `FAULT` 1, it has a fault that only a host sees on line 4, one that any check sees on line 5, and a race.
const GATHERING: &str = "kernel void add(global int *out, int bias) {
    local int cells[16]; int i = get_global_id(0), l = get_local_id(0);
    cells[l] = i; barrier(CLK_LOCAL_MEM_FENCE);
    out[i + FAULT * 16 * (i == 3)] = cells[0];
    if (i == 15) out[i] = bias + FAULT;
    if (FAULT && i < 2) cells[9] = i;
}";

const MODES: [&[&str]; 3] = [&[], &["--abort", "emulate"], &["--on-error", "print"]];

fn module(source: &str, flags: &[&str]) -> Module {
    Producer::TranslatorO0.compile_text(source, flags)
}

#[test]
fn bounds_follow_a_pointer_into_a_library_that_the_driver_links() {
    for bench in Bench::on_each_runtime("arrive") {
        bench.write("library.spv", module(LIBRARY, &[]).bytes());
        for (step, findings) in [("-DSTEP=0", &[][..]), ("-DSTEP=2", &["buffer-overflow line 3 x2"])] {
            bench.write("main.spv", module(PROGRAM, &[step]).bytes());
            bench.finds("modules main.spv library.spv", findings);
        }
    }
}

#[test]
fn checked_parts_get_the_rest_whoever_links_them() {
    let bench = Bench::new("arrive");
    let parts = [module(LIBRARY, &[]), module(PROGRAM, &["-DSTEP=2"])];
    for mode in MODES {
        let [library, program] = parts.each_ref().map(|part| part.rewrite(&[mode, &["--strip-debug"]].concat()));
        bench.write("library.spv", library.bytes());
        bench.write("main.spv", program.bytes());
        bench.finds("modules library.spv main.spv", &["buffer-overflow line 3 x2"]);
        bench.write("linked.spv", Module::link(&[&library, &program]).bytes());
        // A module that spirv-link has made runs as it is, and these parts have lost their lines.
        bench.finds("module linked.spv", &["buffer-overflow line null x2"]);
    }
}

#[test]
fn a_library_that_cannot_be_joined_fails_the_run() {
    let bench = Bench::on(Runtime::Pocl, "arrive");
    // PoCL takes this link, and the call is never made.
    let program = "int one(int); kernel void add(global int *out, int bias) { *out = bias ? 1 : one(2); }";
    bench.write("main.spv", module(program, &[]).bytes());
    bench.write("library.spv", module("int one(void) { return 1; }", &[]).bytes());
    let finished = bench.checked("", "modules main.spv library.spv").run().exits_with(OWN_FAILURE);
    assert_has(&bench.report()["incomplete"], "unchecked-kernel");
    assert_has(finished.stderr, "ran unchecked: the modules disagree on the type of `one`");
}

#[test]
fn a_module_from_a_build_step_is_checked_like_its_original() {
    let bench = Bench::new("arrive");
    let run = |module: &Module, status| {
        bench.write("add.spv", module.bytes());
        bench.checked("--sanitize all", "module add.spv").run().exits_with(status);
        bench.findings()
    };
    let faulty = module(GATHERING, &["-DFAULT=1"]);
    let expected = run(&faulty, FOUND);
    assert_eq!(expected.len(), 3);
    for mode in MODES.into_iter().chain([&["--on-error", "trap"][..]]) {
        assert_eq!(run(&faulty.rewrite(&[mode, &["--strip-debug"]].concat()), FOUND), expected, "{mode:?}");
    }
    let lowered = faulty.rewrite(&[]).rewrite(&["--sanitize", "none", "--abort", "emulate"]);
    assert_eq!(run(&lowered, FOUND), expected);
}

#[test]
fn the_checks_and_the_ignore_list_of_the_build_step_still_hold() {
    let bench = Bench::new("arrive");
    let source = "static int hash(int x) { return x * 31; }
        kernel void add(global float *out, int bias) { *out = 1.0f / (hash(bias) & 0); }";
    bench.write("ignored", "fun:hash");
    let ignored = bench.path("ignored");
    let options = ["--sanitize", "undefined,float-divide-by-zero", "--ignorelist", ignored.to_str().unwrap()];
    bench.write("add.spv", module(source, &[]).rewrite(&options).bytes());
    bench.finds("module add.spv", &["divrem-overflow line 2 x16"]);
}

#[test]
fn without_its_original_a_module_gets_checks_beside_its_own() {
    let bench = Bench::new("arrive");
    let [clean, faulty] = ["-DFAULT=0", "-DFAULT=1"].map(|fault| module(GATHERING, &[fault]));
    for mode in MODES {
        bench.write("add.spv", clean.rewrite(mode).without_original().bytes());
        bench.checked("--sanitize all", "module add.spv").run().success();
        assert_has(&bench.report()["warnings"], "`uninit`: its module came with checks");

        bench.write("add.spv", faulty.rewrite(mode).without_original().bytes());
        bench.checked("--sanitize all", "module add.spv").run().exits_with(FOUND);
        let mut findings = bench.findings();
        findings.sort();
        // A kernel that was reshaped for its barriers has lines only in its site table.
        let [overrun, race] = if mode.is_empty() { ["4", "6"] } else { ["null"; 2] };
        let expected = [format!("buffer-overflow line {overrun} x1"), format!("data-race line {race} x1")];
        assert_eq!((&*findings[0], &findings[1..]), ("add-overflow line 5 x1", &expected[..]), "{mode:?}");
    }
}

#[test]
fn a_module_that_was_changed_after_its_rewrite_runs_as_it_is() {
    const OP_EXT_INST: u16 = 12;
    const OP_CONSTANT: u16 = 43;
    const OP_I_SUB: u16 = 130;
    const S_MAX: u32 = 156;
    const S_MIN: u32 = 158;
    let bench = Bench::new("arrive");
    let source = "kernel void add(global int *out, int bias) { *out = min(bias, 50) - 4242; }";
    let checked = module(source, &[]).rewrite(&["--sanitize", "null"]);
    for (opcode, printed) in [(OP_CONSTANT, 43), (OP_EXT_INST, i32::MAX - 4242), (OP_I_SUB, 4192)] {
        let patch = |mut found: Instruction| {
            match found.operands[..] {
                _ if found.opcode != opcode => {}
                [_, _, 4242] if opcode == OP_CONSTANT => found.operands[2] = 7,
                [_, _, _, S_MIN, ..] if opcode == OP_EXT_INST => found.operands[3] = S_MAX,
                _ if opcode == OP_I_SUB => found.operands.swap(2, 3),
                _ => {}
            }
            found
        };
        bench.write("add.spv", checked.with_instructions(checked.instructions().into_iter().map(patch)).bytes());
        assert_eq!(bench.finds("module add.spv", &[]).stdout, format!("first: {printed}\n"));
    }
}

#[test]
fn a_plain_part_among_checked_ones_is_named() {
    let bench = Bench::new("arrive");
    let program = module(PROGRAM, &["-DSTEP=2", "-g0"]).rewrite(&[]);
    let library = module(LIBRARY, &["-Dpick=own_pick", "-g0"]);
    bench.write("linked.spv", Module::link(&[&program, &library]).bytes());
    bench.finds("module linked.spv", &["buffer-overflow line null x2"]);
    assert_has(&bench.report()["warnings"], "some parts of a linked module ran without `signed-integer-overflow`");

    let whole = Module::link(&[&module(PROGRAM, &["-DSTEP=0", "-g0"]), &library]);
    bench.write("linked.spv", whole.rewrite(&[]).without_original().bytes());
    bench.finds("module linked.spv", &[]);
    assert!(!bench.report()["warnings"].to_string().contains("some parts"));
}
