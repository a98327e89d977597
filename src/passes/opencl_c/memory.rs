//! Loads, stores and copies. Each keeps its width, its alignment and its volatility.

use spirv::{Decoration, MemoryAccess, Op, StorageClass};

use super::numeric::{Class, Numeric};
use super::printer::{Code, Printer};
use super::refusal::{Outcome, invalid};
use crate::ir::{Id, RawInst, stated_align};

/// A longer copy is a loop, since compilers limit the size of a type.
const LONGEST_ASSIGNED: u64 = 1 << 24;

/// One set of memory operands.
#[derive(Clone, Copy)]
struct Manner {
    align: Option<u64>,
    is_volatile: bool,
}

impl Manner {
    /// Also returns the words behind the set.
    fn read(operands: &[u32]) -> (Self, &[u32]) {
        let (align, rest) = stated_align(operands);
        let is_volatile = operands.first().is_some_and(|mask| mask & MemoryAccess::VOLATILE.bits() != 0);
        (Self { align, is_volatile }, rest)
    }
}

impl Printer<'_> {
    pub fn memory(&mut self, inst: RawInst<'_>) -> Outcome<Option<Code>> {
        Ok(Some(match inst.op {
            Op::Load => Code::Value(self.load(inst)?),
            Op::Store if self.is_handle(self.type_of(inst.id(1))?) => self.store_handle(inst.id(0))?,
            Op::Store => Code::Statements(self.store(inst)?),
            Op::CopyMemory | Op::CopyMemorySized => self.copy(inst)?,
            _ => return Ok(None),
        }))
    }

    fn load(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let pointer = inst.id(0);
        if self.built_in_behind(pointer).is_some() {
            return self.load_built_in(pointer, inst.ty);
        }
        let (manner, _) = Manner::read(inst.literals_from(1));
        if let Some(lanes) = self.three_lanes(pointer, inst.ty, manner)? {
            return Ok(format!("({})({})", self.numeric(inst.ty)?, lanes.join(", ")));
        }
        self.place(pointer, inst.ty, manner.align, manner.is_volatile)
    }

    fn store(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let pointer = inst.id(0);
        let ty = self.type_of(inst.id(1))?;
        let value = self.value(inst.id(1))?;
        let (manner, _) = Manner::read(inst.literals_from(2));
        if let Some([x, y, z]) = self.three_lanes(pointer, ty, manner)? {
            return Ok(format!("{x} = {value}.s0; {y} = {value}.s1; {z} = {value}.s2;"));
        }
        Ok(format!("{} = {value};", self.place(pointer, ty, manner.align, manner.is_volatile)?))
    }

    fn is_private_variable_of(&self, pointer: Id, ty: Id) -> bool {
        self.contents(pointer) == Some(ty)
            && !self.module.is_global(pointer)
            && self.module.storage_class(pointer) == Some(StorageClass::Function)
    }

    /// The object of the type `ty` that a pointer points to, to be read or assigned.
    pub fn place(&mut self, pointer: Id, ty: Id, align: Option<u64>, is_volatile: bool) -> Outcome<String> {
        let is_volatile = is_volatile || self.module.has_decoration(pointer, Decoration::Volatile);
        if !is_volatile && self.is_private_variable_of(pointer, ty) {
            return Ok(self.name(pointer));
        }
        let name = self.type_name(ty)?;
        let align = align.unwrap_or(self.module.layout(ty).ok_or_else(invalid)?.align);
        self.place_at(pointer, 0, &name, align, is_volatile)
    }

    fn place_at(&mut self, pointer: Id, offset: u64, ty: &str, align: u64, is_volatile: bool) -> Outcome<String> {
        let ty = self.in_memory(ty, align);
        let qualifier = if is_volatile { "volatile " } else { "" };
        let space = self.space_of(pointer)?;
        let mut address = self.value(pointer)?;
        if offset != 0 {
            address = format!("({address} + {offset})");
        }
        Ok(format!("*({qualifier}{space} {ty} *){address}"))
    }

    /// The places of the lanes, if `ty` is a vector of three. C would touch a fourth.
    fn three_lanes(&mut self, pointer: Id, ty: Id, manner: Manner) -> Outcome<Option<[String; 3]>> {
        if self.module.shape(ty).is_none_or(|shape| shape.lanes != 3) || self.is_private_variable_of(pointer, ty) {
            return Ok(None);
        }
        let mut lane = self.numeric(ty)?.scalar();
        if lane.class == Class::Bool {
            lane.class = Class::Signed;
        }
        let size = u64::from(lane.bits / 8);
        let whole = manner.align.unwrap_or(4 * size);
        let name = lane.to_string();
        let mut place =
            |offset, align: u64| self.place_at(pointer, offset, &name, align.min(whole), manner.is_volatile);
        Ok(Some([place(0, whole)?, place(size, size)?, place(2 * size, 2 * size)?]))
    }

    fn copy(&mut self, inst: RawInst<'_>) -> Outcome<Code> {
        let target = inst.id(0);
        let source = inst.id(1);
        let (size, natural, operands) = if inst.op == Op::CopyMemory {
            let ty = self.module.pointee(target).or(self.module.pointee(source)).ok_or_else(invalid)?;
            let align = self.module.layout(ty).ok_or_else(invalid)?.align;
            (self.module.access_size(ty), align, inst.literals_from(2))
        } else {
            (self.module.constant(inst.id(2)), 1, inst.literals_from(3))
        };
        let (writing, rest) = Manner::read(operands);
        let reading = if rest.is_empty() { writing } else { Manner::read(rest).0 };
        let count = match size {
            Some(0) => return Ok(Code::Nothing),
            Some(size @ ..=LONGEST_ASSIGNED) => {
                let ty = self.block_type(Numeric::unsigned(8), size);
                let to = self.place_at(target, 0, &ty, writing.align.unwrap_or(natural), writing.is_volatile)?;
                let from = self.place_at(source, 0, &ty, reading.align.unwrap_or(natural), reading.is_volatile)?;
                return Ok(Code::Statements(format!("{to} = {from};")));
            }
            Some(size) => format!("{size}ul"),
            None => self.value(inst.id(2))?,
        };
        let byte = if writing.is_volatile || reading.is_volatile { "volatile uchar" } else { "uchar" };
        let to = self.typed_pointer(target, byte)?;
        let from = self.typed_pointer(source, byte)?;
        Ok(Code::Statements(format!("for (size_t i = 0; i < {count}; i++) ({to})[i] = ({from})[i];")))
    }
}
