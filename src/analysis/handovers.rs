//! Which atomics may tell their item that another item's work is done.
//!
//! OpenCL C 1.x cannot ask for an acquire, so the use of an atomic's result has to show one. A lock, a flag or a ticket
//! decides a branch, or which place is read. The result of a counter is dropped, stored, or picks a place to store to.
//!
//! Results are followed through variables, memory and calls. Pointers that meet in one instruction count as one.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::Analysis;
use crate::ir::{Direction, Exit, Id, Inst, Sync};

/// The values and the memory that may decide a branch or the address of a read.
pub struct Handovers {
    deciding: FxHashSet<Node>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    /// A value, the contents of a plain variable, or a function's result.
    Value(Id),
    /// The memory that such a value points to.
    Memory(Id),
}

/// Which nodes influence which, while the module is being read.
struct Influences<'a, 'm> {
    analysis: &'a Analysis<'m>,
    /// For each node, those that flow into it.
    sources: FxHashMap<Node, Vec<Node>>,
    /// The nodes that decide a branch or an address directly.
    deciding: Vec<Node>,
}

impl Handovers {
    pub(super) fn new(analysis: &Analysis<'_>) -> Self {
        let module = analysis.module;
        let mut graph = Influences { analysis, sources: FxHashMap::default(), deciding: Vec::new() };
        for inst in module.preamble() {
            if inst.result().is_some_and(|result| module.is_pointer(result)) {
                graph.add_operation(inst.unwrapped());
            }
        }
        for function in module.functions() {
            for block in &function.blocks {
                for inst in module.insts(block.range.clone()) {
                    graph.add(inst);
                }
                if let Exit::Return(Some(value)) = module.exit(block) {
                    graph.copy(value, function.id);
                }
            }
        }
        let mut deciding = FxHashSet::default();
        while let Some(node) = graph.deciding.pop() {
            if deciding.insert(node) {
                graph.deciding.extend(graph.sources.remove(&node).unwrap_or_default());
            }
        }
        Self { deciding }
    }

    /// Whether this atomic may be a handover.
    pub fn may_be_one(&self, atomic: Inst<'_>) -> bool {
        atomic.result().is_some_and(|result| self.deciding.contains(&Node::Value(result)))
    }
}

impl Influences<'_, '_> {
    fn add(&mut self, inst: Inst<'_>) {
        let module = self.analysis.module;
        let variables = &self.analysis.variables;
        if let Some(store) = inst.as_store()
            && let Some(variable) = variables.plain(store.pointer)
        {
            self.copy(store.value, variable);
        } else if let (Some(load), Some(result)) = (inst.as_load(), inst.result())
            && let Some(variable) = variables.plain(load.pointer)
        {
            self.copy(variable, result);
        } else if let (Some(call), Some(callee)) = (inst.as_call(), module.defined_callee(inst)) {
            for (argument, &parameter) in call.args().zip(&callee.params) {
                self.copy(argument, parameter);
            }
            if let Some(result) = inst.result() {
                self.copy(callee.id, result);
            }
        } else if !module.is_debug(inst) {
            self.add_operation(inst);
        }
    }

    fn add_operation(&mut self, inst: Inst<'_>) {
        let module = self.analysis.module;
        let operands: Vec<Id> = module.uses(inst).iter().map(|operand| operand.id).collect();
        let is_branch = matches!(inst.op(), Op::BranchConditional | Op::Switch);
        let leaves_sight = inst.op() == Op::ConvertPtrToU || matches!(module.as_sync(inst), Some(Sync::Unknown));
        for &operand in &operands {
            if let Some(result) = inst.result() {
                self.copy(operand, result);
            }
            if is_branch || leaves_sight {
                self.deciding.extend([Node::Value(operand), Node::Memory(operand)]);
            }
        }
        // A select counts as a branch, since an optimiser may have made it from one.
        if let Some(select) = inst.as_select() {
            self.deciding.push(Node::Value(select.condition));
        }
        for access in module.accesses(inst) {
            if access.direction != Direction::Write {
                self.deciding.push(Node::Value(access.pointer));
                if let Some((index, _)) = access.displacement {
                    self.deciding.push(Node::Value(index));
                }
                if let Some(result) = inst.result() {
                    self.flow(Node::Memory(access.pointer), Node::Value(result));
                }
            }
            if access.writes() {
                for &operand in operands.iter().filter(|&&operand| operand != access.pointer) {
                    self.flow(Node::Value(operand), Node::Memory(access.pointer));
                    self.share_memory(operand, access.pointer);
                }
            }
        }
    }

    fn copy(&mut self, from: Id, to: Id) {
        self.flow(Node::Value(from), Node::Value(to));
        self.share_memory(from, to);
    }

    fn share_memory(&mut self, one: Id, other: Id) {
        // Structs and arrays may hold pointers, so only numbers are left out.
        let module = self.analysis.module;
        if module.shape_of(one).is_none() && module.shape_of(other).is_none() {
            self.flow(Node::Memory(one), Node::Memory(other));
            self.flow(Node::Memory(other), Node::Memory(one));
        }
    }

    fn flow(&mut self, from: Node, to: Node) {
        self.sources.entry(to).or_default().push(from);
    }
}
