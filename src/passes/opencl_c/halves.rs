//! Built-in functions of halves, for a compiler that has the type and its operators but none of its functions.

use spirv::{Decoration, Op, OpenclStd100Op as Cl};

use super::numeric::{Class, Numeric};
use super::printer::Printer;
use super::refusal::{Outcome, refuse};
use crate::ir::{Id, RawInst, Scalar};
use crate::target::Quirk;

/// Those that do not work lane by lane, or whose result depends on the format itself.
const NOT_BY_FLOATS: [Cl; 13] = [
    Cl::cross,
    Cl::distance,
    Cl::length,
    Cl::normalize,
    Cl::fast_distance,
    Cl::fast_length,
    Cl::fast_normalize,
    Cl::nan,
    Cl::nextafter,
    Cl::select,
    Cl::bitselect,
    Cl::shuffle,
    Cl::shuffle2,
];

pub const LACKING: &str = "this driver has no such function for halves";

impl Printer<'_> {
    /// Whether the result or the first operand is a half, and the compiler has no functions for those.
    pub fn lacks_functions(&self, inst: RawInst<'_>) -> bool {
        let is_half = |ty: Id| self.module.shape(ty).is_some_and(|shape| shape.scalar == Scalar::Float(16));
        self.quirks.has(Quirk::NoHalfFunctions)
            && (is_half(inst.ty) || self.module.type_of(inst.id(0)).is_some_and(is_half))
    }

    /// `None` if the usual form will do. `name` is the function's in OpenCL C.
    pub fn library_call_on_halves(&mut self, function: Cl, name: &str, inst: RawInst<'_>) -> Outcome<Option<String>> {
        if !self.lacks_functions(inst) {
            return Ok(None);
        }
        if NOT_BY_FLOATS.contains(&function) || inst.ids_from(0).any(|id| self.module.is_pointer(id)) {
            return refuse(LACKING);
        }
        // A float would round the sum once before the half does.
        self.by_floats(name, inst, if function == Cl::fma { 64 } else { 32 }).map(Some)
    }

    /// `None` if the usual form will do.
    pub fn operation_on_halves(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        if !self.lacks_functions(inst) {
            return Ok(None);
        }
        let name = match inst.op {
            Op::IsNan => "isnan",
            Op::IsInf => "isinf",
            Op::IsFinite => "isfinite",
            Op::SignBitSet => "signbit",
            Op::Ordered => "isordered",
            Op::Unordered => "isunordered",
            Op::FRem => "fmod",
            Op::FmaKHR => return self.by_floats("fma", inst, 64).map(Some),
            Op::IsNormal | Op::FMod | Op::Dot => return refuse(LACKING),
            Op::Select => {
                let (condition, condition_type) = self.number(inst.id(0))?;
                let (chosen, ty) = self.number(inst.id(1))?;
                let other = self.value(inst.id(2))?;
                return Ok(Some(ty.build(|lane| {
                    let condition = condition_type.lane(&condition, lane);
                    format!("{condition} ? {} : {}", ty.lane(&chosen, lane), ty.lane(&other, lane))
                })));
            }
            _ if self.module.has_decoration(inst.result, Decoration::FPRoundingMode) => return refuse(LACKING),
            _ if self.module.has_decoration(inst.result, Decoration::SaturatedConversion) => return refuse(LACKING),
            _ => return Ok(None),
        };
        self.by_floats(name, inst, 32).map(Some)
    }

    /// Calls a function for each lane, with floats of `bits` bits in place of halves.
    fn by_floats(&mut self, name: &str, inst: RawInst<'_>, bits: u32) -> Outcome<String> {
        let wide = Numeric { class: Class::Float, bits, lanes: 1 };
        self.enable_type(wide);
        let operands = inst.ids_from(0).map(|id| self.number(id)).collect::<Outcome<Vec<_>>>()?;
        Ok(self.numeric(inst.ty)?.build(|lane| {
            let mut args = Vec::new();
            for (value, ty) in &operands {
                let passed = if ty.is_half() { wide } else { ty.scalar().signed() };
                args.push(passed.convert(&ty.lane(value, lane)));
            }
            format!("{name}({})", args.join(", "))
        }))
    }
}
