//! Runs clang on one program's source, with its embedded headers at hand.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use tempfile::TempDir;

use super::error::Result;
use super::flags::BuildOptions;
use super::source::{Source, SourceFile, contains, find};
use super::tools::Tools;
use crate::system::compilers::{CompilerError, CompilerRun, run_compiler, scratch_folder};
use crate::text::without_bom;

pub const TO_ASSEMBLY: [&str; 2] = ["-S", "-emit-llvm"];

/// The preprocessor passes this line on, so it shows where clang's header and our prelude end.
const START_OF_SOURCE: &str = "#pragma spirv_san_source\n";

/// All that clang is given besides the source.
pub struct Setup {
    /// The program's options. Clang's share of them is among the `arguments`.
    pub options: BuildOptions,
    pub arguments: Vec<OsString>,
    /// The lines that follow clang's header.
    pub prelude: String,
    /// The lines that then make the macros the driver's.
    pub driver_macros: String,
}

impl Setup {
    pub fn input(&self, file: &SourceFile) -> Vec<u8> {
        let Self { prelude, driver_macros, .. } = self;
        let start = format!("{prelude}{driver_macros}{START_OF_SOURCE}#line 1 {}\n", c_literal(&file.name));
        [start.as_bytes(), without_bom(&file.text)].concat()
    }
}

pub struct Clang {
    pub tools: &'static Tools,
    /// It holds the embedded headers, if there are any.
    folder: Option<TempDir>,
}

impl Clang {
    pub fn new(tools: &'static Tools, source: &Source) -> Result<Self> {
        if source.headers.is_empty() {
            return Ok(Clang { tools, folder: None });
        }
        let folder = scratch_folder()?;
        source.write_headers(folder.path())?;
        Ok(Clang { tools, folder: Some(folder) })
    }

    pub fn run(&self, setup: &Setup, action: &[&str], input: &[u8]) -> Result<CompilerRun> {
        let mut clang = Command::new(&self.tools.clang);
        if let Some(folder) = &self.folder {
            let prefix_map = [b"-ffile-prefix-map=", &as_prefix(folder)[..], b"="].concat();
            clang.arg("-I").arg(folder.path()).arg(OsStr::from_bytes(&prefix_map));
        }
        Ok(run_compiler(clang.args(&setup.arguments).args(action).args(["-", "-o", "-"]), input)?)
    }

    /// All the text that the compiler proper would see.
    pub fn expanded(&self, setup: &Setup, file: &SourceFile) -> Result<Vec<u8>> {
        Ok(self.without_folder(&self.run(setup, &["-E"], &setup.input(file))?.into_output()?))
    }

    /// The source with its macros expanded, and without clang's header.
    pub fn preprocessed(&self, setup: &Setup, file: &SourceFile) -> Result<Vec<u8>> {
        Ok(after_prelude(&self.expanded(setup, file)?).to_vec())
    }

    /// The source with the files that it includes, and with all its directives. An `#error` does not stop this, since
    /// it may be due to a macro that is not known yet.
    pub fn with_includes(&self, setup: &Setup, file: &SourceFile) -> Result<Vec<u8>> {
        let run = self.run(setup, &["-E", "-frewrite-includes"], &setup.input(file))?;
        let text = after_prelude(&run.stdout).to_vec();
        match run.into_output() {
            Ok(_) | Err(CompilerError::Refused { .. }) => Ok(text),
            Err(crash) => Err(crash.into()),
        }
    }

    /// Takes the folder's name, which differs each time, out of the preprocessor's output.
    fn without_folder(&self, mut text: &[u8]) -> Vec<u8> {
        let Some(name) = self.folder.as_ref().map(as_prefix) else { return text.to_vec() };
        let mut rest = Vec::with_capacity(text.len());
        while let Some(start) = find(text, &name) {
            rest.extend_from_slice(&text[..start]);
            text = &text[start + name.len()..];
        }
        rest.extend_from_slice(text);
        rest
    }
}

/// How the paths of the folder's files start.
fn as_prefix(folder: &TempDir) -> Vec<u8> {
    [folder.path().as_os_str().as_bytes(), b"/"].concat()
}

/// Whether the preprocessor's output has a file from the system's folders, other than clang's own header.
pub fn has_system_header(text: &[u8]) -> bool {
    // The line `# 1 "PATH" 1 3` says that such a file starts.
    let starts_one = |line: &[u8]| line.starts_with(b"# 1 \"") && contains(line, "\" 1 3");
    let is_clangs = |line: &[u8]| contains(line, "/opencl-c-base.h\"") || contains(line, "\"<built-in>\"");
    text.split(|&byte| byte == b'\n').any(|line| starts_one(line) && !is_clangs(line))
}

/// This is empty if clang stopped before it came to the source.
fn after_prelude(text: &[u8]) -> &[u8] {
    find(text, START_OF_SOURCE.as_bytes()).map_or(&[], |start| &text[start + START_OF_SOURCE.len()..])
}

/// A C string literal, with every byte escaped.
fn c_literal(text: &OsStr) -> String {
    format!("\"{}\"", text.as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}
