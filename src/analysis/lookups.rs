//! Which addresses each kernel may look up in its host's list of allocations.
//!
//! A pointer that is loaded from memory, or made from an integer, is found by its address. In most kernels that do so,
//! such as SYCL's, the pointer only comes out of a struct that is passed by value. The host can read that struct too,
//! and so list just the allocations that it names. The search here goes back from each such pointer, and gives up at
//! anything but a plain copy. It ignores control flow, calling contexts and the offsets inside a variable.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};

use super::sharing::is_followed_through;
use super::{Analysis, Origin, PointerSource, marked};
use crate::abi::Lookups;
use crate::abi::layout::kernel::FIRST_PAGE_END;
use crate::ir::{Function, Id, Inst};

/// The search for one function gives up after so many claims.
const MOST_CLAIMS: usize = 4096;

/// A pointer with these origins has bounds of its own, which follow it however it is moved.
const BOUNDED: Origin = Origin::OBJECT.or(Origin::BUFFER).or(Origin::LOCAL_ARGUMENT).or(Origin::OTHER_CALLER);
/// A caller in another module passes no launch block, so its pointers are never looked up.
const PRIVATE: Origin = Origin::PRIVATE.or(Origin::MEMBER).or(Origin::OTHER_CALLER);

/// What remains to be shown. A value is *given* if it holds no address but those in the kernel's arguments, and those of
/// the objects that the arguments and variables stand for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Claim {
    Given(Id),
    /// All that can be read through the pointer is given.
    Reads(Id),
    /// All that is written through the pointer, or through one that is made from it, is given.
    Writes(Id),
    /// This cannot be shown.
    False,
}

/// The edges that lead against the flow of the module's instructions.
#[derive(Default)]
struct Index {
    /// What each parameter is passed.
    arguments: FxHashMap<Id, Vec<Id>>,
    /// What `Claim::Writes` rests on, for each pointer into private memory.
    writes: FxHashMap<Id, Vec<Claim>>,
}

impl Analysis<'_> {
    /// The answer for each kernel, by its name. `is_built` marks the kernels to answer for, and all that they call.
    pub fn lookups(&self, is_built: &[bool]) -> BTreeMap<String, Lookups> {
        let module = self.module;
        let index = OnceCell::new();
        let mut own = Vec::new();
        for function in module.functions() {
            let claims = if is_built[function.index] { self.claims_in(function) } else { Vec::new() };
            own.push(if claims.is_empty() {
                Lookups::Nothing
            } else if index.get_or_init(|| Index::new(self, is_built)).proves(self, claims) {
                Lookups::Arguments
            } else {
                Lookups::Anything
            });
        }
        let reaching = |kind| self.calls.with_callers((0..own.len()).filter(|&function| own[function] == kind));
        let reach_anything = reaching(Lookups::Anything);
        let reach_arguments = reaching(Lookups::Arguments);
        let mut kernels = BTreeMap::new();
        for entry in module.entry_points() {
            let lookups = match module.function(entry.function) {
                Some(kernel) if !is_built[kernel.index] => continue,
                Some(kernel) if reach_anything[kernel.index] => Lookups::Anything,
                Some(kernel) if reach_arguments[kernel.index] => Lookups::Arguments,
                Some(_) => Lookups::Nothing,
                None => continue,
            };
            kernels.insert(entry.name.clone(), lookups);
        }
        kernels
    }

    /// One claim for each pointer that the function may look up.
    fn claims_in(&self, function: &Function) -> Vec<Claim> {
        let module = self.module;
        let mut claims = Vec::new();
        for inst in module.insts(function.range.clone()) {
            // Inline assembly may get an address as an integer.
            if module.is_assembly_for_memory(inst) {
                claims.push(Claim::False);
            }
            if let Some(pointer) = inst.result().filter(|&id| id != function.id)
                && self.origins.of(pointer).intersects(Origin::LOOSE)
                && !matches!(module.storage_class(pointer), Some(StorageClass::Function | StorageClass::Workgroup))
                && matches!(self.source(pointer), PointerSource::Unknown(_) | PointerSource::Held(_))
            {
                claims.push(Claim::Given(pointer));
            }
        }
        claims
    }
}

impl Index {
    fn new(analysis: &Analysis<'_>, is_built: &[bool]) -> Self {
        let module = analysis.module;
        let mut index = Self::default();
        let is_private = |id| module.is_pointer(id) && analysis.origins.of(id).intersects(Origin::PRIVATE);
        let code = marked(is_built).flat_map(|function| module.insts(module.functions()[function].range.clone()));
        for inst in code.filter(|&inst| !module.is_debug(inst)) {
            if let Some((call, callee)) = inst.as_call().zip(module.defined_callee(inst)) {
                for (&param, argument) in callee.params.iter().zip(call.args()) {
                    index.arguments.entry(param).or_default().push(argument);
                }
            }
            for pointer in module.uses(inst).into_iter().map(|operand| operand.id).filter(|&id| is_private(id)) {
                index.writes.entry(pointer).or_default().extend(write_by(analysis, inst, pointer));
            }
            if let Some(pointer) = inst.result().filter(|&id| inst.op() != Op::Function && is_private(id)) {
                for source in analysis.origins.sources(analysis, pointer) {
                    index.writes.entry(source).or_default().push(Claim::Writes(pointer));
                }
            }
        }
        index
    }

    fn proves(&self, analysis: &Analysis<'_>, mut pending: Vec<Claim>) -> bool {
        let mut seen = FxHashSet::default();
        while let Some(claim) = pending.pop() {
            if !seen.insert(claim) {
                continue;
            }
            match claim {
                _ if seen.len() > MOST_CLAIMS => return false,
                Claim::False => return false,
                Claim::Given(value) => pending.extend(self.grounds_for_value(analysis, value)),
                Claim::Reads(pointer) => pending.extend(self.grounds_for_reads(analysis, pointer)),
                Claim::Writes(pointer) => pending.extend(self.writes.get(&pointer).into_iter().flatten()),
            }
        }
        true
    }

    fn grounds_for_value(&self, analysis: &Analysis<'_>, value: Id) -> Vec<Claim> {
        let module = analysis.module;
        let Some(def) = module.def(value) else { return vec![Claim::False] };
        if module.is_pointer(value) && analysis.origins.of(value).is_within(BOUNDED) {
            return Vec::new();
        }
        if let Some(constant) = module.constant(value) {
            let is_narrow = module.shape_of(value).is_some_and(|shape| shape.bits() < module.pointer_bits());
            return if is_narrow || constant < FIRST_PAGE_END.into() { Vec::new() } else { vec![Claim::False] };
        }
        if let Some(copied) = analysis.copy_of(value) {
            return vec![Claim::Given(copied)];
        }
        if let Some(load) = def.as_load() {
            return vec![Claim::Reads(load.pointer)];
        }
        if let Some(select) = def.as_select() {
            return vec![Claim::Given(select.if_true), Claim::Given(select.if_false)];
        }
        if let Some(incoming) = def.as_phi() {
            return incoming.map(|(value, _)| Claim::Given(value)).collect();
        }
        match def.op() {
            Op::ConstantNull | Op::Undef => Vec::new(),
            Op::FunctionParameter => self.passed_to(analysis, value, Claim::Given),
            Op::ConvertUToPtr | Op::ConvertPtrToU | Op::Bitcast | Op::CompositeExtract => {
                vec![Claim::Given(def.unary())]
            }
            _ => vec![Claim::False],
        }
    }

    fn grounds_for_reads(&self, analysis: &Analysis<'_>, pointer: Id) -> Vec<Claim> {
        let module = analysis.module;
        let Some(def) = module.def(pointer).filter(|_| analysis.origins.of(pointer).is_within(PRIVATE)) else {
            return vec![Claim::False];
        };
        if !matches!(analysis.source(pointer), PointerSource::Object(..)) {
            return analysis.origins.sources(analysis, pointer).map(Claim::Reads).collect();
        }
        let mut grounds = vec![Claim::Writes(pointer)];
        if module.is_by_value(pointer) {
            grounds.extend(self.passed_to(analysis, pointer, Claim::Reads));
        } else if module.as_variable(def).is_some() {
            grounds.extend(module.initializer(def).map(Claim::Given));
        }
        grounds
    }

    /// A claim for each value that a call passes to the parameter. What the host passes to a kernel needs none.
    fn passed_to(&self, analysis: &Analysis<'_>, param: Id, claim: fn(Id) -> Claim) -> Vec<Claim> {
        if analysis.module.function_defining(param).is_none_or(|function| analysis.calls.is_address_taken(function)) {
            return vec![Claim::False];
        }
        self.arguments.get(&param).into_iter().flatten().copied().map(claim).collect()
    }
}

/// What must hold if the instruction, which uses a pointer into private memory, is to leave only given values there.
fn write_by(analysis: &Analysis<'_>, inst: Inst<'_>, pointer: Id) -> Option<Claim> {
    if let Some(store) = inst.as_store() {
        if store.value != pointer {
            return Some(Claim::Given(store.value));
        }
        // From any other place the pointer may come back unseen.
        let is_followed = analysis.holder(store.pointer).is_some_and(|holder| holder.slots.is_none());
        return (!is_followed).then_some(Claim::False);
    }
    if matches!(inst.op(), Op::CopyMemory | Op::CopyMemorySized) {
        let copy = inst.binary();
        return (copy.left == pointer).then_some(Claim::Reads(copy.right));
    }
    (inst.as_load().is_none() && !is_followed_through(analysis, inst)).then_some(Claim::False)
}
