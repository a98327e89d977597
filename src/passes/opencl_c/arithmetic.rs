//! Arithmetic on integers and floats.

use spirv::{Decoration, Op};

use super::numeric::{Class, Numeric};
use super::printer::Printer;
use super::refusal::Outcome;
use crate::ir::RawInst;

/// C would promote a narrow scalar to `int`, whose overflow is undefined.
pub fn unpromoted(ty: Numeric, value: &str) -> String {
    if ty.bits < 32 && !ty.is_vector() { format!("(uint){value}") } else { value.into() }
}

/// An operation on unsigned integers that wraps, with exactly their type.
fn wrapping(ty: Numeric, left: &str, operator: &str, right: &str) -> String {
    format!("({ty})({} {operator} {right})", unpromoted(ty, left))
}

impl Printer<'_> {
    pub fn arithmetic(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        Ok(Some(match inst.op {
            Op::IAdd => self.integer_operation(inst, "+")?,
            Op::ISub => self.integer_operation(inst, "-")?,
            Op::IMul => self.integer_operation(inst, "*")?,
            Op::SNegate => {
                let (value, ty) = self.number(inst.id(0))?;
                format!("-{}", unpromoted(ty, &value))
            }
            Op::FNegate => format!("-{}", self.value(inst.id(0))?),
            Op::FAdd => self.infix(inst, "+")?,
            Op::FSub => self.infix(inst, "-")?,
            Op::FMul | Op::VectorTimesScalar => self.infix(inst, "*")?,
            Op::FDiv | Op::UDiv => self.infix(inst, "/")?,
            Op::UMod => self.infix(inst, "%")?,
            Op::SDiv => self.signed_operation(inst, "/")?,
            Op::SRem => self.signed_operation(inst, "%")?,
            Op::FRem => self.call_with_operands("fmod", inst)?,
            Op::FmaKHR => self.call_with_operands("fma", inst)?,
            Op::SMod | Op::FMod => self.modulo(inst)?,
            Op::Dot => self.float_dot(inst)?,
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => self.with_upper_half(inst)?,
            Op::SDot | Op::SDotAccSat => self.integer_dot(inst, [true, true])?,
            Op::UDot | Op::UDotAccSat => self.integer_dot(inst, [false, false])?,
            Op::SUDot | Op::SUDotAccSat => self.integer_dot(inst, [true, false])?,
            _ => return Ok(None),
        }))
    }

    pub fn infix(&mut self, inst: RawInst<'_>, operator: &str) -> Outcome<String> {
        Ok(format!("{} {operator} {}", self.value(inst.id(0))?, self.value(inst.id(1))?))
    }

    pub fn call_with_operands(&mut self, function: &str, inst: RawInst<'_>) -> Outcome<String> {
        Ok(format!("{function}({})", self.values(inst.ids_from(0))?.join(", ")))
    }

    fn integer_operation(&mut self, inst: RawInst<'_>, operator: &str) -> Outcome<String> {
        let (left, ty) = self.number(inst.id(0))?;
        // A signed operation passes the module's promise on, and the compiler needs that to widen indices.
        if ty.bits >= 32 && !ty.is_vector() && self.module.has_decoration(inst.result, Decoration::NoSignedWrap) {
            return self.signed_operation(inst, operator);
        }
        Ok(format!("{} {operator} {}", unpromoted(ty, &left), self.value(inst.id(1))?))
    }

    fn signed_operation(&mut self, inst: RawInst<'_>, operator: &str) -> Outcome<String> {
        let result = format!("{} {operator} {}", self.signed(inst.id(0))?, self.signed(inst.id(1))?);
        Ok(self.numeric(inst.ty)?.reinterpret(&result))
    }

    /// A remainder with the sign of the divisor.
    fn modulo(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let (dividend, ty) = self.number(inst.id(0))?;
        let divisor = self.value(inst.id(1))?;
        Ok(ty.build(|lane| {
            let dividend = ty.scalar().signed().read(&ty.lane(&dividend, lane));
            let divisor = ty.scalar().signed().read(&ty.lane(&divisor, lane));
            let rest = match ty.class {
                Class::Float => format!("fmod({dividend}, {divisor})"),
                _ => format!("({dividend} % {divisor})"),
            };
            format!("{rest} != 0 && ({rest} < 0) != ({divisor} < 0) ? {rest} + {divisor} : {rest}")
        }))
    }

    fn float_dot(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let (left, ty) = self.number(inst.id(0))?;
        let right = self.value(inst.id(1))?;
        if ty.lanes <= 4 {
            return Ok(format!("dot({left}, {right})"));
        }
        let products = (0..ty.lanes).map(|lane| format!("{} * {}", ty.lane(&left, lane), ty.lane(&right, lane)));
        Ok(products.collect::<Vec<_>>().join(" + "))
    }

    /// `are_signed` is about the two factors.
    fn integer_dot(&mut self, inst: RawInst<'_>, are_signed: [bool; 2]) -> Outcome<String> {
        let result = self.numeric(inst.ty)?;
        let mut factors = [Vec::new(), Vec::new()];
        for (index, lanes) in factors.iter_mut().enumerate() {
            let (mut value, mut ty) = self.number(inst.id(index))?;
            if !ty.is_vector() {
                ty = Numeric { lanes: 4, ..Numeric::unsigned(8) };
                value = format!("as_{ty}({value})");
            }
            for lane in 0..ty.lanes {
                lanes.push(format!("(ulong){}", ty.scalar().signed_if(are_signed[index]).read(&ty.lane(&value, lane))));
            }
        }
        let [left, right] = factors;
        let products: Vec<_> = left.iter().zip(right).map(|(left, right)| format!("{left} * {right}")).collect();
        let sum = products.join(" + ");
        if matches!(inst.op, Op::SDot | Op::UDot | Op::SUDot) {
            return Ok(sum);
        }
        let ty = result.signed_if(are_signed[0]);
        Ok(format!("add_sat({}, {})", ty.convert(&sum), ty.read(&self.value(inst.id(2))?)))
    }

    /// An operation whose result is a struct of a lower and an upper half.
    fn with_upper_half(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let (left, ty) = self.number(inst.id(0))?;
        let right = self.value(inst.id(1))?;
        let as_bit = |test: String| format!("({ty})({} & {})", ty.reinterpret(&test), ty.splat(1));
        let sum = wrapping(ty, &left, "+", &right);
        let product = wrapping(ty, &left, "*", &right);
        let signed = ty.signed();
        let (lower, upper) = match inst.op {
            Op::IAddCarry => (sum.clone(), as_bit(format!("{sum} < {left}"))),
            Op::ISubBorrow => (wrapping(ty, &left, "-", &right), as_bit(format!("{left} < {right}"))),
            Op::UMulExtended => (product, format!("mul_hi({left}, {right})")),
            _ => (product, ty.reinterpret(&format!("mul_hi({}, {})", signed.read(&left), signed.read(&right)))),
        };
        Ok(format!("({}){{{lower}, {upper}}}", self.type_name(inst.ty)?))
    }
}
