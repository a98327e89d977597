//! Merges the collected edits with the original words.

use spirv::{Op, StorageClass};

use super::Editor;
use crate::error::{Error, Result};
use crate::ir::{Id, Inst, MOST_PARAMETERS, Section, encode};
use crate::text::printable;

impl Editor<'_> {
    pub fn finish(mut self) -> Result<Vec<u32>> {
        let module = self.module;
        self.leave_groups();
        self.extend_interfaces();
        let new_words = self.bodies.values().chain(&self.added).map(Vec::len).sum::<usize>() + self.new_functions.len();
        let mut out = Vec::with_capacity(module.words().len() + new_words);
        out.extend(module.header(self.next_id));
        self.write_preamble(&mut out);
        let mut copied = module.preamble_end();
        for function in module.functions() {
            out.extend(&module.words()[copied..function.range.start]);
            copied = function.range.end;
            out.extend(self.wrappers.remove(&function.index).unwrap_or_default());
            if let Some(body) = self.bodies.remove(&function.index) {
                out.extend(body);
            } else {
                let control = out.len() + module.function_header(function).1.control_word;
                out.extend(&module.words()[function.range.clone()]);
                out[control] = self.control_of(function);
            }
        }
        out.extend(&self.new_functions);
        out.extend(&module.words()[copied..]);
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
        Ok(out)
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
        sections.for_each(|section| out.extend(&self.added[section as usize]));
    }

    /// An id that loses one of a group's decorations leaves its groups, and gets the others directly.
    fn leave_groups(&mut self) {
        let module = self.module;
        let ungrouped = std::mem::take(&mut self.ungrouped);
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
        for inst in module.preamble().take_while(|_| !ids.is_empty()) {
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
            let mut words = Vec::new();
            self.too_long |= !encode(&mut words, inst.opcode(), inst.words()[1..].iter().copied().chain(missing));
            self.replaced.insert(entry.at, words.into());
        }
    }
}
