//! Finds files and programs, and runs programs so that a hang fails one test only.

use std::fs;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use wait_timeout::ChildExt;

/// This is far longer than any real run on a loaded machine: it detects hangs and measures nothing.
const HANG_AFTER: Duration = Duration::from_secs(300);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn fixture(name: &str) -> PathBuf {
    repository().join("spirv-fixtures").join(name)
}

/// The text of a small valid module, for tests to make variants of.
pub fn minimal_text() -> String {
    fs::read_to_string(fixture("modules/minimal.spvasm")).unwrap()
}

/// Every file below `folder` with one of the extensions, in a stable order.
pub fn files_under(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    for path in entries.map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_under(&path, extensions));
        } else if extensions.iter().any(|wanted| path.extension() == Some(wanted.as_ref())) {
            files.push(path);
        }
    }
    files.sort();
    files
}

/// Where `tools/setup` installs.
pub fn tools_folder() -> PathBuf {
    std::env::var_os("SPIRV_SAN_TOOLS").map_or_else(|| repository().join(".tools"), PathBuf::from)
}

/// A program that `tools/setup` installs, such as `spirv-val`.
pub fn tool(name: &str) -> Command {
    let path = tools_folder().join("bin").join(name);
    assert!(path.exists(), "{} is missing: run tools/setup", path.display());
    Command::new(path)
}

/// The executable under test.
pub fn spirv_san() -> Command {
    Command::new(env!("CARGO_BIN_EXE_spirv-san"))
}

pub trait Run {
    fn run_with_input(&mut self, input: &[u8]) -> Finished;

    fn run(&mut self) -> Finished {
        self.run_with_input(&[])
    }
}

impl Run for Command {
    fn run_with_input(&mut self, input: &[u8]) -> Finished {
        // Files cannot fill up and block the child, as pipes would.
        let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
        stdin.write_all(input).unwrap();
        stdin.rewind().unwrap();
        self.stdin(stdin).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let command = format!("{self:?}");
        let mut child = self.spawn().unwrap_or_else(|error| panic!("{command}: {error}"));
        let Some(status) = child.wait_timeout(HANG_AFTER).unwrap() else {
            child.kill().unwrap();
            child.wait().unwrap();
            panic!("{command} hung");
        };
        let [stdout, stderr] = [stdout, stderr].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().unwrap();
            file.read_to_end(&mut bytes).unwrap();
            bytes
        });
        Finished {
            command,
            status,
            stdout: String::from_utf8_lossy(&stdout).into_owned(),
            stdout_bytes: stdout,
            stderr: String::from_utf8_lossy(&stderr).into_owned(),
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
}

impl Finished {
    pub fn into_result(self) -> Result<Self, String> {
        if self.status.success() { Ok(self) } else { Err(self.describe()) }
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits_with(0)
    }

    #[track_caller]
    pub fn exits_with(self, code: i32) -> Self {
        assert!(self.status.code() == Some(code), "expected exit status {code} of {}", self.describe());
        self
    }

    fn describe(&self) -> String {
        format!("{}\n{}\n{:.2000}", self.command, self.status, self.stderr)
    }
}
