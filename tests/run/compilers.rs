//! Finding and running clang and llvm-spirv, what they are given, and what a run without them leaves behind.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use pretty_assertions::assert_eq;

use crate::bench::{Bench, FOUND, OWN_FAILURE, assert_has};
use crate::support::{Run, tools_folder};

/// A clang that fails unless the shell's `condition` holds.
fn clang_if(bench: &Bench, condition: &str) -> PathBuf {
    let clang = tools_folder().join("bin/clang-19");
    let failure = "echo 'clang: symbol lookup error: libLLVM.so' >&2; exit 127";
    bench.write("clang", format!("#!/bin/sh\nif {condition}; then exec {clang:?} \"$@\"; fi\n{failure}\n"));
    fs::set_permissions(bench.path("clang"), Permissions::from_mode(0o755)).unwrap();
    bench.path("clang")
}

#[test]
fn a_compiler_gets_the_library_path_only_if_it_needs_it() {
    for condition in [r#"[ -z "$LD_LIBRARY_PATH" ]"#, r#"[ -n "$LD_LIBRARY_PATH" ]"#] {
        let bench = Bench::new("arrive");
        let clang = clang_if(&bench, condition);
        bench.checked("", "pieces").env("SPIRV_SAN_CLANG", &clang).run().exits_with(FOUND);
        bench.write("k.cl", "kernel void k() { oops; }");
        let refused = bench.spirv_san("launch k.cl --global 1").env("SPIRV_SAN_CLANG", &clang).run().exits_with(1);
        assert_has(refused.stderr, "k.cl:1:19: error");
    }
}

#[test]
fn doctor_fails_once_a_compiler_has_stopped_working() {
    let bench = Bench::new("arrive");
    let clang = clang_if(&bench, "[ ! -e broken ]");
    bench.spirv_san("doctor").env("SPIRV_SAN_CLANG", &clang).run().success();
    bench.write("broken", "");
    assert_has(
        bench.spirv_san("doctor").env("SPIRV_SAN_CLANG", &clang).run().exits_with(1).stdout,
        "symbol lookup error",
    );
}

#[test]
fn the_compilers_are_a_pair_of_one_release() {
    let bench = Bench::new("arrive");
    let add = |name: &str, release: u32| {
        symlink(tools_folder().join(format!("bin/{name}-19")), bench.path(&format!("{name}-{release}"))).unwrap();
    };
    let doctor = || {
        let mut doctor = bench.spirv_san("doctor");
        doctor.env("PATH", bench.path(""));
        doctor
    };
    for (name, release) in [("clang", 19), ("clang", 14), ("llvm-spirv", 14)] {
        add(name, release);
    }
    assert_has(doctor().run().success().stdout, "clang-14 and");
    add("llvm-spirv", 19);
    assert_has(doctor().run().success().stdout, "clang-19 and");
    assert_has(doctor().env("SPIRV_SAN_LLVM_SPIRV", "llvm-spirv-14").run().success().stdout, "clang-14 and");
}

#[test]
fn latin_1_reaches_the_compiler_in_source_options_and_headers() {
    let bench = Bench::new("arrive");
    let header = bench.path("").join(OsStr::from_bytes(b"caf\xe9.h"));
    let source = b"// global: 1\n// arg: buffer int 1 zero\n// arg: int 0\n\n#include \"caf\xe9.h\" // d\xe9j\xe0 vu
        #define TEXT(word) #word
        #define QUOTED(word) TEXT(word)
        kernel void add(global int *out, int bias)
        { *out = (uchar)\"\\1\xfc\"[1] * 1000000 + (uchar)IN_HEADER[0] * 1000 + (uchar)QUOTED(IN_OPTION)[1]; printf(\"%d\\n\", *out); }";
    bench.write("add.cl", source);
    let option = OsStr::from_bytes(b"-I. -DIN_OPTION='\xdf'");
    for byte in [0xe8, 0xe9] {
        fs::write(&header, [b"#define IN_HEADER \"", &[byte][..], b"\""].concat()).unwrap();
        let expected = format!("252{byte}223\n");
        assert_has(bench.checked("", "source add.cl").arg(option).run().success().stdout, &expected);
        assert_has(bench.spirv_san("launch add.cl --build-options").arg(option).run().success().stdout, &expected);
    }
}

fn without_a_compiler(bench: &Bench, arguments: &str) -> String {
    bench.checked("", arguments).env("SPIRV_SAN_CLANG", "/bin/false").run().exits_with(OWN_FAILURE).stdout
}

#[test]
fn a_binary_that_was_saved_without_a_compiler_is_checked_later() {
    let bench = Bench::new("arrive");
    assert_has(without_a_compiler(&bench, "cache binary"), "miss");
    assert_has(without_a_compiler(&bench, "cache binary"), "hit");
    assert_has(bench.finds("cache binary", &["add-overflow line 3 x15"]).stdout, "hit");
}

#[test]
fn such_a_binary_is_unknown_while_a_header_differs() {
    const ARGUMENTS: &str = "linked-cache binary add.cl";
    let bench = Bench::new("arrive");
    bench.write(
        "add.cl",
        "#include \"n.h\"\nkernel void add(global int *out, int a) { out[get_global_id(0)] = a + N; }",
    );
    bench.write("n.h", "#define N 1");
    without_a_compiler(&bench, ARGUMENTS);
    bench.write("n.h", "#define N -1");
    assert_eq!(bench.checked("", ARGUMENTS).run().exits_with(OWN_FAILURE).stdout, "hit\nfirst: -2147483648\n");
    bench.write("n.h", "#define N 1");
    assert_has(bench.finds(ARGUMENTS, &["add-overflow line 2 x16"]).stdout, "hit");
}

#[test]
fn a_keyed_cache_misses_once_the_compilers_work() {
    let bench = Bench::new("arrive");
    let clang = clang_if(&bench, "[ -e mended ]");
    let checked = || bench.checked("", "keyed-cache binary").env("SPIRV_SAN_CLANG", &clang).run();
    checked().exits_with(OWN_FAILURE);
    bench.write("mended", "");
    assert_has(checked().exits_with(FOUND).stdout, "miss");
}

/// The host with `add.cl` under `run`. Gives its output, and how often clang was started.
fn counting_clang(bench: &Bench, options: &str, build_options: &str) -> (String, usize) {
    if !bench.path("clang").exists() {
        clang_if(bench, "echo >> starts");
    }
    bench.write("starts", "");
    let mut checked = bench.checked(options, "source add.cl");
    checked.arg(build_options).env("SPIRV_SAN_CLANG", bench.path("clang"));
    (checked.run().success().stdout, bench.read("starts").lines().count())
}

#[test]
fn clang_starts_once_for_a_new_program_and_never_for_a_known_one() {
    let bench = Bench::new("arrive");
    bench.write("add.cl", "kernel void add(global int *out, int included) { *out = included * 0.0f + 5; }");
    assert_eq!(counting_clang(&bench, "", ""), ("first: 5\n".into(), 1));
    assert_eq!(counting_clang(&bench, "", ""), ("first: 5\n".into(), 0));
}

#[test]
fn a_header_that_changes_appears_or_vanishes_is_noticed_without_clang() {
    for form in ["--emit spirv", "--emit opencl-c"] {
        let bench = Bench::new("arrive");
        bench.write("add.cl", "#include <n.h>\nkernel void add(global int *out, int bias) { *out = N; }");
        for folder in ["near", "far"] {
            fs::create_dir(bench.path(folder)).unwrap();
        }
        let run = || counting_clang(&bench, form, "-I near -I far");
        bench.write("far/n.h", "#define N 1");
        assert_eq!(run().0, "first: 1\n");
        bench.write("near/n.h", "#define N 2");
        assert_eq!(run().0, "first: 2\n");
        bench.write("near/n.h", "#define N 3");
        assert_eq!(run().0, "first: 3\n");
        fs::remove_file(bench.path("near/n.h")).unwrap();
        assert_eq!(run(), ("first: 1\n".into(), 0));
    }
}

#[test]
fn a_change_to_a_system_header_is_noticed() {
    let bench = Bench::new("arrive");
    fs::create_dir(bench.path("system")).unwrap();
    bench.write("k.cl", "#include <n.h>\nkernel void k() { printf(\"%d\\n\", N); }");
    for number in [1, 2] {
        bench.write("system/n.h", format!("#define N {number}"));
        let launched = bench.spirv_san("launch k.cl --global 1").env("C_INCLUDE_PATH", "system").run().success();
        assert_eq!(launched.stdout, format!("{number}\n"));
    }
}

#[test]
fn a_keyed_cache_misses_once_its_binary_is_forgotten() {
    let bench = Bench::new("arrive");
    let run = |size| bench.checked("", "keyed-cache binary").env("SPIRV_SAN_CACHE_SIZE", size).run();
    for (size, state) in [("0", "miss"), ("1G", "miss"), ("1G", "hit")] {
        assert_has(run(size).exits_with(FOUND).stdout, state);
    }
    for entry in fs::read_dir(bench.path("spirv-san-cache/v8")).unwrap().flatten() {
        if entry.file_name() != "identity" {
            fs::write(entry.path(), "damaged").unwrap();
        }
    }
    assert_has(run("1G").exits_with(FOUND).stdout, "miss");
    assert_has(run("lots").exits_with(OWN_FAILURE).stderr, "SPIRV_SAN_CACHE_SIZE is \"lots\", which is not a size");
}

#[test]
fn a_keyed_cache_always_misses_where_ours_cannot_be_kept() {
    let bench = Bench::new("arrive");
    bench.write("spirv-san-cache", "not a folder");
    for _ in 0..2 {
        assert_has(bench.finds("keyed-cache binary", &["add-overflow line 3 x15"]).stdout, "miss");
    }
    assert_has(bench.spirv_san("doctor").run().success().stdout, "missing  cache: cannot keep files in");
}

#[test]
fn a_flexible_array_member_is_checked_against_its_buffer() {
    for bench in Bench::on_each_runtime("arrive") {
        bench.write(
            "list.cl",
            "// global: 1\n// arg: buffer int 8 iota\n\
             typedef struct { int count; int entry[]; } List;\n\
             kernel void fill(global List *list) { for (int i = 0; i < COUNT; i++) list->entry[i] = 7; }",
        );
        bench.spirv_san("launch list.cl --sanitize all --build-options -DCOUNT=7").run().success();
        let overrun = bench.spirv_san("launch list.cl --build-options -DCOUNT=8").run().exits_with(FOUND);
        assert_has(overrun.stderr, "error[buffer-overflow]: write of 4 bytes at offset 32");
    }
}

#[test]
fn an_address_in_an_initialiser_keeps_its_offset() {
    let bench = Bench::new("arrive");
    bench.write(
        "add.cl",
        r#"typedef struct { constant char *name; constant int *value; } Entry;
        typedef struct { char tag; int row[3]; } Record;
        constant int primes[] = {2, 3, 5, 7, 11, 13};
        constant Record records[] = {{1, {20, 30, 40}}, {2, {50, 60, 70}}};
        constant Entry entries[] = {{"first", primes + 1}, {&"second"[2], &records[1].row[1]}};
        constant int *constant end = primes + 6;
        global int counts[] = {100, 200, 300};
        global int *second = counts + 1;
        int *generic_third = counts + 2;
        kernel void add(global int *out, int bias) {
            Entry own = {"own", primes + 3};
            if (get_global_id(0) == 0)
                printf("%d %c %d %d %d %d %d\n", *entries[0].value, *entries[1].name, *entries[1].value, end[-1],
                       *second, *generic_third, *own.value);
        }"#,
    );
    for form in ["spirv", "opencl-c"] {
        let checked = bench.checked(&format!("--emit {form}"), "source add.cl -cl-std=CL2.0").run().success();
        assert_has(checked.stdout, "3 c 60 13 200 300 7\n");
    }
}
