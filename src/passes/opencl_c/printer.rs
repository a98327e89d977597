//! The state that all parts of the printer share, and the names of values.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::file::SourceFile;
use super::numeric::Numeric;
use super::refusal::{Outcome, invalid, refuse};
use super::spelling::hint;
use crate::error::Result;
use crate::ir::{Function, Id, Module};
use crate::target::Quirks;

/// How deep types and constants may nest. Clang takes 256 levels of brackets.
const DEEPEST: usize = 60;

/// How many parts all constants may have. Constants that share their parts grow exponentially when written out.
const MOST_PARTS: usize = 1 << 23;

pub struct Printer<'m> {
    pub module: &'m Module,
    pub quirks: Quirks,
    pub file: SourceFile,
    /// For each function that has been printed, the variables in local memory that it takes behind its parameters.
    pub functions: FxHashMap<Id, Result<BTreeSet<Id>>>,
    pub kernel_names: FxHashSet<&'m str>,
    /// The program-scope variables that have been printed.
    pub variables: FxHashSet<Id>,
    /// The function that prints each form of an abort's message, by its text.
    pub abort_functions: FxHashMap<String, String>,
    pub current: CurrentFunction<'m>,
    depth: usize,
    parts_left: usize,
}

/// What is known of the function that is being printed.
#[derive(Default)]
pub struct CurrentFunction<'m> {
    pub function: Option<&'m Function>,
    /// The variables in local memory that it or its callees use. Only a kernel may declare those.
    pub local_variables: BTreeSet<Id>,
    /// The images and samplers that it stores in each variable.
    pub stored_handles: FxHashMap<Id, Vec<Id>>,
}

/// An instruction in C.
pub enum Code {
    /// An expression for its result.
    Value(String),
    /// Whole statements, which assign the result if there is one.
    Statements(String),
    Nothing,
}

impl<'m> Printer<'m> {
    pub fn new(module: &'m Module, quirks: Quirks) -> Self {
        Self {
            module,
            quirks,
            file: SourceFile::default(),
            functions: FxHashMap::default(),
            kernel_names: FxHashSet::default(),
            variables: FxHashSet::default(),
            abort_functions: FxHashMap::default(),
            current: CurrentFunction::default(),
            depth: 0,
            parts_left: MOST_PARTS + 16 * module.words().len(),
        }
    }

    /// The C variable for an id. The number keeps it apart from keywords, built-ins and macros.
    pub fn name(&self, id: Id) -> String {
        format!("v{}{}", id.0, hint(self.module.name(id)))
    }

    /// An expression of the value's own type that needs no brackets round it.
    pub fn value(&mut self, id: Id) -> Outcome<String> {
        let def = self.module.def(id).ok_or_else(invalid)?;
        if self.is_handle(self.type_of(id)?) {
            return self.handle(id);
        }
        if self.built_in_behind(id).is_some() {
            return refuse("it takes the address of a built-in variable");
        }
        if self.module.as_variable(def).is_some() {
            return self.address_of_variable(id);
        }
        let is_local = self.current.function.is_some_and(|function| function.range.contains(&def.at()));
        if is_local && def.op() != Op::Undef { Ok(self.name(id)) } else { self.constant(id) }
    }

    pub fn values(&mut self, ids: impl Iterator<Item = Id>) -> Outcome<Vec<String>> {
        ids.map(|id| self.value(id)).collect()
    }

    /// A scalar or a vector, with its type.
    pub fn number(&mut self, id: Id) -> Outcome<(String, Numeric)> {
        Ok((self.value(id)?, self.numeric(self.type_of(id)?)?))
    }

    /// A value whose integers are read as signed.
    pub fn signed(&mut self, id: Id) -> Outcome<String> {
        let (value, ty) = self.number(id)?;
        Ok(ty.signed().read(&value))
    }

    pub fn type_of(&self, id: Id) -> Outcome<Id> {
        self.module.type_of(id).ok_or_else(invalid)
    }

    /// Prints a part of a type or of a constant, within the limits on those.
    pub fn nested<T>(&mut self, print: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.depth == DEEPEST {
            return refuse(format!("a type or a constant is nested more than {DEEPEST} deep"));
        }
        if self.parts_left == 0 {
            return refuse("the constants are too large to write out");
        }
        self.parts_left -= 1;
        self.depth += 1;
        let printed = print(self);
        self.depth -= 1;
        printed
    }
}
