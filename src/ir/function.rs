//! Where each function and block lies among the words.
//!
//! Positions count words from the start of the module. The reader checks only that blocks are well formed, not where
//! their branches lead.

use std::ops::Range;

use spirv::{FunctionControl, Op};

use super::read::{malformed, truncated};
use super::{Id, Inst, Module, Operand};
use crate::error::Result;

/// One of SPIR-V's universal limits.
pub const MOST_PARAMETERS: usize = 255;

const LONGEST_SYMBOL: usize = 256;

pub struct Function {
    pub id: Id,
    /// The function's index in `Module::functions`.
    pub index: usize,
    /// For a declaration, enough of its name to know a built-in or a handler by.
    pub symbol: String,
    pub return_type: Id,
    pub params: Vec<Id>,
    /// The blocks in the module's order. A declaration has none.
    pub blocks: Vec<Block>,
    /// From `OpFunction` to `OpFunctionEnd`, both included.
    pub range: Range<usize>,
}

pub struct Block {
    pub label: Id,
    /// Everything after the label.
    pub range: Range<usize>,
    /// Where the leading phis or variables end.
    pub body: usize,
    /// Where the merge instruction is, or else the terminator.
    pub exit: usize,
    pub terminator: usize,
}

impl Function {
    pub fn is_defined(&self) -> bool {
        !self.blocks.is_empty()
    }

    /// `OpFunction`, the parameters and any debug instructions among them.
    pub fn header(&self) -> Range<usize> {
        const LABEL_WORDS: usize = 2;
        self.range.start..self.blocks.first().map_or(self.range.end - 1, |block| block.range.start - LABEL_WORDS)
    }
}

/// The operands of `OpFunction`.
pub struct FunctionHeader {
    pub control: FunctionControl,
    pub control_word: usize,
    pub signature: Operand,
}

impl Module {
    pub fn function_header(&self, function: &Function) -> (Inst<'_>, FunctionHeader) {
        let inst = self.inst(function.range.start);
        let control = FunctionControl::from_bits_retain(inst.literal(0));
        (inst, FunctionHeader { control, control_word: inst.operand(0).word, signature: inst.operand(1) })
    }

    pub(super) fn read_function(&self, start: Inst<'_>, index: usize) -> Result<Function> {
        let mut params = Vec::new();
        let mut labels: Vec<Inst<'_>> = Vec::new();
        for inst in self.insts(start.end()..self.words().len()) {
            match inst.op() {
                Op::FunctionParameter if labels.is_empty() => params.push(defined_id(inst)?),
                Op::FunctionParameter => return Err(malformed(inst.at(), "OpFunctionParameter stands inside a block")),
                Op::Label if inst.words().len() == 2 => labels.push(inst),
                Op::FunctionEnd if inst.words().len() == 1 => {
                    let ends = labels.iter().skip(1).map(|label| label.at()).chain([inst.at()]);
                    let id = defined_id(start)?;
                    let mut blocks = Vec::with_capacity(labels.len());
                    for (&label, end) in labels.iter().zip(ends) {
                        blocks.push(self.read_block(label, end)?);
                    }
                    let name = if labels.is_empty() { self.name(id) } else { None };
                    return Ok(Function {
                        id,
                        symbol: name.iter().flat_map(|name| name.chars()).take(LONGEST_SYMBOL).collect(),
                        index,
                        return_type: start
                            .result_type()
                            .ok_or_else(|| malformed(start.at(), "this function has no type"))?,
                        params,
                        blocks,
                        range: start.at()..inst.end(),
                    });
                }
                Op::Label | Op::FunctionEnd => {
                    return Err(malformed(inst.at(), format!("Op{:?} has extra operands", inst.op())));
                }
                Op::Function => return Err(malformed(inst.at(), "a function starts inside another")),
                _ => {}
            }
        }
        Err(truncated(start.at(), "inside the function that starts here"))
    }

    fn read_block(&self, label: Inst<'_>, end: usize) -> Result<Block> {
        let range = label.end()..end;
        let mut body = range.start;
        let mut in_head = true;
        let mut merge = None;
        let mut last = None;
        for inst in self.insts(range.clone()).filter(|&inst| !self.is_debug(inst)) {
            in_head &= matches!(inst.op(), Op::Phi | Op::Variable | Op::UntypedVariableKHR);
            if in_head {
                body = inst.end();
            } else if inst.op() == Op::Phi {
                return Err(malformed(inst.at(), "OpPhi stands after the start of its block"));
            }
            merge = last.filter(|&before: &Inst<'_>| before.is_merge());
            last = Some(inst);
            if inst.is_terminator() {
                break;
            }
        }
        // An opcode that the grammar lacks may be a new terminator.
        let terminator = last.filter(|last| last.is_terminator() || !last.is_known());
        let terminator = terminator.ok_or_else(|| malformed(label.at(), "this block has no terminator"))?.at();
        let exit = merge.map_or(terminator, Inst::at);
        Ok(Block { label: defined_id(label)?, range, body, exit, terminator })
    }
}

fn defined_id(inst: Inst<'_>) -> Result<Id> {
    inst.result().ok_or_else(|| malformed(inst.at(), format!("Op{} has no result id", inst.name())))
}
