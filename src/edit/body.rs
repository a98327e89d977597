//! Rebuilds one function block by block, and mends the phis of the blocks that were split on the way.
//!
//! New code may split an original block into several. The first part keeps the label, so branches stay right, but a phi
//! must name the last part of each predecessor. `Body::finish` rewrites the phis so.

use std::ops::{Deref, DerefMut, Range};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{LoopControl, Op, StorageClass};

use super::bodies::make_room;
use super::{Builder, Editor};
use crate::analysis::Cfg;
use crate::ir::{Block, Function, Id, Inst, Operand, encode};

pub struct Body<'e, 'm> {
    builder: Builder<'e, 'm>,
    function: &'m Function,
    blocks: Vec<Rebuilt>,
    /// For an edge between two original labels that was rerouted, the blocks that it now comes from.
    edges: FxHashMap<(Id, Id), SmallVec<[Id; 2]>>,
    /// The new phis, by block.
    phis: FxHashMap<usize, Vec<NewPhi>>,
    variables: Vec<u32>,
    prologue: Vec<u32>,
    /// The ids that were made for the prologue, in ascending order.
    prologue_ids: Vec<Range<u32>>,
    moved_to_end: Vec<usize>,
}

#[derive(Default)]
struct Rebuilt {
    /// What follows the original phis or variables.
    code: Box<[u32]>,
    /// The label of the block's last part, once its exit has been kept.
    last_label: Option<Id>,
}

struct NewPhi {
    ty: Id,
    id: Id,
    /// Values, with the original label of the block that each comes from.
    incoming: Vec<(Id, Id)>,
}

impl<'e, 'm> Deref for Body<'e, 'm> {
    type Target = Builder<'e, 'm>;

    fn deref(&self) -> &Self::Target {
        &self.builder
    }
}

impl DerefMut for Body<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.builder
    }
}

impl<'e, 'm> Body<'e, 'm> {
    /// Starts to rebuild a function. Every block must then go through `enter` and `leave`, in any order.
    pub fn new(editor: &'e mut Editor<'m>, function: &'m Function) -> Self {
        Self {
            builder: Builder::new(editor),
            function,
            blocks: function.blocks.iter().map(|_| Rebuilt::default()).collect(),
            edges: FxHashMap::default(),
            phis: FxHashMap::default(),
            variables: Vec::new(),
            prologue: Vec::new(),
            prologue_ids: Vec::new(),
            moved_to_end: Vec::new(),
        }
    }

    /// Puts the cursor after the block's phis or variables, which are kept.
    pub fn enter(&mut self, index: usize) {
        let module = self.module;
        let block = &self.function.blocks[index];
        self.forget_location();
        for inst in module.insts(block.range.start..block.body) {
            self.builder.follow(inst);
        }
        self.builder.label = Some(block.label);
    }

    /// Copies the block's merge instruction and terminator.
    pub fn keep_exit(&mut self, index: usize) {
        self.keep_exit_with(index, None);
    }

    /// As `keep_exit`, for a loop's header, without its request to be unrolled.
    pub fn keep_exit_rolled(&mut self, index: usize) {
        let merge = self.module.inst(self.function.blocks[index].exit);
        self.keep_exit_with(index, merge.without_unrolling());
    }

    /// `control` changes the merge instruction's loop control.
    fn keep_exit_with(&mut self, index: usize, control: Option<(Operand, Id)>) {
        let module = self.module;
        let block = &self.function.blocks[index];
        self.blocks[index].last_label = self.label();
        let merge = module.inst(block.exit);
        if module.environment().has_structured_flow()
            && merge.as_loop_merge().is_some()
            && self.label() != Some(block.label)
        {
            if let Some(latch) = self.end_split_header(block, merge, control) {
                self.reroute(index, block.label, [latch]);
            }
            return;
        }
        for inst in module.insts(block.exit..block.terminator + 1) {
            if control.is_some() && inst.at() == block.exit {
                self.builder.keep_as(inst, &inst.with(control));
            } else {
                self.builder.keep(inst);
            }
        }
    }

    /// As `keep_exit`, for a block that has not been split, with another condition or selector for its branch.
    pub fn keep_exit_on(&mut self, index: usize, selector: Id) {
        let module = self.module;
        let block = &self.function.blocks[index];
        self.blocks[index].last_label = self.label();
        for inst in module.insts(block.exit..block.terminator) {
            self.builder.keep(inst);
        }
        let branch = module.inst(block.terminator);
        self.builder.keep_as(branch, &branch.with(module.uses(branch).first().map(|&old| (old, selector))));
    }

    /// Asks the driver to unroll a loop, unless it has a hint or its header has been split. `keep_exit` must follow.
    pub fn ask_to_unroll(&mut self, header: usize, exit: Id, latch: Id) {
        let block = &self.function.blocks[header];
        if block.exit == block.terminator && self.label() == Some(block.label) {
            self.raw(Op::LoopMerge, [exit.0, latch.0, LoopControl::UNROLL.bits()]);
        }
    }

    /// Says that the edge from one original block to another now comes from these labels, or from none.
    pub fn reroute(&mut self, from: usize, to: Id, labels: impl IntoIterator<Item = Id>) {
        // Only phis name edges, and most blocks have none.
        let module = self.module;
        let target = Cfg::block_of(module, self.function, to).map(|index| &self.function.blocks[index]);
        if target.is_some_and(|block| block.body == block.range.start) {
            return;
        }
        self.edges.entry((self.function.blocks[from].label, to)).or_default().extend(labels);
    }

    /// Ends the rebuilding of a block, and keeps any debug instructions that follow its terminator.
    pub fn leave(&mut self, index: usize) {
        let module = self.module;
        let block = &self.function.blocks[index];
        self.builder.code.extend(&module.words()[module.inst(block.terminator).end()..block.range.end]);
        self.blocks[index].code = self.builder.code.as_slice().into();
        self.builder.code.clear();
    }

    /// Writes a block after all others. A block must follow its dominators, and those change when edges do.
    pub fn move_to_end(&mut self, index: usize) {
        self.moved_to_end.push(index);
    }

    /// Adds a phi beside an original one. `incoming` names original blocks.
    pub fn add_phi(&mut self, beside: Inst<'_>, id: Id, incoming: Vec<(Id, Id)>) {
        let ty = self.type_of(id);
        if let Some(block) = Cfg::block_at(self.function, beside.at()) {
            self.phis.entry(block).or_default().push(NewPhi { ty, id, incoming });
        }
    }

    /// Declares a private variable in the entry block.
    pub fn variable(&mut self, contents: Id) -> Id {
        let ty = self.pointer_type(StorageClass::Function, contents);
        let id = self.value(ty);
        encode(&mut self.variables, Op::Variable as u16, [ty.0, id.0, StorageClass::Function as u32]);
        id
    }

    /// Emits code without branches at the start of the function, where it dominates everything.
    pub fn in_prologue<T>(&mut self, emit: impl FnOnce(&mut Builder<'_, 'm>) -> T) -> T {
        let mut builder = Builder::new(&mut self.builder);
        let first = builder.next_id;
        let result = emit(&mut builder);
        self.prologue_ids.push(first..builder.next_id);
        self.prologue.extend(builder.code);
        result
    }

    pub fn is_from_prologue(&self, value: Id) -> bool {
        let place = self.prologue_ids.partition_point(|ids| ids.end <= value.0);
        self.prologue_ids.get(place).is_some_and(|ids| ids.contains(&value.0))
    }

    pub fn finish(mut self) {
        let function = self.function;
        self.write_header(function);
        let mut is_moved = vec![false; function.blocks.len()];
        let moved = std::mem::take(&mut self.moved_to_end);
        for &index in &moved {
            is_moved[index] = true;
        }
        for index in (0..function.blocks.len()).filter(|&index| !is_moved[index]).chain(moved) {
            self.write_block(index, &function.blocks[index]);
        }
        self.raw(Op::FunctionEnd, []);
        let code = std::mem::take(&mut self.builder.code);
        self.bodies.insert(function.index, code);
    }

    fn write_block(&mut self, index: usize, block: &Block) {
        make_room(&mut self.builder.code, block.range.len() + self.blocks[index].code.len());
        self.raw(Op::Label, [block.label.0]);
        if index == 0 {
            self.builder.code.append(&mut self.variables);
        }
        for inst in self.module.insts(block.range.start..block.body) {
            match (inst.as_phi(), inst.result_type(), inst.result()) {
                (Some(incoming), Some(ty), Some(id)) => {
                    self.write_phi(block, &NewPhi { ty, id, incoming: incoming.collect() })
                }
                _ => {
                    let moved = self.with_moved_function(inst);
                    self.builder.code.extend_from_slice(moved.as_deref().unwrap_or(inst.words()));
                }
            }
        }
        for phi in self.phis.remove(&index).unwrap_or_default() {
            self.write_phi(block, &phi);
        }
        if index == 0 {
            self.builder.code.append(&mut self.prologue);
        }
        self.builder.code.extend_from_slice(&std::mem::take(&mut self.blocks[index].code));
    }

    fn write_phi(&mut self, block: &Block, phi: &NewPhi) {
        let mut operands = vec![phi.ty.0, phi.id.0];
        for &(value, from) in &phi.incoming {
            let last = match Cfg::block_of(self.module, self.function, from) {
                // A block that has lost its exit must have been rerouted, or else the verifier refuses this phi.
                Some(from) => self.blocks[from].last_label.unwrap_or(Id::MISSING),
                None => from,
            };
            let labels = self.edges.get(&(from, block.label)).map_or(std::slice::from_ref(&last), SmallVec::as_slice);
            operands.extend(labels.iter().flat_map(|label| [value.0, label.0]));
        }
        self.raw(Op::Phi, operands);
    }
}
