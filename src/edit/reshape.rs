//! Writes a function anew, for the edits that change its control flow as a whole, and inlines calls that way.
//!
//! These edits expect a kernel module without debug instructions, in which merge instructions are only hints.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};

use super::{Builder, Editor};
use crate::ir::{Block, Call, Exit, Function, Id, Inst, Module, Type, encode};

impl<'m> Editor<'m> {
    /// Replaces a function's code by what `blocks` emits, which must start with the entry's label. `blocks` returns the
    /// declarations of new variables, and those go behind that label.
    pub(super) fn rewrite(&mut self, function: &Function, blocks: impl FnOnce(&mut Builder<'_, 'm>) -> Vec<u32>) {
        const LABEL_WORDS: usize = 2;
        let mut b = Builder::new(self);
        b.write_header(function);
        let after_label = b.code.len() + LABEL_WORDS;
        let variables = blocks(&mut b);
        b.code.splice(after_label..after_label, variables);
        b.raw(Op::FunctionEnd, []);
        let code = b.code;
        self.bodies.insert(function.index, code);
    }

    pub(super) fn declare(&mut self, variables: &mut Vec<u32>, contents: Id, initializer: Option<Id>) -> Id {
        let ty = self.pointer_type(StorageClass::Function, contents);
        let id = self.value(ty);
        let operands = [ty.0, id.0, StorageClass::Function as u32].into_iter().chain(initializer.map(|id| id.0));
        encode(variables, Op::Variable as u16, operands);
        id
    }

    /// Puts the callees' code in the place of the calls at these positions. Returns each copied id with its copy.
    pub fn inline(&mut self, function: &Function, calls: &FxHashSet<usize>) -> Vec<(Id, Id)> {
        let module = self.module;
        let mut resumes = FxHashMap::default();
        let mut last_labels = FxHashMap::default();
        for (index, inst) in instructions(module, function).filter(|(_, inst)| calls.contains(&inst.at())) {
            let label = self.id();
            resumes.insert(inst.at(), label);
            last_labels.insert(function.blocks[index].label, label);
        }
        let mut copies = Vec::new();
        self.rewrite(function, |b| {
            let mut variables = Vec::new();
            for block in &function.blocks {
                b.start(block.label);
                for inst in module.insts(block.range.clone()) {
                    match (resumes.get(&inst.at()), module.defined_callee(inst)) {
                        (Some(&resume), Some(callee)) => {
                            copies.extend(b.inline_call(inst, callee, resume, &mut variables))
                        }
                        _ if inst.op() == Op::Phi => b.code.extend(renamed(module, inst, &last_labels)),
                        _ => b.code.extend(inst.words()),
                    }
                }
            }
            variables
        });
        copies
    }
}

/// Blocks that are written in any order.
#[derive(Default)]
pub(super) struct LooseBlocks {
    /// The blocks by their labels.
    blocks: FxHashMap<Id, WrittenBlock>,
}

struct WrittenBlock {
    code: Vec<u32>,
    successors: Vec<Id>,
}

impl LooseBlocks {
    /// Writes one block. `fill` must end it, and return the labels of its successors.
    pub fn write<'m>(
        &mut self,
        b: &mut Builder<'_, 'm>,
        label: Id,
        fill: impl FnOnce(&mut Builder<'_, 'm>) -> Vec<Id>,
    ) {
        let start = b.code.len();
        b.start(label);
        let successors = fill(b);
        self.blocks.insert(label, WrittenBlock { code: b.code.split_off(start), successors });
    }

    /// Emits the blocks that can be reached from `entry`, each after those that dominate it.
    pub fn put_in_order(mut self, b: &mut Builder<'_, '_>, function: &Function, entry: Id) {
        let mut finished = Vec::new();
        let mut stack = Vec::from_iter(self.blocks.remove(&entry));
        let mut reached = FxHashSet::from_iter([entry]);
        while let Some(block) = stack.last_mut() {
            if let Some(next) = block.successors.pop() {
                reached.insert(next);
                if let Some(unvisited) = self.blocks.remove(&next) {
                    stack.push(unvisited);
                }
            } else {
                finished.push(std::mem::take(&mut block.code));
                stack.pop();
            }
        }
        b.code.extend(finished.into_iter().rev().flatten());
        for block in function.blocks.iter().filter(|block| !reached.contains(&block.label)) {
            for id in b.module.insts(block.range.clone()).filter_map(Inst::result).chain([block.label]) {
                b.forget(id);
            }
        }
    }
}

impl Builder<'_, '_> {
    fn inline_call(
        &mut self,
        call: Inst<'_>,
        callee: &Function,
        resume: Id,
        variables: &mut Vec<u32>,
    ) -> FxHashMap<Id, Id> {
        let module = self.module;
        let mut ids = FxHashMap::default();
        for id in module.insts(callee.header().end..callee.range.end).filter_map(Inst::result) {
            let copy = self.fresh(module.type_of(id));
            self.copy_decorations(module, id, copy);
            ids.insert(id, copy);
        }
        for (&param, arg) in callee.params.iter().zip(call.as_call().into_iter().flat_map(Call::args)) {
            let own = match module.pointee(param) {
                Some(contents) if module.is_by_value(param) => {
                    let own = self.declare(variables, contents, None);
                    self.raw(Op::CopyMemory, [own.0, arg.0]);
                    own
                }
                // A number is copied, so that what is known of the parameter does not spread to the argument.
                _ if module.shape_of(param).is_some() => self.op(Op::CopyObject, self.type_of(param), &[arg]),
                _ => arg,
            };
            ids.insert(param, own);
        }
        self.branch(ids[&callee.blocks[0].label]);
        let mut returned = Vec::new();
        for block in &callee.blocks {
            self.start(ids[&block.label]);
            for inst in module.insts(block.range.clone()) {
                match module.exit(block) {
                    Exit::Return(value) if inst.at() == block.terminator => {
                        if let Some(value) = value {
                            returned.extend([ids.get(&value).unwrap_or(&value).0, ids[&block.label].0]);
                        }
                        self.branch(resume);
                    }
                    _ if module.as_variable(inst).is_some() => self.hoist(inst, &ids, variables),
                    _ => self.code.extend(renamed(module, inst, &ids)),
                }
            }
        }
        self.start(resume);
        let ty = callee.return_type;
        let result = self.result_of(call);
        self.forget(result);
        if *module.ty(ty) != Type::Void {
            self.raw(
                if returned.is_empty() { Op::Undef } else { Op::Phi },
                [ty.0, result.0].into_iter().chain(returned),
            );
        }
        ids
    }

    /// Moves a callee's variable to the caller's start. Each call must still give it its first value.
    fn hoist(&mut self, variable: Inst<'_>, ids: &FxHashMap<Id, Id>, variables: &mut Vec<u32>) {
        let words = renamed(self.module, variable, ids);
        let first = self.module.initializer(variable);
        encode(variables, variable.opcode(), words[1..words.len() - usize::from(first.is_some())].iter().copied());
        if let Some((result, first)) = variable.result().zip(first) {
            self.raw(Op::Store, [ids[&result].0, first.0]);
        }
    }
}

pub(super) fn without_merge<'m>(module: &'m Module, block: &Block) -> impl Iterator<Item = Inst<'m>> {
    module.insts(block.range.clone()).filter(|inst| !inst.is_merge())
}

pub(super) fn renamed(module: &Module, inst: Inst<'_>, ids: &FxHashMap<Id, Id>) -> smallvec::SmallVec<[u32; 8]> {
    inst.with(module.all_ids(inst).into_iter().filter_map(|operand| Some((operand, *ids.get(&operand.id)?))))
}

fn instructions<'m>(module: &'m Module, function: &Function) -> impl Iterator<Item = (usize, Inst<'m>)> {
    let blocks = function.blocks.iter().enumerate();
    blocks.flat_map(move |(index, block)| module.insts(block.range.clone()).map(move |inst| (index, inst)))
}
