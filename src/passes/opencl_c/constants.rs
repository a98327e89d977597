//! Constants, as expressions and as the initial values of variables.

use spirv::Op;

use super::numeric::{Class, Numeric};
use super::printer::Printer;
use super::refusal::{Outcome, invalid, refuse};
use crate::ir::{Id, RawInst, Type};

/// Where a constant stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Code,
    /// Only what C calls a constant expression will do, and an aggregate is a list in braces.
    Initializer,
}

impl Printer<'_> {
    pub fn constant(&mut self, id: Id) -> Outcome<String> {
        let ty = self.type_of(id)?;
        if self.is_aggregate(ty) {
            return Ok(format!("(({}){})", self.type_name(ty)?, self.initializer(id)?));
        }
        self.nested(|printer| printer.constant_in(Place::Code, id))
    }

    pub fn initializer(&mut self, id: Id) -> Outcome<String> {
        self.nested(|printer| printer.constant_in(Place::Initializer, id))
    }

    /// The initializer that makes all of a variable zero.
    pub fn zero_initializer(&mut self, ty: Id) -> Outcome<String> {
        if self.is_aggregate(ty) {
            return Ok("{}".into());
        }
        Ok(format!("(({})(0))", self.type_name(ty)?))
    }

    fn constant_in(&mut self, place: Place, id: Id) -> Outcome<String> {
        let def = self.module.def(id).ok_or_else(invalid)?;
        let inst = def.raw();
        match def.op() {
            Op::ConstantTrue => Ok("true".into()),
            Op::ConstantFalse => Ok("false".into()),
            // C has no value that is undefined and yet harmless to pass on.
            Op::ConstantNull | Op::Undef => self.zero_initializer(inst.ty),
            Op::Constant => {
                let ty = self.numeric(inst.ty)?;
                let bits = self.module.constant(id).ok_or_else(invalid)?;
                Ok(match place {
                    _ if ty.class == Class::Float => float(place, ty, bits),
                    Place::Initializer if ty.bits < 32 => bits.to_string(),
                    _ => integer(ty, bits),
                })
            }
            Op::ConstantComposite => self.composite_constant(place, inst),
            Op::SpecConstantOp if !self.is_aggregate(inst.ty) => match self.expression(inst)? {
                Some(expression) => Ok(format!("(({})({expression}))", self.type_name(inst.ty)?)),
                None => refuse(format!("the printer has no constant expression for Op{:?}", inst.op)),
            },
            Op::Variable | Op::UntypedVariableKHR => self.value(id),
            Op::ConstantFunctionPointerINTEL => refuse("the language has no function pointers"),
            _ => refuse(format!("the printer has no constant for its operand, an {}", def.describe())),
        }
    }

    fn composite_constant(&mut self, place: Place, inst: RawInst<'_>) -> Outcome<String> {
        let mut parts = Vec::new();
        for id in inst.ids_from(0) {
            let part = self.nested(|printer| printer.constant_in(place, id))?;
            parts.push(if self.is_padded_member(self.type_of(id)?) { format!("{{{part}}}") } else { part });
        }
        let expected = match self.module.ty(inst.ty) {
            &Type::Array { length, .. } => self.module.constant(length),
            Type::Struct { members, .. } => Some(members.len() as u64),
            &Type::Vector { lanes, .. } => Some(lanes.into()),
            _ => None,
        };
        // C would fill in zeros for the parts that a continued instruction holds.
        if expected != Some(parts.len() as u64) {
            return refuse("a constant does not list all its parts");
        }
        if self.is_aggregate(inst.ty) {
            return Ok(self.braces(inst.ty, &parts));
        }
        let ty = self.numeric(inst.ty)?;
        let lanes: Vec<_> = parts.iter().map(|part| ty.to_lane(part)).collect();
        Ok(format!("(({ty})({}))", lanes.join(", ")))
    }

    /// The list that initialises an aggregate.
    pub fn braces(&self, ty: Id, parts: &[String]) -> String {
        const PARTS_IN_A_LINE: usize = 16;
        let lines: Vec<_> = parts.chunks(PARTS_IN_A_LINE).map(|line| line.join(", ")).collect();
        let list = lines.join(",\n    ");
        if self.is_array(ty) { format!("{{{{{list}}}}}") } else { format!("{{{list}}}") }
    }
}

pub fn integer(ty: Numeric, bits: u64) -> String {
    let digits = if bits <= u16::MAX.into() { bits.to_string() } else { format!("{bits:#x}") };
    match ty.bits {
        64 => format!("{digits}ul"),
        32 => format!("{digits}u"),
        _ => format!("(({ty}){digits})"),
    }
}

fn float(place: Place, ty: Numeric, bits: u64) -> String {
    let number = match ty.bits {
        16 => half::f16::from_bits(bits as u16).to_f64(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    };
    // Rust prints the shortest digits that read back as the same number.
    let single = number as f32;
    let word = integer(Numeric::unsigned(ty.bits), bits);
    match place {
        _ if number.is_finite() && ty.bits == 32 && number.is_sign_positive() => format!("{single:?}f"),
        _ if number.is_finite() && f64::from(single) == number => format!("(({ty}){single:?}f)"),
        // The build option -cl-single-precision-constant would round the digits of a double.
        Place::Code if ty.is_half() => format!("__builtin_astype({word}, half)"),
        Place::Code => format!("as_{ty}({word} /* {number:?} */)"),
        Place::Initializer if number.is_finite() => format!("({number:?})"),
        Place::Initializer => non_finite_initializer(ty, bits),
    }
}

/// `as_float` is no constant expression.
fn non_finite_initializer(ty: Numeric, bits: u64) -> String {
    let (fraction_bits, widening, suffix) = match ty.bits {
        16 => (10, 13, "f"),
        32 => (23, 0, "f"),
        _ => (52, 0, ""),
    };
    let sign = if bits >> (ty.bits - 1) != 0 { "-" } else { "" };
    let quiet = 1u64 << (fraction_bits - 1);
    let payload = (bits & (quiet - 1)) << widening;
    let magnitude = match (bits & quiet != 0, payload) {
        (false, 0) => format!("__builtin_inf{suffix}()"),
        (false, _) => format!("__builtin_nans{suffix}(\"{payload:#x}\")"),
        (true, _) => format!("__builtin_nan{suffix}(\"{payload:#x}\")"),
    };
    format!("(({ty}){sign}{magnitude})")
}
