//! Compiles OpenCL C to SPIR-V with clang and llvm-spirv: unoptimised, so that no fault is erased,
//! and with source lines. The driver optimises the result once it has its checks. `glsl` does the same for shaders.

mod assembly;
mod error;
mod extensions;
mod features;
mod flags;
mod flexible_arrays;
mod includes;
mod legacy_atomics;
mod llvm_lines;
mod source;
mod tools;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use spirv::Op;

use super::calls::Device;
use super::checked::{Recipe, RecipePart};
use crate::ir::{Module, encode, string_words};
use crate::report::SourceFiles;
use crate::system::cache;
use crate::system::compilers::{output_of, scratch_folder};
use crate::target::Quirk;
use crate::text::without_bom;
pub use error::CompileError;
use error::Result;
use extensions::NO_WRAP;
use flags::BuildOptions;
pub use flags::quoted;
pub use includes::IncludedFiles;
use source::contains;
pub use source::{Source, SourceFile};
pub use tools::Tools;

/// These flags run no pass. `-O0` would forbid the driver to optimise, and `-O1` without `-funroll-loops` to unroll.
/// Without `-fgnu89-inline`, a C99 `inline` function that was not inlined would have no body.
const UNOPTIMISED: [&str; 5] = ["-O1", "-funroll-loops", "-Xclang", "-disable-llvm-passes", "-fgnu89-inline"];
const WITH_LINES: [&str; 3] = ["-gline-tables-only", "-fdebug-compilation-dir=.", "-fno-discard-value-names"];
/// The driver decides whether the source is acceptable, and older drivers allow what these flags do.
const LENIENT: [&str; 5] =
    ["-w", "-fno-crash-diagnostics", "-Wno-int-conversion", "-Wno-incompatible-pointer-types", "-Wno-implicit-int"];

const INTEL_BUILT_INS: &str = include_str!("intel.h");
const TRIAL_KERNEL: &str = "kernel void k(global int *a) { atomic_add(a, a[1] + 1); }";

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
    pub fn new(device: Device) -> Result<Self> {
        Ok(Compiler { tools: Tools::find()?, device, reads_cache: true })
    }

    /// The same compiler, but it runs its programs even where the cache has the result.
    pub fn past_the_cache(self) -> Self {
        Compiler { reads_cache: false, ..self }
    }

    /// Builds a small kernel, to see whether the compilers work.
    pub fn try_out(&self) -> Result<()> {
        let file = SourceFile::unnamed(TRIAL_KERNEL.into());
        let recipe = self.build(&Source { file, headers: Vec::new(), options: OsString::new() })?;
        match Module::parse(&recipe.main.module) {
            Ok(_) => Ok(()),
            Err(cause) => Err(CompileError::NotSpirv { translator: self.tools.translator.clone(), cause }),
        }
    }

    pub fn build(&self, source: &Source) -> Result<Recipe> {
        self.link(&[&self.compile(source)?])
    }

    pub fn compile(&self, source: &Source) -> Result<Unit> {
        let Source { file, headers, .. } = source;
        let options = BuildOptions::parse(&source.options);
        let mut arguments = self.clang_arguments(&options)?;
        let mut prelude = features::prelude(self.device, options.standard());
        let text = without_bom(&file.text);
        let input_with =
            |prelude: &str| [format!("{prelude}#line 1 {}\n", c_literal(&file.name)).as_bytes(), text].concat();

        let folder = scratch_folder()?;
        source.write_headers(folder.path())?;
        let folder_name = [folder.path().as_os_str().as_bytes(), b"/"].concat();
        let clang = |arguments: &[OsString], action: &[&str], input: &[u8]| {
            let prefix_map = [b"-ffile-prefix-map=", &folder_name[..], b"="].concat();
            let mut clang = Command::new(&self.tools.clang);
            clang.arg("-I").arg(folder.path()).arg(OsStr::from_bytes(&prefix_map));
            output_of(clang.args(arguments).args(action).args(["-", "-o", "-"]), input)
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
        let has_fma = self.device.has_fused_multiply_add();
        let key = cache::key("bitcode", &(self.tools.stamp(), &arguments, &input, headers, expanded, has_fma));
        let bitcode = self.cached(&key, || {
            let assembly = as_text(clang(&arguments, &["-S", "-emit-llvm"], &input)?)?;
            Ok(output_of(&mut self.assembler()?, assembly::mend(&assembly, has_fma).as_bytes())?)
        })?;

        let mut sources = SourceFiles::default();
        for file in headers.iter().chain([file]) {
            sources.insert(&file.name.to_string_lossy(), &file.text);
        }
        Ok(Unit { bitcode, sources, driver_options: options.driver })
    }

    fn clang_arguments(&self, options: &BuildOptions) -> Result<Vec<OsString>> {
        let language = ["-x", "cl", "-cl-std=CL1.2", features::target(self.device)];
        let fixed = [&language[..], &UNOPTIMISED, &WITH_LINES, &LENIENT, self.pointer_flags()?];
        let mut arguments: Vec<OsString> = fixed.concat().into_iter().map(OsString::from).collect();
        arguments.extend(features::flags(self.device).into_iter().map(OsString::from));
        arguments.extend(options.clang.iter().cloned());
        Ok(arguments)
    }

    /// In LLVM 15, clang has gone over to opaque pointers and llvm-spirv has not.
    fn pointer_flags(&self) -> Result<&'static [&'static str]> {
        Ok(if self.tools.release()? == 15 { &["-Xclang", "-no-opaque-pointers"] } else { &[] })
    }

    pub fn link(&self, units: &[&Unit]) -> Result<Recipe> {
        let Self { tools, device, .. } = *self;
        let (major, minor) =
            device.spirv_version().ok_or_else(|| CompileError::DeviceWithoutSpirv { device: device.name() })?;
        let newest = if device.quirks().has(Quirk::SourceAsOlderSpirv) { 3 } else { 4 };
        let version = format!("--spirv-max-version={major}.{}", minor.min(newest));
        let extensions = extensions::translator_option(device, tools.release()?);
        let bitcode: Vec<_> = units.iter().map(|unit| &unit.bitcode[..]).collect();
        let key = cache::key("spirv", &(tools.stamp(), &version, &extensions, &bitcode));
        let module = self.cached(&key, || {
            let linked = self.link_bitcode(&bitcode)?;
            let module =
                output_of(Command::new(&tools.translator).args([&version, &extensions, "-", "-o", "-"]), &linked)?;
            Ok(with_no_wrap_declared(module))
        })?;

        let sources = SourceFiles(units.iter().flat_map(|unit| unit.sources.0.clone()).collect());
        Ok(Recipe {
            sources: Some(sources),
            ..Recipe::of(RecipePart { module, options: driver_options(units), ..RecipePart::default() })
        })
    }

    /// A command that turns LLVM assembly or bitcode into bitcode, and changes nothing in it.
    fn assembler(&self) -> Result<Command> {
        let mut clang = Command::new(&self.tools.clang);
        clang.args(["-x", "ir", features::target(self.device), "-c", "-emit-llvm", "-fno-discard-value-names"]);
        clang.args(["-", "-o", "-"]).args(UNOPTIMISED).args(self.pointer_flags()?);
        Ok(clang)
    }

    fn link_bitcode(&self, bitcode: &[&[u8]]) -> Result<Vec<u8>> {
        match bitcode {
            [] => return Err(CompileError::NothingToLink),
            [only] => return Ok(only.to_vec()),
            _ => {}
        }
        // Early releases of clang link other files only into source, so all are linked into an empty source file.
        let folder = scratch_folder()?;
        let mut clang = Command::new(&self.tools.clang);
        clang.args(["-x", "cl", "-cl-std=CL1.0", "-cl-no-stdinc", features::target(self.device), "-S", "-emit-llvm"]);
        clang.args(["-fno-discard-value-names", "-", "-o", "-"]).args(UNOPTIMISED).args(self.pointer_flags()?);
        for (index, unit) in bitcode.iter().enumerate() {
            let path = folder.path().join(format!("{index}.bc"));
            fs::write(&path, unit).map_err(CompileError::file(&path))?;
            clang.args(["-Xclang", "-mlink-bitcode-file", "-Xclang"]).arg(path);
        }
        let linked = as_text(output_of(&mut clang, &[])?)?;
        Ok(output_of(&mut self.assembler()?, assembly::with_one_version(&linked).as_bytes())?)
    }

    fn cached(&self, key: &str, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        if self.reads_cache
            && let Some(known) = cache::load(key)
        {
            return Ok(known);
        }
        let made = make()?;
        cache::store(key, &made);
        Ok(made)
    }
}

/// The options for the driver's build of linked units: those that all have, and each one's language version.
fn driver_options(units: &[&Unit]) -> String {
    let mut options: Vec<_> = units.iter().flat_map(|unit| unit.driver_options.clone()).collect();
    options.retain(|option| {
        units.iter().all(|unit| unit.driver_options.contains(option)) || option.starts_with("-cl-std")
    });
    options.sort_unstable();
    options.dedup();
    options.join(" ")
}

/// LLVM assembly is always valid text, since it escapes each byte beyond ASCII.
fn as_text(assembly: Vec<u8>) -> Result<String> {
    String::from_utf8(assembly).map_err(|_| CompileError::NotAssembly)
}

/// Declares the extension for no-wrap decorations. llvm-spirv leaves it out if no arithmetic is signed, and the
/// rewriter would then count the unsigned arithmetic as unchecked.
fn with_no_wrap_declared(bytes: Vec<u8>) -> Vec<u8> {
    let Ok(module) = Module::parse(&bytes) else { return bytes };
    if module.version() >= (1, 4) || module.has_extension(NO_WRAP) {
        return bytes;
    }
    let Some(next) = module.preamble().find(|inst| inst.op() != Op::Capability) else { return bytes };
    let (before, after) = module.words().split_at(next.at());
    let mut words = before.to_vec();
    encode(&mut words, Op::Extension as u16, string_words(NO_WRAP));
    module.bytes_of(&[&words, after].concat())
}

/// Takes each occurrence of `part` out of `text`.
fn without(mut text: &[u8], part: &[u8]) -> Vec<u8> {
    let mut rest = Vec::with_capacity(text.len());
    while let Some(start) = text.windows(part.len()).position(|window| window == part) {
        rest.extend_from_slice(&text[..start]);
        text = &text[start + part.len()..];
    }
    rest.extend_from_slice(text);
    rest
}

/// A C string literal, with every byte escaped.
fn c_literal(text: &OsStr) -> String {
    format!("\"{}\"", text.as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}
