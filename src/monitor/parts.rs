//! Makes one module to check of the modules that a program is built from.

use crate::abi::SiteTable;
use crate::checks::CheckSet;
use crate::edit::join;
use crate::error::Result;
use crate::ir::{Inst, Module};
use crate::pipeline::{EarlierOptions, Original};

/// A module that stands in for one or more of the program's.
pub struct Joined {
    pub module: Module,
    /// The options of the rewrites whose originals went into it.
    pub earlier: EarlierOptions,
    /// Whether any part of it has no checks.
    pub(super) has_plain_part: bool,
}

impl Joined {
    /// Links the parts, each by its original if it has checks and holds one. With no check `wanted`, a part keeps its own.
    pub fn of(parts: Vec<Module>, wanted: CheckSet) -> Result<Self> {
        let mut restored = Vec::new();
        for module in parts {
            let original = if wanted == CheckSet::NONE { None } else { Original::of(&module) };
            restored.push(match original {
                Some(original) => Self::single(original.module, original.options),
                None => Self::single(module, EarlierOptions::default()),
            });
        }
        Self::link(restored)
    }

    fn single(module: Module, earlier: EarlierOptions) -> Self {
        Self { has_plain_part: has_plain_part(&module), module, earlier }
    }

    fn link(parts: Vec<Self>) -> Result<Self> {
        let parts = match <[Self; 1]>::try_from(parts) {
            Ok([only]) => return Ok(only),
            Err(parts) => parts,
        };
        let module = join(&parts.iter().map(|part| &part.module).collect::<Vec<_>>())?;
        let has_plain_part = parts.iter().any(|part| part.has_plain_part);
        let mut earlier = EarlierOptions::default();
        for part in parts {
            earlier.merge(part.earlier);
        }
        Ok(Self { module, earlier, has_plain_part })
    }
}

fn has_plain_part(module: &Module) -> bool {
    let is_of_table = |inst: &Inst<'_>| inst.as_string().is_some_and(|string| SiteTable::is_part(&string));
    let Some(table) = module.preamble().find(is_of_table) else { return true };
    // A rewrite gives its table a late id, and spirv-link numbers all ids anew in their order.
    let first_block = module.functions().iter().find_map(|function| function.blocks.first());
    let was_linked_since = module.is_from_spirv_link() && table.result() < first_block.map(|block| block.label);
    was_linked_since && SiteTable::each_in(module.strings()).is_ok_and(|tables| tables.len() < module.part_count())
}
