//! Instructions that make pointers.

use smallvec::SmallVec;
use spirv::Op;

use crate::ir::{Id, Inst, Module, Type};

/// Pointer arithmetic, in bytes.
pub struct Chain {
    pub base: Id,
    /// The type that the first index applies to.
    pub pointee: Option<Id>,
    pub in_bounds: bool,
    /// `None` where a type's layout is not known.
    pub steps: Option<SmallVec<[ChainStep; 2]>>,
}

/// What one index of an access chain adds to the pointer.
#[derive(Clone, Copy)]
pub enum ChainStep {
    /// Over whole objects: the first index of a pointer chain.
    Across {
        index: Id,
        stride: u64,
    },
    /// To an element of an array or vector.
    Element {
        index: Id,
        stride: u64,
    },
    Member {
        of: Id,
        number: usize,
        offset: u64,
    },
}

impl ChainStep {
    /// The index, which is signed, and its stride.
    pub fn scaled(self) -> Option<(Id, u64)> {
        match self {
            Self::Across { index, stride } | Self::Element { index, stride } => Some((index, stride)),
            Self::Member { .. } => None,
        }
    }
}

/// What the opcode of an access chain says about its operands.
struct ChainForm {
    /// The first operand is the type that the indices apply to.
    untyped: bool,
    /// The first index steps across whole objects.
    across: bool,
    in_bounds: bool,
}

#[inline]
fn chain_form(op: Op) -> Option<ChainForm> {
    Some(match op {
        Op::AccessChain => ChainForm { untyped: false, across: false, in_bounds: false },
        Op::InBoundsAccessChain => ChainForm { untyped: false, across: false, in_bounds: true },
        Op::PtrAccessChain => ChainForm { untyped: false, across: true, in_bounds: false },
        Op::InBoundsPtrAccessChain => ChainForm { untyped: false, across: true, in_bounds: true },
        Op::UntypedAccessChainKHR => ChainForm { untyped: true, across: false, in_bounds: false },
        Op::UntypedInBoundsAccessChainKHR => ChainForm { untyped: true, across: false, in_bounds: true },
        Op::UntypedPtrAccessChainKHR => ChainForm { untyped: true, across: true, in_bounds: false },
        Op::UntypedInBoundsPtrAccessChainKHR => ChainForm { untyped: true, across: true, in_bounds: true },
        _ => return None,
    })
}

impl Module {
    /// The pointer that an access chain starts from. This is cheaper than `as_chain`.
    #[inline]
    pub fn chain_base(&self, inst: Inst<'_>) -> Option<Id> {
        chain_form(inst.op()).map(|form| inst.id(usize::from(form.untyped)))
    }

    pub fn as_chain(&self, inst: Inst<'_>) -> Option<Chain> {
        let ChainForm { untyped, across, in_bounds } = chain_form(inst.op())?;
        let base = inst.id(usize::from(untyped));
        let pointee = if untyped { Some(inst.id(0)) } else { self.pointee(base) };
        let indices = inst.rest(usize::from(untyped) + 1);
        Some(Chain { base, pointee, in_bounds, steps: pointee.and_then(|ty| self.steps(ty, across, indices)) })
    }

    fn steps(&self, mut ty: Id, across: bool, indices: &[u32]) -> Option<SmallVec<[ChainStep; 2]>> {
        let mut steps = SmallVec::new();
        for (position, &index) in indices.iter().enumerate() {
            let index = Id(index);
            self.shape_of(index).filter(|shape| shape.lanes == 1 && shape.bits() <= 64)?;
            if across && position == 0 {
                // A first index of 0 needs no layout, which an array sized by a specialisation constant lacks.
                if self.constant(index) != Some(0) {
                    steps.push(ChainStep::Across { index, stride: self.layout(ty)?.size });
                }
                continue;
            }
            match self.ty(ty) {
                &Type::Array { element, .. } | &Type::Vector { element, .. } => {
                    steps.push(ChainStep::Element { index, stride: self.layout(element)?.size });
                    ty = element;
                }
                Type::Struct { members, offsets, .. } => {
                    let number = usize::try_from(self.constant(index)?).ok()?;
                    steps.push(ChainStep::Member { of: ty, number, offset: *offsets.get(number)? });
                    ty = members[number];
                }
                _ => return None,
            }
        }
        Some(steps)
    }

    /// The pointer that an instruction passes on with only its type changed.
    #[inline]
    pub fn as_pointer_cast(&self, inst: Inst<'_>) -> Option<Id> {
        let is_cast = matches!(
            inst.op(),
            Op::Bitcast
                | Op::CopyObject
                | Op::PtrCastToGeneric
                | Op::GenericCastToPtr
                | Op::PtrCastToCrossWorkgroupALTERA
                | Op::CrossWorkgroupCastToPtrALTERA
        );
        (is_cast && self.is_pointer(inst.id(0)) && self.is_pointer(inst.result()?)).then(|| inst.id(0))
    }

    /// The type of a variable's contents.
    #[inline]
    pub fn as_variable(&self, inst: Inst<'_>) -> Option<Id> {
        match inst.op() {
            Op::Variable => self.pointee(inst.result()?),
            Op::UntypedVariableKHR => Some(inst.id(1)),
            _ => None,
        }
    }

    pub fn initializer(&self, variable: Inst<'_>) -> Option<Id> {
        let index = if variable.op() == Op::Variable { 1 } else { 2 };
        Some(variable.id(index)).filter(|&id| id != Id::MISSING)
    }

    /// The element type and the length of an array whose length is known only at run time.
    pub fn as_variable_length_array(&self, inst: Inst<'_>) -> Option<(Id, Id)> {
        match inst.op() {
            Op::VariableLengthArrayINTEL => Some((self.pointee(inst.result()?)?, inst.id(0))),
            Op::UntypedVariableLengthArrayINTEL => Some((inst.id(0), inst.id(1))),
            _ => None,
        }
    }
}
