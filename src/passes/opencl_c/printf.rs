//! `printf`. Drivers want its format, and the strings behind `%s`, as literals.

use spirv::{Op, StorageClass};

use super::printer::Printer;
use super::refusal::{Outcome, refuse};
use super::spelling::string_literal;
use super::types::Space;
use crate::ir::{ChainStep, Id, RawInst, Scalar};

/// How many casts and chains may stand between a string and its use.
const LONGEST_DERIVATION: usize = 8;

/// The letter that ends each conversion of a format.
fn conversions(format: &[u8]) -> Vec<u8> {
    let mut letters = Vec::new();
    let mut bytes = format.iter();
    while bytes.any(|&byte| byte == b'%') {
        let letter = bytes.find(|byte| b"%diouxXfFeEgGaAcsp".contains(byte));
        letters.extend(letter.filter(|&&letter| letter != b'%'));
    }
    letters
}

impl Printer<'_> {
    pub fn printf(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let format = self.string_at(inst.id(0));
        let mut args = vec![match &format {
            Some(format) => string_literal(format),
            None if self.space_of(inst.id(0))? == Space::Constant => self.typed_pointer(inst.id(0), "char")?,
            None => return refuse("the format of `printf` is not in constant memory"),
        }];
        let letters = conversions(&format.unwrap_or_default());
        for (index, id) in inst.ids_from(1).enumerate() {
            args.push(match self.string_at(id) {
                Some(text) if letters.get(index) != Some(&b'p') => string_literal(&text),
                _ if self.module.is_pointer(id) => self.typed_pointer(id, "char")?,
                _ => self.value(id)?,
            });
        }
        Ok(format!("printf({})", args.join(", ")))
    }

    /// The constant string that a pointer is known to point to, without its terminator.
    pub fn string_at(&self, mut pointer: Id) -> Option<Vec<u8>> {
        let mut start = 0u64;
        for _ in 0..LONGEST_DERIVATION {
            if self.contents(pointer).is_some() {
                let bytes = self.constant_bytes(pointer)?;
                let rest = bytes.get(usize::try_from(start).ok()?..)?;
                return Some(rest[..rest.iter().position(|&byte| byte == 0)?].to_vec());
            }
            if let Some(source) = self.before_cast(pointer) {
                pointer = source;
                continue;
            }
            let chain = self.chain_defining(pointer)?;
            for step in chain.steps? {
                start = start.checked_add(match step {
                    ChainStep::Member { offset, .. } => offset,
                    ChainStep::Across { index, stride } | ChainStep::Element { index, stride } => {
                        self.module.constant(index)?.checked_mul(stride)?
                    }
                })?;
            }
            pointer = chain.base;
        }
        None
    }

    fn constant_bytes(&self, variable: Id) -> Option<Vec<u8>> {
        let module = self.module;
        if module.storage_class(variable) != Some(StorageClass::UniformConstant) {
            return None;
        }
        let contents = module.raw_def(module.initializer(module.def(variable)?)?)?;
        let byte = |id| module.constant(id).filter(|_| module.shape_of(id) == Some(Scalar::Int(8).into()));
        match contents.op {
            Op::ConstantNull => Some(vec![0]),
            Op::ConstantComposite => contents.ids_from(0).map(|id| Some(byte(id)? as u8)).collect(),
            _ => None,
        }
    }
}
