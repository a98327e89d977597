//! Checks the collected edits, and merges them with the original words.

use spirv::{Op, StorageClass};

use super::Editor;
use super::bodies::Part;
use crate::error::{Error, Result};
use crate::ir::{Id, Inst, MOST_PARAMETERS, Section, encode};
use crate::text::printable;

impl Editor<'_> {
    /// Returns the edited module's words. Fails if they would break one of SPIR-V's limits, or if new code is found to
    /// be invalid.
    pub fn finish(mut self) -> Result<Vec<u32>> {
        let module = self.module;
        self.leave_groups();
        self.extend_interfaces();
        self.check_limits()?;
        self.forget_constants();
        self.verify()?;
        let mut preamble = module.header(self.next_id).to_vec();
        preamble.reserve(module.preamble_end() + self.added.iter().map(Vec::len).sum::<usize>());
        self.write_preamble(&mut preamble);
        self.added = Default::default();

        let old = module.words();
        let mut parts = vec![Part::Words(&preamble)];
        let mut copied = module.preamble_end();
        for function in module.functions() {
            parts.push(Part::Words(&old[copied..function.range.start]));
            copied = function.range.end;
            if let Some(wrapper) = self.wrappers.get(&function.index) {
                parts.push(Part::Words(wrapper));
            }
            if self.bodies.has(function.index) {
                parts.push(Part::Body(function.index));
            } else {
                let control = function.range.start + module.function_header(function).1.control_word;
                parts.push(Part::Words(&old[function.range.start..control]));
                parts.push(Part::Word(self.control_of(function)));
                parts.push(Part::Words(&old[control + 1..function.range.end]));
            }
        }
        parts.push(Part::Words(&self.new_functions));
        parts.push(Part::Words(&old[copied..]));
        Ok(self.bodies.into_module(&parts))
    }

    fn check_limits(&self) -> Result<()> {
        let module = self.module;
        if self.too_long {
            return Err(Error::Unsupported(
                "an instruction would grow past SPIR-V's limit of 65,535 words; split the module".into(),
            ));
        }
        if let Some(function) = self.has_too_many_params {
            let name = module.name(function).map_or(format!("%{}", function.0), |name| printable(&name).to_string());
            return Err(Error::Unsupported(format!(
                "`{name}` would get more than SPIR-V's limit of {MOST_PARAMETERS} parameters; pass some in a struct"
            )));
        }
        Ok(())
    }

    /// Turns a bug of the rewriter into an error, where it would otherwise reach a driver as an invalid module.
    fn verify(&self) -> Result<()> {
        if let Some(what) = self.missing {
            return Err(Error::Internal(format!("{what} is missing")));
        }
        let functions = self.wrappers.values().chain([&self.new_functions]);
        let new_code = self.bodies.iter().chain(functions.chain(&self.added).map(Vec::as_slice));
        let replaced = self.replaced.values().map(|words| words.as_slice());
        match self.module.find_stray_id(new_code.chain(replaced), self.next_id) {
            Some(stray) => {
                Err(Error::Internal(format!("a new Op{} has the impossible id {}", stray.instruction, stray.id.0)))
            }
            None => Ok(()),
        }
    }

    fn write_preamble(&mut self, out: &mut Vec<u32>) {
        let module = self.module;
        // Lines at the very end belong to the first function.
        let is_line = |inst: &Inst<'_>| matches!(inst.op(), Op::Line | Op::NoLine);
        let end = module.preamble().filter(|inst| !is_line(inst)).last().map_or(0, Inst::end);
        let mut sections = Section::ALL.into_iter().peekable();
        for inst in module.preamble() {
            let has_ended =
                |&section: &Section| inst.at() >= end || Section::of(inst.op()).is_some_and(|now| now > section);
            while let Some(section) = sections.next_if(has_ended) {
                out.extend(&self.added[section as usize]);
            }
            if let Some(words) = self.replaced.remove(&inst.at()).or_else(|| self.with_moved_function(inst)) {
                out.extend(words);
            } else if inst.as_name().is_none_or(|named| !self.forgotten_names.contains(&named)) {
                out.extend(inst.words());
            }
        }
        for section in sections {
            out.extend(&self.added[section as usize]);
        }
    }

    /// An id that loses one of a group's decorations leaves its groups, and gets the others directly.
    fn leave_groups(&mut self) {
        let module = self.module;
        let ungrouped = std::mem::take(&mut self.ungrouped);
        if ungrouped.is_empty() {
            return;
        }
        let mut ids: Vec<Id> = ungrouped.keys().copied().collect();
        ids.sort_unstable();
        for &id in &ids {
            for found in module
                .decorations(id)
                .filter(|found| found.target.id != id && !ungrouped[&id].contains(&found.inst.at()))
            {
                self.added[Section::Annotations as usize].extend(found.inst.with([(found.target, id)]));
            }
        }
        for inst in module.preamble() {
            let Some((group, targets)) = inst.as_group_decorate() else { continue };
            let staying: Vec<_> = targets.filter(|target| !ungrouped.contains_key(target)).collect();
            let mut words = Vec::new();
            if !staying.is_empty() {
                encode(&mut words, inst.opcode(), [group].iter().chain(&staying).map(|id| id.0));
            }
            self.replaced.insert(inst.at(), words.into());
        }
    }

    /// An entry point may list variables that it does not use, so all get every new one that their stage can have.
    fn extend_interfaces(&mut self) {
        for entry in self.module.entry_points() {
            let inst = self.module.inst(entry.at);
            let allowed =
                self.interface.iter().filter(|(_, class)| entry.computes() || *class == Some(StorageClass::Private));
            let missing = allowed.filter(|(variable, _)| !entry.interface.contains(variable)).map(|(id, _)| id.0);
            let head = inst.words()[1..inst.words().len() - entry.interface.len()].iter().copied();
            let staying = entry.interface.iter().filter(|id| !self.forgotten_names.contains(id)).map(|id| id.0);
            let mut words = Vec::new();
            self.too_long |= !encode(&mut words, inst.opcode(), head.chain(staying).chain(missing));
            self.replaced.insert(entry.at, words.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use spirv::{AddressingModel, Capability, MemoryAccess, MemoryModel};

    use super::*;
    use crate::edit::Builder;
    use crate::ir::{Module, Scalar};

    /// A library with no functions, whose id bound is 1.
    fn empty_module(more: &[(Op, &[u32])]) -> Module {
        let mut words = vec![spirv::MAGIC_NUMBER, 0x1_0000, 0, 1, 0];
        encode(&mut words, Op::Capability as u16, [Capability::Linkage as u32]);
        encode(&mut words, Op::MemoryModel as u16, [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]);
        for &(op, operands) in more {
            encode(&mut words, op as u16, operands.iter().copied());
        }
        Module::parse(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>()).unwrap()
    }

    /// Adds a function whose code `emit` writes, given the type `uint`.
    fn finish_with(emit: impl FnOnce(&mut Builder<'_, '_>, Id)) -> Result<Vec<u32>> {
        let module = empty_module(&[]);
        let mut editor = Editor::new(&module);
        let function = editor.id();
        let void = editor.void();
        let uint = editor.ty(Scalar::Int(32));
        editor.define(function, void, &[], |b, _| {
            emit(b, uint);
            b.ret(None);
        });
        editor.finish()
    }

    fn internal(problem: &str) -> Result<Vec<u32>> {
        Err(Error::Internal(problem.into()))
    }

    #[test]
    fn literals_may_be_zero_or_large() {
        let finished = finish_with(|b, uint| {
            let variable = b.variable(uint);
            let large = b.uint(u32::MAX);
            b.store(variable, large, MemoryAccess::NONE);
            let next = b.id();
            b.switch(large, next, &[(0, next), (u32::MAX, next)]);
            b.start(next);
        });
        assert!(finished.is_ok(), "{finished:?}");
    }

    #[test]
    fn new_code_with_an_impossible_id_is_refused() {
        let operand = finish_with(|b, uint| _ = b.op(Op::Not, uint, &[Id::MISSING]));
        assert_eq!(operand, internal("a new OpNot has the impossible id 0"));
        let result = finish_with(|b, uint| b.raw(Op::Undef, [uint.0, 1000]));
        assert_eq!(result, internal("a new OpUndef has the impossible id 1000"));
        let global = finish_with(|b, _| _ = b.zero(Id::MISSING));
        assert_eq!(global, internal("a new OpConstantNull has the impossible id 0"));
    }

    #[test]
    fn an_id_that_was_sure_to_exist_is_an_error_if_it_does_not() {
        assert_eq!(finish_with(|b, _| _ = b.sure(None, "a label")), internal("a label is missing"));
    }

    #[test]
    fn a_stray_id_that_the_input_has_too_is_let_through() {
        let module = empty_module(&[(Op::Name, &[7, 0])]);
        let mut editor = Editor::new(&module);
        editor.name(Id(7), "copy");
        assert!(editor.finish().is_ok());
    }
}
