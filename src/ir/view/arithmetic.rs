//! Instructions that compute values.

use spirv::{Decoration, Op};

use crate::ir::{Id, Inst, Module, Operand};

#[derive(Clone, Copy)]
pub struct Binary {
    pub left: Id,
    pub right: Id,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add(Id, Id),
    Sub(Id, Id),
    Mul(Id, Id),
    Negate(Id),
}

#[derive(Clone, Copy)]
pub struct Division {
    pub dividend: Id,
    pub divisor: Operand,
    pub signed: bool,
    pub remainder: bool,
}

#[derive(Clone, Copy)]
pub struct Shift {
    pub base: Id,
    pub count: Id,
    pub left: bool,
}

#[derive(Clone, Copy)]
pub struct Select {
    pub condition: Id,
    pub if_true: Id,
    pub if_false: Id,
}

/// A lane chosen at run time.
#[derive(Clone, Copy)]
pub struct DynamicLane {
    pub vector: Id,
    pub index: Id,
    /// `None` for an extraction.
    pub inserted: Option<Id>,
}

/// An instruction that rearranges lanes or members, by indices known when compiling.
pub struct LaneMove<'m> {
    pub sources: &'m [u32],
    pub indices: &'m [u32],
}

impl<'m> Inst<'m> {
    /// The operands of an instruction known to have two.
    pub fn binary(self) -> Binary {
        Binary { left: self.id(0), right: self.id(1) }
    }

    /// The operand of an instruction known to have one.
    pub fn unary(self) -> Id {
        self.id(0)
    }

    /// Whether it takes two integers or booleans, and gives one.
    pub fn is_integer_operation(self) -> bool {
        let within = |first: Op, last: Op| (first as u16..=last as u16).contains(&self.opcode());
        matches!(self.op(), Op::IAdd | Op::ISub | Op::IMul | Op::UDiv | Op::SDiv | Op::UMod | Op::SRem | Op::SMod)
            || within(Op::LogicalEqual, Op::LogicalAnd)
            || within(Op::IEqual, Op::SLessThanEqual)
            || within(Op::ShiftRightLogical, Op::BitwiseAnd)
    }

    pub fn as_int_division(self) -> Option<Division> {
        let signed = matches!(self.op(), Op::SDiv | Op::SRem | Op::SMod);
        (signed || matches!(self.op(), Op::UDiv | Op::UMod)).then(|| Division {
            dividend: self.id(0),
            divisor: self.operand(1),
            signed,
            remainder: !matches!(self.op(), Op::SDiv | Op::UDiv),
        })
    }

    pub fn as_float_division(self) -> Option<Binary> {
        matches!(self.op(), Op::FDiv | Op::FRem | Op::FMod).then(|| self.binary())
    }

    pub fn as_shift(self) -> Option<Shift> {
        let left = self.op() == Op::ShiftLeftLogical;
        (left || matches!(self.op(), Op::ShiftRightLogical | Op::ShiftRightArithmetic)).then(|| Shift {
            base: self.id(0),
            count: self.id(1),
            left,
        })
    }

    /// The float, and whether the integer is signed.
    pub fn as_float_to_int(self) -> Option<(Id, bool)> {
        matches!(self.op(), Op::ConvertFToS | Op::ConvertFToU).then(|| (self.id(0), self.op() == Op::ConvertFToS))
    }

    pub fn as_select(self) -> Option<Select> {
        (self.op() == Op::Select).then(|| Select { condition: self.id(0), if_true: self.id(1), if_false: self.id(2) })
    }

    pub fn as_dynamic_lane(self) -> Option<DynamicLane> {
        match self.op() {
            Op::VectorExtractDynamic => Some(DynamicLane { vector: self.id(0), index: self.id(1), inserted: None }),
            Op::VectorInsertDynamic => {
                Some(DynamicLane { vector: self.id(0), index: self.id(2), inserted: Some(self.id(1)) })
            }
            _ => None,
        }
    }

    pub fn as_lane_move(self) -> Option<LaneMove<'m>> {
        let sources = match self.op() {
            Op::CompositeExtract => 1,
            Op::CompositeInsert | Op::VectorShuffle => 2,
            Op::CompositeConstruct => self.args().len(),
            _ => return None,
        };
        let (sources, indices) = self.args().split_at_checked(sources)?;
        Some(LaneMove { sources, indices })
    }

    /// Whether the result is a pair: the value, and its carry, borrow or upper half.
    pub fn is_extended_arithmetic(self) -> bool {
        matches!(self.op(), Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended)
    }

    pub fn as_assumption(self) -> Option<Id> {
        (self.op() == Op::AssumeTrueKHR).then(|| self.id(0))
    }
}

impl Module {
    /// Whether a conversion between integers clamps its result.
    pub fn is_saturated(&self, inst: Inst<'_>) -> bool {
        matches!(inst.op(), Op::SConvert | Op::UConvert)
            && inst.result().is_some_and(|result| self.has_decoration(result, Decoration::SaturatedConversion))
    }

    /// Integer arithmetic that can wrap. `0 - x` is a negation.
    pub fn as_arithmetic(&self, inst: Inst<'_>) -> Option<Arithmetic> {
        let left = inst.id(0);
        let right = inst.id(1);
        match inst.op() {
            Op::IAdd => Some(Arithmetic::Add(left, right)),
            Op::ISub if self.is_constant_where(left, |lane| lane == 0) => Some(Arithmetic::Negate(right)),
            Op::ISub => Some(Arithmetic::Sub(left, right)),
            Op::IMul => Some(Arithmetic::Mul(left, right)),
            Op::SNegate => Some(Arithmetic::Negate(left)),
            _ => None,
        }
    }
}
