//! Compiles OpenCL C to SPIR-V with clang and llvm-spirv: unoptimised, so that no fault is erased,
//! and with source lines. The driver optimises the result once it has its checks. `glsl` does the same for shaders.

mod assembly;
mod bitcode;
mod clang;
mod constant_addresses;
mod error;
mod extensions;
mod features;
mod flags;
mod flexible_arrays;
mod includes;
mod inline_assembly;
mod legacy_atomics;
mod llvm_lines;
mod macros;
mod probe;
mod refusals;
mod rescue;
mod source;
mod tokens;
mod tools;
mod translated;
mod vendor_built_ins;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::{env, fs};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_bytes::{ByteBuf, Bytes};

use super::calls::{Context, Device};
use super::checked::{Recipe, RecipePart};
use crate::edit::has_subgroups;
use crate::ir::Module;
use crate::monitor::EmitChoice;
use crate::report::SourceFiles;
use crate::system::cache;
use crate::system::compilers::{CompilerError, output_of, scratch_folder};
use crate::target::{Emit, Quirk};
use bitcode::{EMBED_BITCODE, take_bitcode, with_fused_multiply_adds};
use clang::{Clang, Setup, TO_ASSEMBLY, has_system_header};
pub use error::CompileError;
use error::Result;
use flags::BuildOptions;
pub use flags::quoted;
pub use includes::IncludedFiles;
use includes::{FOLDERS_VARIABLE, may_include};
use macros::DriverMacros;
use probe::Probe;
use refusals::Refusals;
use rescue::rescue;
use source::contains;
pub use source::{Source, SourceFile};
pub use tools::Tools;
use translated::mended_module;

/// These flags run no pass. `-O0` would forbid the driver to optimise, and `-O1` without `-funroll-loops` to unroll.
/// Without `-fgnu89-inline`, a C99 `inline` function that was not inlined would have no body.
const UNOPTIMISED: [&str; 5] = ["-O1", "-funroll-loops", "-Xclang", "-disable-llvm-passes", "-fgnu89-inline"];
const WITH_LINES: [&str; 3] = ["-gline-tables-only", "-fdebug-compilation-dir=.", "-fno-discard-value-names"];
/// The driver decides whether the source is acceptable, and older drivers allow what these flags do.
const LENIENT: [&str; 5] =
    ["-w", "-fno-crash-diagnostics", "-Wno-int-conversion", "-Wno-incompatible-pointer-types", "-Wno-implicit-int"];

const OPTIMISER_OFF: &str = "-cl-opt-disable";
const INTEL_BUILT_INS: &str = include_str!("intel.h");
const TRIAL_KERNEL: &str = "kernel void k(global int *a) { atomic_add(a, a[1] + 1); }";

/// One compiled file, ready to be linked.
#[derive(Clone)]
pub struct Unit {
    bitcode: ByteBuf,
    refusals: Refusals,
    sources: SourceFiles,
    driver_options: Vec<String>,
    /// Whether nothing in its source or its options keeps a driver from fusing products into sums.
    may_contract: bool,
}

/// Compiles for one device.
pub struct Compiler {
    pub tools: &'static Tools,
    /// The form in which the device will get what is compiled.
    pub emit: Emit,
    device: Device,
    reads_cache: bool,
}

impl Compiler {
    pub fn new(device: Device, choice: EmitChoice) -> Result<Self> {
        Ok(Compiler { tools: Tools::find()?, emit: device.emit(choice), device, reads_cache: true })
    }

    /// The same compiler, but it runs its programs even where the cache has the result.
    pub fn past_the_cache(self) -> Self {
        Compiler { reads_cache: false, ..self }
    }

    /// Builds a small kernel, to see whether the compilers work.
    pub fn try_out(&self) -> Result<()> {
        let file = SourceFile::unnamed(TRIAL_KERNEL.into());
        let source = Source { file, headers: Vec::new(), options: OsString::new() };
        let unit = self.compile_with(&Clang::new(self.tools, &source)?, &source, &DriverMacros::default())?;
        let recipe = self.link(&[&unit])?;
        match Module::parse(&recipe.main.module) {
            Ok(_) => Ok(()),
            Err(cause) => Err(CompileError::NotSpirv { translator: self.tools.translator.clone(), cause }),
        }
    }

    /// The driver may be asked for its macros, in `context`.
    pub fn build(&self, context: &Context, source: &Source) -> Result<Recipe> {
        self.link(&[&self.compile(context, source)?])
    }

    pub fn compile(&self, context: &Context, source: &Source) -> Result<Unit> {
        let clang = Clang::new(self.tools, source)?;
        let mut macros = DriverMacros::default();
        // What a vendor's macros lead to, such as inline assembly, can reach its driver only as source.
        if self.emit == Emit::OpenClC {
            macros = self.driver_macros(&clang, context, source)?;
        }
        self.compile_with(&clang, source, &macros)
    }

    /// The driver's values for the macros that the source mentions.
    fn driver_macros(&self, clang: &Clang, context: &Context, source: &Source) -> Result<DriverMacros> {
        let options = BuildOptions::parse(&source.options);
        let probe = Probe::new(context, self.device, &options);
        let mut macros = DriverMacros::default();
        macros.learn(source.options.as_bytes(), &options, &probe)?;
        macros.learn(&source.file.text, &options, &probe)?;
        // The answers may lead to other included files, which mention other names.
        while may_include(source) {
            let setup = self.setup(source, &macros, &features::announced(self.device))?;
            let text = self.preprocess("included", source, &setup, || clang.with_includes(&setup, &source.file))?;
            if !macros.learn(&text, &options, &probe)? {
                break;
            }
        }
        Ok(macros)
    }

    fn compile_with(&self, clang: &Clang, source: &Source, macros: &DriverMacros) -> Result<Unit> {
        let Source { file, headers, .. } = source;
        let mut setup = self.setup(source, macros, &features::announced(self.device))?;
        // Included files may have changed, so the key of the bitcode has their text.
        let mut expanded = Vec::new();
        if may_include(source) {
            expanded = self.preprocess("expanded", source, &setup, || clang.expanded(&setup, file))?;
        }
        // Only the full header, which is slow, declares Intel's built-ins, and in clang 14 some standard ones.
        let names_intel =
            [&file.text, &expanded, source.options.as_bytes()].iter().any(|code| contains(code, "intel_"));
        let may_contract = ![&file.text, &expanded, source.options.as_bytes()].into_iter().any(forbids_contraction);
        if names_intel || self.tools.release()? == 14 {
            self.add_full_header(&mut setup);
        }
        let input = setup.input(file);
        let has_fma = self.device.has_fused_multiply_add();
        let may_rescue = self.emit == Emit::OpenClC;
        let texts = [Bytes::new(&input), Bytes::new(&expanded)];
        let inputs = (self.tools.stamp(), &setup.arguments, texts, headers, has_fma, may_rescue);
        let (bitcode, refusals) = self.cached(&cache::key("bitcode", &inputs), || {
            let (assembly, refusals) =
                match clang.run(&setup, &[TO_ASSEMBLY, EMBED_BITCODE].concat(), &input)?.into_output() {
                    Err(CompilerError::Refused { .. }) if may_rescue => self.rescue(clang, source, macros)?,
                    assembly => (assembly?, Refusals::default()),
                };
            Ok((ByteBuf::from(self.mended_bitcode(&as_text(assembly)?, has_fma)?), refusals))
        })?;

        let mut sources = SourceFiles::default();
        for header in headers {
            sources.insert(&header.name.to_string_lossy(), &header.text);
        }
        sources.insert_program(&file.name.to_string_lossy(), &file.text, &source.options.to_string_lossy());
        let mut driver_options = setup.options.driver;
        if self.emit == Emit::OpenClC {
            driver_options.extend(setup.options.others);
        }
        Ok(Unit { bitcode, refusals, sources, driver_options, may_contract })
    }

    /// Gives what `run_clang` makes of the source and its included files, and calls it only if those may be new.
    fn preprocess(
        &self,
        kind: &str,
        source: &Source,
        setup: &Setup,
        run_clang: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let Some(included) = IncludedFiles::of(source) else { return run_clang() };
        let input = ByteBuf::from(setup.input(&source.file));
        let files = (&source.headers, &included, env::var_os(FOLDERS_VARIABLE));
        let key = cache::key(kind, &(self.tools.stamp(), &setup.arguments, input, files));
        if let Some(known) = self.load::<ByteBuf>(&key) {
            return Ok(known.into_vec());
        }
        let text = run_clang()?;
        // The key must cover each file that clang has read, as it was when clang read it.
        if !has_system_header(&text) && IncludedFiles::of(source) == Some(included) {
            cache::store(&key, &Bytes::new(&text));
        }
        Ok(text)
    }

    fn mended_bitcode(&self, clangs_output: &str, has_fma: bool) -> Result<Vec<u8>> {
        let (assembly, embedded) = take_bitcode(clangs_output);
        let mut ready = embedded.filter(|_| assembly::mend(&assembly, false) == assembly);
        if has_fma {
            ready = ready.and_then(|bitcode| with_fused_multiply_adds(bitcode, &assembly));
        }
        match ready {
            Some(bitcode) => Ok(bitcode),
            None => Ok(output_of(&mut self.assembler()?, assembly::mend(&assembly, has_fma).as_bytes())?),
        }
    }

    /// Compiles what it can of source that clang has refused.
    fn rescue(&self, clang: &Clang, source: &Source, macros: &DriverMacros) -> Result<(Vec<u8>, Refusals)> {
        let attempt = |source: &Source| {
            let mut lenient = self.setup(source, macros, &features::lenient(self.device))?;
            self.add_full_header(&mut lenient);
            rescue(clang, &source.file, &lenient)
        };
        let losses = |outcome: &Result<(_, Refusals)>| outcome.as_ref().map_or(usize::MAX, |(_, lost)| lost.count());
        let first = attempt(source);
        if losses(&first) == 0 || BuildOptions::parse(&source.options).given_standard().is_some() {
            return first;
        }
        // Without `-cl-std`, NVIDIA's driver and PoCL take OpenCL C 3.0. That comes second, because `race` must know
        // the atomics and fences of 1.x for what they are.
        let options = [OsStr::new("-cl-std=CL3.0"), &source.options].join(OsStr::new(" "));
        let second = attempt(&Source { options, ..source.clone() });
        if losses(&second) < losses(&first) { second } else { first }
    }

    /// How to compile the source for a device with these extensions and features.
    fn setup(&self, source: &Source, macros: &DriverMacros, features: &[String]) -> Result<Setup> {
        let options = BuildOptions::parse(&source.options);
        let language = ["-x", "cl", "-cl-std=CL1.2", features::target(self.device)];
        let fixed = [&language[..], &UNOPTIMISED, &WITH_LINES, &LENIENT, self.pointer_flags()?];
        let mut arguments: Vec<OsString> = fixed.concat().into_iter().map(OsString::from).collect();
        arguments.extend(features::flags(self.device, features).into_iter().map(OsString::from));
        arguments.extend(options.clang.iter().cloned());
        let prelude = features::prelude(self.device, features, options.standard());
        Ok(Setup { options, arguments, prelude, driver_macros: macros.definitions() })
    }

    fn add_full_header(&self, setup: &mut Setup) {
        setup.arguments.splice(0..0, ["-include".into(), "opencl-c.h".into()]);
        if self.device.quirks().has(Quirk::SpellOutByteBlocks) {
            setup.prelude += "#define SPIRV_SAN_SPELL_OUT_BYTE_BLOCKS\n";
        }
        setup.prelude += INTEL_BUILT_INS;
    }

    /// In LLVM 15, clang has gone over to opaque pointers and llvm-spirv has not.
    fn pointer_flags(&self) -> Result<&'static [&'static str]> {
        Ok(if self.tools.release()? == 15 { &["-Xclang", "-no-opaque-pointers"] } else { &[] })
    }

    pub fn link(&self, units: &[&Unit]) -> Result<Recipe> {
        let Self { tools, device, emit, .. } = *self;
        let (major, minor) = match device.spirv_version() {
            _ if emit == Emit::OpenClC => (1, 4),
            Some(version) => version,
            None => return Err(CompileError::DeviceWithoutSpirv { device: device.name() }),
        };
        let newest = if device.quirks().has(Quirk::SourceAsOlderSpirv) { 3 } else { 4 };
        let version = format!("--spirv-max-version={major}.{}", minor.min(newest));
        let extensions = extensions::translator_option(device, emit, tools.release()?);
        let fuses = device.quirks().has(Quirk::FuseAcrossStatements) && units.iter().all(|unit| unit.may_contract);
        let bitcode: Vec<&Bytes> = units.iter().map(|unit| Bytes::new(&unit.bitcode)).collect();
        let key = cache::key("spirv", &(tools.stamp(), &version, &extensions, &bitcode, fuses));
        let module = self.cached(&key, || {
            let linked = self.link_bitcode(&bitcode)?;
            let mut translator = Command::new(&tools.translator);
            if emit == Emit::OpenClC {
                // They become imports, which cost only the kernels that call them.
                translator.arg("--spirv-allow-unknown-intrinsics");
            }
            let translated = output_of(translator.args([&version, &extensions, "-", "-o", "-"]), &linked)?;
            Ok(ByteBuf::from(mended_module(translated, fuses)?))
        })?;
        let mut module = module.into_vec();
        let refused_kernels = Refusals::of_all(units.iter().map(|unit| &unit.refusals)).take_kernels(&mut module)?;
        let mut sources = SourceFiles::default();
        for unit in units {
            sources.merge(&unit.sources);
        }
        let mut options = driver_options(units);
        if emit == Emit::Spirv
            && device.quirks().has(Quirk::OptimiseSubgroups)
            && options.iter().any(|option| option == OPTIMISER_OFF)
            && has_subgroups(&Module::parse(&module)?)
        {
            options.retain(|option| option != OPTIMISER_OFF);
        }
        Ok(Recipe {
            sources: Some(sources),
            refused_kernels,
            ..Recipe::of(RecipePart { module, options: options.join(" "), ..RecipePart::default() })
        })
    }

    /// A command that turns LLVM assembly or bitcode into bitcode, and changes nothing in it.
    fn assembler(&self) -> Result<Command> {
        let mut clang = Command::new(&self.tools.clang);
        clang.args(["-x", "ir", features::target(self.device), "-c", "-emit-llvm", "-fno-discard-value-names"]);
        clang.args(["-", "-o", "-"]).args(UNOPTIMISED).args(self.pointer_flags()?);
        Ok(clang)
    }

    fn link_bitcode(&self, bitcode: &[&Bytes]) -> Result<Vec<u8>> {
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

    fn cached<T: Serialize + DeserializeOwned>(&self, key: &str, make: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(known) = self.load(key) {
            return Ok(known);
        }
        let made = make()?;
        cache::store(key, &made);
        Ok(made)
    }

    fn load<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        self.reads_cache.then(|| cache::load(key))?
    }
}

/// The options for the driver's build of linked units: those that all have, and each one's language version.
fn driver_options(units: &[&Unit]) -> Vec<String> {
    let mut options: Vec<_> = units.iter().flat_map(|unit| unit.driver_options.clone()).collect();
    options.retain(|option| {
        units.iter().all(|unit| unit.driver_options.contains(option)) || option.starts_with("-cl-std")
    });
    options.sort_unstable();
    options.dedup();
    options
}

fn forbids_contraction(code: &[u8]) -> bool {
    let words = || code.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').filter(|word| !word.is_empty());
    let is_off = || words().zip(words().skip(1)).any(|pair| pair == (b"FP_CONTRACT", b"OFF"));
    contains(code, OPTIMISER_OFF) || (contains(code, "FP_CONTRACT") && is_off())
}

/// LLVM assembly is always valid text, since it escapes each byte beyond ASCII.
fn as_text(assembly: Vec<u8>) -> Result<String> {
    String::from_utf8(assembly).map_err(|_| CompileError::NotAssembly)
}
