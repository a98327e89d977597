//! Calls of the functions that llvm-spirv writes in place of LLVM's intrinsics.
//!
//! Drivers know those by their names and ignore their bodies, some of which are wrong: the one for a product's overflow
//! compares with the wrong factor, and those for funnel shifts shift by the whole width.

use super::arithmetic::unpromoted;
use super::printer::Printer;
use super::refusal::Outcome;
use crate::abi::names::before_renaming;
use crate::ir::RawInst;

impl Printer<'_> {
    /// What the intrinsic computes. `None` for a call of any other function, or of a helper whose body is right.
    pub fn helper_call(&mut self, call: RawInst<'_>) -> Outcome<Option<String>> {
        let name = self.module.name(call.id(0)).unwrap_or_default();
        let Some(helper) = before_renaming(&name).strip_prefix("spirv.llvm_") else { return Ok(None) };
        let args = call.skip(1);
        match helper.rsplit_once('_').map_or(helper, |(intrinsic, _)| intrinsic) {
            "umul_with_overflow" => self.product_with_overflow(args).map(Some),
            "fshl" => self.funnel_shift(args, true).map(Some),
            "fshr" => self.funnel_shift(args, false).map(Some),
            _ => Ok(None),
        }
    }

    fn product_with_overflow(&mut self, args: RawInst<'_>) -> Outcome<String> {
        let (left, ty) = self.number(args.id(0))?;
        let right = self.value(args.id(1))?;
        let mut overflows = format!("mul_hi({left}, {right}) != {}", ty.splat(0));
        if ty.is_vector() {
            overflows = format!("convert_char{}({overflows})", ty.lanes);
        }
        Ok(format!("({}){{({ty})({} * {right}), {overflows}}}", self.type_name(args.ty)?, unpromoted(ty, &left)))
    }

    fn funnel_shift(&mut self, args: RawInst<'_>, is_left: bool) -> Outcome<String> {
        let (upper, ty) = self.number(args.id(0))?;
        let lower = self.value(args.id(1))?;
        let count = self.value(args.id(2))?;
        let last = ty.bits - 1;
        Ok(ty.build(|lane| {
            let upper = unpromoted(ty.scalar(), &ty.lane(&upper, lane));
            let lower = ty.lane(&lower, lane);
            let count = format!("({} & {last})", ty.lane(&count, lane));
            // Two steps, so that a count of 0 shifts all of the other half out.
            if is_left {
                format!("{upper} << {count} | {lower} >> 1 >> ({last} - {count})")
            } else {
                format!("{upper} << 1 << ({last} - {count}) | {lower} >> {count}")
            }
        }))
    }
}
