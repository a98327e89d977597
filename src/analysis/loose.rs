//! The variables and local arguments whose address gets into memory or becomes an integer.
//!
//! A pointer that comes back from there has no bounds, so the device looks its address up. The host lists the buffers
//! for that. Each work-item lists these objects itself, since their addresses differ from item to item, or from group
//! to group. Unoptimised C++ reaches most of its local and private memory in this way.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};

use super::{Analysis, Demand, Origin, PointerSource};
use crate::abi::shadows::Usage;
use crate::ir::{Function, Id, Inst, Module, Sync};

const CLASSES: [StorageClass; 4] =
    [StorageClass::Function, StorageClass::Workgroup, StorageClass::CrossWorkgroup, StorageClass::UniformConstant];

const HIDDEN: Usage = Usage { is_hidden: true, ..Usage::UNUSED };

#[derive(Default)]
pub struct Loose {
    /// For each loose object, what may happen to it through its loose address.
    usages: FxHashMap<Id, Usage>,
    /// By function, the objects of its own that it lists: variables, by-value parameters and local arguments.
    frames: Vec<Vec<Id>>,
    /// The listed objects that stand outside the functions.
    globals: Vec<Id>,
    /// The storage classes of the listed objects.
    classes: FxHashSet<StorageClass>,
    /// The listed objects whose loose address may be the one just past their end.
    loose_ends: FxHashSet<Id>,
    /// The most objects that an item lists at once.
    pub most_listed: usize,
    /// Whether a generic pointer is looked up, so that the addresses must all be generic ones.
    pub has_generic_lookups: bool,
}

/// Whether a pointer may point into memory of a storage class.
fn reaches(module: &Module, pointer: Id, class: StorageClass) -> bool {
    match module.storage_class(pointer) {
        Some(StorageClass::Generic) => class != StorageClass::UniformConstant,
        own => own == Some(class),
    }
}

/// What the module does to one storage class through pointers whose object is not known.
#[derive(Clone, Copy)]
struct LooseAccesses {
    usage: Usage,
    is_looked_up: bool,
    /// Whether a pointer that was looked up is moved, and then gets loose again.
    moves_any: bool,
}

impl Loose {
    /// Finds the loose objects. `loosened` marks the pointers that may get loose, and `used` says what happens through
    /// each pointer.
    pub(super) fn new(analysis: &Analysis<'_>, loosened: &Demand, used: &[(Id, Usage)]) -> Self {
        let module = analysis.module;
        let is_loose = |pointer| analysis.origins.of(pointer).intersects(Origin::LOOSE);
        let moved = moved_pointers(analysis, loosened);
        let anywhere = if calls_unknown_code(module) { HIDDEN } else { Usage::UNUSED };
        let reach: FxHashMap<_, _> = CLASSES
            .into_iter()
            .map(|class| (class, LooseAccesses::of(analysis, class, anywhere, used, &moved)))
            .collect();
        let may_move = analysis.origins.demand(analysis, moved, Origin::ANY);
        let mut loose = Self {
            frames: vec![Vec::new(); module.functions().len()],
            has_generic_lookups: used
                .iter()
                .any(|&(pointer, _)| is_loose(pointer) && module.storage_class(pointer) == Some(StorageClass::Generic)),
            ..Self::default()
        };

        // The list is a stack of a fixed size, so a function that may call itself adds nothing to it.
        let callers_first = analysis.calls.callers_first();
        let has_frame: FxHashSet<_> = callers_first.iter().copied().collect();
        for inst in module.preamble().chain(module.code()) {
            let Some(object) = inst.result().filter(|&id| loosened.wants(id) && is_object(analysis, inst, id)) else {
                continue;
            };
            let Some((&class, reach)) = module.storage_class(object).and_then(|class| reach.get_key_value(&class))
            else {
                continue;
            };
            let function = module.function_defining(object).map(|function| function.index);
            let can_be_listed = function.is_none_or(|function| has_frame.contains(&function))
                && module.as_variable_length_array(inst).is_none();
            loose.usages.insert(object, if can_be_listed { reach.usage } else { reach.usage.union(HIDDEN) });
            if !can_be_listed || !reach.is_looked_up {
                continue;
            }
            match function {
                Some(function) => loose.frames[function].push(object),
                None => loose.globals.push(object),
            }
            loose.classes.insert(class);
            if reach.moves_any || may_move.wants(object) {
                loose.loose_ends.insert(object);
            }
        }

        let mut depths = vec![0; module.functions().len()];
        for function in callers_first {
            let above = analysis.calls.callers(function).iter().map(|&caller| depths[caller]).max();
            depths[function] = above.unwrap_or(0) + loose.frames[function].len();
        }
        loose.most_listed = loose.globals.len() + depths.into_iter().max().unwrap_or(0);
        loose
    }

    /// What may happen to an object through its loose address, or `None` if the address does not get loose.
    pub(super) fn usage(&self, object: Id) -> Option<Usage> {
        self.usages.get(&object).copied()
    }

    /// Whether a pointer that is looked up may be found in the item's list.
    pub fn may_list(&self, module: &Module, pointer: Id) -> bool {
        self.classes.iter().any(|&class| reaches(module, pointer, class))
    }

    pub fn lists_local_memory(&self) -> bool {
        self.classes.contains(&StorageClass::Workgroup)
    }

    pub fn has_loose_end(&self, object: Id) -> bool {
        self.loose_ends.contains(&object)
    }

    pub fn has_loose_ends(&self) -> bool {
        !self.loose_ends.is_empty()
    }

    /// The objects that a function adds to the list when it starts. A kernel adds those outside the functions too.
    pub fn listed_by(&self, analysis: &Analysis<'_>, function: &Function) -> Vec<Id> {
        let module = analysis.module;
        let mut objects = Vec::new();
        if analysis.calls.is_entry(function) {
            // Naming another kernel's local variable would make this one need room for it.
            let named = if self.lists_local_memory() { named_globals(analysis, function) } else { Default::default() };
            let is_own = |id: &Id| module.storage_class(*id) != Some(StorageClass::Workgroup) || named.contains(id);
            objects.extend(self.globals.iter().copied().filter(is_own));
        }
        objects.extend(&self.frames[function.index]);
        objects
    }
}

impl LooseAccesses {
    /// Sums up one storage class. `anywhere` is what may happen to a loose object of any class.
    fn of(analysis: &Analysis<'_>, class: StorageClass, anywhere: Usage, used: &[(Id, Usage)], moved: &[Id]) -> Self {
        let module = analysis.module;
        let is_from =
            |pointer, origin| reaches(module, pointer, class) && analysis.origins.of(pointer).intersects(origin);
        let mut reach = Self {
            usage: anywhere,
            is_looked_up: false,
            moves_any: moved.iter().any(|&pointer| is_from(pointer, Origin::LOOSE)),
        };
        for &(pointer, usage) in used {
            if is_from(pointer, Origin::LOOSE) {
                reach.usage = reach.usage.union(usage);
                reach.is_looked_up = true;
            }
            // Such a pointer may be to any loose object, and nothing looks it up.
            if is_from(pointer, Origin::OUTSIDE | Origin::NO_LAYOUT) && (usage.is_written || usage.is_hidden) {
                reach.usage = reach.usage.union(HIDDEN);
            }
        }
        reach
    }
}

fn is_object(analysis: &Analysis<'_>, inst: Inst<'_>, id: Id) -> bool {
    // Built-ins have no address, and asking for one crashes drivers.
    inst.op() != Op::Function
        && matches!(analysis.source(id), PointerSource::Object(..) | PointerSource::Argument(Origin::LOCAL_ARGUMENT, _))
        && analysis.module.built_in(id).is_none()
}

/// Whether the module calls code that it does not hold. Such code may follow a loose address, and write where it leads.
fn calls_unknown_code(module: &Module) -> bool {
    module.code().any(|inst| {
        let is_call = inst.as_indirect_call().is_some() || module.as_import(inst).is_some();
        (is_call && matches!(module.as_sync(inst), Some(Sync::Unknown))) || module.is_assembly_for_memory(inst)
    })
}

/// The pointers that get loose after an index has moved them, or as an integer that anything may be added to.
fn moved_pointers(analysis: &Analysis<'_>, loosened: &Demand) -> Vec<Id> {
    let module = analysis.module;
    let mut moved = Vec::new();
    for inst in module.preamble().chain(module.code()) {
        let inst = inst.unwrapped();
        let Some(result) = inst.result() else { continue };
        if matches!(inst.op(), Op::ConvertPtrToU | Op::Bitcast) && !module.is_pointer(result) {
            if module.is_pointer(inst.unary()) {
                moved.push(inst.unary());
            }
        } else if loosened.wants(result)
            && let Some(chain) = module.as_chain(inst)
        {
            let mut indices = chain.steps.iter().flatten().filter_map(|step| step.scaled());
            if indices.any(|(index, _)| module.constant(index) != Some(0)) {
                moved.push(result);
            }
        }
    }
    moved
}

/// The variables outside the functions that a kernel or its callees name.
fn named_globals(analysis: &Analysis<'_>, kernel: &Function) -> FxHashSet<Id> {
    let module = analysis.module;
    let mut named = FxHashSet::default();
    for function in super::marked(&analysis.calls.with_callees([kernel.index])) {
        for inst in module.insts(module.functions()[function].range.clone()) {
            let operands = module.uses(inst).into_iter().map(|operand| operand.id);
            let pointers = operands.filter(|&id| module.is_global(id) && module.is_pointer(id));
            named.extend(pointers.map(|pointer| analysis.root(pointer)));
        }
    }
    named
}
