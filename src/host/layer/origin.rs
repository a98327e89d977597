//! Repeats a program's build, compile and link steps with our own tools. An error here is the
//! reason why its kernels will run unchecked.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::host::checked::{CheckedProgram, Part, Recipe};
use crate::host::cl::{Context, Device};
use crate::host::compiler::{self, SourceFile, Unit};
use crate::ir::Module;

#[derive(Clone)]
pub enum Origin {
    Source(SourceFile),
    Module(Vec<u8>),
    /// For each device, how the binary was made, if that was seen.
    Binaries(BTreeMap<Device, Recipe>),
    Linked,
}

/// What the last step left for one device.
#[derive(Clone)]
pub enum Product {
    Objects(Vec<Object>),
    Executable(Arc<CheckedProgram>),
}

#[derive(Clone)]
pub enum Object {
    Source(Arc<Unit>),
    Module(Arc<Part>),
}

pub type Results = BTreeMap<Device, Result<Product, String>>;

#[derive(Clone)]
pub struct ProgramState {
    pub origin: Origin,
    pub constants: BTreeMap<u32, Vec<u8>>,
    pub results: Results,
}

const UNKNOWN_BINARY: &str = "its program came as a device binary; if that is from a cache, \
    clear the cache, or use --reject-binaries to make the program compile again";

impl ProgramState {
    pub fn new(origin: Origin) -> Self {
        ProgramState { origin, constants: BTreeMap::new(), results: Results::new() }
    }

    pub fn build(&mut self, context: &Context, device: Device, options: &str) {
        let recipe = match &self.origin {
            Origin::Source(file) => {
                compiler::compile(device, file, &[], options).and_then(|unit| compiler::link(device, &[&unit]))
            }
            Origin::Module(module) => Ok(Recipe::of(self.part(module, options))),
            Origin::Binaries(known) => known.get(&device).cloned().ok_or_else(|| UNKNOWN_BINARY.to_owned()),
            Origin::Linked => return,
        };
        self.results.insert(device, executable(context, device, recipe));
    }

    pub fn compile(&mut self, device: Device, headers: &[SourceFile], options: &str) {
        let object = match &self.origin {
            Origin::Source(file) => {
                compiler::compile(device, file, headers, options).map(|unit| Object::Source(unit.into()))
            }
            Origin::Module(module) => Ok(Object::Module(self.part(module, options).into())),
            Origin::Binaries(_) | Origin::Linked => Err(UNKNOWN_BINARY.to_owned()),
        };
        self.results.insert(device, object.map(|object| Product::Objects(vec![object])));
    }

    pub fn link(&mut self, context: &Context, device: Device, inputs: &[Results], options: &str) {
        let objects = inputs.iter().map(|input| match input.get(&device) {
            Some(Ok(Product::Objects(objects))) => Ok(objects.clone()),
            Some(Err(reason)) => Err(reason.clone()),
            _ => Err("its program was linked from a device binary".to_owned()),
        });
        let objects = objects.collect::<Result<Vec<_>, _>>().map(|lists| lists.concat());
        let product = if options.split_whitespace().any(|word| word == "-create-library") {
            objects.map(Product::Objects)
        } else {
            executable(context, device, objects.and_then(|objects| combine(device, &objects, options)))
        };
        self.results.insert(device, product);
    }

    /// For each device, the program with checks or the reason why there is none.
    pub fn executables(&self) -> BTreeMap<Device, Result<Arc<CheckedProgram>, String>> {
        let executables = self.results.iter().filter_map(|(&device, result)| match result {
            Ok(Product::Executable(program)) => Some((device, Ok(program.clone()))),
            Ok(Product::Objects(_)) => None,
            Err(reason) => Some((device, Err(reason.clone()))),
        });
        executables.collect()
    }

    fn part(&self, module: &[u8], options: &str) -> Part {
        Part { module: module.to_vec(), options: options.to_owned(), constants: self.constants.clone() }
    }
}

fn executable(context: &Context, device: Device, recipe: Result<Recipe, String>) -> Result<Product, String> {
    let program = CheckedProgram::new(context, device, recipe?).map_err(|error| error.to_string())?;
    Ok(Product::Executable(program.into()))
}

/// Source is linked into one module. Of several modules, the one with the kernels gets the checks.
fn combine(device: Device, objects: &[Object], options: &str) -> Result<Recipe, String> {
    let (mut units, mut parts) = (Vec::new(), Vec::new());
    for object in objects {
        match object {
            Object::Source(unit) => units.push(&**unit),
            Object::Module(part) => parts.push(Part::clone(part)),
        }
    }
    let has_kernels = |part: &Part| Module::parse(&part.module).is_ok_and(|module| !module.entry_points().is_empty());
    let mut recipe = if units.is_empty() {
        let main = parts.iter().position(has_kernels).ok_or("its program has no module that could be read")?;
        Recipe::of(parts.remove(main))
    } else {
        compiler::link(device, &units)?
    };
    if parts.iter().any(has_kernels) {
        return Err("its program was linked from several SPIR-V modules with kernels; join them with spirv-link".into());
    }
    (recipe.libraries, recipe.link_options) = (parts, options.to_owned());
    Ok(recipe)
}
