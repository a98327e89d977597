//! Finds the ids of concatenated modules that mean the same: equal types, and each import and its definition.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op};

use super::ids_in;
use crate::error::Result;
use crate::ir::{Id, Inst, Module};

/// For each id that goes, the one that takes its place.
pub struct Merges(FxHashMap<Id, Id>);

/// What a function or a variable is linked by.
#[derive(PartialEq, Eq, Hash)]
enum Symbol {
    BuiltIn(u32),
    Name(String),
}

/// What two types or constants must share to be merged.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    words: Vec<u32>,
    decorations: Vec<Vec<u32>>,
    struct_name: Option<String>,
}

impl Merges {
    pub fn of(module: &Module) -> Result<Self> {
        let mut merges = Self(FxHashMap::default());
        merges.add_types(module)?;
        merges.add_symbols(module);
        Ok(merges)
    }

    pub fn goes(&self, id: Id) -> bool {
        self.0.contains_key(&id)
    }

    /// The id that stands for `id` afterwards.
    pub fn kept(&self, id: Id) -> Id {
        self.0.get(&id).copied().unwrap_or(id)
    }

    fn add_types(&mut self, module: &Module) -> Result<()> {
        let announced: FxHashSet<Id> = module.preamble().filter_map(Inst::as_forward_pointer).collect();
        let mut firsts = FxHashMap::default();
        for inst in module.preamble() {
            // Constants are the lengths of arrays.
            let can_merge = inst.op().is_type() || matches!(inst.op(), Op::ExtInstImport | Op::Constant);
            let Some(id) = inst.result().filter(|id| can_merge && !announced.contains(id)) else { continue };
            let ids = ids_in(module, inst)?.into_iter();
            let without_own = |other: Id| if other == id { Id::MISSING } else { self.kept(other) };
            let identity = Identity {
                words: inst.with(ids.map(|operand| (operand, without_own(operand.id)))).to_vec(),
                decorations: module
                    .decorations(id)
                    .map(|it| it.inst.with([(it.target, Id::MISSING)]).to_vec())
                    .collect(),
                struct_name: module.name(id).filter(|_| inst.op() == Op::TypeStruct),
            };
            let first = *firsts.entry(identity).or_insert(id);
            if first != id {
                self.0.insert(id, first);
            }
        }
        Ok(())
    }

    fn add_symbols(&mut self, module: &Module) {
        let variables = module.preamble().filter(|&inst| module.as_variable(inst).is_some()).filter_map(Inst::result);
        let mut ids: Vec<Id> = variables.chain(module.functions().iter().map(|function| function.id)).collect();
        // Definitions come first, and so are kept.
        ids.sort_by_key(|&id| module.linkage(id).is_some_and(|linkage| linkage.imported));
        let mut firsts = FxHashMap::default();
        for id in ids {
            let symbol = match (module.decoration_value(id, Decoration::BuiltIn), module.linkage(id)) {
                (Some(built_in), _) => Symbol::BuiltIn(built_in),
                (None, Some(linkage)) => Symbol::Name(linkage.name),
                (None, None) => continue,
            };
            let first = *firsts.entry(symbol).or_insert(id);
            if first != id {
                self.0.insert(id, first);
            }
        }
    }
}
