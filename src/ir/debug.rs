//! Reads `OpLine` and the three flavours of debug information as one.
//!
//! Producers write malformed debug instructions, so every field may be missing.

use spirv::Op;

use super::module::ExtendedSet;
use super::{Id, Inst, Module, Operand};

/// A position in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineMark {
    /// An `OpString` or a `DebugSource`.
    pub file: Id,
    pub line: u32,
    pub column: u32,
}

/// A debug instruction, with only the fields that reports need.
pub enum DebugInst {
    /// `OpLine`, or with `None` `OpNoLine`.
    Line(Option<LineMark>),
    /// `DebugLine`, or with `None` `DebugNoLine`.
    DebugLine(Option<LineMark>),
    Scope {
        scope: Id,
        inlined_at: Option<Id>,
    },
    NoScope,
    Source {
        file: Id,
    },
    CompilationUnit,
    Function {
        name: Id,
        source: Id,
        line: u32,
        linkage_name: Id,
        function: Option<Operand>,
    },
    FunctionDefinition {
        description: Id,
        function: Operand,
    },
    LexicalBlock {
        source: Id,
        parent: Id,
    },
    InlinedAt {
        line: u32,
        column: u32,
        scope: Id,
        inlined_at: Option<Id>,
    },
    /// A local or global variable's name, and for a global one the `OpVariable`.
    Variable {
        name: Id,
        variable: Option<Id>,
    },
    Declare {
        local: Id,
        variable: Id,
    },
    Other,
}

impl Module {
    pub(super) fn set_of(&self, inst: Inst<'_>) -> Option<ExtendedSet> {
        let is_extended = matches!(inst.op(), Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        is_extended.then(|| self.sets.get(&inst.id(0)).copied().unwrap_or(ExtendedSet::Other))
    }

    /// Whether `id` is the import of a set of debug instructions.
    pub fn is_debug_set(&self, id: Id) -> bool {
        use ExtendedSet::{OpenClDebug, ShaderDebug100, ShaderDebug200};
        matches!(self.sets.get(&id), Some(OpenClDebug | ShaderDebug100 | ShaderDebug200))
    }

    /// Whether the instruction describes the code and does nothing.
    #[inline]
    pub fn is_debug(&self, inst: Inst<'_>) -> bool {
        match inst.op() {
            Op::Line | Op::NoLine => true,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.is_debug_set(inst.id(0)),
            _ => false,
        }
    }

    #[inline]
    pub fn as_debug(&self, inst: Inst<'_>) -> Option<DebugInst> {
        match inst.op() {
            Op::Line => {
                let mark = LineMark { file: inst.id(0), line: inst.literal(1), column: inst.literal(2) };
                Some(DebugInst::Line(Some(mark)))
            }
            Op::NoLine => Some(DebugInst::Line(None)),
            _ if self.is_debug(inst) => Some(self.extended_debug(inst, self.set_of(inst)?)),
            _ => None,
        }
    }

    fn extended_debug(&self, inst: Inst<'_>, set: ExtendedSet) -> DebugInst {
        use spirv::NonsemanticShaderDebuginfo100Op as Debug;
        // The operands follow the set and the instruction's number, which is the same in all flavours.
        let operand = |index: usize| inst.operand(index + 2);
        let id = |index| operand(index).id;
        let optional = |index| Some(id(index)).filter(|&id| id != Id::MISSING);
        let number = |index| match set {
            ExtendedSet::OpenClDebug => id(index).0,
            _ => self.constant(id(index)).unwrap_or(0) as u32,
        };
        match Debug::from_u32(inst.literal(1)) {
            Some(Debug::DebugLine) => {
                DebugInst::DebugLine(Some(LineMark { file: id(0), line: number(1), column: number(3) }))
            }
            Some(Debug::DebugNoLine) => DebugInst::DebugLine(None),
            Some(Debug::DebugScope) => DebugInst::Scope { scope: id(0), inlined_at: optional(1) },
            Some(Debug::DebugNoScope) => DebugInst::NoScope,
            Some(Debug::DebugSource) => DebugInst::Source { file: id(0) },
            Some(Debug::DebugFunction) => DebugInst::Function {
                name: id(0),
                source: id(2),
                line: number(3),
                linkage_name: id(6),
                function: (set == ExtendedSet::OpenClDebug).then(|| operand(9)),
            },
            Some(Debug::DebugFunctionDefinition) => {
                DebugInst::FunctionDefinition { description: id(0), function: operand(1) }
            }
            Some(Debug::DebugCompilationUnit) => DebugInst::CompilationUnit,
            Some(Debug::DebugLexicalBlock) => DebugInst::LexicalBlock { source: id(0), parent: id(3) },
            Some(Debug::DebugLexicalBlockDiscriminator) => DebugInst::LexicalBlock { source: id(0), parent: id(2) },
            Some(Debug::DebugInlinedAt) if set == ExtendedSet::ShaderDebug200 => {
                DebugInst::InlinedAt { line: number(0), column: number(1), scope: id(2), inlined_at: optional(3) }
            }
            Some(Debug::DebugInlinedAt) => {
                DebugInst::InlinedAt { line: number(0), column: 0, scope: id(1), inlined_at: optional(2) }
            }
            Some(Debug::DebugGlobalVariable) => DebugInst::Variable { name: id(0), variable: optional(7) },
            Some(Debug::DebugLocalVariable) => DebugInst::Variable { name: id(0), variable: None },
            Some(Debug::DebugDeclare) => DebugInst::Declare { local: id(0), variable: id(1) },
            _ => DebugInst::Other,
        }
    }
}
