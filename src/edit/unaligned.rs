//! Carries out an access through a misaligned pointer, in a way that does not make the device fault.

use spirv::{Decoration, MemoryAccess, Op, StorageClass};

use super::{Body, Builder};
use crate::ir::{Access, Id, Inst, Length, Operand, Scalar};

/// How an instruction runs without its claim of alignment.
pub enum Unaligned {
    /// As these words, which make no such claim.
    Restated(Vec<u32>),
    /// A built-in function cannot be told, so it works on an aligned copy of its bytes.
    OnCopy(AlignedCopy),
}

pub struct AlignedCopy {
    access: Access,
    bytes: u64,
    variable: Id,
    pointee: Id,
    pointer: Operand,
    index: Option<Operand>,
}

impl<'m> Body<'_, 'm> {
    /// Plans how to run an access whose pointer is misaligned. Returns `None` for an instruction that has only one
    /// form: an atomic, a group operation, or a call to an import.
    pub fn plan_unaligned(&mut self, inst: Inst<'m>, access: Access) -> Option<Unaligned> {
        if let Some(words) = inst.without_alignment() {
            return Some(Unaligned::Restated(words.into_vec()));
        }
        let (pointer, index) = self.module.address_operands(inst, access)?;
        let pointee = self.module.pointee(access.pointer)?;
        let Length::Bytes(bytes) = access.length else { return None };
        // A driver may touch the padding of a vector of three.
        let room = u32::try_from(bytes.next_power_of_two()).ok()?;
        let byte = self.ty(Scalar::Int(8));
        let array = self.array_type(byte, room);
        let variable = self.variable(array);
        self.decorate(variable, Decoration::Alignment, [room]);
        Some(Unaligned::OnCopy(AlignedCopy { access, bytes, variable, pointee, pointer, index }))
    }
}

impl<'m> Builder<'_, 'm> {
    /// Runs the instruction as planned, and returns its result under a new id.
    pub fn run_unaligned(&mut self, inst: Inst<'m>, how: &Unaligned) -> Option<Id> {
        match how {
            Unaligned::Restated(words) => self.duplicate(inst, words),
            Unaligned::OnCopy(copy) => self.run_on_copy(inst, copy),
        }
    }

    fn run_on_copy(&mut self, inst: Inst<'m>, copy: &AlignedCopy) -> Option<Id> {
        let access = copy.access;
        let byte = self.ty(Scalar::Int(8));
        let class = self.module.storage_class(access.pointer)?;
        let byte_pointer = self.pointer_type(class, byte);
        let mut place = self.op(Op::Bitcast, byte_pointer, &[access.pointer]);
        if let Some((index, stride)) = access.displacement {
            let index = self.size_from(index, true);
            let distance = self.binary_with(Op::IMul, index, stride);
            place = self.op(Op::PtrAccessChain, byte_pointer, &[place, distance]);
        }
        let aligned_type = self.pointer_type(StorageClass::Function, copy.pointee);
        let aligned = self.op(Op::Bitcast, aligned_type, &[copy.variable]);
        let mut operands = vec![(copy.pointer, aligned)];
        if let Some(index) = copy.index {
            operands.push((index, self.like(index.id, 0)));
        }

        if !access.writes() {
            self.copy_bytes(copy.variable, place, copy.bytes);
        }
        let result = self.duplicate(inst, &inst.with(operands));
        if access.writes() {
            self.copy_bytes(place, copy.variable, copy.bytes);
        }
        result
    }

    fn copy_bytes(&mut self, target: Id, source: Id, bytes: u64) {
        let bytes = self.size(bytes);
        self.effect(Op::CopyMemorySized, [target.0, source.0, bytes.0, MemoryAccess::ALIGNED.bits(), 1]);
    }
}
