//! Repeats a program's build, compile and link steps with our own tools. An error here is the
//! reason why its kernels will run unchecked.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::Arc;

use opencl_sys::cl_program;
use serde::{Deserialize, Serialize};

use super::registry::Registry;
use super::start::monitor;
use crate::ir::Module;
use crate::opencl::calls::{Context, Device};
use crate::opencl::checked::{CheckedProgram, Recipe, RecipePart};
use crate::opencl::compiler::{Compiler, IncludedFiles, Source, SourceFile, Unit};
use crate::system::locked;

/// A kernel counts as a reference to its program.
pub static PROGRAMS: Registry<ProgramState> = Registry::new();

/// Why a kernel runs without checks.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WhyUnchecked {
    #[error(
        "its program came as a device binary; if that is from a cache, \
         clear the cache, or use --reject-binaries to make the program compile again"
    )]
    UnknownBinary,
    #[error("its program was linked from a device binary")]
    LinkedBinary,
    #[error("its program has no module that could be read")]
    NoModule,
    #[error("it is built into the driver")]
    BuiltIn,
    #[error("it was recorded in a command buffer")]
    InCommandBuffer,
    #[error("spirv-san had failed earlier in its process")]
    EarlierFailure,
    /// Our compiler, our rewriter or the driver has given this error.
    #[error("{0}")]
    Failed(String),
}

impl WhyUnchecked {
    pub fn failed(error: impl ToString) -> Self {
        WhyUnchecked::Failed(error.to_string())
    }
}

/// For each device, the program with checks or the reason why there is none.
pub type Executables = BTreeMap<Device, Result<Arc<CheckedProgram>, WhyUnchecked>>;

/// Starts to follow a program, if the driver has made one.
pub fn created(program: cl_program, origin: impl FnOnce() -> ProgramOrigin) -> cl_program {
    if !program.is_null() {
        PROGRAMS.insert(program, ProgramState::new(origin()));
    }
    program
}

/// `program` may be anything.
pub fn executables_of(program: cl_program) -> Executables {
    PROGRAMS.get(program).map(|state| locked(&state).executables()).unwrap_or_default()
}

#[derive(Clone)]
pub enum ProgramOrigin {
    Source(SourceFile),
    Module(Vec<u8>),
    /// For each device, how the binary was made, if that was seen.
    Binaries(BTreeMap<Device, Provenance>),
    Linked,
}

/// How a binary was made.
#[derive(Clone, Serialize, Deserialize)]
pub enum Provenance {
    Recipe(Recipe),
    /// Our own compilation failed at the time, and a later run may do better.
    Uncompiled(BuildInputs),
}

/// All that went into an executable.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct BuildInputs {
    /// Each source comes with the files that it could include when the driver compiled it, if they are known.
    sources: Vec<(Source, Option<IncludedFiles>)>,
    modules: Vec<RecipePart>,
    link_options: String,
}

/// What the last step left for one device.
#[derive(Clone)]
pub enum Product {
    Objects(Vec<Compiled>),
    Executable(Arc<CheckedProgram>),
    /// An executable that we could not compile, and why.
    Uncompiled(Arc<BuildInputs>, WhyUnchecked),
}

#[derive(Clone)]
pub enum Compiled {
    Source(Arc<CompiledSource>),
    Module(Arc<RecipePart>),
}

pub struct CompiledSource {
    source: Source,
    included: Option<IncludedFiles>,
    unit: Result<Unit, WhyUnchecked>,
}

pub type Results = BTreeMap<Device, Result<Product, WhyUnchecked>>;

#[derive(Clone)]
pub struct ProgramState {
    pub origin: ProgramOrigin,
    pub constants: BTreeMap<u32, Vec<u8>>,
    pub results: Results,
}

impl ProgramState {
    pub fn new(origin: ProgramOrigin) -> Self {
        ProgramState { origin, constants: BTreeMap::new(), results: Results::new() }
    }

    pub fn build(&mut self, context: &Context, device: Device, options: &OsStr) {
        let product = match &self.origin {
            ProgramOrigin::Source(file) => {
                let source = Source { file: file.clone(), headers: Vec::new(), options: options.into() };
                link_objects(context, device, &[Compiled::source(context, device, source)], "")
            }
            ProgramOrigin::Module(module) => executable(context, device, Recipe::of(self.part(module, options))),
            ProgramOrigin::Binaries(known) => match known.get(&device).filter(|provenance| provenance.holds()) {
                Some(Provenance::Recipe(recipe)) => executable(context, device, recipe.clone()),
                Some(Provenance::Uncompiled(inputs)) => {
                    link_objects(context, device, &inputs.compile(context, device), &inputs.link_options)
                }
                None => Err(WhyUnchecked::UnknownBinary),
            },
            ProgramOrigin::Linked => return,
        };
        self.results.insert(device, product);
    }

    pub fn compile(&mut self, context: &Context, device: Device, headers: &[SourceFile], options: &OsStr) {
        let object = match &self.origin {
            ProgramOrigin::Source(file) => {
                let source = Source { file: file.clone(), headers: headers.to_vec(), options: options.into() };
                Ok(Compiled::source(context, device, source))
            }
            ProgramOrigin::Module(module) => Ok(Compiled::Module(self.part(module, options).into())),
            ProgramOrigin::Binaries(_) | ProgramOrigin::Linked => Err(WhyUnchecked::UnknownBinary),
        };
        self.results.insert(device, object.map(|object| Product::Objects(vec![object])));
    }

    pub fn link(&mut self, context: &Context, device: Device, inputs: &[Results], options: &str) {
        let objects = inputs.iter().map(|input| match input.get(&device) {
            Some(Ok(Product::Objects(objects))) => Ok(objects.clone()),
            Some(Err(reason)) => Err(reason.clone()),
            _ => Err(WhyUnchecked::LinkedBinary),
        });
        let objects = objects.collect::<Result<Vec<_>, _>>().map(|lists| lists.concat());
        let product = if options.split_whitespace().any(|word| word == "-create-library") {
            objects.map(Product::Objects)
        } else {
            objects.and_then(|objects| link_objects(context, device, &objects, options))
        };
        self.results.insert(device, product);
    }

    pub fn executables(&self) -> Executables {
        let executables = self.results.iter().filter_map(|(&device, result)| match result {
            Ok(Product::Executable(program)) => Some((device, Ok(program.clone()))),
            Ok(Product::Objects(_)) => None,
            Ok(Product::Uncompiled(_, reason)) | Err(reason) => Some((device, Err(reason.clone()))),
        });
        executables.collect()
    }

    /// What a later run needs in order to check the device's binary.
    pub fn provenance(&self, device: Device) -> Option<Provenance> {
        match self.results.get(&device)? {
            Ok(Product::Executable(program)) => Some(Provenance::Recipe(program.recipe.clone())),
            Ok(Product::Uncompiled(inputs, _)) => Some(Provenance::Uncompiled(BuildInputs::clone(inputs))),
            Ok(Product::Objects(_)) | Err(_) => None,
        }
    }

    fn part(&self, module: &[u8], options: &OsStr) -> RecipePart {
        let options = options.to_string_lossy().into_owned();
        RecipePart { module: module.to_vec(), options, constants: self.constants.clone() }
    }
}

impl Compiled {
    fn source(context: &Context, device: Device, source: Source) -> Self {
        let included = IncludedFiles::of(&source);
        let unit =
            compiler(device).and_then(|compiler| compiler.compile(context, &source).map_err(WhyUnchecked::failed));
        Compiled::Source(Arc::new(CompiledSource { source, included, unit }))
    }
}

impl Provenance {
    /// Whether following it now is sure to give the program that the driver built.
    pub fn holds(&self) -> bool {
        let Provenance::Uncompiled(inputs) = self else { return true };
        inputs.sources.iter().all(|(source, included)| included.is_some() && *included == IncludedFiles::of(source))
    }
}

impl BuildInputs {
    fn of(objects: &[Compiled], link_options: &str) -> Self {
        let mut inputs = BuildInputs { link_options: link_options.to_owned(), ..BuildInputs::default() };
        for object in objects {
            match object {
                Compiled::Source(object) => inputs.sources.push((object.source.clone(), object.included.clone())),
                Compiled::Module(part) => inputs.modules.push(RecipePart::clone(part)),
            }
        }
        inputs
    }

    fn compile(&self, context: &Context, device: Device) -> Vec<Compiled> {
        let sources = self.sources.iter().map(|(source, _)| Compiled::source(context, device, source.clone()));
        sources.chain(self.modules.iter().map(|part| Compiled::Module(part.clone().into()))).collect()
    }
}

pub fn compiler(device: Device) -> Result<Compiler, WhyUnchecked> {
    Compiler::new(device, monitor().settings.emit).map_err(WhyUnchecked::failed)
}

fn link_objects(
    context: &Context,
    device: Device,
    objects: &[Compiled],
    options: &str,
) -> Result<Product, WhyUnchecked> {
    match combine(device, objects, options) {
        Ok(recipe) => executable(context, device, recipe),
        Err(reason) => Ok(Product::Uncompiled(BuildInputs::of(objects, options).into(), reason)),
    }
}

fn executable(context: &Context, device: Device, recipe: Recipe) -> Result<Product, WhyUnchecked> {
    let program = CheckedProgram::new(monitor(), context, device, recipe).map_err(WhyUnchecked::failed)?;
    Ok(Product::Executable(program.into()))
}

/// Source is linked into one module. The other modules are its libraries.
fn combine(device: Device, objects: &[Compiled], options: &str) -> Result<Recipe, WhyUnchecked> {
    let mut units = Vec::new();
    let mut parts = Vec::new();
    for object in objects {
        match object {
            Compiled::Source(object) => units.push(object.unit.as_ref().map_err(WhyUnchecked::clone)?),
            Compiled::Module(part) => parts.push(RecipePart::clone(part)),
        }
    }
    let has_kernels =
        |part: &RecipePart| Module::parse(&part.module).is_ok_and(|module| !module.entry_points().is_empty());
    let mut recipe = if units.is_empty() {
        let main = parts.iter().position(has_kernels).ok_or(WhyUnchecked::NoModule)?;
        Recipe::of(parts.remove(main))
    } else {
        compiler(device)?.link(&units).map_err(WhyUnchecked::failed)?
    };
    recipe.libraries = parts;
    recipe.link_options = options.to_owned();
    Ok(recipe)
}
