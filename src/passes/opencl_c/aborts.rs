//! `OpAbortKHR`, for a driver that can trap: the first item to abort prints its message, and then all trap.

use spirv::Op;

use super::printer::Printer;
use super::refusal::{Outcome, refuse};
use super::spelling::{OWN_PREFIX, string_literal};
use super::types::declaration;
use crate::abi::ABORT_FORMAT;
use crate::abi::names::{EARLIER_RUNTIME_PREFIX, RUNTIME_PREFIX};
use crate::ir::{Block, Id, Inst, Module, RawInst, Type};
use crate::target::Quirk;

const TRAP: &str = "__asm__ volatile(\"trap;\");";

/// A trap ends the whole launch, and would cut off a line that another item is printing. So every item waits until the
/// line is out. The wait stands behind the branch and not in its other arm, where it could starve a winner in the same
/// warp. The winner needs no barrier, so those who wait block nothing that it needs.
const PROTOCOL: &str = r#"
static global uint __spv_abort_state[2];
#define __spv_abort(print) \
    volatile global uint *state = __spv_abort_state; \
    if (state[0] == 0 && atomic_xchg(&state[0], 1u) == 0) { \
        print; \
        __asm__ volatile("membar.sys;" ::: "memory"); \
        state[1] = 1; \
    } \
    while (state[1] == 0) {} \
    __asm__ volatile("trap;")
"#;

impl Printer<'_> {
    /// The fields of a message that starts with a format, and that format.
    fn typed_message(&self, message: Id) -> Option<(RawInst<'_>, Vec<u8>)> {
        let fields = self.module.raw_def(message)?;
        if !matches!(fields.op, Op::CompositeConstruct | Op::ConstantComposite) {
            return None;
        }
        Some((fields, self.string_at(fields.id(0))?))
    }

    /// Whether the block ends in an abort that prints a check's line. The check has it printed ahead of the abort too,
    /// for drivers that show no message, but once for each site.
    pub fn abort_prints_report(&self, block: &Block) -> bool {
        let message = self.module.inst(block.terminator).as_abort();
        message.and_then(|id| self.typed_message(id)).is_some_and(|(_, format)| format == ABORT_FORMAT.as_bytes())
    }

    /// Whether the instruction calls on the device runtime to print a check's line.
    pub fn is_report(module: &Module, inst: Inst<'_>) -> bool {
        let Some(name) = module.defined_callee(inst).and_then(|callee| module.name(callee.id)) else { return false };
        let own_name = name.strip_prefix(RUNTIME_PREFIX).or(name.strip_prefix(EARLIER_RUNTIME_PREFIX));
        own_name.is_some_and(|name| name.contains("report_once") || name.contains("report_always"))
    }

    pub fn abort(&mut self, message: Id) -> Outcome<String> {
        if !self.quirks.has(Quirk::TrapInPtx) {
            return refuse("this driver has no trap, so the abort must be emulated first");
        }
        let Some((fields, format)) = self.typed_message(message) else {
            if let Type::Struct { members, .. } = self.module.ty(self.type_of(message)?)
                && members.first().is_some_and(|&first| self.module.is_pointer_type(first))
            {
                return refuse("the format of its message is not a constant string");
            }
            return Ok(format!("{TRAP} __builtin_unreachable();"));
        };
        let fields: Vec<Id> = fields.ids_from(1).collect();
        // Drivers garble a vector's conversion, each in its own way.
        let spells_out_lanes = format == ABORT_FORMAT.as_bytes();
        let format = if spells_out_lanes { self.report_format().into_bytes() } else { format };
        let mut printed = vec![string_literal(&format)];
        let mut params = Vec::new();
        let mut args = Vec::new();
        for field in fields {
            if let Some(text) = self.string_at(field) {
                printed.push(string_literal(&text));
                continue;
            }
            let value = self.value(field)?;
            let mut parts = vec![(self.type_name(self.type_of(field)?)?, value.clone())];
            if spells_out_lanes {
                let (_, ty) = self.number(field)?;
                parts = (0..ty.lanes).map(|lane| (ty.scalar().to_string(), ty.lane(&value, lane))).collect();
            }
            for (ty, part) in parts {
                let name = format!("field{}", params.len());
                params.push(declaration(&ty, &name));
                printed.push(name);
                args.push(part);
            }
        }
        let function = self.abort_function(&params, &printed);
        Ok(format!("{function}({}); __builtin_unreachable();", args.join(", ")))
    }

    fn report_format(&self) -> String {
        let format = ABORT_FORMAT.replace("%v3u", "%u,%u,%u");
        if self.module.pointer_bits() == 32 { format.replace("%lx", "%x") } else { format }
    }

    /// Sites share one function for each format and kind, so that each costs only a call.
    fn abort_function(&mut self, params: &[String], printed: &[String]) -> String {
        let params = if params.is_empty() { "void".into() } else { params.join(", ") };
        let text = format!("({params})\n{{\n    {OWN_PREFIX}abort(printf({}));\n}}", printed.join(", "));
        let fresh = format!("{OWN_PREFIX}abort{}", self.abort_functions.len());
        let name = self.abort_functions.entry(text.clone()).or_insert(fresh).clone();
        self.file.require_opencl_2();
        self.file.declare("abort", || PROTOCOL.into());
        self.file.declare(&name, || format!("static __attribute__((noinline)) void {name}{text}\n"));
        name
    }
}
