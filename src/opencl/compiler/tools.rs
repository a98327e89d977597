//! Finds clang and llvm-spirv of one LLVM release, and runs a compiler.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;

use crate::system::cache;

/// The release that is tested most comes first; `""` is a name without a version.
const SUFFIXES: [&str; 11] = ["-19", "-20", "-21", "-22", "-23", "-18", "-17", "-16", "", "-15", "-14"];
const CLANG_VARIABLE: &str = "SPIRV_SAN_CLANG";
const TRANSLATOR_VARIABLE: &str = "SPIRV_SAN_LLVM_SPIRV";
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

pub struct Tools {
    pub clang: PathBuf,
    pub translator: PathBuf,
}

impl Tools {
    pub fn find() -> Result<&'static Tools, String> {
        static FOUND: LazyLock<Option<Tools>> = LazyLock::new(Tools::search);
        FOUND.as_ref().ok_or_else(|| {
            "checking OpenCL C source needs clang and llvm-spirv of one LLVM release, 14 or later, on PATH, \
             such as clang-19 and llvm-spirv-19"
                .to_owned()
        })
    }

    fn search() -> Option<Tools> {
        // If the user has named one program with its release, the other should be of that release.
        let named = [CLANG_VARIABLE, TRANSLATOR_VARIABLE].map(|variable| env::var(variable).unwrap_or_default());
        let mut suffixes = SUFFIXES;
        suffixes.sort_by_key(|suffix| suffix.is_empty() || !named.iter().any(|name| name.ends_with(suffix)));
        suffixes.into_iter().find_map(Tools::with_suffix)
    }

    fn with_suffix(suffix: &str) -> Option<Tools> {
        let find = |variable, name: &str| {
            which::which(env::var_os(variable).unwrap_or_else(|| format!("{name}{suffix}").into())).ok()
        };
        Some(Tools { clang: find(CLANG_VARIABLE, "clang")?, translator: find(TRANSLATOR_VARIABLE, "llvm-spirv")? })
    }

    /// Changes when either program is replaced.
    pub fn stamp(&self) -> String {
        let stamp = |path: &Path| path.metadata().map(|file| (file.len(), file.modified().ok())).ok();
        format!("{:?}", [&self.clang, &self.translator].map(|path| (path, stamp(path))))
    }

    /// The translator's release of LLVM, such as 19.
    pub fn release(&self) -> Result<u32, String> {
        let key = cache::key("release", &self.stamp());
        if let Some(known) = cache::load(&key) {
            return Ok(known);
        }
        let said = filter(Command::new(&self.translator).arg("--version"), &[])?;
        let release = release_in(&String::from_utf8_lossy(&said));
        let release =
            release.ok_or_else(|| format!("`{} --version` names no LLVM version", self.translator.display()))?;
        cache::store(&key, &release);
        Ok(release)
    }
}

fn release_in(version_text: &str) -> Option<u32> {
    let (_, version) = version_text.split_once("LLVM version ")?;
    version.split('.').next()?.parse().ok()
}

/// Gives the program's output, or what it had to say against its input.
///
/// The library path is usually set for the OpenCL runtime, whose own LLVM breaks another's clang. So the program gets
/// that path only if it fails without it.
pub fn filter(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, String> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let cannot_run = |error| format!("cannot run {program}: {error}");
    // What was preloaded for the user's program, such as a sanitizer's runtime, may fail a compiler too.
    let mut outcome = run(command.env_remove("LD_PRELOAD").env_remove(LIBRARY_PATH), input).map_err(cannot_run)?;
    let library_path: OsString = env::var_os(LIBRARY_PATH).unwrap_or_default();
    if !outcome.is_success() && !library_path.is_empty() {
        let second = run(command.env(LIBRARY_PATH, library_path), input).map_err(cannot_run)?;
        if second.is_success() || (outcome.diagnostic().is_none() && second.diagnostic().is_some()) {
            outcome = second;
        }
    }
    if outcome.is_success() {
        return Ok(outcome.output);
    }
    if let Some(diagnostic) = outcome.diagnostic() {
        return Err(format!("{program} failed: {diagnostic}"));
    }
    let status = outcome.status.map(|status| format!(" ({status})")).unwrap_or_default();
    Err(format!("{program} failed{status}: {}", outcome.complaints().lines().take(2).collect::<Vec<_>>().join(" ")))
}

struct Outcome {
    /// A user's program that ignores SIGCHLD, or reaps every child, takes the status from us.
    status: Option<ExitStatus>,
    output: Vec<u8>,
    errors: Vec<u8>,
}

fn run(command: &mut Command, input: &[u8]) -> io::Result<Outcome> {
    // A pipe would raise SIGPIPE in the user's program if the compiler stopped reading.
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let status = command.spawn()?.wait().ok();
    Ok(Outcome { status, output: contents(stdout)?, errors: contents(stderr)? })
}

impl Outcome {
    fn is_success(&self) -> bool {
        match self.status {
            Some(status) => status.success(),
            None => !self.output.is_empty() && !String::from_utf8_lossy(&self.errors).lines().any(is_error),
        }
    }

    /// glslang complains on standard output.
    fn complaints(&self) -> String {
        String::from_utf8_lossy(if self.errors.is_empty() { &self.output } else { &self.errors }).into_owned()
    }

    /// The first error about the input. The dynamic linker's errors are not about that.
    fn diagnostic(&self) -> Option<String> {
        self.complaints().lines().find(|line| is_error(line) && !line.contains("lookup error: ")).map(str::to_owned)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_is_read_from_either_form() {
        assert_eq!(release_in("Debian LLVM version 14.0.6\n  Optimized build."), Some(14));
        assert_eq!(release_in("LLVM (http://llvm.org/):\n  LLVM version 19.1.7\n"), Some(19));
    }
}
