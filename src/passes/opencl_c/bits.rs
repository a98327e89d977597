//! Shifts, and other operations on the bits of integers.

use spirv::Op;

use super::arithmetic::unpromoted;
use super::printer::Printer;
use super::refusal::Outcome;
use crate::ir::RawInst;

impl Printer<'_> {
    pub fn bits(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        Ok(Some(match inst.op {
            Op::BitwiseAnd => self.infix(inst, "&")?,
            Op::BitwiseOr => self.infix(inst, "|")?,
            Op::BitwiseXor => self.infix(inst, "^")?,
            Op::Not => format!("~{}", self.value(inst.id(0))?),
            Op::ShiftLeftLogical | Op::ShiftRightLogical | Op::ShiftRightArithmetic => self.shift(inst)?,
            Op::BitCount => self.numeric(inst.ty)?.convert(&self.call_with_operands("popcount", inst)?),
            Op::BitReverse => {
                let (value, ty) = self.number(inst.id(0))?;
                ty.build(|lane| format!("__builtin_bitreverse{}({})", ty.bits, ty.lane(&value, lane)))
            }
            Op::BitFieldInsert | Op::BitFieldUExtract | Op::BitFieldSExtract => self.bit_field(inst)?,
            _ => return Ok(None),
        }))
    }

    /// OpenCL C takes each count modulo the width, so no shift is undefined.
    fn shift(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let (value, ty) = self.number(inst.id(0))?;
        let (mut count, count_type) = self.number(inst.id(1))?;
        if count_type != ty {
            count = ty.convert(&count);
        }
        // A narrow scalar is promoted first, and would go by the width of an `int`.
        if ty.bits < 32 && !ty.is_vector() {
            count = format!("({count} & {})", ty.bits - 1);
        }
        Ok(match inst.op {
            Op::ShiftLeftLogical => format!("{} << {count}", unpromoted(ty, &value)),
            Op::ShiftRightLogical => format!("{value} >> {count}"),
            _ => ty.reinterpret(&format!("{} >> {}", ty.signed().read(&value), ty.signed().read(&count))),
        })
    }

    /// Each lane is worked out in 64 bits.
    fn bit_field(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let (base, ty) = self.number(inst.id(0))?;
        let inserted = self.value(inst.id(1))?;
        let field = inst.skip(if inst.op == Op::BitFieldInsert { 2 } else { 1 });
        let offset = self.value(field.id(0))?;
        let count = self.value(field.id(1))?;
        let mask = format!("({count} == 0 ? 0ul : ~0ul >> (64 - {count}))");
        Ok(ty.build(|lane| {
            let base = format!("(ulong){}", ty.lane(&base, lane));
            match inst.op {
                Op::BitFieldInsert => {
                    format!("({base} & ~({mask} << {offset})) | ({} & {mask}) << {offset}", ty.lane(&inserted, lane))
                }
                Op::BitFieldUExtract => format!("{base} >> {offset} & {mask}"),
                _ => format!("{count} == 0 ? 0 : (long)({base} << (64 - {offset} - {count})) >> (64 - {count})"),
            }
        }))
    }
}
