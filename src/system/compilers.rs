//! Runs a compiler from inside the user's program, whose environment and signal handling may be anything.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

#[derive(Debug, thiserror::Error)]
pub enum CompilerError {
    #[error("cannot run {program}: {cause}")]
    CannotRun { program: String, cause: io::Error },
    /// A compiler has an error for its input.
    #[error("{program} failed: {diagnostic}")]
    Refused { program: String, diagnostic: String },
    /// A compiler failed in some other way, such as a crash.
    #[error("{program} failed{}: {first_lines}", status.map(|status| format!(" ({status})")).unwrap_or_default())]
    Failed { program: String, status: Option<ExitStatus>, first_lines: String },
    #[error("cannot make a temporary folder: {0}")]
    TemporaryFolder(io::Error),
}

/// Runs the command with `input` on its standard input, and gives its standard output.
pub fn output_of(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, CompilerError> {
    run_compiler(command, input)?.into_output()
}

/// As `output_of`, for a caller who wants what the compiler gave even if it failed.
///
/// The library path is usually set for the OpenCL runtime, whose own LLVM breaks another's clang. So the compiler gets
/// that path only if it fails without it.
pub fn run_compiler(command: &mut Command, input: &[u8]) -> Result<CompilerRun, CompilerError> {
    let program = program_of(command);
    let cannot_run = |cause| CompilerError::CannotRun { program: program.clone(), cause };
    // What was preloaded for the user's program, such as a sanitizer's runtime, may fail a compiler too.
    command.env_remove("LD_PRELOAD").env_remove(LIBRARY_PATH);
    let mut attempt = CompilerRun::run(command, input, |mut child| child.wait().ok()).map_err(cannot_run)?;
    let library_path = env::var_os(LIBRARY_PATH).unwrap_or_default();
    if !attempt.is_success() && !library_path.is_empty() {
        let second = CompilerRun::run(command.env(LIBRARY_PATH, library_path), input).map_err(cannot_run)?;
        if second.is_success() || (attempt.diagnostic().is_none() && second.diagnostic().is_some()) {
            attempt = second;
        }
    }
    Ok(attempt)
}

fn program_of(command: &Command) -> String {
    Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string()
}

/// A folder for the files that a compiler cannot take on its standard streams.
pub fn scratch_folder() -> Result<TempDir, CompilerError> {
    tempfile::tempdir().map_err(CompilerError::TemporaryFolder)
}

/// The output of a program that is not worth a longer wait, and is ended after it.
pub fn output_within(command: &mut Command, limit: Duration) -> Option<Vec<u8>> {
    // Waiting for SIGCHLD would take the signal from the user's program.
    let poll = |mut child: Child| {
        let start = Instant::now();
        loop {
            match child.try_wait().ok()? {
                None if start.elapsed() > limit => return child.kill().and_then(|()| child.wait()).ok(),
                None => thread::sleep(Duration::from_millis(2)),
                status => return status,
            }
        }
    };
    CompilerRun::run(command, &[], poll).ok()?.into_output().ok()
}

/// One finished run of a compiler.
pub struct CompilerRun {
    pub program: String,
    /// The status is lost if the user's program ignores SIGCHLD, or reaps every child.
    status: Option<ExitStatus>,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl CompilerRun {
    fn run(command: &mut Command, input: &[u8], wait: impl FnOnce(Child) -> Option<ExitStatus>) -> io::Result<Self> {
        // A pipe would raise SIGPIPE in the user's program if the compiler stopped reading.
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let status = wait(command.spawn()?);
        Ok(CompilerRun { program: program_of(command), status, stdout: contents(stdout)?, stderr: contents(stderr)? })
    }

    pub fn into_output(self) -> Result<Vec<u8>, CompilerError> {
        if self.is_success() {
            return Ok(self.stdout);
        }
        if let Some(diagnostic) = self.diagnostic() {
            return Err(CompilerError::Refused { program: self.program, diagnostic });
        }
        let first_lines = self.messages().lines().take(2).collect::<Vec<_>>().join(" ");
        Err(CompilerError::Failed { program: self.program, status: self.status, first_lines })
    }

    pub fn is_success(&self) -> bool {
        match self.status {
            Some(status) => status.success(),
            None => !self.stdout.is_empty() && !String::from_utf8_lossy(&self.stderr).lines().any(is_error),
        }
    }

    /// What the compiler had to say. glslang says it on standard output.
    pub fn messages(&self) -> String {
        String::from_utf8_lossy(if self.stderr.is_empty() { &self.stdout } else { &self.stderr }).into_owned()
    }

    /// The first error about the input. The dynamic linker's errors are not about that.
    fn diagnostic(&self) -> Option<String> {
        self.messages().lines().find(|line| is_error(line) && !line.contains("lookup error: ")).map(str::to_owned)
    }
}

fn is_error(line: &str) -> bool {
    line.contains("error: ") || line.contains("ERROR: ")
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
