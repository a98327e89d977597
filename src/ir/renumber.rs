//! Finds exactly the ids of an instruction, so that modules can be joined.
//!
//! `Module::uses` may guess, since it only serves analyses. A wrong guess here would change the program.

use rspirv::grammar::{OperandKind, OperandQuantifier};
use smallvec::SmallVec;
use spirv::{MemoryAccess, NonsemanticShaderDebuginfo100Op as Debug, Op};

use super::module::ExtendedSet;
use super::{Inst, Module, Operand};

type Operands = SmallVec<[Operand; 8]>;

impl Module {
    /// Every id in the instruction, or `None` if the grammar does not tell them from its literals.
    ///
    /// The exception is a debug instruction, in which a literal that `as_debug` does not read may count as an id.
    pub fn exact_ids(&self, inst: Inst<'_>) -> Option<Operands> {
        let mut found = match self.set_of(inst) {
            Some(set) => self.extended_ids(inst, set)?,
            None if inst.op() == Op::Switch || inst.as_abort().is_some() => self.uses(inst),
            None if inst.op() == Op::SpecConstantOp && inst.unwrapped().op() == Op::SpecConstantOp => return None,
            None => argument_ids(inst.unwrapped())?,
        };
        if let Some(id) = inst.result_type() {
            found.push(Operand { id, word: 1 });
        }
        found.extend(inst.result_operand());
        Some(found)
    }

    fn extended_ids(&self, inst: Inst<'_>, set: ExtendedSet) -> Option<Operands> {
        const FIRST_OPERAND: usize = 2;
        let literal = match set {
            ExtendedSet::Other => return None,
            ExtendedSet::OpenCl if self.ends_in_literal(inst) => Some(inst.args().len() - 1),
            ExtendedSet::OpenClDebug => match Debug::from_u32(inst.literal(1)) {
                // These are line numbers.
                Some(Debug::DebugInlinedAt) => Some(FIRST_OPERAND),
                Some(Debug::DebugFunction) => Some(FIRST_OPERAND + 3),
                _ => None,
            },
            _ => None,
        };
        let mut found = Operands::from_slice(&[inst.operand(0)]);
        for index in FIRST_OPERAND..inst.args().len() {
            if Some(index) != literal {
                found.push(inst.operand(index));
            }
        }
        Some(found)
    }
}

fn argument_ids(inst: Inst<'_>) -> Option<Operands> {
    let count = inst.args().len();
    let mut ids = SmallVec::<[usize; 8]>::new();
    let mut index = 0;
    for arg in inst.grammar_args()? {
        if index >= count {
            break;
        }
        let mut end = if arg.quantifier == OperandQuantifier::ZeroOrMore { count } else { index + 1 };
        match arg.kind {
            OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics => ids.extend(index..end),
            OperandKind::PairIdRefIdRef => ids.extend(index..end),
            OperandKind::PairIdRefLiteralInteger => ids.extend((index..end).step_by(2)),
            OperandKind::LiteralString => end = inst.string(index).1,
            OperandKind::MemoryAccess => {
                let access = MemoryAccess::from_bits(inst.literal(index))?;
                end += usize::from(access.contains(MemoryAccess::ALIGNED));
                let without_ids = MemoryAccess::VOLATILE
                    | MemoryAccess::ALIGNED
                    | MemoryAccess::NONTEMPORAL
                    | MemoryAccess::NON_PRIVATE_POINTER;
                let with_ids = access.difference(without_ids).bits().count_ones() as usize;
                ids.extend(end..count.min(end + with_ids));
                end += with_ids;
            }
            OperandKind::ImageOperands => ids.extend(end..count),
            OperandKind::Decoration | OperandKind::ExecutionMode
                if matches!(inst.op(), Op::DecorateId | Op::ExecutionModeId) =>
            {
                ids.extend(end..count);
            }
            OperandKind::TensorAddressingOperands | OperandKind::TensorOperands => return None,
            _ => {}
        }
        index = end;
    }
    Some(ids.into_iter().map(|index| inst.operand(index)).collect())
}
