//! Conversions between numbers, and casts of their bits.

use spirv::{Decoration, Op};

use super::numeric::Class;
use super::printer::Printer;
use super::refusal::{Outcome, invalid};
use crate::ir::RawInst;

/// The ending of a function's name for one of SPIR-V's rounding modes.
pub fn rounding_suffix(mode: u32) -> Outcome<&'static str> {
    ["_rte", "_rtz", "_rtp", "_rtn"].get(mode as usize).copied().ok_or_else(invalid)
}

impl Printer<'_> {
    pub fn conversion(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        let (from_signed, to_signed) = match inst.op {
            Op::UConvert | Op::FConvert | Op::ConvertUToF | Op::ConvertFToU => (false, false),
            Op::ConvertSToF | Op::SatConvertSToU => (true, false),
            Op::ConvertFToS | Op::SatConvertUToS => (false, true),
            Op::SConvert => (true, true),
            Op::Bitcast => return self.bitcast(inst).map(Some),
            _ => return Ok(None),
        };
        let (value, from) = self.number(inst.id(0))?;
        let from = from.signed_if(from_signed);
        let value = from.read(&value);
        let result = self.numeric(inst.ty)?;
        let to = result.signed_if(to_signed);

        let mut modifiers = String::new();
        let saturates = matches!(inst.op, Op::SatConvertSToU | Op::SatConvertUToS)
            || self.module.has_decoration(inst.result, Decoration::SaturatedConversion);
        if saturates && to.class != Class::Float {
            modifiers += "_sat";
        }
        if let Some(mode) = self.module.decoration_value(inst.result, Decoration::FPRoundingMode) {
            modifiers += rounding_suffix(mode)?;
        }
        let converted = if !modifiers.is_empty() {
            format!("convert_{to}{modifiers}({value})")
        } else if to.is_vector() && (from.is_half() || to.is_half()) {
            // Some compilers have `half` but none of its functions.
            to.build(|lane| from.lane(&value, lane))
        } else {
            to.convert(&value)
        };
        Ok(Some(if to == result { converted } else { result.reinterpret(&converted) }))
    }

    fn bitcast(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let operand = inst.id(0);
        let size = self.size_type();
        match (self.module.is_pointer(operand), self.module.is_pointer_type(inst.ty)) {
            (true, true) => self.pointer_cast(operand, inst.ty),
            (true, false) => Ok(format!("as_{}({})", self.numeric(inst.ty)?, self.address(operand)?)),
            (false, true) => Ok(format!("({})as_{size}({})", self.type_name(inst.ty)?, self.value(operand)?)),
            // An event is an integer here.
            (false, false) if self.module.shape(inst.ty).is_none() => self.value(operand),
            (false, false) => {
                let (value, from) = self.number(operand)?;
                let to = self.numeric(inst.ty)?;
                // Some compilers have `as_` only as functions, and none for halves.
                let has_halves = from.is_half() || to.is_half();
                Ok(if has_halves { format!("__builtin_astype({value}, {to})") } else { format!("as_{to}({value})") })
            }
        }
    }
}
