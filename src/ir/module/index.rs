//! Builds a module's index from its words, and refuses words that cannot be a whole module.

use rustc_hash::FxHashMap;
use spirv::{Capability, ExecutionMode, ExecutionModel, Op};

use super::{EntryPoint, ExtendedSet, Module};
use crate::error::Result;
use crate::ir::decorations::Decorations;
use crate::ir::read::{HEADER_WORDS, malformed, truncated};
use crate::ir::types::Types;
use crate::ir::{Function, Id, IdLinks, IdMap, Inst};

impl ExtendedSet {
    fn named(name: &str) -> Self {
        match name {
            "OpenCL.std" => Self::OpenCl,
            "GLSL.std.450" => Self::Glsl,
            "NonSemantic.DebugPrintf" => Self::DebugPrintf,
            "OpenCL.DebugInfo.100" | "SPIRV.debug" | "DebugInfo" => Self::OpenClDebug,
            "NonSemantic.Shader.DebugInfo.200" => Self::ShaderDebug200,
            _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => Self::ShaderDebug100,
            _ if name.starts_with("NonSemantic.") => Self::OtherNonSemantic,
            _ => Self::Other,
        }
    }
}

impl Module {
    pub(super) fn index(words: Vec<u32>, big_endian: bool) -> Result<Self> {
        let mut module = Self {
            defs: IdMap::new(0),
            value_types: IdLinks::default(),
            preamble_end: words.len(),
            words,
            big_endian,
            names: FxHashMap::default(),
            function_index: FxHashMap::default(),
            functions: Vec::new(),
            entry_points: Vec::new(),
            group_sizes: FxHashMap::default(),
            capabilities: Vec::new(),
            extensions: Vec::new(),
            addressing: None,
            sets: FxHashMap::default(),
            decorations: Decorations::default(),
            types: Types::default(),
        };
        module.index_preamble();
        let (definitions, functions) = module.side_by_side(|| module.read_definitions(), || module.read_functions());
        (module.defs, module.value_types) = definitions?;
        module.types = Types::read(&module)?;
        module.functions = functions?;
        module.function_index = module.functions.iter().map(|function| (function.id, function.index)).collect();
        module.check_complete()?;
        Ok(module)
    }

    /// The position and the type of each id.
    fn read_definitions(&self) -> Result<(IdMap<u32>, IdLinks)> {
        let mut defs = self.id_map();
        let mut types = self.id_links();
        let mut unknown = Vec::new();
        for inst in self.insts(HEADER_WORDS..self.words.len()) {
            if !inst.is_known() {
                unknown.push(inst);
            }
            let Some(id) = inst.result() else { continue };
            if id.0 == 0 || id.0 >= self.bound() {
                return Err(malformed(
                    inst.at(),
                    format!("id {} is outside the header's bound of {}", id.0, self.bound()),
                ));
            }
            if defs.get(id) != 0 {
                return Err(malformed(inst.at(), format!("id {} is defined twice", id.0)));
            }
            defs.set(id, inst.at() as u32);
            if let Some(ty) = inst.result_type() {
                types.set(id, ty);
            }
        }
        // An unknown instruction that names a type and then an id that nothing defines must define that id.
        for inst in unknown {
            let ty = defs.get(inst.id(0));
            let id = inst.id(1);
            if ty != 0
                && self.inst(ty as usize).op().is_type()
                && (1..self.bound()).contains(&id.0)
                && defs.get(id) == 0
            {
                defs.set(id, inst.at() as u32);
                types.set(id, inst.id(0));
            }
        }
        Ok((defs, types))
    }

    fn index_preamble(&mut self) {
        let mut at = HEADER_WORDS;
        while at < self.words.len() {
            let inst = Inst::new(&self.words, at);
            match inst.op() {
                Op::Function => break,
                Op::Capability => self.capabilities.push(inst.literal(0)),
                Op::Extension => self.extensions.push(inst.string(0).0),
                Op::ExtInstImport => {
                    if let Some(set) = inst.result() {
                        self.sets.insert(set, ExtendedSet::named(&inst.string(0).0));
                    }
                }
                Op::MemoryModel => self.addressing = Some(inst.literal(0)),
                Op::Name => _ = self.names.insert(inst.id(0), at as u32),
                Op::ExecutionMode if inst.literal(1) == ExecutionMode::LocalSize as u32 => {
                    self.group_sizes.insert(inst.id(0), at as u32);
                }
                Op::EntryPoint => {
                    let (name, interface) = inst.string(2);
                    self.entry_points.push(EntryPoint {
                        model: ExecutionModel::from_u32(inst.literal(0)),
                        function: inst.id(1),
                        name,
                        interface: inst.rest(interface).iter().map(|&id| Id(id)).collect(),
                        at,
                    });
                }
                _ => self.decorations.note(inst),
            }
            at = inst.end();
        }
        self.preamble_end = at;
        let starts = self.id_map();
        self.decorations.index(starts);
    }

    fn read_functions(&self) -> Result<Vec<Function>> {
        let mut functions = Vec::new();
        let mut at = self.preamble_end;
        while at < self.words.len() {
            let inst = self.inst(at);
            at = inst.end();
            if inst.op() == Op::Function {
                let function = self.read_function(inst, functions.len())?;
                at = function.range.end;
                functions.push(function);
            }
        }
        Ok(functions)
    }

    /// Refuses a file that was cut between two instructions, which shows only in references to what is gone.
    fn check_complete(&self) -> Result<()> {
        let end = self.words.len();
        if self.addressing.is_none() {
            return Err(truncated(end, "without an OpMemoryModel"));
        }
        let entries = self.entry_points.iter().map(|entry| entry.function);
        let callees = self.insts(self.preamble_end..end).filter_map(Inst::as_call).map(|call| call.callee.id);
        if let Some(id) = entries.chain(callees).find(|&id| self.function(id).is_none()) {
            return Err(truncated(end, &format!("without the function with id {}, which it uses", id.0)));
        }
        let linked = self.decorations.linked(self).find(|&id| self.def(id).is_none());
        if let Some(id) = linked {
            return Err(truncated(end, &format!("without id {}, which it exports or imports", id.0)));
        }
        if self.entry_points.is_empty() && !self.has_capability(Capability::Linkage as u32) {
            return Err(truncated(end, "without an entry point"));
        }
        Ok(())
    }
}
