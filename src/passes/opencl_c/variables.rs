//! Variables in each address space, and their addresses.

use rustc_hash::FxHashSet;
use spirv::{Decoration, Op};

use super::printer::Printer;
use super::refusal::{Outcome, invalid, refuse};
use super::spelling::{OWN_PREFIX, hint, string_literal};
use super::types::Space;
use crate::ir::{Id, Inst, Module};

/// Private variables of up to so many bytes start as zeros, which costs nothing once they are in registers. Clang takes
/// the passing of an unwritten value for unreachable code, and would remove the checks round it.
const LARGEST_ZEROED: u64 = 64;

/// The decoration, if the host may read or write one of the module's variables by its name.
pub fn host_access(module: &Module) -> Option<Inst<'_>> {
    /// What DPC++ writes, which the grammar lacks.
    const EARLIER_HOST_ACCESS: u32 = 6147;
    let is_host_access = |number| number == Decoration::HostAccessINTEL as u32 || number == EARLIER_HOST_ACCESS;
    module.preamble().find(|inst| inst.as_decorate().is_some() && is_host_access(inst.raw().literal(1)))
}

impl Printer<'_> {
    /// The type of what a variable holds.
    pub fn contents(&self, variable: Id) -> Option<Id> {
        self.module.as_variable(self.module.def(variable)?)
    }

    pub fn address_of_variable(&mut self, variable: Id) -> Outcome<String> {
        let space = self.space_of(variable)?;
        let name = self.name(variable);
        match space {
            Space::Private if !self.module.is_global(variable) => Ok(format!("((private uchar *)&{name})")),
            Space::Local if self.current.function.is_some() => {
                self.current.local_variables.insert(variable);
                Ok(name)
            }
            Space::Global | Space::Constant => {
                Ok(format!("(({space} uchar *)&{})", self.program_scope_variable(variable, space)?))
            }
            _ => refuse(format!("the language has no {space} variable at program scope")),
        }
    }

    /// The type with which an object is declared that holds a `contents`, and that `pointer` points to.
    pub fn storage_type(&mut self, pointer: Id, contents: Id) -> Outcome<String> {
        // An image or a sampler never reaches memory, but a check may ask for its variable's address.
        let ty = if self.is_handle(contents) { self.size_type().to_string() } else { self.type_name(contents)? };
        let natural = self.module.layout(contents).map_or(8, |layout| layout.align);
        Ok(self.in_memory(&ty, natural.max(self.stated_alignment(pointer))))
    }

    /// What a decoration says of a pointer's alignment, or 1.
    pub fn stated_alignment(&self, pointer: Id) -> u64 {
        let by_id = || self.module.constant(Id(self.module.decoration_value(pointer, Decoration::AlignmentId)?));
        let stated = self.module.decoration_value(pointer, Decoration::Alignment).map(u64::from).or_else(by_id);
        stated.filter(|align| align.is_power_of_two()).unwrap_or(1)
    }

    fn initial_value(&self, variable: Id) -> Option<Id> {
        self.module.initializer(self.module.def(variable)?)
    }

    pub fn declare_private(&mut self, variable: Id) -> Outcome<String> {
        let contents = self.contents(variable).ok_or_else(invalid)?;
        if self.space_of(variable)? != Space::Private {
            return refuse("a variable inside a function must be private");
        }
        let declared = format!("{} {}", self.storage_type(variable, contents)?, self.name(variable));
        let value = match self.initial_value(variable) {
            _ if self.is_handle(contents) => "0".into(),
            Some(value) => self.value(value)?,
            None if self.size_of(contents)? <= LARGEST_ZEROED => self.zero_initializer(contents)?,
            None => return Ok(format!("{declared};")),
        };
        Ok(format!("{declared} = {value};"))
    }

    pub fn declare_local(&mut self, variable: Id) -> Outcome<String> {
        let contents = self.contents(variable).ok_or_else(invalid)?;
        if self.initial_value(variable).is_some_and(|value| !self.is_undefined(value)) {
            return refuse("a variable in local memory cannot have an initial value");
        }
        Ok(format!("local {} {};", self.storage_type(variable, contents)?, self.name(variable)))
    }

    /// llvm-spirv spells an undefined struct out member by member.
    fn is_undefined(&self, constant: Id) -> bool {
        let mut seen = FxHashSet::default();
        let mut pending = vec![constant];
        while let Some(id) = pending.pop() {
            match self.module.raw_def(id) {
                Some(def) if def.op == Op::ConstantComposite => {
                    pending.extend(def.ids_from(0).filter(|&part| seen.insert(part)));
                }
                Some(def) if def.op == Op::Undef => {}
                _ => return false,
            }
        }
        true
    }

    /// Defines the variable on its first use, and returns its name.
    fn program_scope_variable(&mut self, variable: Id, space: Space) -> Outcome<String> {
        let name = format!("{OWN_PREFIX}v{}{}", variable.0, hint(self.module.name(variable)));
        if let Some(linkage) = self.module.linkage(variable).filter(|linkage| linkage.imported) {
            return refuse(format!("it uses `{}`, which the module does not define; link it first", linkage.name));
        }
        if space == Space::Global {
            self.file.require_opencl_2();
        }
        if !self.variables.insert(variable) {
            return Ok(name);
        }
        // An initial value is outside all functions.
        let function = self.current.function.take();
        let definition = self.define(variable, space, &name);
        self.current.function = function;
        if definition.is_err() {
            self.variables.remove(&variable);
        }
        self.file.variables += &definition?;
        Ok(name)
    }

    fn define(&mut self, variable: Id, space: Space, name: &str) -> Outcome<String> {
        let contents = self.contents(variable).ok_or_else(invalid)?;
        let declared = format!("{space} {} {name}", self.storage_type(variable, contents)?);
        let start = self.file.variables.len();
        let value = match self.initial_value(variable) {
            _ if self.is_handle(contents) => "0".into(),
            Some(value) => match self.string_at(variable) {
                Some(text)
                    if !text.is_empty()
                        && text.len() as u64 + 1 == self.size_of(contents)?
                        && self.is_array(contents) =>
                {
                    format!("{{{}}}", string_literal(&text))
                }
                _ => self.initializer(value)?,
            },
            None => self.zero_initializer(contents)?,
        };
        // The variables that this one points to have just been defined, and may point back.
        if self.file.variables[start..].contains(name) {
            self.file.variables.insert_str(start, &format!("extern {declared};\n"));
            return Ok(format!("{declared} = {value};\n"));
        }
        Ok(format!("static {declared} = {value};\n"))
    }
}
