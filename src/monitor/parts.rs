//! Makes one module to check of the modules that a program is built from.

use crate::checks::CheckSet;
use crate::edit::join;
use crate::error::Result;
use crate::ir::Module;
use crate::pipeline::{EarlierOptions, Original};

/// A module that stands in for one or more of the program's.
pub struct Joined {
    pub module: Module,
    /// The options of the rewrites whose originals went into it.
    pub earlier: EarlierOptions,
}

impl Joined {
    /// Links the parts, each by its original if it has checks and holds one. With no check `wanted`, a part keeps its own.
    pub fn of(parts: Vec<Module>, wanted: CheckSet) -> Result<Self> {
        let mut restored = Vec::new();
        for module in parts {
            let original = if wanted == CheckSet::NONE { None } else { Self::original_of(&module) };
            restored.push(original.unwrap_or(Self { module, earlier: EarlierOptions::default() }));
        }
        Self::link(restored)
    }

    fn original_of(module: &Module) -> Option<Self> {
        let originals = Original::all_in(module)?.into_iter();
        Self::link(originals.map(|Original { module, options }| Self { module, earlier: options }).collect()).ok()
    }

    fn link(parts: Vec<Self>) -> Result<Self> {
        let parts = match <[Self; 1]>::try_from(parts) {
            Ok([only]) => return Ok(only),
            Err(parts) => parts,
        };
        let module = join(&parts.iter().map(|part| &part.module).collect::<Vec<_>>())?;
        let mut earlier = EarlierOptions::default();
        for part in parts {
            earlier.merge(part.earlier);
        }
        Ok(Self { module, earlier })
    }
}
