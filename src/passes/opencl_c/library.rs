//! The functions of `OpenCL.std`. Most have their name in OpenCL C, behind a prefix for the sign.

use spirv::OpenclStd100Op as Cl;

use super::arithmetic::unpromoted;
use super::conversions::rounding_suffix;
use super::halves::LACKING;
use super::numeric::{Class, Numeric};
use super::printer::Printer;
use super::refusal::{Outcome, refuse};
use crate::ir::RawInst;

impl Printer<'_> {
    pub fn library_call(&mut self, function: Cl, inst: RawInst<'_>) -> Outcome<String> {
        match function {
            Cl::printf => self.printf(inst),
            Cl::vloadn | Cl::vstoren if self.lacks_functions(inst) => refuse(LACKING),
            Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn => self.vector_load(function, inst),
            Cl::vstoren
            | Cl::vstore_half
            | Cl::vstore_half_r
            | Cl::vstore_halfn
            | Cl::vstore_halfn_r
            | Cl::vstorea_halfn
            | Cl::vstorea_halfn_r => self.vector_store(function, inst),
            Cl::prefetch => {
                let size = self.module.pointee(inst.id(0)).map_or(Ok(1), |element| self.size_of(element))?;
                let pointer = self.value(inst.id(0))?;
                Ok(format!("prefetch((const global uchar *){pointer}, (size_t){} * {size})", self.value(inst.id(1))?))
            }
            // OpenCL C 1.2 lacks it.
            Cl::ctz => {
                let (value, ty) = self.number(inst.id(0))?;
                Ok(format!("popcount(({ty})(~{value} & ({} - {})))", unpromoted(ty, &value), ty.splat(1)))
            }
            _ => self.computation(function, inst),
        }
    }

    fn computation(&mut self, function: Cl, inst: RawInst<'_>) -> Outcome<String> {
        let own_name = format!("{function:?}");
        let name = match function {
            Cl::fclamp => "clamp",
            Cl::fmax_common => "max",
            Cl::fmin_common => "min",
            _ => own_name.strip_prefix("s_").or(own_name.strip_prefix("u_")).unwrap_or(&own_name),
        };
        if let Some(call) = self.library_call_on_halves(function, name, inst)? {
            return Ok(call);
        }
        let is_signed = own_name.starts_with("s_") || matches!(function, Cl::ldexp | Cl::pown | Cl::rootn);
        let result = self.numeric(inst.ty)?;
        let mut args = Vec::new();
        for (index, id) in inst.ids_from(0).enumerate() {
            if self.module.is_pointer(id) {
                let gives_integer = matches!(function, Cl::frexp | Cl::lgamma_r | Cl::remquo);
                let pointee = if gives_integer { Numeric { class: Class::Signed, bits: 32, ..result } } else { result };
                args.push(self.typed_pointer(id, &pointee.to_string())?);
            } else if is_signed && !(function == Cl::s_upsample && index == 1) {
                args.push(self.signed(id)?);
            } else {
                args.push(self.value(id)?);
            }
        }
        let call = format!("{name}({})", args.join(", "));
        let may_be_signed = result.class == Class::Unsigned && (is_signed || function == Cl::ilogb);
        Ok(if may_be_signed { result.reinterpret(&call) } else { call })
    }

    fn vector_load(&mut self, function: Cl, inst: RawInst<'_>) -> Outcome<String> {
        let ty = self.numeric(inst.ty)?;
        let (name, element) = match function {
            Cl::vloadn => ("vload", ty.scalar().to_string()),
            Cl::vloada_halfn if ty.is_vector() => ("vloada_half", "half".into()),
            _ => ("vload_half", "half".into()),
        };
        let pointer = self.typed_pointer(inst.id(1), &format!("const {element}"))?;
        Ok(format!("{name}{}({}, {pointer})", ty.suffix(), self.value(inst.id(0))?))
    }

    fn vector_store(&mut self, function: Cl, inst: RawInst<'_>) -> Outcome<String> {
        let (value, ty) = self.number(inst.id(0))?;
        let (name, element) = match function {
            Cl::vstoren => ("vstore", ty.scalar().to_string()),
            Cl::vstorea_halfn | Cl::vstorea_halfn_r if ty.is_vector() => ("vstorea_half", "half".into()),
            _ => ("vstore_half", "half".into()),
        };
        let has_mode = matches!(function, Cl::vstore_half_r | Cl::vstore_halfn_r | Cl::vstorea_halfn_r);
        let rounding = if has_mode { rounding_suffix(inst.literal(3))? } else { "" };
        let pointer = self.typed_pointer(inst.id(2), &element)?;
        Ok(format!("{name}{}{rounding}({value}, {}, {pointer})", ty.suffix(), self.value(inst.id(1))?))
    }
}
