//! How private variables are used. Unoptimised code keeps every value in one.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::Cfg;
use crate::ir::{Function, Id, IdMap, Inst, Module, Type};

pub struct Variables {
    /// For a plain variable and each cast of it, the variable. Plain ones are only loaded and stored whole.
    plain: IdMap<Id>,
    /// For a load from a plain variable with a single store before it, the value stored.
    forwarded: IdMap<Id>,
    unoptimised: Vec<bool>,
}

#[derive(Default)]
struct Uses<'m> {
    escapes: bool,
    /// An optimiser would have left it, or a producer made it afterwards.
    survives: bool,
    stores: usize,
    last_store: Option<(usize, Inst<'m>)>,
}

/// One function's part of `Variables`.
#[derive(Default)]
struct Scanned {
    plain: FxHashMap<Id, Id>,
    forwarded: Vec<(Id, Id)>,
    /// It has a variable that any optimiser would have removed.
    is_unoptimised: bool,
}

impl Scanned {
    fn new(module: &Module, function: &Function, cfg: &Cfg) -> Self {
        let Self { mut plain, mut forwarded, .. } = Self::default();
        let insts = || {
            let of_block =
                |block: usize| module.insts(function.blocks[block].range.clone()).map(move |inst| (block, inst));
            cfg.all_blocks().flat_map(of_block)
        };
        let mut uses = FxHashMap::<Id, Uses<'_>>::default();
        for (_, inst) in insts() {
            let Some(id) = inst.result() else { continue };
            let variable = match module.as_variable(inst) {
                Some(_) => {
                    uses.insert(
                        id,
                        Uses { stores: usize::from(module.initializer(inst).is_some()), ..Uses::default() },
                    );
                    Some(id)
                }
                None => module.as_pointer_cast(inst).and_then(|source| plain.get(&source).copied()),
            };
            plain.extend(variable.map(|variable| (id, variable)));
        }
        if uses.is_empty() {
            return Self::default();
        }

        let mut loads = Vec::new();
        for (block, inst) in insts().filter(|&(_, inst)| !inst.is_lifetime_marker()) {
            let (load, store) = (inst.as_load(), inst.as_store());
            for operand in module.uses(inst) {
                let Some(used) = plain.get(&operand.id).and_then(|variable| uses.get_mut(variable)) else { continue };
                if let Some(load) = load {
                    used.survives |= load.volatile;
                    loads.push((block, inst, load.pointer));
                } else if let Some(store) = store.filter(|store| store.value != operand.id) {
                    used.survives |= store.volatile || is_exchanged(module, store.value);
                    used.stores += 1;
                    used.last_store = Some((block, inst));
                } else {
                    used.escapes |= module.as_pointer_cast(inst).is_none();
                }
            }
        }
        plain.retain(|_, variable| !uses[variable].escapes);

        for (block, load, pointer) in loads {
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
            let contents = module.def(variable).and_then(|def| module.as_variable(def)).unwrap_or_default();
            let is_register =
                matches!(module.ty(contents), Type::Scalar(_) | Type::Vector { .. } | Type::Pointer { .. });
            is_register && !used.escapes && !used.survives && used.stores > 0
        });
        Self { plain, forwarded, is_unoptimised }
    }
}

impl Variables {
    pub fn new(module: &Module, cfgs: &[Cfg]) -> Self {
        let mut found = Self { plain: module.id_map(), forwarded: module.id_map(), unoptimised: Vec::new() };
        for scanned in module.map_functions(|function| Scanned::new(module, function, &cfgs[function.index])) {
            scanned.plain.into_iter().for_each(|(alias, variable)| found.plain.set(alias, variable));
            scanned.forwarded.into_iter().for_each(|(load, stored)| found.forwarded.set(load, stored));
            found.unoptimised.push(scanned.is_unoptimised);
        }
        found
    }

    /// The plain variable that `pointer` points to.
    #[inline]
    pub fn plain(&self, pointer: Id) -> Option<Id> {
        Some(self.plain.get(pointer)).filter(|variable| variable.0 != 0)
    }

    /// The value that a load is sure to give. Its definition dominates the load.
    #[inline]
    pub fn forwarded(&self, load: Id) -> Option<Id> {
        Some(self.forwarded.get(load)).filter(|value| value.0 != 0)
    }

    /// Whether no optimiser has moved the function's operations away from their guards.
    pub fn is_unoptimised(&self, function: &Function) -> bool {
        self.unoptimised[function.index]
    }
}

/// A C11 compare-exchange takes its expected value by pointer, until the producer turns that into a load and a store.
fn is_exchanged(module: &Module, value: Id) -> bool {
    let uncast =
        module.def(value).and_then(|def| if def.op() == Op::Bitcast { module.def(def.unary()) } else { Some(def) });
    uncast.is_some_and(|def| matches!(def.op(), Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak))
}
