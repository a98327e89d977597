//! Atomics. Each is a relaxed one on an integer, between the fences that its order asks for.
//!
//! The functions of OpenCL C 1.2 reach the whole device, and every driver has them. Those of 2.0 serve only where the
//! pointer is generic, the value is a half, or the scope goes beyond the device.

use spirv::{MemorySemantics, Op};

use super::fences::{ALL_MEMORY, Reach};
use super::numeric::{Class, Numeric};
use super::printer::{Code, Printer};
use super::refusal::{Outcome, refuse};
use super::types::Space;
use crate::ir::{Id, RawInst};
use crate::target::Quirk;

/// What an atomic works on: an integer, or a half, for which only cl_ext_float_atomics has functions.
struct Cell {
    pointer: String,
    space: Space,
    ty: Numeric,
    reach: Reach,
    /// The scope, if it takes the functions of OpenCL C 2.0.
    explicit_scope: Option<&'static str>,
}

impl Cell {
    fn pointer_to(&self, ty: Numeric) -> String {
        let prefix = if self.explicit_scope.is_some() { "atomic_" } else { "" };
        format!("(volatile {} {prefix}{ty} *){}", self.space, self.pointer)
    }

    fn legacy_prefix(&self) -> &'static str {
        if self.ty.bits == 64 { "atom" } else { "atomic" }
    }

    /// `operation` is the name in OpenCL C 1.2, such as `add`.
    fn update(&self, operation: &str, ty: Numeric, value: &str) -> String {
        let operands = format!("{}, {}", self.pointer_to(ty), ty.read(value));
        match self.explicit_scope {
            None => format!("{}_{operation}({operands})", self.legacy_prefix()),
            Some(scope) if operation == "xchg" => {
                format!("atomic_exchange_explicit({operands}, memory_order_relaxed, {scope})")
            }
            Some(scope) => format!("atomic_fetch_{operation}_explicit({operands}, memory_order_relaxed, {scope})"),
        }
    }

    /// A statement that compares with the variable `seen`, and leaves there what it found.
    fn compare_exchange(&self, desired: &str) -> String {
        let pointer = self.pointer_to(self.ty);
        match self.explicit_scope {
            None => format!("seen = {}_cmpxchg({pointer}, seen, {desired});", self.legacy_prefix()),
            Some(scope) => format!(
                "atomic_compare_exchange_strong_explicit({pointer}, &seen, {desired}, \
                 memory_order_relaxed, memory_order_relaxed, {scope});"
            ),
        }
    }
}

impl Printer<'_> {
    pub fn atomic(&mut self, inst: RawInst<'_>) -> Outcome<Option<Code>> {
        let ty = match inst.op {
            Op::AtomicStore => self.numeric(self.type_of(inst.id(3))?)?,
            Op::AtomicFlagClear | Op::AtomicFlagTestAndSet => Numeric::unsigned(32),
            Op::AtomicLoad | Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => self.numeric(inst.ty)?,
            op if update_name(op).is_some() => self.numeric(inst.ty)?,
            _ => return Ok(None),
        };
        let cell = self.cell(inst, ty)?;
        let mut order = self.semantics(inst.id(2));
        if matches!(inst.op, Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak) {
            order |= self.semantics(inst.id(3));
        }
        let is_in_order = order.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT);
        let releases = order.intersects(MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE);
        let acquires = order.intersects(MemorySemantics::ACQUIRE | MemorySemantics::ACQUIRE_RELEASE);
        let reads = !matches!(inst.op, Op::AtomicStore | Op::AtomicFlagClear);

        let mut lines = Vec::new();
        if is_in_order || releases {
            lines.push(self.fence_for(cell.reach, ALL_MEMORY));
        }
        lines.push(self.relaxed(inst, &cell, ty, is_in_order || releases)?);
        if reads && (is_in_order || acquires) {
            lines.push(self.fence_for(cell.reach, ALL_MEMORY));
        }
        Ok(Some(Code::Statements(lines.join("\n"))))
    }

    pub fn enable_wide_atomics(&mut self) {
        self.file.enable("cl_khr_int64_base_atomics");
        self.file.enable("cl_khr_int64_extended_atomics");
    }

    fn cell(&mut self, inst: RawInst<'_>, ty: Numeric) -> Outcome<Cell> {
        let is_half = ty.is_half() && !self.quirks.has(Quirk::NoHalfFunctions);
        if ty.is_vector() || (ty.bits < 32 && !is_half) {
            return refuse(format!("the language has no atomic {ty}"));
        }
        if ty.bits == 64 {
            self.enable_wide_atomics();
        }
        let mut space = self.space_of(inst.id(0))?;
        let mut pointer = self.value(inst.id(0))?;
        match space {
            Space::Constant => return refuse("the language has no atomics in constant memory"),
            Space::Private => {
                self.file.require_opencl_2();
                space = Space::Generic;
                pointer = format!("(__generic uchar *){pointer}");
            }
            _ => {}
        }
        let mut reach = self.reach(inst.id(1));
        // LLVM's backend writes the order where the scope of a load belongs.
        if inst.op == Op::AtomicLoad && self.module.is_from_llvm_backend() {
            reach = Reach::Device;
        }
        let leaves_device = reach == Reach::System && space == Space::Global && !self.quirks.has(Quirk::FencesInPtx);
        let mut explicit_scope = None;
        if space == Space::Generic || leaves_device || is_half {
            self.file.require_opencl_2();
            explicit_scope = Some(self.memory_scope(reach));
        }
        let ty = if is_half { ty } else { Numeric::unsigned(ty.bits) };
        Ok(Cell { pointer, space, ty, reach, explicit_scope })
    }

    /// The operation itself, on a value of the type `ty`.
    fn relaxed(&mut self, inst: RawInst<'_>, cell: &Cell, ty: Numeric, is_ordered: bool) -> Outcome<String> {
        let result = self.name(inst.result);
        let word = cell.ty;
        let assign = |bits: &str| match ty.class {
            Class::Float => format!("{result} = as_{ty}({bits});"),
            _ => format!("{result} = {bits};"),
        };
        Ok(match inst.op {
            Op::AtomicLoad => assign(&self.atomic_load(cell)),
            Op::AtomicStore => {
                let value = self.bits_of(inst.id(3))?;
                self.atomic_store(cell, &value, is_ordered)
            }
            Op::AtomicFlagClear => self.atomic_store(cell, "0u", is_ordered),
            Op::AtomicFlagTestAndSet => format!("{result} = {} != 0;", cell.update("xchg", word, "1u")),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                let exchange = cell.compare_exchange(&self.bits_of(inst.id(4))?);
                format!("{{ {word} seen = {}; {exchange} {} }}", self.bits_of(inst.id(5))?, assign("seen"))
            }
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT if !ty.is_half() => {
                let operand = self.value(inst.id(3))?;
                let new = match inst.op {
                    Op::AtomicFAddEXT => format!("as_{ty}(old) + {operand}"),
                    Op::AtomicFMinEXT => format!("fmin(as_{ty}(old), {operand})"),
                    _ => format!("fmax(as_{ty}(old), {operand})"),
                };
                let exchange = cell.compare_exchange(&format!("as_{word}({new})"));
                let first = self.atomic_load(cell);
                let done = assign("old");
                format!("{{ {word} old, seen = {first}; do {{ old = seen; {exchange} }} while (seen != old); {done} }}")
            }
            op => {
                let is_step = matches!(op, Op::AtomicIIncrement | Op::AtomicIDecrement);
                let operand = if is_step { word.splat(1) } else { self.bits_of(inst.id(3))? };
                let word = word.signed_if(matches!(op, Op::AtomicSMin | Op::AtomicSMax));
                assign(&cell.update(update_name(op).unwrap_or_default(), word, &operand))
            }
        })
    }

    /// An operand as its cell holds it.
    fn bits_of(&mut self, id: Id) -> Outcome<String> {
        let (value, ty) = self.number(id)?;
        let is_held_as_integer = ty.class == Class::Float && !ty.is_half();
        Ok(if is_held_as_integer { format!("as_{}({value})", Numeric::unsigned(ty.bits)) } else { value })
    }

    /// Whether a volatile access is as good as a relaxed atomic one. In PTX it reaches the whole device.
    fn volatile_suffices(&self, cell: &Cell) -> bool {
        cell.space == Space::Local || cell.reach == Reach::Group || self.quirks.has(Quirk::FencesInPtx)
    }

    fn atomic_load(&mut self, cell: &Cell) -> String {
        let pointer = cell.pointer_to(cell.ty);
        match cell.explicit_scope {
            Some(scope) => format!("atomic_load_explicit({pointer}, memory_order_relaxed, {scope})"),
            None if self.volatile_suffices(cell) => format!("*{pointer}"),
            None => {
                self.declare_device_scope();
                format!("__spv_load({}, {pointer})", cell.ty)
            }
        }
    }

    fn atomic_store(&mut self, cell: &Cell, value: &str, is_ordered: bool) -> String {
        let pointer = cell.pointer_to(cell.ty);
        match cell.explicit_scope {
            Some(scope) => format!("atomic_store_explicit({pointer}, {value}, memory_order_relaxed, {scope});"),
            // A CPU's `mem_fence` may be no instruction at all, but its exchange is a full fence.
            None if is_ordered => format!("{};", cell.update("xchg", cell.ty, value)),
            None if self.volatile_suffices(cell) => format!("*{pointer} = {value};"),
            None => {
                self.declare_device_scope();
                format!("__spv_store({}, {pointer}, {value});", cell.ty)
            }
        }
    }
}

/// What OpenCL C 1.2 calls an atomic that reads and writes.
fn update_name(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::AtomicExchange => "xchg",
        Op::AtomicIAdd | Op::AtomicIIncrement | Op::AtomicFAddEXT => "add",
        Op::AtomicISub | Op::AtomicIDecrement => "sub",
        Op::AtomicSMin | Op::AtomicUMin | Op::AtomicFMinEXT => "min",
        Op::AtomicSMax | Op::AtomicUMax | Op::AtomicFMaxEXT => "max",
        Op::AtomicAnd => "and",
        Op::AtomicOr => "or",
        Op::AtomicXor => "xor",
        _ => return None,
    })
}
