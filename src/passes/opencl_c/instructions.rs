//! Hands each instruction to the file that prints its family.

use spirv::{Decoration, Op};

use super::printer::{Code, Printer};
use super::refusal::{Outcome, refuse};
use crate::error::Result;
use crate::ir::{Block, Inst, RawInst};

impl<'m> Printer<'m> {
    /// A block's instructions that mean something, up to its terminator.
    pub fn insts_to_print(&self, block: &Block) -> impl Iterator<Item = Inst<'m>> + use<'m> {
        let module = self.module;
        let reports_itself = self.abort_prints_report(block);
        let insts = module.insts(block.range.start..module.inst(block.terminator).end());
        let is_repeat = move |inst| reports_itself && Self::is_report(module, inst);
        insts.filter(move |&inst| !module.is_debug(inst) && !is_repeat(inst))
    }

    /// Any instruction but a terminator, as lines of C.
    pub fn statements(&mut self, inst: Inst<'_>) -> Result<String> {
        if let Some(callee) = self.module.defined_callee(inst)
            && let Some(Err(cause)) = self.functions.get(&callee.id)
        {
            return Err(cause.clone());
        }
        let raw = inst.raw();
        Ok(match self.code(inst).map_err(|refusal| refusal.at(inst))? {
            Code::Value(value) if self.has_variable(raw) => format!("{} = {value};", self.name(raw.result)),
            Code::Value(effect) => format!("{effect};"),
            Code::Statements(statements) => statements,
            Code::Nothing => String::new(),
        })
    }

    fn code(&mut self, original: Inst<'_>) -> Outcome<Code> {
        if !original.is_known() {
            return refuse("the instruction is not known");
        }
        if let Some((function, args)) = self.module.as_opencl_std(original) {
            return self.library_call(function, args).map(Code::Value);
        }
        let inst = self.module.as_imported_instruction(original).unwrap_or(original.raw());
        if self.module.has_decoration(inst.result, Decoration::NoContraction) {
            self.file.forbids_contraction = true;
        }
        match inst.op {
            // These are printed with the declarations, on the edges, or with the loop.
            Op::Variable | Op::UntypedVariableKHR | Op::Undef | Op::Phi => return Ok(Code::Nothing),
            Op::LoopMerge | Op::SelectionMerge | Op::LoopControlINTEL => return Ok(Code::Nothing),
            // These only allow optimisations.
            Op::Nop | Op::LifetimeStart | Op::LifetimeStop | Op::AssumeTrueKHR => return Ok(Code::Nothing),
            Op::FunctionCall => {
                return match self.module.as_import(original) {
                    Some(import) => self.imported_call(&import, inst).map(Code::Value),
                    None => self.call(inst),
                };
            }
            Op::AsmCallINTEL => return self.inline_assembly(inst).map(Code::Statements),
            Op::ExtInst => return refuse("its set of extended instructions is not OpenCL's"),
            _ => {}
        }
        // Whatever uses such a result looks up where it came from.
        if self.is_handle(inst.ty) || self.built_in_behind(inst.result).is_some() {
            return Ok(Code::Nothing);
        }
        if let Some(expression) = self.expression(inst)? {
            return Ok(Code::Value(expression));
        }
        for family in [Self::memory, Self::insertion, Self::atomic, Self::fence, Self::group, Self::image, Self::clock]
        {
            if let Some(code) = family(self, inst)? {
                return Ok(code);
            }
        }
        refuse("the printer has no form for this instruction")
    }

    /// An operation without effects as one expression. `None` for any other instruction.
    pub fn expression(&mut self, inst: RawInst<'_>) -> Outcome<Option<String>> {
        for family in [Self::operation_on_halves, Self::conversion] {
            if let Some(expression) = family(self, inst)? {
                return Ok(Some(expression));
            }
        }
        if self.module.has_decoration(inst.result, Decoration::FPRoundingMode) {
            return refuse("the language has rounding modes only for conversions");
        }
        for family in [Self::arithmetic, Self::comparison, Self::composite, Self::pointer, Self::bits] {
            if let Some(expression) = family(self, inst)? {
                return Ok(Some(expression));
            }
        }
        Ok(None)
    }
}
