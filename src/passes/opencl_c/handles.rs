//! Images and samplers as values.
//!
//! OpenCL C can neither assign nor store them. So each use names the parameter or the constant that its value came
//! from, through whatever variables and phis lie between.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::printer::{Code, Printer};
use super::refusal::{Outcome, invalid, refuse};
use super::spelling::OWN_PREFIX;
use crate::ir::{Function, Id, RawInst, Type};

/// How many casts may stand between a variable and a pointer to it.
const MOST_CASTS: usize = 4;

impl<'m> Printer<'m> {
    pub fn is_handle(&self, ty: Id) -> bool {
        let is_opaque = |def: RawInst<'_>| matches!(def.op, Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage);
        matches!(self.module.ty(ty), Type::Other) && self.module.raw_def(ty).is_some_and(is_opaque)
    }

    /// The type of a parameter.
    pub fn handle_type(&mut self, ty: Id) -> Outcome<String> {
        match self.module.raw_def(ty).ok_or_else(invalid)?.op {
            Op::TypeSampler => Ok("sampler_t".into()),
            Op::TypeImage => self.image_type_name(ty),
            _ => refuse("the language has no type for an image with its sampler"),
        }
    }

    fn variable_behind(&self, mut pointer: Id) -> Option<Id> {
        for _ in 0..MOST_CASTS {
            pointer = self.before_cast(pointer).unwrap_or(pointer);
        }
        self.contents(pointer).map(|_| pointer)
    }

    pub fn stored_handles(&self, function: &Function) -> FxHashMap<Id, Vec<Id>> {
        let mut stored = FxHashMap::<_, Vec<_>>::default();
        for store in self.module.insts(function.range.clone()).filter_map(|inst| inst.as_store()) {
            if self.module.type_of(store.value).is_some_and(|ty| self.is_handle(ty))
                && let Some(variable) = self.variable_behind(store.pointer)
            {
                stored.entry(variable).or_default().push(store.value);
            }
        }
        stored
    }

    pub fn store_handle(&self, pointer: Id) -> Outcome<Code> {
        match self.variable_behind(pointer) {
            Some(variable) if !self.module.is_global(variable) => Ok(Code::Nothing),
            _ => refuse("the language cannot store an image or a sampler"),
        }
    }

    pub fn handle(&mut self, id: Id) -> Outcome<String> {
        let origin = self.origin(id)?;
        match origin.op {
            Op::FunctionParameter => Ok(self.name(origin.result)),
            Op::ConstantSampler => self.constant_sampler(origin),
            Op::Image => self.nested(|printer| printer.handle(printer.origin(origin.id(0))?.id(0))),
            _ => refuse("an image or a sampler is neither a parameter nor a constant"),
        }
    }

    /// The one instruction that a handle comes from.
    pub fn origin(&self, id: Id) -> Outcome<RawInst<'m>> {
        let mut origins: Vec<RawInst<'m>> = Vec::new();
        let mut seen = FxHashSet::default();
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let def = self.module.raw_def(id).ok_or_else(invalid)?;
            match def.op {
                Op::Undef | Op::ConstantNull => {}
                Op::CopyObject | Op::Bitcast => pending.push(def.id(0)),
                Op::Select => pending.extend(def.ids_from(1)),
                Op::Phi => pending.extend(def.ids_from(0).step_by(2)),
                Op::Load => {
                    let Some(variable) = self.variable_behind(def.id(0)) else {
                        return refuse("the language cannot load an image or a sampler");
                    };
                    pending.extend(self.module.def(variable).and_then(|def| self.module.initializer(def)));
                    pending.extend(self.current.stored_handles.get(&variable).into_iter().flatten());
                }
                _ => origins.push(def),
            }
        }
        let is_alike = |one: &RawInst<'_>, other: &RawInst<'_>| {
            one.op == Op::ConstantSampler && other.op == one.op && one.literals_from(0) == other.literals_from(0)
        };
        match origins.split_first() {
            Some((first, others)) if others.iter().all(|other| is_alike(first, other)) => Ok(*first),
            _ => refuse("the language cannot choose an image or a sampler at run time"),
        }
    }

    fn constant_sampler(&mut self, sampler: RawInst<'_>) -> Outcome<String> {
        const ADDRESSING: [&str; 5] = ["NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"];
        let addressing = ADDRESSING.get(sampler.literal(0) as usize).ok_or_else(invalid)?;
        let normalised = if sampler.literal(1) == 0 { "FALSE" } else { "TRUE" };
        let filter = if sampler.literal(2) == 0 { "NEAREST" } else { "LINEAR" };
        let name = format!("{OWN_PREFIX}sampler{}", sampler.result.0);
        self.file.declare(&name, || {
            format!(
                "constant sampler_t {name} = \
                 CLK_ADDRESS_{addressing} | CLK_NORMALIZED_COORDS_{normalised} | CLK_FILTER_{filter};"
            )
        });
        Ok(name)
    }
}
