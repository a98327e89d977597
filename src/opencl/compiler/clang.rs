//! Runs clang on one program's source, with its embedded headers at hand.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use tempfile::TempDir;

use super::error::Result;
use super::flags::BuildOptions;
use super::source::{Source, SourceFile, find};
use super::tools::Tools;
use crate::system::compilers::{CompilerRun, run_compiler, scratch_folder};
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
    /// It holds the embedded headers.
    folder: TempDir,
}

impl Clang {
    pub fn new(tools: &'static Tools, source: &Source) -> Result<Self> {
        let folder = scratch_folder()?;
        source.write_headers(folder.path())?;
        Ok(Clang { tools, folder })
    }

    pub fn run(&self, setup: &Setup, action: &[&str], input: &[u8]) -> Result<CompilerRun> {
        let prefix_map = [b"-ffile-prefix-map=", &self.folder_name()[..], b"="].concat();
        let mut clang = Command::new(&self.tools.clang);
        clang.arg("-I").arg(self.folder.path()).arg(OsStr::from_bytes(&prefix_map));
        Ok(run_compiler(clang.args(&setup.arguments).args(action).args(["-", "-o", "-"]), input)?)
    }

    /// The source with its macros expanded, and without clang's header.
    pub fn preprocessed(&self, setup: &Setup, file: &SourceFile) -> Result<Vec<u8>> {
        let text = self.run(setup, &["-E"], &setup.input(file))?.into_output()?;
        Ok(self.without_folder(after_prelude(&text)))
    }

    /// The source with the files that it includes, and with all its directives. An `#error` does not stop this, since
    /// it may be due to a macro that is not known yet.
    pub fn with_includes(&self, setup: &Setup, file: &SourceFile) -> Result<Vec<u8>> {
        let text = self.run(setup, &["-E", "-frewrite-includes"], &setup.input(file))?.stdout;
        Ok(after_prelude(&text).to_vec())
    }

    /// Takes the folder's name, which differs each time, out of the preprocessor's output.
    pub fn without_folder(&self, mut text: &[u8]) -> Vec<u8> {
        let name = self.folder_name();
        let mut rest = Vec::with_capacity(text.len());
        while let Some(start) = find(text, &name) {
            rest.extend_from_slice(&text[..start]);
            text = &text[start + name.len()..];
        }
        rest.extend_from_slice(text);
        rest
    }

    fn folder_name(&self) -> Vec<u8> {
        [self.folder.path().as_os_str().as_bytes(), b"/"].concat()
    }
}

/// This is empty if clang stopped before it came to the source.
fn after_prelude(text: &[u8]) -> &[u8] {
    find(text, START_OF_SOURCE.as_bytes()).map_or(&[], |start| &text[start + START_OF_SOURCE.len()..])
}

/// A C string literal, with every byte escaped.
fn c_literal(text: &OsStr) -> String {
    format!("\"{}\"", text.as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}
