//! Comparisons, the logic of their results, and the choice between two values.

use spirv::Op;

use super::numeric::{Class, Numeric};
use super::printer::Printer;
use super::refusal::Outcome;
use crate::ir::RawInst;

impl Printer<'_> {
    pub fn comparison(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        let logic = match inst.op {
            Op::LogicalAnd => self.infix(inst, "&")?,
            Op::LogicalOr => self.infix(inst, "|")?,
            Op::LogicalEqual => self.infix(inst, "==")?,
            Op::LogicalNotEqual => self.infix(inst, "!=")?,
            Op::LogicalNot => format!("!{}", self.value(inst.id(0))?),
            Op::Any | Op::All if !self.number(inst.id(0))?.1.is_vector() => self.value(inst.id(0))?,
            Op::Any => self.call_with_operands("any", inst)?,
            Op::All => self.call_with_operands("all", inst)?,
            Op::Select => self.select(inst)?,
            _ => {
                let Some(test) = self.test(inst)? else { return Ok(None) };
                // The lanes of a test are as wide as those of its operands.
                let ty = self.numeric(inst.ty)?;
                if ty.is_vector() { ty.convert(&test) } else { test }
            }
        };
        Ok(Some(logic))
    }

    /// Only `!=` is true of a NaN in C, so each other unordered test is the opposite of an ordered one.
    fn test(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        Ok(Some(match inst.op {
            Op::IEqual | Op::FOrdEqual | Op::PtrEqual => self.unsigned_test(inst, "==")?,
            Op::INotEqual | Op::FUnordNotEqual | Op::PtrNotEqual => self.unsigned_test(inst, "!=")?,
            Op::ULessThan | Op::FOrdLessThan => self.unsigned_test(inst, "<")?,
            Op::ULessThanEqual | Op::FOrdLessThanEqual => self.unsigned_test(inst, "<=")?,
            Op::UGreaterThan | Op::FOrdGreaterThan => self.unsigned_test(inst, ">")?,
            Op::UGreaterThanEqual | Op::FOrdGreaterThanEqual => self.unsigned_test(inst, ">=")?,
            Op::SLessThan => self.signed_test(inst, "<")?,
            Op::SLessThanEqual => self.signed_test(inst, "<=")?,
            Op::SGreaterThan => self.signed_test(inst, ">")?,
            Op::SGreaterThanEqual => self.signed_test(inst, ">=")?,
            Op::FUnordLessThan => format!("!({})", self.infix(inst, ">=")?),
            Op::FUnordLessThanEqual => format!("!({})", self.infix(inst, ">")?),
            Op::FUnordGreaterThan => format!("!({})", self.infix(inst, "<=")?),
            Op::FUnordGreaterThanEqual => format!("!({})", self.infix(inst, "<")?),
            Op::FOrdNotEqual | Op::LessOrGreater => {
                format!("({}) | ({})", self.infix(inst, "<")?, self.infix(inst, ">")?)
            }
            Op::FUnordEqual => format!("!(({}) | ({}))", self.infix(inst, "<")?, self.infix(inst, ">")?),
            Op::Ordered => self.call_with_operands("isordered", inst)?,
            Op::Unordered => self.call_with_operands("isunordered", inst)?,
            Op::IsNan => self.call_with_operands("isnan", inst)?,
            Op::IsInf => self.call_with_operands("isinf", inst)?,
            Op::IsFinite => self.call_with_operands("isfinite", inst)?,
            Op::IsNormal => self.call_with_operands("isnormal", inst)?,
            Op::SignBitSet => self.call_with_operands("signbit", inst)?,
            _ => return Ok(None),
        }))
    }

    fn unsigned_test(&mut self, inst: RawInst<'_>, operator: &str) -> Outcome<String> {
        if self.module.is_pointer(inst.id(0)) {
            return Ok(format!("{} {operator} {}", self.address(inst.id(0))?, self.address(inst.id(1))?));
        }
        self.infix(inst, operator)
    }

    fn signed_test(&mut self, inst: RawInst<'_>, operator: &str) -> Outcome<String> {
        Ok(format!("{} {operator} {}", self.signed(inst.id(0))?, self.signed(inst.id(1))?))
    }

    fn select(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let (condition, condition_type) = self.number(inst.id(0))?;
        let chosen = self.value(inst.id(1))?;
        let other = self.value(inst.id(2))?;
        if !condition_type.is_vector() {
            return Ok(format!("{condition} ? {chosen} : {other}"));
        }
        let mask = Numeric { class: Class::Signed, ..self.numeric(inst.ty)? };
        Ok(format!("select({other}, {chosen}, {})", mask.convert(&condition)))
    }
}
