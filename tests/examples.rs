//! The examples in `docs/examples/`, built and run as the manual says, and the output that it shows.

mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use pretty_assertions::assert_eq;
use regex::Regex;
use support::{Finished, Run, Runtime, repository, tools_folder};
use tempfile::TempDir;

/// A copy of all the examples, in which commands run in the folder of one.
struct Example {
    copy: TempDir,
    name: &'static str,
}

impl Example {
    fn new(name: &'static str) -> Self {
        let copy = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
        Command::new("cp").arg("-R").arg(repository().join("docs/examples/.")).arg(copy.path()).run().success();
        Example { copy, name }
    }

    fn folder(&self) -> PathBuf {
        self.copy.path().join(self.name)
    }

    /// The C compiler and CMake find OpenCL's header and loader.
    fn shell(&self, line: &str) -> Finished {
        let ours = [Path::new(env!("CARGO_BIN_EXE_spirv-san")).parent().unwrap().into(), tools_folder().join("bin")];
        let path = env::join_paths(ours.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        let mut shell = Command::new("bash");
        Runtime::Intel.select(&mut shell).current_dir(self.folder()).env("PATH", path).env_remove("UBSAN_OPTIONS");
        shell.env("OpenCL_ROOT", tools_folder().join("pocl"));
        shell.env("CPATH", tools_folder().join("pocl/include")).env("LIBRARY_PATH", tools_folder().join("intel/lib"));
        shell.env("SPIRV_SAN_CACHE", self.copy.path().join("cache"));
        shell.args(["-e", "-o", "pipefail", "-c", line]).run()
    }

    /// Replaces the one occurrence of `old` in a file.
    fn edit(&self, file: &str, old: &str, new: &str) {
        let path = self.folder().join(file);
        let text = fs::read_to_string(&path).unwrap();
        assert_eq!(text.matches(old).count(), 1, "{old:?} in {file}");
        fs::write(&path, text.replace(old, new)).unwrap();
    }

    fn reports_the_overflow(&self, folder: &str) {
        assert_eq!(self.shell(&format!("{folder}/host 3")).success().stdout, "0 3 6 9\n");
        let line = format!("{folder}/host 1000000000 | spirv-san symbolize {folder}/scale.checked.spv");
        let printed = self.shell(&line).success().stdout;
        assert!(printed.starts_with("ubsan: mul-overflow") && printed.contains("scale.cl:3:28"), "{printed}");
        assert!(printed.ends_with("\n0 1000000000 2000000000 3\n"), "{printed}");
    }
}

/// The text of each fenced block of a page, with its language.
fn code_blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    let mut blocks = Vec::new();
    for block in text.split("```").skip(1).step_by(2) {
        let (language, code) = block.split_once('\n').unwrap();
        blocks.push((language.to_owned(), code.to_owned()));
    }
    blocks
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    let mut demo = Command::new(repository().join("tools/demo"));
    let printed = demo.env("SPIRV_SAN", env!("CARGO_BIN_EXE_spirv-san")).run().success().stderr;
    let (_, shown) = &code_blocks("README.md")[0];
    assert_eq!(&printed, shown);
}

/// Runs each `$` line of the page, and applies each diff to the kernel.
#[test]
fn the_tutorial_shows_what_its_commands_print() {
    let example = Example::new("tutorial");
    // A site's offset depends on the path at which the kernel was compiled, and on the device's features.
    let offset = Regex::new("by 0x[0-9a-f]+").unwrap();
    // The process and its call stack differ from run to run.
    let launcher = Regex::new(r"process \d+(: .*\n)( +(#\d|\.\.\.).*\n)+").unwrap();
    let steady = |text: &str| launcher.replace_all(&offset.replace_all(text, "by"), "process$1").into_owned();
    let mut statuses = Vec::new();
    for (language, code) in code_blocks("docs/tutorial.md") {
        if language == "diff" {
            let (old, new) = code.split_once("\n+").unwrap();
            example.edit("smooth.cl", old.strip_prefix('-').unwrap(), new.trim_end());
            continue;
        }
        let mut transcript = String::new();
        for command in code.lines().filter_map(|line| line.strip_prefix("$ ")) {
            let finished = example.shell(command);
            // Findings and the program's output come from two processes, in no certain order. The summary is last.
            let (findings, summary) = finished.stderr.split_at(finished.stderr.rfind("spirv-san: ").unwrap_or(0));
            transcript += &format!("$ {command}\n{findings}{}{summary}", finished.stdout);
            statuses.push(finished.status.code().unwrap());
        }
        assert_eq!(steady(&transcript), steady(&code));
    }
    assert_eq!(statuses, [0, 0, 66, 0, 0, 66]);
}

#[test]
fn a_pass_after_the_linker_sees_across_files() {
    let example = Example::new("post-link");
    example.shell("make").success();
    let said = example.shell("spirv-san launch checked.spv --case lookup.cl").exits_with(66).stderr;
    assert!(said.contains("error[out-of-bounds]") && said.contains("table.cl:3:12"), "{said}");
}

#[test]
fn make_embeds_a_checked_kernel() {
    let example = Example::new("opencl");
    example.shell("make check DRIVER=intel-cpu && spirv-val scale.checked.spv").success();
    example.reports_the_overflow(".");
    let said = example.shell("make check FACTOR=1000000000").exits_with(2).stderr;
    assert!(said.contains("Error 66"), "{said}");
}

#[test]
fn cmake_embeds_a_kernel_for_any_driver_and_follows_its_source() {
    let example = Example::new("opencl");
    example.edit("CMakeLists.txt", "scale.cl)", "scale.cl OPTIONS --abort emulate)");
    example.shell("cmake -B build -DSPIRV_SAN_DRIVER=any && cmake --build build").success();
    example.reports_the_overflow("build");

    example.edit("scale.cl", "*=", "+=");
    assert_eq!(example.shell("cmake --build build >&2 && build/host 3").success().stdout, "3 4 5 6\n");
}

#[test]
fn ctest_fails_on_the_faults_of_a_project_and_passes_without_them() {
    const BUILD: &str = "cmake --build build && spirv-val build/scale.checked.spv";
    const TEST: &str = "ctest --test-dir build --verbose";
    let example = Example::new("project");
    example.shell("cmake -B build -DSPIRV_SAN_DRIVER=intel-cpu").success();
    example.shell(BUILD).success();
    let clean = example.shell(TEST).success().stdout;
    assert!(clean.contains("0 2000000000 1073741823 715827882"), "{clean}");
    assert!(!example.shell(BUILD).success().stdout.contains("Compiling"));

    let without_device = example.shell(&format!("OCL_ICD_VENDORS=$PWD/include {TEST}")).exits_with(8).stdout;
    assert!(without_device.contains("The program failed: 1"), "{without_device}");

    example.edit("include/scale.h", "convert_int_sat((long)a * b)", "a * b");
    assert_eq!(example.shell(BUILD).success().stdout.matches("Compiling").count(), 3);

    example.edit("arithmetic/share.cl", "parts == 0 ? 0 : ", "");
    example.edit("kernels/weights.cl", "clamp(level, 0, LEVELS - 1)", "level + 1");
    example.edit("kernels/scale.cl", "level);", "level) + (2147483645 + level);");
    example.shell(BUILD).success();
    let faulty = example.shell(TEST).exits_with(8).stdout;
    let planted = [
        ("mul-overflow", "include/scale.h:8:"),
        ("divrem-overflow", "arithmetic/share.cl:5:"),
        ("out-of-bounds", "kernels/weights.cl:7:"),
        ("add-overflow", "kernels/scale.cl:6:"),
    ];
    for (kind, place) in planted {
        assert!(faulty.lines().any(|line| line.contains(kind) && line.contains(place)), "{kind}: {faulty}");
    }
    assert!(faulty.contains("A kernel reported a fault"), "{faulty}");
}

#[test]
fn a_second_target_embeds_the_same_sources_with_its_own_flags_and_a_finished_module() {
    let example = Example::new("project");
    let second = r#"
        add_executable(second ../opencl/host.c)
        target_link_libraries(second OpenCL::OpenCL)
        embed_checked_kernel(second kernels/scale.cl kernels/weights.cl LIBRARIES share.spv
            INCLUDE_DIRECTORIES "$<1:${CMAKE_SOURCE_DIR}/include>" DEFINITIONS LEVELS=4 "WEIGHT(a,b)=(a>b)")
        add_checked_test(NAME second COMMAND second 6)
        add_checked_test(NAME words COMMAND printf "<%s>" "" "a;b" "c d")
        enable_testing()"#;
    example.edit("CMakeLists.txt", "enable_testing()", second);
    let weight = "\n#ifdef WEIGHT\nreturn WEIGHT(level, first(ones));\n#endif\nreturn";
    example.edit("kernels/weights.cl", "return", weight);
    // llvm-spirv takes this import's parameter for a pointer to an array.
    example.edit("kernels/weights.cl", "#include", "constant int ones[] = {1}; int first(constant int *);\n#include");
    example.edit("arithmetic/share.cl", "#include", "int first(constant int *all) { return all[0]; }\n#include");
    let compile = "clang-19 --target=spir64 -Iinclude -emit-llvm -c arithmetic/share.cl -o -";
    example.shell(&format!("{compile} | llvm-spirv-19 - -o share.spv")).success();

    example.shell("cmake -B build -DSPIRV_SAN_DRIVER=intel-cpu && cmake --build build").success();
    example.shell("spirv-val build/scale.second.checked.spv").success();
    let printed = example.shell("ctest --test-dir build --verbose").success().stdout;
    for expected in ["0 2000000000 ", "0 0 3 2\n", "<><a;b><c d>"] {
        assert!(printed.contains(expected), "{expected}: {printed}");
    }
}

/// ocloc is not among the tools of the tests; `tools/check-level-zero` builds the rest.
#[test]
fn the_module_for_level_zero_has_its_checks() {
    let example = Example::new("level-zero");
    example.shell("make scale.checked.spv.inc").success();
    let launch = "spirv-san launch scale.checked.spv --global 4 --arg 'buffer int 4 iota' --arg 'int 1000000000'";
    let said = example.shell(launch).exits_with(66).stderr;
    assert!(said.contains("error[mul-overflow]"), "{said}");
}
