//! Pointer arithmetic, and casts of pointers.

use spirv::{Op, StorageClass};

use super::numeric::Numeric;
use super::printer::Printer;
use super::refusal::{Outcome, invalid, refuse};
use super::types::Space;
use crate::ir::{Chain, ChainStep, Id, RawInst};

/// How many casts and chains `address` looks through.
const LONGEST_DERIVATION: usize = 8;

impl Printer<'_> {
    pub fn pointer(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        if let Some(chain) = self.chain_defining(inst.result) {
            let pointer = self.access_chain(&chain)?;
            let space = self.space(inst.ty)?;
            // A pointer to an event is private, even where the object round it is generic.
            let is_alike = self.space_of(chain.base)? == space;
            return Ok(Some(if is_alike { pointer } else { format!("({space} uchar *){pointer}") }));
        }
        let operand = inst.id(0);
        Ok(Some(match inst.op {
            Op::PtrCastToGeneric
            | Op::GenericCastToPtr
            | Op::PtrCastToCrossWorkgroupALTERA
            | Op::CrossWorkgroupCastToPtrALTERA => self.pointer_cast(operand, inst.ty)?,
            Op::GenericCastToPtrExplicit => {
                let space = self.space(inst.ty)?;
                format!("({space} uchar *)to_{space}({})", self.value(operand)?)
            }
            // The flags for local and global memory are SPIR-V's bits, eight places lower.
            Op::GenericPtrMemSemantics => format!("(uint)get_fence((__generic void *){}) << 8", self.value(operand)?),
            Op::ConvertPtrToU => self.numeric(inst.ty)?.convert(&self.address(operand)?),
            Op::ConvertUToPtr => {
                format!("({})({}){}", self.type_name(inst.ty)?, self.size_type(), self.value(operand)?)
            }
            Op::PtrDiff => {
                let size = self.size_of(self.module.pointee(operand).ok_or_else(invalid)?)?;
                let bytes = format!("{} - {}", self.address(operand)?, self.address(inst.id(1))?);
                format!("{} / {}", self.size_type().signed().convert(&bytes), size.max(1))
            }
            Op::SizeOf => self.size_of(self.module.pointee(operand).ok_or_else(invalid)?)?.to_string(),
            _ => return Ok(None),
        }))
    }

    pub fn pointer_cast(&mut self, pointer: Id, ty: Id) -> Outcome<String> {
        let value = self.value(pointer)?;
        match (self.space_of(pointer)?, self.space(ty)?) {
            (from, to) if from == to => Ok(value),
            (Space::Generic, to) | (_, to @ Space::Generic) if to != Space::Constant && !self.is_constant(pointer) => {
                Ok(format!("({to} uchar *){value}"))
            }
            (from, to) => refuse(format!("the language has no cast from {from} to {to} memory")),
        }
    }

    fn is_constant(&self, pointer: Id) -> bool {
        self.module.storage_class(pointer) == Some(StorageClass::UniformConstant)
    }

    /// A pointer to `pointee`, which is a type in C.
    pub fn typed_pointer(&mut self, pointer: Id, pointee: &str) -> Outcome<String> {
        Ok(format!("({} {pointee} *){}", self.space_of(pointer)?, self.value(pointer)?))
    }

    pub fn chain_defining(&self, pointer: Id) -> Option<Chain> {
        self.module.as_chain(self.module.def(pointer)?.unwrapped())
    }

    /// The operand of a cast between pointers.
    pub fn before_cast(&self, pointer: Id) -> Option<Id> {
        self.module.as_pointer_cast(self.module.def(pointer)?.unwrapped())
    }

    /// Each index steps over elements of its own size. Compilers fold constants out of such an index, but not out of a
    /// product.
    fn access_chain(&mut self, chain: &Chain) -> Outcome<String> {
        let Some(steps) = &chain.steps else { return refuse("the layout of what it points into is not known") };
        let space = self.space_of(chain.base)?;
        let mut pointer = self.value(chain.base)?;
        for &step in steps {
            pointer = match step {
                ChainStep::Member { offset: 0, .. } => continue,
                ChainStep::Member { offset, .. } => format!("({pointer} + {offset})"),
                ChainStep::Across { index, stride } | ChainStep::Element { index, stride } => {
                    if stride == 0 || self.module.constant(index) == Some(0) {
                        continue;
                    }
                    let element = match stride {
                        1 | 2 | 4 | 8 => Numeric::unsigned(8 * stride as u32).to_string(),
                        _ => self.block_type(Numeric::unsigned(8), stride),
                    };
                    format!("({space} uchar *)(({space} {element} *){pointer} + {})", self.signed(index)?)
                }
            };
        }
        Ok(pointer)
    }

    /// A pointer as an integer.
    ///
    /// In C all pointer arithmetic promises to stay in its object, and a compiler folds comparisons on the strength of
    /// that. So what a chain without that promise has added to a global pointer is added here as an integer.
    pub fn address(&mut self, pointer: Id) -> Outcome<String> {
        let size = self.size_type();
        let mut base = pointer;
        let mut offsets = String::new();
        let mut walked = pointer;
        for _ in 0..LONGEST_DERIVATION {
            let class = self.module.storage_class(walked);
            if self.module.is_global(walked)
                || !matches!(class, Some(StorageClass::CrossWorkgroup | StorageClass::Generic))
            {
                break;
            }
            if let Some(source) = self.before_cast(walked).filter(|&it| self.module.storage_class(it) == class) {
                walked = source;
                continue;
            }
            let Some(Chain { base: source, in_bounds: false, steps: Some(steps), .. }) = self.chain_defining(walked)
            else {
                break;
            };
            for step in steps {
                offsets += &match step {
                    ChainStep::Member { offset, .. } => format!(" + ({size}){offset}"),
                    ChainStep::Across { index, stride } | ChainStep::Element { index, stride } => {
                        format!(" + ({size}){} * ({size}){stride}", self.signed(index)?)
                    }
                };
            }
            base = source;
            walked = source;
        }
        Ok(format!("(({size}){}{offsets})", self.value(base)?))
    }
}
