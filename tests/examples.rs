//! The examples in `docs/examples/`, built and run as `docs/building.md` says.

mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use pretty_assertions::assert_eq;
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

    /// `$INCLUDE` and `$LOADER` are OpenCL's.
    fn shell(&self, line: &str) -> Finished {
        let ours = [Path::new(env!("CARGO_BIN_EXE_spirv-san")).parent().unwrap().into(), tools_folder().join("bin")];
        let path = env::join_paths(ours.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
        let mut shell = Command::new("bash");
        Runtime::Intel.select(&mut shell).current_dir(self.folder()).env("PATH", path).env_remove("UBSAN_OPTIONS");
        shell.env("INCLUDE", tools_folder().join("pocl/include")).env("LOADER", Runtime::Intel.loader());
        shell.args(["-e", "-o", "pipefail", "-c", line]).run()
    }

    fn reports_the_overflow(&self, folder: &str) {
        assert_eq!(self.shell(&format!("{folder}/host 3")).success().stdout, "0 3 6 9\n");
        let line = format!("{folder}/host 1000000000 | spirv-san symbolize {folder}/scale.checked.spv");
        let printed = self.shell(&line).success().stdout;
        assert!(printed.starts_with("ubsan: mul-overflow") && printed.contains("scale.cl:3:28"), "{printed}");
        assert!(printed.ends_with("\n0 1000000000 2000000000 3\n"), "{printed}");
    }
}

#[test]
fn a_pass_after_the_linker_sees_across_files() {
    let example = Example::new("post-link");
    example.shell("make").success();
    let said = example.shell("spirv-san launch checked.spv --case lookup.cl").exits_with(66).stderr;
    assert!(said.contains("error[out-of-bounds]"), "{said}");
}

#[test]
fn make_embeds_a_checked_kernel() {
    let example = Example::new("opencl");
    example.shell(r#"make CPPFLAGS="-I$INCLUDE" LDLIBS="$LOADER""#).success();
    example.reports_the_overflow(".");
}

#[test]
fn cmake_embeds_a_checked_kernel_and_follows_its_source() {
    let example = Example::new("opencl");
    example.shell(r#"cmake -B build -DOpenCL_INCLUDE_DIR="$INCLUDE" -DOpenCL_LIBRARY="$LOADER""#).success();
    example.shell("cmake --build build").success();
    example.reports_the_overflow("build");

    let kernel = example.folder().join("scale.cl");
    fs::write(&kernel, fs::read_to_string(&kernel).unwrap().replace("*=", "+=")).unwrap();
    assert_eq!(example.shell("cmake --build build >&2 && build/host 3").success().stdout, "3 4 5 6\n");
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
