//! Which values may come from memory that nobody wrote, and how each private variable's state is kept.
//!
//! Only scalars, vectors and pointers carry a tag. A struct or array that is loaded as one value counts as defined.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirv::{Op, OpenclStd100Op as Cl, StorageClass};

use super::{Analysis, ObjectSize, Origin, PointerSource, Spread};
use crate::abi::layout::kernel::PASSED_TAGS;
use crate::ir::{Direction, Exit, Function, Id, IdMap, Inst, Length, Sync};

/// The most bytes of private variables that get marks. Each costs an item two bytes of stack.
const MOST_MARKED_BYTES: u64 = 8 << 10;

pub struct Unwritten {
    /// Whether each id carries a tag. A variable that holds one value stands for that value, and a function for its
    /// result.
    tagged: IdMap<bool>,
    /// The variables that hold one value, and whether a load may come before every store.
    registers: FxHashMap<Id, bool>,
    /// The other private variables whose writes are all seen, with their place among the item's marks.
    marked: FxHashMap<Id, u64>,
    pub marked_bytes: u64,
    pub unswitched: FxHashSet<usize>,
}

impl Unwritten {
    pub(super) fn new(analysis: &Analysis<'_>) -> Self {
        let module = analysis.module;
        let mut found = Self {
            tagged: module.id_map(),
            registers: FxHashMap::default(),
            marked: FxHashMap::default(),
            marked_bytes: 0,
            unswitched: FxHashSet::default(),
        };
        for function in module.functions() {
            found.find_registers(analysis, function);
            if !analysis.variables.is_unoptimised(function) {
                found.unswitched.extend(analysis.unswitched_branches(function).iter().map(|&(at, _)| at));
            }
        }
        found.place_marks(analysis);
        found.spread_tags(analysis);
        found
    }

    pub fn is_tagged(&self, id: Id) -> bool {
        self.tagged.get(id)
    }

    /// The variable behind a pointer, if its tag is kept in a variable of its own.
    pub fn register(&self, analysis: &Analysis<'_>, pointer: Id) -> Option<Id> {
        analysis.variables.plain(pointer).filter(|variable| self.registers.contains_key(variable))
    }

    pub fn may_be_read_first(&self, register: Id) -> bool {
        self.registers.get(&register) == Some(&true)
    }

    pub fn marks_of(&self, variable: Id) -> Option<u64> {
        self.marked.get(&variable).copied()
    }

    /// Whether writes to a local or private variable are followed.
    pub fn is_followed(&self, analysis: &Analysis<'_>, variable: Id) -> bool {
        let is_local = analysis.module.storage_class(variable) == Some(StorageClass::Workgroup)
            && analysis.sharing().is_shared_variable(variable)
            && !analysis.sharing().of_variable(variable).is_hidden;
        is_local || self.marked.contains_key(&variable)
    }

    /// Whether a pointer may point into memory that has marks or bits.
    pub fn may_be_followed(&self, analysis: &Analysis<'_>, pointer: Id) -> bool {
        let root = analysis.derivation(pointer).root;
        match analysis.source(root) {
            PointerSource::Object(..) => self.is_followed(analysis, root),
            _ => analysis.origins.of(pointer).intersects(Origin::OBJECT | Origin::HOSTED),
        }
    }

    /// The function's parameters that have tags, each with its place among the tags that cross a call.
    pub fn passed(&self, analysis: &Analysis<'_>, function: &Function) -> Vec<(usize, u32)> {
        let mut placed = Vec::new();
        let mut next = 0;
        for (index, &param) in function.params.iter().enumerate() {
            if !self.is_tagged(param) {
                continue;
            }
            let lanes = analysis.module.shape_of(param).map_or(1, |shape| shape.lanes);
            if next + lanes > PASSED_TAGS {
                break;
            }
            placed.push((index, next));
            next += lanes;
        }
        placed
    }

    fn find_registers(&mut self, analysis: &Analysis<'_>, function: &Function) {
        let module = analysis.module;
        let cfg = analysis.cfg(function);
        let mut first_stores = FxHashMap::default();
        let mut irregular = Vec::new();
        for &block in &cfg.order {
            for inst in module.insts(function.blocks[block].range.clone()) {
                let stored = inst.as_store().map(|store| (store.pointer, store.value));
                let Some((pointer, value)) = stored.or(inst.as_load().map(|load| load.pointer).zip(inst.result()))
                else {
                    continue;
                };
                let Some(variable) = analysis.variables.plain(pointer) else { continue };
                let Some(def) = module.def(variable) else { continue };
                let Some(contents) = module.as_variable(def) else { continue };
                let is_alike = match module.shape(contents) {
                    Some(shape) => {
                        module.shape_of(value).is_some_and(|own| (own.lanes, own.bits()) == (shape.lanes, shape.bits()))
                    }
                    None => module.is_pointer_type(contents) && module.is_pointer(value),
                };
                if !is_alike || !can_be_tagged(analysis, value) {
                    irregular.push(variable);
                }
                let read_first = self.registers.entry(variable).or_default();
                if stored.is_some() {
                    first_stores.entry(variable).or_insert(block);
                } else if module.initializer(def).is_none() {
                    *read_first |=
                        first_stores.get(&variable).is_none_or(|&first| !cfg.dominators.dominates(first, block));
                }
            }
        }
        for variable in irregular {
            self.registers.remove(&variable);
        }
    }

    /// Lays the variables' marks out as a stack would. A recursive function, which no valid kernel has, gets no marks.
    fn place_marks(&mut self, analysis: &Analysis<'_>) {
        let module = analysis.module;
        let mut ends = vec![0; module.functions().len()];
        for index in analysis.calls.callers_first() {
            let function = &module.functions()[index];
            let mut end = analysis.calls.callers(index).iter().map(|&caller| ends[caller]).max().unwrap_or(0);
            let declarations = function.blocks.first().map_or(0..0, |entry| entry.range.start..entry.body);
            for inst in module.insts(declarations).filter(|&inst| module.as_variable(inst).is_some()) {
                let Some(variable) = inst.result() else { continue };
                let PointerSource::Object(_, Some(ObjectSize::Bytes(size))) = analysis.source(variable) else {
                    continue;
                };
                let is_seen = !analysis.sharing().of_variable(variable).is_hidden && module.initializer(inst).is_none();
                if is_seen && !self.registers.contains_key(&variable) && size <= MOST_MARKED_BYTES - end {
                    self.marked.insert(variable, end);
                    end += size;
                }
            }
            ends[index] = end;
        }
        self.marked_bytes = ends.into_iter().max().unwrap_or(0);
    }

    fn spread_tags(&mut self, analysis: &Analysis<'_>) {
        let module = analysis.module;
        let mut pending: Vec<_> =
            self.registers.iter().filter_map(|(&id, &read_first)| read_first.then_some(id)).collect();
        let mut flows = Vec::new();
        for function in module.functions() {
            for block in analysis.cfg(function).order.iter().map(|&block| &function.blocks[block]) {
                for inst in module.insts(block.range.clone()) {
                    self.note_flows(analysis, inst, &mut flows);
                    if let Some(result) = inst.result()
                        && can_be_tagged(analysis, result)
                        && self.is_read_from_memory(analysis, inst)
                    {
                        pending.push(result);
                    }
                }
                if let Exit::Return(Some(value)) = module.exit(block) {
                    flows.push((value, function.id));
                }
            }
        }
        self.tagged = super::flows::reached(module, flows, pending);
    }

    /// Whether the result is what some followed memory held.
    pub fn is_read_from_memory(&self, analysis: &Analysis<'_>, inst: Inst<'_>) -> bool {
        let module = analysis.module;
        let Some(access) = module.accesses(inst).first().copied() else { return false };
        let gives_contents = match module.as_sync(inst) {
            Some(Sync::Atomic(atomic)) => atomic.reads,
            _ => access.direction == Direction::Read,
        };
        gives_contents
            && matches!(access.length, Length::Bytes(_))
            && self.register(analysis, access.pointer).is_none()
            && self.may_be_followed(analysis, access.pointer)
    }

    /// Adds an instruction's edges, each as (from, to). A variable's own id stands for its contents, so no pointer to
    /// one has a tag.
    fn note_flows(&self, analysis: &Analysis<'_>, inst: Inst<'_>, flows: &mut Vec<(Id, Id)>) {
        let module = analysis.module;
        let is_value = |&id: &Id| self.register(analysis, id).is_none();
        if let Some(store) = inst.as_store() {
            if let Some(variable) = self.register(analysis, store.pointer) {
                flows.push((store.value, variable));
            }
            return;
        }
        let result = inst.result().filter(|&result| can_be_tagged(analysis, result) && is_value(&result));
        let spread = analysis.spread(inst);
        if let Some(load) = inst.as_load() {
            if let (Some(variable), Some(result)) = (self.register(analysis, load.pointer), result) {
                flows.push((analysis.variables.forwarded(result).unwrap_or(variable), result));
            }
        } else if matches!(spread, Spread::Use)
            && let Some((call, callee)) = inst.as_call().zip(module.defined_callee(inst))
        {
            flows.extend(call.args().zip(callee.params.iter().copied()));
            if let Some(result) = result {
                flows.push((callee.id, result));
            }
        } else if let (Some(result), Some(inputs)) = (result, analysis.inputs_of_two_results(inst)) {
            flows.extend(inputs.into_iter().map(|input| (input, result)));
        } else if let Some(result) = result {
            let operands = analysis.spoiling(inst, &spread).into_iter().filter(|&id| module.function(id).is_none());
            flows.extend(operands.map(|operand| (operand, result)));
        }
    }

    /// Where the marks of a function's variables start, and how many there are.
    pub fn frame(&self, analysis: &Analysis<'_>, function: &Function) -> Option<(u64, u64)> {
        let entry = function.blocks.first()?;
        let variables = analysis.module.insts(entry.range.start..entry.body).filter_map(Inst::result);
        let extents = variables.filter_map(|variable| self.extent_of(analysis, variable));
        extents.reduce(|(start, _), (last, size)| (start, last + size - start))
    }

    pub fn extent_of(&self, analysis: &Analysis<'_>, variable: Id) -> Option<(u64, u64)> {
        let PointerSource::Object(_, Some(ObjectSize::Bytes(size))) = analysis.source(variable) else { return None };
        Some((self.marks_of(variable)?, size))
    }
}

fn can_be_tagged(analysis: &Analysis<'_>, value: Id) -> bool {
    let module = analysis.module;
    let is_small = module.shape_of(value).is_some_and(|shape| shape.bits() <= 64 && shape.lanes <= 16);
    (is_small || module.is_pointer(value)) && module.def(value).is_some_and(|def| def.op() != Op::Function)
}

impl Analysis<'_> {
    /// For a built-in such as `modf`, which gives a second result through a pointer, the operands that both come from.
    pub fn inputs_of_two_results(&self, inst: Inst<'_>) -> Option<SmallVec<[Id; 4]>> {
        let mut builtin = self.module.as_builtin(inst)?;
        builtin.args.pop();
        let has_two =
            matches!(builtin.function, Cl::fract | Cl::frexp | Cl::lgamma_r | Cl::modf | Cl::remquo | Cl::sincos);
        has_two.then_some(builtin.args)
    }

    /// Whether the instruction masks or sets bits of a loaded value, which is then stored where it came from.
    pub fn updates_bit_field(&self, inst: Inst<'_>) -> bool {
        const MOST_STEPS: usize = 16;
        let module = self.module;
        let is_bitwise = |inst: &Inst<'_>| matches!(inst.op(), Op::BitwiseAnd | Op::BitwiseOr);
        let back = |inst: &Inst<'_>| if is_bitwise(inst) { module.def(inst.binary().left) } else { None };
        let source = std::iter::successors(Some(inst).filter(is_bitwise), back).take(MOST_STEPS).last();
        let Some(load) = source.and_then(Inst::as_load) else { return false };
        let later = std::iter::successors(Some(inst), |&inst| module.next_inst(inst)).take(MOST_STEPS);
        let root = |pointer| self.copy_of(pointer).unwrap_or(pointer);
        later.filter_map(Inst::as_store).any(|store| root(store.pointer) == root(load.pointer))
    }
}
