//! All that it takes to build a program again from SPIR-V.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spirv::Decoration;

use super::printed::build_printed;
use super::refusal::{built, compiled};
use crate::checks::CheckSet;
use crate::ir::{Inst, Module, in_host_order};
use crate::monitor::{Error, Joined, Optimiser, lowered};
use crate::opencl::calls::{Context, Device, Program};
use crate::report::SourceFiles;
use crate::target::Emit;

const CHECKED_MODULE: &str = "the checked module";

#[derive(Clone, Serialize, Deserialize)]
pub struct Recipe {
    /// A module with kernels.
    pub main: RecipePart,
    /// The modules that were linked to it.
    pub libraries: Vec<RecipePart>,
    pub link_options: String,
    /// What we compiled `main` from, if we did.
    pub sources: Option<SourceFiles>,
    /// The kernels of that source which `main` lacks, each with the compiler's reason.
    pub refused_kernels: BTreeMap<String, String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecipePart {
    #[serde(with = "serde_bytes")]
    pub module: Vec<u8>,
    pub options: String,
    /// The values of specialisation constants.
    pub constants: BTreeMap<u32, Vec<u8>>,
}

/// How the driver builds a checked module.
#[derive(Serialize)]
pub struct BuildSteps {
    /// Its own module is not used.
    main: RecipePart,
    /// The modules that the driver links to it, without checks.
    pub libraries: Vec<RecipePart>,
    link_options: String,
}

impl Recipe {
    pub fn of(main: RecipePart) -> Self {
        Recipe {
            main,
            libraries: Vec::new(),
            link_options: String::new(),
            sources: None,
            refused_kernels: BTreeMap::new(),
        }
    }

    fn parts(&self) -> impl Iterator<Item = &RecipePart> {
        [&self.main].into_iter().chain(&self.libraries)
    }

    /// Links all parts into one module, and tells how to build that.
    pub fn join(&self, wanted: CheckSet) -> Result<(Joined, BuildSteps), Error> {
        let modules = self.parts().map(|part| Module::parse(&part.module)).collect::<Result<Vec<_>, _>>()?;
        let constants = self.joined_constants(&modules)?;
        let main = RecipePart { module: Vec::new(), options: self.joined_options(), constants };
        let steps = BuildSteps { main, libraries: Vec::new(), link_options: String::new() };
        Ok((Joined::of(modules, wanted)?, steps))
    }

    /// As `join`, but only the main module gets checks, and the driver links the libraries to it.
    pub fn leave_apart(&self, wanted: CheckSet) -> Result<(Joined, BuildSteps), Error> {
        let mut libraries = self.libraries.clone();
        for library in &mut libraries {
            if let Some(module) = lowered(&library.module) {
                library.module = module;
            }
        }
        let main = RecipePart { module: Vec::new(), ..self.main.clone() };
        let steps = BuildSteps { main, libraries, link_options: self.link_options.clone() };
        Ok((Joined::of(vec![Module::parse(&self.main.module)?], wanted)?, steps))
    }

    /// The options that all parts have, since one part's fast arithmetic would change another's results.
    fn joined_options(&self) -> String {
        if self.libraries.is_empty() {
            return self.main.options.clone();
        }
        let is_common = |option: &str| self.parts().all(|part| part.options.split_whitespace().any(|it| it == option));
        let own =
            self.main.options.split_whitespace().filter(|option| option.starts_with("-cl-std=") || is_common(option));
        let options = own.chain(self.link_options.split_whitespace()).filter(|option| option.starts_with("-cl-"));
        options.collect::<Vec<_>>().join(" ")
    }

    /// Each part has its own numbers for specialisation constants, and one module has only one value for each.
    fn joined_constants(&self, modules: &[Module]) -> Result<BTreeMap<u32, Vec<u8>>, Error> {
        let mut values = BTreeMap::new();
        for (part, module) in self.parts().zip(modules) {
            let results = module.preamble().filter_map(Inst::result);
            for number in results.filter_map(|id| module.decoration_value(id, Decoration::SpecId)) {
                let value = part.constants.get(&number);
                if *values.entry(number).or_insert(value) != value {
                    return Err(Error::Unsuitable(format!("they differ in specialisation constant {number}")));
                }
            }
        }
        Ok(values.into_iter().filter_map(|(number, value)| Some((number, value?.clone()))).collect())
    }
}

impl BuildSteps {
    pub fn optimises_exactly(&self) -> bool {
        let others = ["-cl-opt-disable", "-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"];
        !self.main.options.split_whitespace().any(|option| others.contains(&option))
    }

    /// Builds with `checked` as the main module.
    pub fn build(
        &self,
        context: &Context,
        device: Device,
        emit: Emit,
        checked: Vec<u8>,
        optimiser: Optimiser,
    ) -> Result<Program, Error> {
        let options = match optimiser {
            Optimiser::On => &self.main.options,
            Optimiser::Off => &format!("{} -cl-opt-disable", self.main.options),
        };
        if emit == Emit::OpenClC {
            return build_printed(context, device, &checked, options, &self.main.constants);
        }
        let checked = &in_host_order(checked)[..];
        let load = |part: &RecipePart, module: &[u8]| -> Result<Program, Error> {
            let program = context.program(device, module)?;
            for (id, value) in &part.constants {
                program.set_constant(*id, value)?;
            }
            Ok(program)
        };
        if self.libraries.is_empty() {
            // Intel's runtime links OpenCL 2.0 built-ins only when asked to, and PoCL calls 2.0 3.0.
            let others = options.split(' ').filter(|option| !option.starts_with("-cl-std="));
            let others = others.collect::<Vec<_>>().join(" ");
            let build = |options: &str| built(load(&self.main, checked)?, device, options, CHECKED_MODULE);
            return build(options).or_else(|first| {
                let later = |standard| build(&format!("{others} -cl-std={standard}")).ok();
                ["CL2.0", "CL3.0"].into_iter().find_map(later).ok_or(first)
            });
        }
        let libraries = self.libraries.iter().map(|part| (part, &part.module[..]));
        let parts = [(&self.main, checked)].into_iter().chain(libraries);
        let objects = parts.map(|(part, module)| compiled(load(part, module)?, device, &part.options, CHECKED_MODULE));
        Ok(context.link(device, &objects.collect::<Result<Vec<_>, _>>()?, &self.link_options)?)
    }
}
