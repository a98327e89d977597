//! An instruction's operands in the grammar's order, for a translator, which needs every instruction and all of it.

use spirv::{Op, OpenclStd100Op as Cl};

use crate::ir::module::ExtendedSet;
use crate::ir::{Id, Inst, Module, grammar};

/// An operation with its operands, whether a module has it as an instruction, inside `OpSpecConstantOp`, or as a call
/// of an import such as `__spirv_AtomicLoad`. An operand that is not there reads as 0.
#[derive(Clone, Copy)]
pub struct RawInst<'m> {
    pub op: Op,
    /// `Id::MISSING` if there is none.
    pub result: Id,
    /// The result's type, or `Id::MISSING`.
    pub ty: Id,
    args: &'m [u32],
}

impl<'m> RawInst<'m> {
    pub fn count(self) -> usize {
        self.args.len()
    }

    pub fn id(self, index: usize) -> Id {
        Id(self.literal(index))
    }

    pub fn literal(self, index: usize) -> u32 {
        self.args.get(index).copied().unwrap_or(0)
    }

    pub fn literals_from(self, index: usize) -> &'m [u32] {
        self.args.get(index..).unwrap_or_default()
    }

    pub fn ids_from(self, index: usize) -> impl Iterator<Item = Id> + use<'m> {
        self.literals_from(index).iter().map(|&word| Id(word))
    }

    /// The bytes of the string that starts at `index`, and the index of the operand after it.
    pub fn string(self, index: usize) -> (Vec<u8>, usize) {
        let bytes = self.literals_from(index).iter().flat_map(|word| word.to_le_bytes());
        let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        let next = index + bytes.len() / 4 + 1;
        (bytes, next)
    }

    /// The same operation without its first `count` operands.
    pub fn skip(self, count: usize) -> Self {
        Self { args: self.literals_from(count), ..self }
    }
}

impl<'m> Inst<'m> {
    pub fn raw(self) -> RawInst<'m> {
        let inst = self.unwrapped();
        let result = inst.result().unwrap_or(Id::MISSING);
        RawInst { op: inst.op(), result, ty: inst.result_type().unwrap_or(Id::MISSING), args: inst.rest(0) }
    }

    /// The instruction's name, for messages.
    pub fn describe(self) -> String {
        match self.name() {
            "" if self.as_abort().is_some() => "OpAbortKHR".into(),
            "" => format!("opcode {}", self.opcode()),
            name => format!("Op{name}"),
        }
    }
}

impl Module {
    pub fn raw_def(&self, id: Id) -> Option<RawInst<'_>> {
        Some(self.def(id)?.raw())
    }

    /// The instruction that a call of a `__spirv_` import stands for, if all its operands are ids.
    pub fn as_imported_instruction<'m>(&self, inst: Inst<'m>) -> Option<RawInst<'m>> {
        let name = self.as_import(inst)?.name.strip_prefix("__spirv_")?;
        Some(RawInst { op: grammar::with_only_ids(name)?, ..inst.raw().skip(1) })
    }

    /// A function of `OpenCL.std` with its arguments, literal ones too.
    pub fn as_opencl_std<'m>(&self, inst: Inst<'m>) -> Option<(Cl, RawInst<'m>)> {
        if self.set_of(inst)? != ExtendedSet::OpenCl {
            return None;
        }
        Some((Cl::from_u32(inst.literal(1))?, inst.raw().skip(2)))
    }
}
