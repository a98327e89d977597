//! Gives the specialisation constants their values, since source has none.

use std::collections::BTreeMap;

use spirv::{Decoration, Op};

use crate::error::{Error, Result};
use crate::ir::{Inst, Module};

/// The module with plain constants, and with every instruction where it was. `None` if it has no others.
pub fn specialised(module: &Module, values: &BTreeMap<u32, Vec<u8>>) -> Result<Option<Module>> {
    let mut words = Vec::new();
    for inst in module.preamble() {
        let (op, value) = match inst.op() {
            Op::SpecConstantComposite => (Op::ConstantComposite, None),
            Op::SpecConstant => (Op::Constant, given_value(module, inst, values)?),
            Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let given = given_value(module, inst, values)?;
                let is_true = given.map_or(inst.op() == Op::SpecConstantTrue, |value| value != 0);
                (if is_true { Op::ConstantTrue } else { Op::ConstantFalse }, None)
            }
            _ => continue,
        };
        if words.is_empty() {
            words = module.words().to_vec();
        }
        let new = &mut words[inst.at()..inst.end()];
        new[0] = new[0] & 0xffff_0000 | op as u32;
        if let Some(value) = value {
            let literal = new.len() - inst.raw().count();
            for (word, half) in new[literal..].iter_mut().zip([value as u32, (value >> 32) as u32]) {
                *word = half;
            }
        }
    }
    if words.is_empty() { Ok(None) } else { Module::parse(&module.bytes_of(&words)).map(Some) }
}

fn given_value(module: &Module, constant: Inst<'_>, values: &BTreeMap<u32, Vec<u8>>) -> Result<Option<u64>> {
    let constant = constant.raw();
    let Some(number) = module.decoration_value(constant.result, Decoration::SpecId) else { return Ok(None) };
    let Some(bytes) = values.get(&number) else { return Ok(None) };
    let size = module.layout(constant.ty).map_or(0, |layout| layout.size);
    if bytes.len() as u64 != size {
        let found = bytes.len();
        return Err(Error::Options(format!(
            "specialisation constant {number} has {size} bytes, but its value {found}"
        )));
    }
    Ok(Some(bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte))))
}
