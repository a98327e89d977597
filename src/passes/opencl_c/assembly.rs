//! Inline assembly, which SPV_INTEL_inline_assembly carries in LLVM's notation.

use spirv::Op;

use super::printer::Printer;
use super::refusal::{Outcome, invalid, refuse};
use super::spelling::string_literal;
use crate::ir::{RawInst, Type};

impl Printer<'_> {
    pub fn inline_assembly(&mut self, call: RawInst<'_>) -> Outcome<String> {
        let assembly = self.module.raw_def(call.id(0)).filter(|def| def.op == Op::AsmINTEL).ok_or_else(invalid)?;
        let (text, next) = assembly.string(2);
        let constraints = String::from_utf8(assembly.string(next).0).map_err(|_| invalid())?;

        let result = self.name(call.result);
        let mut results = match self.module.ty(call.ty) {
            Type::Void => Vec::new(),
            Type::Struct { members, .. } => (0..members.len()).map(|index| format!("{result}.m{index}")).collect(),
            _ => vec![result],
        }
        .into_iter();
        let mut args = self.values(call.ids_from(1))?.into_iter();
        let mut outputs = Vec::new();
        let mut inputs = Vec::new();
        let mut clobbers = Vec::new();
        for constraint in constraints.split(',').filter(|constraint| !constraint.is_empty()) {
            if let Some(clobbered) = constraint.strip_prefix("~{").and_then(|rest| rest.strip_suffix('}')) {
                clobbers.push(string_literal(clobbered.as_bytes()));
            } else if !constraint.trim_start_matches(['=', '&']).bytes().all(|byte| byte.is_ascii_alphanumeric()) {
                return refuse(format!("the printer has no form for the constraint `{constraint}`"));
            } else if constraint.starts_with('=') {
                outputs.push(format!("\"{constraint}\"({})", results.next().ok_or_else(invalid)?));
            } else {
                inputs.push(format!("\"{constraint}\"({})", args.next().ok_or_else(invalid)?));
            }
        }
        if results.next().is_some() || args.next().is_some() {
            return Err(invalid());
        }
        let text = string_literal(&in_c_notation(&text).ok_or_else(invalid)?);
        Ok(format!(
            "__asm__ volatile({text} : {} : {} : {});",
            outputs.join(", "),
            inputs.join(", "),
            clobbers.join(", ")
        ))
    }
}

/// LLVM writes `$0` and `${0:x}` where C has `%0` and `%x0`.
fn in_c_notation(mut text: &[u8]) -> Option<Vec<u8>> {
    let mut c = Vec::new();
    loop {
        let (translated, rest): (&[u8], _) = match text {
            [] => return Some(c),
            [b'%', rest @ ..] => (b"%%", rest),
            [b'$', b'$', rest @ ..] => (b"$", rest),
            [b'$', b'(', rest @ ..] => (b"{", rest),
            [b'$', b'|', rest @ ..] => (b"|", rest),
            [b'$', b')', rest @ ..] => (b"}", rest),
            [b'$', b'{', rest @ ..] => {
                let end = rest.iter().position(|&byte| byte == b'}')?;
                let inner = str::from_utf8(&rest[..end]).ok()?;
                let (operand, modifier) = inner.split_once(':').unwrap_or((inner, ""));
                c.extend(if modifier == "uid" { "%=".into() } else { format!("%{modifier}{operand}") }.bytes());
                (b"", &rest[end + 1..])
            }
            [b'$', rest @ ..] => (b"%", rest),
            [_, rest @ ..] => (&text[..1], rest),
        };
        c.extend(translated);
        text = rest;
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn operands_and_escapes_get_the_notation_of_c() {
        let c = in_c_notation(b"$( mov.u32 $0, %laneid; bra $$L${:uid}; ${1:x} $)").unwrap();
        assert_eq!(String::from_utf8(c).unwrap(), "{ mov.u32 %0, %%laneid; bra $L%=; %x1 }");
    }
}
