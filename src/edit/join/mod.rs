//! Links kernel modules into one, as a driver does, so that checks can follow a pointer from one into another.
//!
//! This is the only edit that renumbers ids, so it refuses instructions that the grammar lacks. It is for a host:
//! the debug instructions of the result still serve reports, but must be stripped before a driver sees them.

mod concatenate;
mod merges;
mod resolve;

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::ir::{Inst, Module, Operand};

/// An import that no part exports stays one. Of several definitions of one name, the first counts.
pub fn join(parts: &[&Module]) -> Result<Module> {
    let whole = concatenate::concatenate(parts)?;
    let words = resolve::resolve(&whole)?;
    whole.edited(words)
}

fn ids_in(module: &Module, inst: Inst<'_>) -> Result<SmallVec<[Operand; 8]>> {
    let unknown = || format!("an instruction with opcode {} has operands that spirv-san does not know", inst.opcode());
    module.exact_ids(inst).ok_or_else(|| Error::Unsupported(unknown()))
}
