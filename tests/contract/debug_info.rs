//! Debug information of every flavour gives sites their lines, and still describes the code afterwards.

use std::collections::BTreeMap;

use pretty_assertions::assert_eq;
use spirv_san::SiteTable;

use crate::MODES;
use crate::support::{Module, Producer, Run, op, tool};

const SOURCE: &str = "\
static int scale(int value, int factor) {
    return value * factor;
}
kernel void describe(volatile global int *a, int n) {
    int table[4] = {1, 2, 3, n};
    for (int k = 0; k < a[3]; k++)
        a[0] = scale(table[a[1]], n) / a[2] ^ a[k];
    WAIT(CLK_GLOBAL_MEM_FENCE);
    a[1] = a[2];
}
";
const FLAVOURS: [&str; 4] = ["legacy", "ocl-100", "nonsemantic-shader-100", "nonsemantic-shader-200"];
/// In these modes a kernel with a barrier is written anew, without debug instructions.
const FOR_POCL: [&[&str]; 2] = [&["--on-error", "print"], &["--abort", "emulate"]];

/// `wait` is `barrier` or `mem_fence`.
fn compile(level: &str, flavour: &str, wait: &str) -> Module {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("lines.cl"), SOURCE).unwrap();
    let mut clang = tool("clang-19");
    clang.current_dir(&folder).args(["--target=spir64", "-emit-llvm", "-g", level, "-c", "lines.cl", "-o", "-"]);
    clang.arg(format!("-DWAIT={wait}"));
    let mut translator = tool("llvm-spirv-19");
    translator.arg(format!("--spirv-debug-info-version={flavour}"));
    translator.args(["--spirv-ext=+SPV_KHR_non_semantic_info", "-", "-o", "-"]);
    Module::from_bytes(translator.run_with_input(&clang.run().success().stdout_bytes).success().stdout_bytes)
}

/// The operands of the line instruction and of the scope instruction that are in force.
#[derive(Clone, Debug, Default, PartialEq)]
struct Place {
    line: Vec<u32>,
    scope: Vec<u32>,
}

/// The place of each load, call and arithmetic instruction, by opcode and result id.
fn places(module: &Module) -> BTreeMap<(u16, u32), Place> {
    const OP_FUNCTION_CALL: u16 = 57;
    const OP_LOAD: u16 = 61;
    // The arithmetic, logical and bit instructions lie between these two.
    const OP_S_NEGATE: u16 = 126;
    const OP_NOT: u16 = 200;
    const OP_LABEL: u16 = 248;
    const DEBUG_SCOPE: u32 = 23;
    const DEBUG_NO_SCOPE: u32 = 24;
    const DEBUG_LINE: u32 = 103;
    const DEBUG_NO_LINE: u32 = 104;
    let mut debug_sets = Vec::new();
    let mut place = Place::default();
    let mut places = BTreeMap::new();
    for found in module.instructions() {
        match (found.opcode, &found.operands[..]) {
            (op::EXT_INST_IMPORT, _) if found.string_at(1) != "OpenCL.std" => debug_sets.push(found.operands[0]),
            (OP_LABEL, _) => place = Place::default(),
            (op::LINE | op::NO_LINE, line) => place.line = line.into(),
            (op::EXT_INST, [_, _, set, number, rest @ ..]) if debug_sets.contains(set) => match *number {
                DEBUG_LINE | DEBUG_NO_LINE => place.line = rest.into(),
                DEBUG_SCOPE | DEBUG_NO_SCOPE => place.scope = rest.into(),
                _ => {}
            },
            (opcode @ (OP_FUNCTION_CALL | OP_LOAD | OP_S_NEGATE..=OP_NOT), [_, result, ..]) => {
                places.insert((opcode, *result), place.clone());
            }
            _ => {}
        }
    }
    places
}

#[test]
fn instructions_keep_their_line_and_scope() {
    for (flavour, level) in FLAVOURS.into_iter().flat_map(|flavour| [(flavour, "-O0"), (flavour, "-O2")]) {
        let [with_barrier, without] = ["barrier", "mem_fence"].map(|wait| compile(level, flavour, wait));
        for mode in MODES {
            let input = if FOR_POCL.contains(&mode) { &without } else { &with_barrier };
            let mut before = places(input);
            let mut after = places(&input.rewrite(mode));
            let all = before.len();
            before.retain(|key, _| after.contains_key(key));
            after.retain(|key, _| before.contains_key(key));
            // A guarded load gives its id to the phi after it.
            assert!(before.len() > all / 4, "too few instructions kept their id to judge");
            assert_eq!(before, after, "{flavour} {level} {mode:?}");
        }
    }
}

#[test]
fn sites_get_their_file_line_and_function() {
    for (flavour, level) in FLAVOURS.into_iter().flat_map(|flavour| [(flavour, "-O0"), (flavour, "-O2")]) {
        let input = compile(level, flavour, "barrier");
        let tables = [&[][..], FOR_POCL[1]].map(|mode| SiteTable::read(input.rewrite(mode).bytes()).unwrap().unwrap());
        assert_eq!(tables[0].sites, tables[1].sites);
        let table = &tables[0];
        // At -O2 `scale` is inlined, and only the debug information knows of it.
        for (kind, function, line) in [("mul-overflow", "scale", 2), ("divrem-overflow", "describe", 7)] {
            let site = table.sites.iter().find(|site| &*site.kind == kind).unwrap();
            let location = site.location.as_ref().unwrap_or_else(|| panic!("{flavour} {level}: {site:?}"));
            assert!(location.file.ends_with("lines.cl"), "{flavour} {level}: {site:?}");
            assert_eq!((&*site.function, location.line), (function, line), "{flavour} {level}");
        }
    }
}

#[test]
fn a_stripped_module_is_valid_and_its_sites_keep_their_lines() {
    let sites = |module: &Module| SiteTable::read(module.bytes()).unwrap().map(|table| table.sites);
    for flavour in FLAVOURS {
        let input = compile("-O0", flavour, "mem_fence");
        for mode in MODES.into_iter().chain([&["--sanitize", "none"][..], &["--sanitize", "unreachable"]]) {
            let stripped = input.rewrite(&[mode, &["--strip-debug"]].concat());
            assert_eq!(stripped.validate(), Ok(()), "{flavour} {mode:?}");
            assert_eq!(stripped.count(op::LINE), 0);
            assert_eq!(sites(&stripped), sites(&input.rewrite(mode)));
        }
    }
}

#[test]
fn llvm_spirv_is_blamed_only_where_it_has_lost_a_no_wrap_decoration() {
    let warnings = |element: &str, flag: &str| {
        let source = format!("kernel void k(global {element} *a) {{ a[get_global_id(0) + 1] = (a[0] + a[1]) / 3; }}");
        let mut clang = tool("clang-19");
        clang.args(["--target=spir64", "-O0", "-emit-llvm", "-c", "-x", "cl", "-", "-o", "-"]);
        let bitcode = clang.run_with_input(source.as_bytes()).success().stdout_bytes;
        let translated = tool("llvm-spirv-19").args([flag, "-", "-o", "-"]).run_with_input(&bitcode).success();
        crate::attempt(&Module::from_bytes(translated.stdout_bytes), &[]).success().stderr
    };
    for flag in ["--spirv-max-version=1.4", "--spirv-ext=+SPV_KHR_no_integer_wrap_decoration"] {
        assert_eq!(warnings("uint", flag), "");
    }
    crate::assert_mentions(&warnings("int", "--spirv-max-version=1.2"), &["SPV_KHR_no_integer_wrap_decoration"]);
}

/// Each site of the linked parts, as `FUNCTION FILE:LINE`.
fn linked_places(parts: &[&Module]) -> Vec<String> {
    let checked = Module::link(parts).rewrite(&["--sanitize", "integer-divide-by-zero", "--strip-debug"]);
    assert_eq!(checked.validate(), Ok(()));
    let mut places = Vec::new();
    for site in SiteTable::read(checked.bytes()).unwrap().unwrap().sites {
        let place = site.location.map(|at| format!(" {}:{}", at.file.rsplit('/').next().unwrap(), at.line));
        places.push(format!("{}{}", site.function, place.unwrap_or_default()));
    }
    places.sort();
    places.dedup();
    places
}

#[test]
fn each_part_of_a_linked_module_keeps_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("main.cl", "int share(int, int);\nkernel void k(global int *a) { a[0] = share(a[1], a[2]) / a[3]; }"),
        ("lib.cl", "#include \"tenth.h\"\n\nint share(int a, int b) { return tenth(a) / b; }"),
        ("tenth.h", "static int tenth(int a) { return 10 / a; }"),
    ];
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let compile =
        |producer: Producer, flag| ["main.cl", "lib.cl"].map(|it| producer.compile(&folder.path().join(it), &[flag]));
    for producer in [Producer::TranslatorO0, Producer::TranslatorO2] {
        for flag in ["-g", "-gline-tables-only"] {
            let [main, lib] = compile(producer, flag);
            for order in [[&main, &lib], [&lib, &main]] {
                assert_eq!(
                    linked_places(&order),
                    ["k main.cl:2", "share lib.cl:3", "tenth tenth.h:1"],
                    "{producer} {flag}"
                );
            }
        }
    }
    // Nothing but its stale id names the second part's file.
    let [main, lib] = compile(Producer::TranslatorO0, "-g").map(|part| part.without_debug_info());
    assert_eq!(linked_places(&[&main, &lib]), ["k main.cl:2", "share", "tenth"]);
}
