//! How private variables are used. Unoptimised code keeps every value in one.
//!
//! A variable is plain if it is only loaded and stored whole, so that its address goes nowhere and all its accesses are
//! seen.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::Cfg;
use crate::ir::{Function, Id, IdLinks, Inst, Module, Type};

pub struct Variables {
    /// Links a plain variable, and each cast of it, to the variable.
    plain: IdLinks,
    /// For a load from a plain variable with a single store before it, the value stored.
    forwarded: IdLinks,
    unoptimised: Vec<bool>,
}

#[derive(Default)]
struct Uses<'m> {
    escapes: bool,
    /// Whether the variable may be there even in optimised code: an optimiser would have left it, or a producer made it
    /// afterwards.
    survives: bool,
    stores: usize,
    last_store: Option<(usize, Inst<'m>)>,
}

/// One function's part of `Variables`.
#[derive(Default)]
struct Scanned {
    plain: FxHashMap<Id, Id>,
    forwarded: Vec<(Id, Id)>,
    /// Whether the function has a variable that any optimiser would have removed.
    is_unoptimised: bool,
}

impl Scanned {
    fn new(module: &Module, function: &Function, cfg: &Cfg) -> Self {
        let mut plain = FxHashMap::default();
        let mut forwarded = Vec::new();
        let insts = || {
            let of_block =
                |block: usize| module.insts(function.blocks[block].range.clone()).map(move |inst| (block, inst));
            cfg.all_blocks().flat_map(of_block).filter(|&(_, inst)| !module.is_debug(inst))
        };
        let mut uses = FxHashMap::<Id, Uses<'_>>::default();
        for (_, inst) in insts() {
            let Some(id) = inst.result() else { continue };
            if module.as_variable(inst).is_some() {
                let stores = usize::from(module.initializer(inst).is_some());
                uses.insert(id, Uses { stores, ..Uses::default() });
                plain.insert(id, id);
            } else if let Some(&variable) = module.as_pointer_cast(inst).and_then(|source| plain.get(&source)) {
                plain.insert(id, variable);
            }
        }
        if uses.is_empty() {
            return Self::default();
        }

        let mut loads = Vec::new();
        for (block, inst) in insts().filter(|&(_, inst)| !inst.is_lifetime_marker()) {
            if let Some(load) = inst.as_load() {
                if let Some(used) = plain.get(&load.pointer).and_then(|variable| uses.get_mut(variable)) {
                    used.survives |= load.volatile;
                    loads.push((block, inst.at(), load.pointer));
                }
                continue;
            }
            let store = inst.as_store();
            for operand in module.uses(inst) {
                let Some(used) = plain.get(&operand.id).and_then(|variable| uses.get_mut(variable)) else { continue };
                if let Some(store) = store.filter(|store| store.value != operand.id) {
                    used.survives |= store.volatile || is_exchanged(module, store.value);
                    used.stores += 1;
                    used.last_store = Some((block, inst));
                } else {
                    used.escapes |= module.as_pointer_cast(inst).is_none();
                }
            }
        }
        plain.retain(|_, variable| !uses[variable].escapes);

        for (block, at, pointer) in loads {
            let load = module.inst(at);
            let Some(Uses { stores: 1, last_store: Some((store_block, store)), .. }) =
                plain.get(&pointer).map(|variable| &uses[variable])
            else {
                continue;
            };
            let (Some(id), Some(stored)) = (load.result(), store.as_store()) else { continue };
            let before = if block == *store_block {
                store.at() < load.at()
            } else {
                cfg.dominators.dominates(*store_block, block)
            };
            let same_bits = module.type_of(id) == module.type_of(stored.value)
                || (module.is_pointer(id) && module.is_pointer(stored.value));
            if before && same_bits {
                forwarded.push((id, stored.value));
            }
        }

        let is_unoptimised = uses.iter().any(|(&variable, used)| {
            let Some(contents) = module.def(variable).and_then(|def| module.as_variable(def)) else { return false };
            let is_register =
                matches!(module.ty(contents), Type::Scalar(_) | Type::Vector { .. } | Type::Pointer { .. });
            is_register && !used.escapes && !used.survives && used.stores > 0
        });
        Self { plain, forwarded, is_unoptimised }
    }
}

impl Variables {
    pub fn new(module: &Module, cfgs: &[Cfg]) -> Self {
        let mut found = Self { plain: module.id_links(), forwarded: module.id_links(), unoptimised: Vec::new() };
        for scanned in module.map_functions(|function| Scanned::new(module, function, &cfgs[function.index])) {
            for (alias, variable) in scanned.plain {
                found.plain.set(alias, variable);
            }
            for (load, stored) in scanned.forwarded {
                found.forwarded.set(load, stored);
            }
            found.unoptimised.push(scanned.is_unoptimised);
        }
        found
    }

    /// The plain variable that `pointer` points to.
    #[inline]
    pub fn plain(&self, pointer: Id) -> Option<Id> {
        self.plain.get(pointer)
    }

    /// The value that a load is sure to give. Its definition dominates the load.
    #[inline]
    pub fn forwarded(&self, load: Id) -> Option<Id> {
        self.forwarded.get(load)
    }

    /// Whether no optimiser has moved the function's operations away from their guards.
    pub fn is_unoptimised(&self, function: &Function) -> bool {
        self.unoptimised[function.index]
    }
}

/// Whether a value is the result of a compare-exchange. In C11 that takes its expected value by pointer, and the
/// producer turns this into a load and a store after the optimiser has run.
fn is_exchanged(module: &Module, value: Id) -> bool {
    let uncast =
        module.def(value).and_then(|def| if def.op() == Op::Bitcast { module.def(def.unary()) } else { Some(def) });
    uncast.is_some_and(|def| matches!(def.op(), Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak))
}
