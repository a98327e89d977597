//! Compiles OpenCL C to SPIR-V with clang and llvm-spirv: unoptimised, so that no fault is erased,
//! and with source lines. The driver optimises the result once it has its checks. `glsl` does the same for shaders.

mod assembly;
mod extensions;
mod features;
mod flags;
mod includes;
mod tools;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};
use std::process::Command;

use serde::{Deserialize, Serialize};
use spirv::Op;

use super::calls::Device;
use super::checked::{Part, Recipe};
use crate::ir::{Module, encode, string_words};
use crate::report::SourceFiles;
use crate::system::cache;
use crate::target::Quirk;
use extensions::NO_WRAP;
use flags::BuildOptions;
pub use flags::quoted;
pub use includes::IncludedFiles;
pub use tools::Tools;
pub use tools::filter;

/// `-O0` would forbid the driver to optimise, and `-O1` alone to unroll. Unoptimised, a C99 `inline`
/// function has no body.
const UNOPTIMISED: [&str; 5] = ["-O1", "-funroll-loops", "-Xclang", "-disable-llvm-passes", "-fgnu89-inline"];
const WITH_LINES: [&str; 3] = ["-gline-tables-only", "-fdebug-compilation-dir=.", "-fno-discard-value-names"];
/// Whether the source is acceptable is the driver's decision, and older ones allow these.
const LENIENT: [&str; 5] =
    ["-w", "-fno-crash-diagnostics", "-Wno-int-conversion", "-Wno-incompatible-pointer-types", "-Wno-implicit-int"];

const INTEL_BUILT_INS: &str = include_str!("intel.h");
const TRIAL_KERNEL: &str = "kernel void k(global int *a) { atomic_add(a, a[1] + 1); }";

/// Name and text are bytes, in whatever encoding the program has them.
#[derive(Clone, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: OsString,
    pub text: Vec<u8>,
}

impl SourceFile {
    /// Source that came as a string is named after its contents.
    pub fn unnamed(text: Vec<u8>) -> Self {
        SourceFile { name: format!("program-{}.cl", &cache::digest(&text)[..8]).into(), text }
    }
}

/// What one call of `clBuildProgram` or `clCompileProgram` is given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub file: SourceFile,
    /// Those that the program has in memory.
    pub headers: Vec<SourceFile>,
    pub options: OsString,
}

/// One compiled file, ready to be linked.
#[derive(Clone)]
pub struct Unit {
    bitcode: Vec<u8>,
    sources: SourceFiles,
    driver_options: Vec<String>,
}

/// Compiles for one device.
pub struct Compiler {
    pub tools: &'static Tools,
    device: Device,
    reads_cache: bool,
}

impl Compiler {
    pub fn new(device: Device) -> Result<Self, String> {
        Ok(Compiler { tools: Tools::find()?, device, reads_cache: true })
    }

    pub fn past_the_cache(self) -> Self {
        Compiler { reads_cache: false, ..self }
    }

    /// Builds a small kernel, to see whether the compilers work.
    pub fn try_out(&self) -> Result<(), String> {
        let file = SourceFile::unnamed(TRIAL_KERNEL.into());
        let recipe = self.build(&Source { file, headers: Vec::new(), options: OsString::new() })?;
        match Module::parse(&recipe.main.module) {
            Ok(_) => Ok(()),
            Err(error) => Err(format!("{} gives no SPIR-V: {error}", self.tools.translator.display())),
        }
    }

    pub fn build(&self, source: &Source) -> Result<Recipe, String> {
        self.link(&[&self.compile(source)?])
    }

    pub fn compile(&self, source: &Source) -> Result<Unit, String> {
        let Source { file, headers, .. } = source;
        let options = BuildOptions::parse(&source.options);
        let mut arguments = self.clang_arguments(&options)?;
        let mut prelude = features::prelude(self.device, options.standard());
        let text = file.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file.text);
        let input_with =
            |prelude: &str| [format!("{prelude}#line 1 {}\n", c_literal(&file.name)).as_bytes(), text].concat();

        let folder = scratch_folder()?;
        write_headers(folder.path(), headers)?;
        let folder_name = [folder.path().as_os_str().as_bytes(), b"/"].concat();
        let clang = |arguments: &[OsString], action: &[&str], input: &[u8]| {
            let prefix_map = [b"-ffile-prefix-map=", &folder_name[..], b"="].concat();
            let mut clang = Command::new(&self.tools.clang);
            clang.arg("-I").arg(folder.path()).arg(OsStr::from_bytes(&prefix_map));
            filter(clang.args(arguments).args(action).args(["-", "-o", "-"]), input)
        };
        // Included files may have changed, and only the preprocessor knows which they are.
        let mut expanded = Vec::new();
        if contains(text, "include") || options.values_of("-include").next().is_some() {
            expanded = without(&clang(&arguments, &["-E"], &input_with(&prelude))?, &folder_name);
        }
        // Only the full header, which is slow, declares Intel's built-ins, and in clang 14 some standard ones.
        let names_intel = [text, &expanded, source.options.as_bytes()].iter().any(|code| contains(code, "intel_"));
        if names_intel || self.tools.release()? == 14 {
            arguments.splice(0..0, ["-include".into(), "opencl-c.h".into()]);
            if self.device.quirks().has(Quirk::SpellOutByteBlocks) {
                prelude += "#define SPIRV_SAN_SPELL_OUT_BYTE_BLOCKS\n";
            }
            prelude += INTEL_BUILT_INS;
        }
        let input = input_with(&prelude);
        let fuses = self.device.has_fused_multiply_add();
        let key = cache::key("bitcode", &(self.tools.stamp(), &arguments, &input, headers, expanded, fuses));
        let bitcode = self.cached(&key, || {
            let assembly = as_text(clang(&arguments, &["-S", "-emit-llvm"], &input)?)?;
            filter(&mut self.assembler()?, assembly::mend(&assembly, fuses).as_bytes())
        })?;

        let mut sources = SourceFiles::default();
        for file in headers.iter().chain([file]) {
            sources.insert(&file.name.to_string_lossy(), &file.text);
        }
        Ok(Unit { bitcode, sources, driver_options: options.driver })
    }

    fn clang_arguments(&self, options: &BuildOptions) -> Result<Vec<OsString>, String> {
        let language = ["-x", "cl", "-cl-std=CL1.2", features::target(self.device)];
        let fixed = [&language[..], &UNOPTIMISED, &WITH_LINES, &LENIENT, self.pointer_flags()?];
        let mut arguments: Vec<OsString> = fixed.concat().into_iter().map(OsString::from).collect();
        arguments.extend(features::flags(self.device).into_iter().map(OsString::from));
        arguments.extend(options.clang.iter().cloned());
        Ok(arguments)
    }

    /// In LLVM 15, clang has gone over to opaque pointers and llvm-spirv has not.
    fn pointer_flags(&self) -> Result<&'static [&'static str], String> {
        Ok(if self.tools.release()? == 15 { &["-Xclang", "-no-opaque-pointers"] } else { &[] })
    }

    pub fn link(&self, units: &[&Unit]) -> Result<Recipe, String> {
        let Self { tools, device, .. } = *self;
        let (major, minor) = device.spirv_version().ok_or_else(|| format!("{} takes no SPIR-V", device.name()))?;
        let version = format!("--spirv-max-version={major}.{}", minor.min(4));
        let extensions = extensions::translator_option(device, tools.release()?);
        let bitcode: Vec<_> = units.iter().map(|unit| &unit.bitcode[..]).collect();
        let key = cache::key("spirv", &(tools.stamp(), &version, &extensions, &bitcode));
        let module = self.cached(&key, || {
            let linked = self.link_bitcode(&bitcode)?;
            filter(Command::new(&tools.translator).args([&version, &extensions, "-", "-o", "-"]), &linked)
                .map(with_no_wrap_declared)
        })?;

        let mut options: Vec<_> = units.iter().flat_map(|unit| unit.driver_options.clone()).collect();
        options.retain(|option| {
            units.iter().all(|unit| unit.driver_options.contains(option)) || option.starts_with("-cl-std")
        });
        options.sort();
        options.dedup();
        let sources = SourceFiles(units.iter().flat_map(|unit| unit.sources.0.clone()).collect());
        Ok(Recipe {
            sources: Some(sources),
            ..Recipe::of(Part { module, options: options.join(" "), ..Part::default() })
        })
    }

    /// A command that turns LLVM assembly or bitcode into bitcode, and changes nothing in it.
    fn assembler(&self) -> Result<Command, String> {
        let mut clang = Command::new(&self.tools.clang);
        clang.args(["-x", "ir", features::target(self.device), "-c", "-emit-llvm", "-fno-discard-value-names"]);
        clang.args(["-", "-o", "-"]).args(UNOPTIMISED).args(self.pointer_flags()?);
        Ok(clang)
    }

    fn link_bitcode(&self, bitcode: &[&[u8]]) -> Result<Vec<u8>, String> {
        match bitcode {
            [] => return Err("there is nothing to link".into()),
            [only] => return Ok(only.to_vec()),
            _ => {}
        }
        // Early releases of clang link other files only into source, so an empty one takes them all.
        let folder = scratch_folder()?;
        let mut clang = Command::new(&self.tools.clang);
        clang.args(["-x", "cl", "-cl-std=CL1.0", "-cl-no-stdinc", features::target(self.device), "-S", "-emit-llvm"]);
        clang.args(["-fno-discard-value-names", "-", "-o", "-"]).args(UNOPTIMISED).args(self.pointer_flags()?);
        for (index, unit) in bitcode.iter().enumerate() {
            let path = folder.path().join(format!("{index}.bc"));
            fs::write(&path, unit).map_err(|error| format!("{}: {error}", path.display()))?;
            clang.args(["-Xclang", "-mlink-bitcode-file", "-Xclang"]).arg(path);
        }
        let linked = as_text(filter(&mut clang, &[])?)?;
        filter(&mut self.assembler()?, assembly::with_one_version(&linked).as_bytes())
    }

    fn cached(&self, key: &str, make: impl FnOnce() -> Result<Vec<u8>, String>) -> Result<Vec<u8>, String> {
        if self.reads_cache
            && let Some(known) = cache::load(key)
        {
            return Ok(known);
        }
        make().inspect(|made| cache::store(key, made))
    }
}

/// LLVM assembly has an escape for each byte beyond ASCII.
fn as_text(assembly: Vec<u8>) -> Result<String, String> {
    String::from_utf8(assembly).map_err(|_| "clang's output is not LLVM assembly".to_owned())
}

/// llvm-spirv leaves the extension out if no arithmetic is signed, and the rewriter would take that for a missing flag.
fn with_no_wrap_declared(bytes: Vec<u8>) -> Vec<u8> {
    let lacks_it = |module: &Module| module.version() < (1, 4) && !module.has_extension(NO_WRAP);
    let Some(module) = Module::parse(&bytes).ok().filter(lacks_it) else { return bytes };
    let Some(next) = module.preamble().find(|inst| inst.op() != Op::Capability) else { return bytes };
    let (before, after) = module.words().split_at(next.at());
    let mut words = before.to_vec();
    encode(&mut words, Op::Extension as u16, string_words(NO_WRAP));
    module.bytes_of(&[&words, after].concat())
}

pub fn scratch_folder() -> Result<tempfile::TempDir, String> {
    tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))
}

fn write_headers(folder: &Path, headers: &[SourceFile]) -> Result<(), String> {
    for SourceFile { name, text } in headers {
        let shown = name.display();
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(format!("the embedded header `{shown}` has an absolute name or one with `..`"));
        }
        // The first should hold, but PoCL takes the last.
        if headers.iter().any(|other| other.name == *name && other.text != *text) {
            return Err(format!("two different embedded headers are called `{shown}`"));
        }
        let path = folder.join(name);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
        written.map_err(|error| format!("{}: {error}", path.display()))?;
    }
    Ok(())
}

fn contains(text: &[u8], word: &str) -> bool {
    text.windows(word.len()).any(|window| window == word.as_bytes())
}

fn without(mut text: &[u8], part: &[u8]) -> Vec<u8> {
    let mut rest = Vec::with_capacity(text.len());
    while let Some(start) = text.windows(part.len()).position(|window| window == part) {
        rest.extend_from_slice(&text[..start]);
        text = &text[start + part.len()..];
    }
    rest.extend_from_slice(text);
    rest
}

fn c_literal(text: &OsStr) -> String {
    format!("\"{}\"", text.as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}
