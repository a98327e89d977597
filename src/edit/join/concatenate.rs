//! Writes modules one after another, section by section, each with a range of ids of its own.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::ids_in;
use crate::abi::names::{LONGEST_NAME, renamed};
use crate::error::{Error, Result};
use crate::ir::{ID_BOUND, Id, Inst, Module, Section, encode, string_words};

/// Where an instruction goes, in the order that SPIR-V requires.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// Execution modes follow all entry points, in the same section.
    Preamble {
        section: Section,
        is_mode: bool,
    },
    Declarations,
    Definitions,
}

pub fn concatenate(parts: &[&Module]) -> Result<Module> {
    let Some(first) = parts.first() else { return Err(Error::Internal("there is no module to link".into())) };
    if parts.iter().any(|part| part.physical_pointer_bits() != first.physical_pointer_bits()) {
        return Err(Error::Unsupported("the modules differ in the size of their pointers".into()));
    }
    ID_BOUND.check(parts.iter().map(|part| part.bound() as usize).sum())?;
    let shared_names = names_in_several(parts);
    let mut places = BTreeMap::<Place, Vec<u32>>::new();
    let mut declared = FxHashSet::default();
    let mut shift = 0;
    for part in parts {
        let mut section = Section::Capabilities;
        for inst in part.preamble() {
            section = Section::of(inst.op()).unwrap_or(section);
            let is_needless = match inst.op() {
                Op::Capability | Op::Extension => !declared.insert(inst.words()),
                Op::MemoryModel => shift > 0,
                op => matches!(op, Op::Line | Op::NoLine),
            };
            if is_needless {
                continue;
            }
            let is_mode = matches!(inst.op(), Op::ExecutionMode | Op::ExecutionModeId);
            let out = places.entry(Place::Preamble { section, is_mode }).or_default();
            match internal_function_named_by(part, inst) {
                // Drivers would merge two static functions of one name.
                Some((function, name)) if shared_names.contains(&name) => {
                    let id = function.0 + shift;
                    encode(out, Op::Name as u16, [id].into_iter().chain(string_words(&renamed(&name, id))));
                }
                _ => copy_shifted(part, inst, shift, out)?,
            }
        }
        for function in part.functions() {
            let place = if function.is_defined() { Place::Definitions } else { Place::Declarations };
            let out = places.entry(place).or_default();
            for inst in part.insts(function.range.clone()) {
                copy_shifted(part, inst, shift, out)?;
            }
        }
        shift += part.bound();
    }
    let mut words = first.joined_header(parts, shift).to_vec();
    words.extend(places.into_values().flatten());
    Module::parse(&first.bytes_of(&words))
}

fn copy_shifted(part: &Module, inst: Inst<'_>, shift: u32, out: &mut Vec<u32>) -> Result<()> {
    let ids = ids_in(part, inst)?;
    out.extend(inst.with(ids.into_iter().map(|operand| (operand, Id(operand.id.0.wrapping_add(shift))))));
    Ok(())
}

/// The names that functions have in more than one part.
fn names_in_several(parts: &[&Module]) -> FxHashSet<String> {
    let mut first_parts = FxHashMap::default();
    let mut shared = FxHashSet::default();
    for (index, part) in parts.iter().enumerate() {
        for name in part.functions().iter().filter_map(|function| part.name(function.id)) {
            if *first_parts.entry(name.clone()).or_insert(index) != index {
                shared.insert(name);
            }
        }
    }
    shared
}

/// For the `OpName` of a function that other modules cannot see, that function and its name.
fn internal_function_named_by(part: &Module, inst: Inst<'_>) -> Option<(Id, String)> {
    let function = part.function(inst.as_name()?)?.id;
    let name = part.name(function).filter(|name| name.len() < LONGEST_NAME)?;
    // Drivers know a producer's helper by its name.
    (part.linkage(function).is_none() && !name.starts_with("spirv.llvm_")).then_some((function, name))
}
