//! Which builds a run makes, and what the next run need not make again.

use std::fs;

use pretty_assertions::assert_eq;

use crate::bench::{Bench, FOUND};
use crate::support::{Finished, Run};

const SIGNATURE: &str = "kernel void k(global int *in, global int *out, local int *tile, int n)";

/// The global size, the offset, the local size, the elements of `in` and of the tile, and `n`.
const LAUNCH: &[u8] = b"16 0 8 16 8 2147483647\n";

fn logged(bench: &Bench, options: &str, arguments: &str) -> Finished {
    let mut command = bench.checked(options, arguments);
    command.env("POCL_CACHE_DIR", bench.path("pocl-cache")).env("SPIRV_SAN_VARIANTS", "log").run_with_input(LAUNCH)
}

/// The first word of each line of the log.
fn work(finished: &Finished) -> Vec<&str> {
    finished
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("spirv-san: ")?.split(' ').next())
        .filter(is_work)
        .collect()
}

fn is_work(word: &&str) -> bool {
    ["analysed", "built", "loaded"].contains(word)
}

fn files(bench: &Bench, folder: &str) -> Vec<std::path::PathBuf> {
    let all = walkdir::WalkDir::new(bench.path(folder)).into_iter().flatten();
    all.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
}

#[test]
fn a_second_run_builds_nothing_and_finds_the_same() {
    for bench in Bench::on_each_runtime("sweep") {
        let unused = "kernel void unused(global int *a) { a[a[0]] = a[1] / a[2]; }";
        bench.write("k.cl", format!("{unused}\n{SIGNATURE} {{ out[get_global_id(0)] = in[1] + n; }}"));
        let cold = logged(&bench, "", "k.cl").exits_with(FOUND);
        assert_eq!(
            (work(&cold), bench.findings()),
            (vec!["analysed", "built"], vec!["add-overflow line 2 x16".into()])
        );
        let warm = logged(&bench, "", "k.cl").exits_with(FOUND);
        assert_eq!((work(&warm), bench.findings()), (vec!["loaded"], vec!["add-overflow line 2 x16".into()]));
        assert_eq!(warm.stdout, cold.stdout);
        assert!(!files(&bench, "pocl-cache").iter().any(|file| file.ends_with("unused.so")));

        // PoCL compiles a thorough build only for the launch, and not again for a binary.
        let compiled = || files(&bench, "pocl-cache").iter().filter(|file| file.ends_with("k.so")).count();
        let before = compiled();
        let mut eager = bench.checked("", "k.cl");
        eager.env("POCL_CACHE_DIR", bench.path("pocl-cache")).env("SPIRV_SAN_VARIANTS", "eager");
        eager.run_with_input(LAUNCH).exits_with(FOUND);
        assert!(compiled() <= before + 1);
    }
}

#[test]
fn other_options_or_a_damaged_entry_get_a_new_build() {
    let bench = Bench::new("sweep");
    bench.write("k.cl", format!("{SIGNATURE} {{ out[get_global_id(0)] = (in[1] + n) / in[0]; }}"));
    let both = ["add-overflow line 1 x16", "divrem-overflow line 1 x16"];
    let run = |options, arguments| work(&logged(&bench, options, arguments).exits_with(FOUND)).contains(&"built");
    assert_eq!((run("", "k.cl"), bench.findings()), (true, both.map(String::from).into()));
    assert_eq!((run("--no-sanitize signed-integer-overflow", "k.cl"), bench.findings()), (true, vec![both[1].into()]));
    assert!(run("", "k.cl -cl-denorms-are-zero"));
    assert!(!run("", "k.cl"));
    for file in files(&bench, "spirv-san-cache").iter().filter(|file| file.to_string_lossy().contains("build-")) {
        let mut bytes = fs::read(file).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(file, bytes).unwrap();
    }
    assert_eq!((run("", "k.cl"), bench.findings()), (true, both.map(String::from).into()));
}

/// Intel's runtime rounds these otherwise when it does not optimise.
#[test]
fn a_quick_build_gives_the_plain_results() {
    let bench = Bench::new("sweep");
    for call in ["mad(x, x, -y)", "mix(x, y, x)", "native_recip(x)"] {
        let operands = "int i = get_global_id(0); float x = 1.1f + i * 0.37f, y = x * x;";
        bench.write("k.cl", format!("{SIGNATURE} {{ {operands} out[i + in[0]] = as_int({call}); }}"));
        let launch = b"64 0 64 64 8 0\n";
        let plain = bench.plain("k.cl").run_with_input(launch).success();
        assert_eq!(bench.checked("", "k.cl").run_with_input(launch).success().stdout, plain.stdout, "{call}");
    }
}
