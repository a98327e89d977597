//! Finds clang and llvm-spirv of one LLVM release, and runs a compiler.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// The release that is tested comes first; `""` is a name without a version.
const SUFFIXES: [&str; 9] = ["-19", "-20", "-21", "-22", "-23", "-18", "-17", "-16", ""];

pub struct Tools {
    pub clang: PathBuf,
    pub translator: PathBuf,
}

impl Tools {
    pub fn find() -> Result<&'static Tools, String> {
        static FOUND: LazyLock<Option<Tools>> = LazyLock::new(|| SUFFIXES.into_iter().find_map(Tools::with_suffix));
        FOUND.as_ref().ok_or_else(|| {
            "checking OpenCL C source needs clang and llvm-spirv of one LLVM release on PATH, \
             such as clang-19 and llvm-spirv-19"
                .to_owned()
        })
    }

    fn with_suffix(suffix: &str) -> Option<Tools> {
        let find = |variable, name: &str| {
            which::which(env::var_os(variable).unwrap_or_else(|| format!("{name}{suffix}").into())).ok()
        };
        Some(Tools {
            clang: find("SPIRV_SAN_CLANG", "clang")?,
            translator: find("SPIRV_SAN_LLVM_SPIRV", "llvm-spirv")?,
        })
    }

    /// Changes when either program is replaced.
    pub fn stamp(&self) -> String {
        let stamp = |path: &Path| path.metadata().map(|file| (file.len(), file.modified().ok())).ok();
        format!("{:?}", [&self.clang, &self.translator].map(|path| (path, stamp(path))))
    }
}

/// Gives the program's output, or what it had to say against its input.
pub fn filter(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, String> {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
    let mut run = || -> io::Result<_> {
        // A pipe would raise SIGPIPE in the user's program if the compiler stopped reading.
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        // What was preloaded for the program, such as a sanitizer's runtime, may fail a compiler.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.env_remove("LD_PRELOAD").stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        // A program that ignores SIGCHLD, or reaps every child, takes the status from us.
        let status = command.spawn()?.wait().ok();
        Ok((status, contents(stdout)?, contents(stderr)?))
    };
    let (status, output, said) = run().map_err(|error| format!("cannot run {program}: {error}"))?;
    let said = String::from_utf8_lossy(&said);
    if status.map_or_else(|| first_error(&said).is_none() && !output.is_empty(), |status| status.success()) {
        return Ok(output);
    }
    // glslang complains on standard output.
    let said = if said.is_empty() { String::from_utf8_lossy(&output) } else { said };
    if let Some(complaint) = first_error(&said) {
        return Err(format!("{program} failed: {complaint}"));
    }
    let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
    Err(format!("{program} failed{status}: {}", said.lines().take(2).collect::<Vec<_>>().join(" ")))
}

fn first_error(said: &str) -> Option<&str> {
    said.lines().find(|line| line.contains("error: ") || line.contains("ERROR: "))
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
