//! Compiles OpenCL C to SPIR-V with clang and llvm-spirv: unoptimised, so that no fault is erased,
//! and with source lines. The driver optimises the result once it has its checks. `glsl` does the same for shaders.

mod assembly;
mod features;
mod flags;
pub mod glsl;
mod tools;

use std::fs;
use std::path::{Component, Path};
use std::process::Command;

use serde::Serialize;
use spirv::Op;

use super::cache;
use super::checked::{Part, Recipe};
use super::cl::Device;
use crate::ir::{Module, encode, string_words};
use crate::report::SourceFiles;
use flags::BuildOptions;
pub use flags::quoted;
pub use tools::Tools;
use tools::filter;

/// `-O0` would forbid the driver to optimise, and `-O1` alone to unroll. Unoptimised, a C99 `inline`
/// function has no body.
const UNOPTIMISED: [&str; 5] = ["-O1", "-funroll-loops", "-Xclang", "-disable-llvm-passes", "-fgnu89-inline"];
const WITH_LINES: [&str; 3] = ["-gline-tables-only", "-fdebug-compilation-dir=.", "-fno-discard-value-names"];
const NO_WRAP: &str = "SPV_KHR_no_integer_wrap_decoration";
/// Whether the source is acceptable is the driver's decision, and older ones allow these.
const LENIENT: [&str; 5] =
    ["-w", "-fno-crash-diagnostics", "-Wno-int-conversion", "-Wno-incompatible-pointer-types", "-Wno-implicit-int"];

#[derive(Clone, Serialize)]
pub struct SourceFile {
    pub name: String,
    pub text: Vec<u8>,
}

impl SourceFile {
    /// Source that came as a string is named after its contents.
    pub fn unnamed(text: Vec<u8>) -> Self {
        SourceFile { name: format!("program-{}.cl", &cache::digest(&text)[..8]), text }
    }
}

/// One compiled file, ready to be linked.
#[derive(Clone)]
pub struct Unit {
    bitcode: Vec<u8>,
    sources: SourceFiles,
    driver_options: Vec<String>,
}

/// `headers` are the ones that `clCompileProgram` was given in memory.
pub fn compile(device: Device, file: &SourceFile, headers: &[SourceFile], options: &str) -> Result<Unit, String> {
    let tools = Tools::find()?;
    let options = BuildOptions::parse(options);
    let fixed = [&["-x", "cl", "-cl-std=CL1.2", features::target(device)][..], &UNOPTIMISED, &WITH_LINES, &LENIENT];
    let mut arguments: Vec<String> = fixed.concat().into_iter().map(str::to_owned).collect();
    let prelude = features::prelude(device, options.standard());
    arguments.extend(features::flags(device).into_iter().chain(options.clang));
    let text = file.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&file.text);
    if contains(text, "intel_") {
        // Only the full header, which is slow, declares Intel's built-ins.
        arguments.extend(["-include", "opencl-c.h"].map(str::to_owned));
    }
    let input = [format!("{prelude}#line 1 {}\n", c_literal(&file.name)).as_bytes(), text].concat();

    let folder = scratch_folder()?;
    write_headers(folder.path(), headers)?;
    let folder_name = folder.path().display().to_string();
    let clang = |action: &[&str]| {
        let mut clang = Command::new(&tools.clang);
        clang.arg("-I").arg(folder.path()).arg(format!("-ffile-prefix-map={folder_name}/="));
        filter(clang.args(&arguments).args(action).args(["-", "-o", "-"]), &input)
    };
    // Included files may have changed, and only the preprocessor knows which they are.
    let includes = contains(text, "include") || arguments.iter().any(|word| word.starts_with("-include"));
    let expanded = if includes { clang(&["-E"])? } else { Vec::new() };
    let expanded = String::from_utf8_lossy(&expanded).replace(&folder_name, "");
    let fuses = device.has_fused_multiply_add();
    let key = cache::key("bitcode", &(tools.stamp(), &arguments, &input, headers, expanded, fuses));
    let bitcode = cached(&key, || {
        let assembly = String::from_utf8_lossy(&clang(&["-S", "-emit-llvm"])?).into_owned();
        filter(&mut assembler(tools, device), assembly::mend(&assembly, fuses).as_bytes())
    })?;

    let in_memory = headers.iter().chain([file]);
    let sources = in_memory.map(|file| (file.name.clone(), String::from_utf8_lossy(&file.text).into_owned()));
    Ok(Unit { bitcode, sources: SourceFiles(sources.collect()), driver_options: options.driver })
}

pub fn link(device: Device, units: &[&Unit]) -> Result<Recipe, String> {
    let tools = Tools::find()?;
    let (major, minor) = device.spirv_version().ok_or_else(|| format!("{} takes no SPIR-V", device.name()))?;
    let version = format!("--spirv-max-version={major}.{}", minor.min(4));
    let mut extensions = format!("--spirv-ext=-all,+{NO_WRAP}");
    if device.has_extension("cl_intel_subgroups") {
        extensions += ",+SPV_INTEL_subgroups";
    }
    let bitcode: Vec<_> = units.iter().map(|unit| &unit.bitcode[..]).collect();
    let key = cache::key("spirv", &(tools.stamp(), &version, &extensions, &bitcode));
    let module = cached(&key, || {
        let linked = link_bitcode(tools, device, &bitcode)?;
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
    Ok(Recipe { sources: Some(sources), ..Recipe::of(Part { module, options: options.join(" "), ..Part::default() }) })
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

/// A command that turns LLVM assembly or bitcode into bitcode, and changes nothing in it.
fn assembler(tools: &Tools, device: Device) -> Command {
    let mut clang = Command::new(&tools.clang);
    clang.args(["-x", "ir", features::target(device), "-c", "-emit-llvm", "-fno-discard-value-names", "-", "-o", "-"]);
    clang.args(UNOPTIMISED);
    clang
}

fn link_bitcode(tools: &Tools, device: Device, bitcode: &[&[u8]]) -> Result<Vec<u8>, String> {
    let (first, others) = bitcode.split_first().ok_or("there is nothing to link")?;
    if others.is_empty() {
        return Ok(first.to_vec());
    }
    let folder = scratch_folder()?;
    let mut clang = assembler(tools, device);
    for (index, other) in others.iter().enumerate() {
        let path = folder.path().join(format!("{index}.bc"));
        fs::write(&path, other).map_err(|error| format!("{}: {error}", path.display()))?;
        clang.args(["-Xclang", "-mlink-bitcode-file", "-Xclang"]).arg(path);
    }
    let linked = filter(clang.arg("-S"), first)?;
    filter(&mut assembler(tools, device), assembly::with_one_version(&String::from_utf8_lossy(&linked)).as_bytes())
}

fn cached(key: &str, make: impl FnOnce() -> Result<Vec<u8>, String>) -> Result<Vec<u8>, String> {
    cache::load(key).map_or_else(|| make().inspect(|made| cache::store(key, made)), Ok)
}

fn scratch_folder() -> Result<tempfile::TempDir, String> {
    tempfile::tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))
}

fn write_headers(folder: &Path, headers: &[SourceFile]) -> Result<(), String> {
    for SourceFile { name, text } in headers {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(format!("the embedded header `{name}` has an absolute name or one with `..`"));
        }
        // The first should hold, but PoCL takes the last.
        if headers.iter().any(|other| other.name == *name && other.text != *text) {
            return Err(format!("two different embedded headers are called `{name}`"));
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

fn c_literal(text: &str) -> String {
    format!("\"{}\"", text.bytes().map(|byte| format!("\\{byte:03o}")).collect::<String>())
}
