//! One instruction, borrowed from the module's words.
//!
//! An `Inst` is cheap to copy and decodes nothing ahead. Reading an operand that is not there gives 0, and never
//! panics.

use rspirv::grammar::{LogicalOperand, OperandKind, OperandQuantifier};
use smallvec::SmallVec;
use spirv::Op;

use super::Id;
use super::grammar::{self, Grammar, OP_ABORT};
use super::read::HEADER_WORDS;

#[derive(Clone, Copy)]
pub struct Inst<'m> {
    words: &'m [u32],
    grammar: Option<&'static Grammar>,
    at: u32,
    first_arg: u8,
}

/// An id among an instruction's operands, with the index of its word, so that it can be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub id: Id,
    pub word: usize,
}

impl<'m> Inst<'m> {
    /// The instruction at word `at`, whose length the reader has checked.
    #[inline(always)]
    pub(super) fn new(module: &'m [u32], at: usize) -> Self {
        let words = &module[at..at + (module[at] >> 16) as usize];
        let grammar = grammar::lookup(words[0] as u16);
        let first_arg = grammar.map_or(1, |g| g.first_arg);
        Self { words, grammar, at: at as u32, first_arg }
    }

    /// The operation, or `Op::Nop` where the grammar lacks the opcode.
    #[inline]
    pub fn op(self) -> Op {
        self.grammar.map_or(Op::Nop, |g| g.op)
    }

    /// The grammar's name without its `Op`; empty where the grammar lacks the opcode.
    pub(super) fn name(self) -> &'static str {
        self.grammar.map_or("", |g| g.name)
    }

    /// What the grammar says of the arguments.
    pub(super) fn grammar_args(self) -> Option<&'static [LogicalOperand]> {
        Some(self.grammar?.args)
    }

    pub fn opcode(self) -> u16 {
        self.words[0] as u16
    }

    pub fn is_known(self) -> bool {
        self.grammar.is_some() || self.opcode() == OP_ABORT
    }

    pub fn is_terminator(self) -> bool {
        self.grammar.is_some_and(|g| g.is_terminator) || self.opcode() == OP_ABORT
    }

    pub fn words(self) -> &'m [u32] {
        self.words
    }

    /// The position in the module, in words.
    pub fn at(self) -> usize {
        self.at as usize
    }

    pub fn end(self) -> usize {
        self.at() + self.words.len()
    }

    #[inline]
    pub fn result_type(self) -> Option<Id> {
        self.grammar.filter(|g| g.has_type).map(|_| Id(self.words[1]))
    }

    #[inline]
    pub fn result(self) -> Option<Id> {
        self.result_operand().map(|operand| operand.id)
    }

    #[inline]
    pub fn result_operand(self) -> Option<Operand> {
        let word = 1 + usize::from(self.grammar.filter(|g| g.has_result)?.has_type);
        Some(Operand { id: Id(self.words[word]), word })
    }

    /// The words after the result type and result id.
    #[inline]
    pub(super) fn args(self) -> &'m [u32] {
        &self.words[usize::from(self.first_arg)..]
    }

    /// The argument at `index` as an id, or `Id::MISSING` if the instruction is too short.
    #[inline]
    pub(super) fn id(self, index: usize) -> Id {
        Id(self.literal(index))
    }

    #[inline]
    pub(super) fn literal(self, index: usize) -> u32 {
        self.words.get(usize::from(self.first_arg) + index).copied().unwrap_or(0)
    }

    #[inline]
    pub(super) fn operand(self, index: usize) -> Operand {
        Operand { id: self.id(index), word: usize::from(self.first_arg) + index }
    }

    pub(super) fn rest(self, from: usize) -> &'m [u32] {
        self.args().get(from..).unwrap_or_default()
    }

    /// The string that starts at argument `index`, and the index of the argument after it.
    pub(super) fn string(self, index: usize) -> (String, usize) {
        let bytes: Vec<u8> =
            self.rest(index).iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
        (String::from_utf8_lossy(&bytes).into_owned(), index + bytes.len() / 4 + 1)
    }

    /// Shows an `OpSpecConstantOp` as the operation that it wraps; any other instruction as it is.
    #[inline]
    pub fn unwrapped(self) -> Self {
        if self.op() != Op::SpecConstantOp {
            return self;
        }
        match grammar::lookup(self.literal(0) as u16) {
            Some(inner) if inner.has_type && inner.has_result => {
                Self { grammar: Some(inner), first_arg: self.first_arg + 1, ..self }
            }
            _ => self,
        }
    }

    /// The arguments that the grammar calls ids. If the grammar lacks the opcode, all arguments count as ids.
    pub(super) fn id_args(self) -> SmallVec<[Operand; 8]> {
        let count = self.args().len();
        let Some(grammar) = self.grammar else {
            return (0..count).map(|index| self.operand(index)).collect();
        };
        let mut found = SmallVec::new();
        let mut index = 0;
        for arg in grammar.args {
            let end = if arg.quantifier == OperandQuantifier::ZeroOrMore { count } else { count.min(index + 1) };
            match arg.kind {
                OperandKind::IdRef
                | OperandKind::IdScope
                | OperandKind::IdMemorySemantics
                | OperandKind::PairIdRefIdRef => {
                    for index in index..end {
                        found.push(self.operand(index));
                    }
                }
                OperandKind::ImageOperands => found.extend((end..count).map(|index| self.operand(index))),
                // What follows a string or these masks is never a value.
                OperandKind::LiteralString | OperandKind::MemoryAccess => break,
                _ => {}
            }
            index = end;
        }
        found
    }

    /// A copy of the words with some operands replaced.
    pub fn with(self, replacements: impl IntoIterator<Item = (Operand, Id)>) -> SmallVec<[u32; 8]> {
        let mut words = SmallVec::from_slice(self.words);
        for (operand, id) in replacements {
            if let Some(word) = words.get_mut(operand.word) {
                *word = id.0;
            }
        }
        words
    }
}

/// The instructions of a module that we have written ourselves, for work that needs no index.
pub fn instructions(module: &[u32]) -> impl Iterator<Item = Inst<'_>> {
    let mut at = HEADER_WORDS;
    std::iter::from_fn(move || {
        let inst = (at < module.len()).then(|| Inst::new(module, at))?;
        at = inst.end();
        Some(inst)
    })
}

/// Appends one instruction to `out`. Returns false if it has more words than SPIR-V can count.
pub fn encode(out: &mut Vec<u32>, opcode: u16, operands: impl IntoIterator<Item = u32>) -> bool {
    let start = out.len();
    out.push(0);
    out.extend(operands);
    let length = u16::try_from(out.len() - start);
    out[start] = u32::from(length.unwrap_or(0)) << 16 | u32::from(opcode);
    length.is_ok()
}

/// A literal string's words, with its terminator.
pub fn string_words(text: &str) -> Vec<u32> {
    let (whole, rest) = text.as_bytes().as_chunks();
    let mut last = [0; 4];
    last[..rest.len()].copy_from_slice(rest);
    whole.iter().chain([&last]).map(|&bytes| u32::from_le_bytes(bytes)).collect()
}
