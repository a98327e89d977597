//! Applies the ignore list to the places of a module.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::analysis::{Analysis, Locations};
use crate::checks::{CheckSet, Need};
use crate::ir::Id;
use crate::options::{IgnoreList, Options};

pub struct Ignored<'l> {
    list: &'l IgnoreList,
    /// By function and file.
    known: FxHashMap<(Arc<str>, Option<Arc<str>>), CheckSet>,
}

impl<'l> Ignored<'l> {
    pub fn new(list: &'l IgnoreList) -> Self {
        Self { list, known: FxHashMap::default() }
    }

    /// As in clang, an entry applies to the function that the code was written in, wherever that was inlined.
    pub fn at(&mut self, locations: &mut Locations<'_>) -> CheckSet {
        if self.list.is_empty() {
            return CheckSet::NONE;
        }
        let here = locations.here();
        let place = (here.function, here.location.map(|location| location.file));
        *self.known.entry(place).or_insert_with_key(|(function, file)| self.list.ignored(function, file.as_deref()))
    }
}

/// The pointers that are accessed where the ignore list names `bounds`.
pub fn exempt_from_bounds(analysis: &Analysis<'_>, options: &Options) -> Vec<Id> {
    let module = analysis.module;
    let mut pointers = Vec::new();
    if options.ignorelist.is_empty() {
        return pointers;
    }
    let mut ignored = Ignored::new(&options.ignorelist);
    for function in module.functions() {
        let entry = module.entry_points().iter().find(|entry| entry.function == function.id);
        let name = Locations::name_of(analysis.module, function, entry.map(|entry| entry.name.as_str()));
        let mut locations = Locations::new(analysis, function, name);
        for inst in module.insts(function.range.clone()) {
            locations.follow(inst);
            for access in module.accesses(inst) {
                if ignored.at(&mut locations).needs(Need::ObjectSizes) {
                    pointers.push(access.pointer);
                }
            }
            if inst.is_terminator() {
                locations.leave_block();
            }
        }
    }
    pointers
}
