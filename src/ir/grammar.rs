//! What the SPIR-V grammar says about each opcode, indexed once.

use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, LogicalOperand, OperandKind, OperandQuantifier};
use spirv::Op;

// SPV_KHR_abort is newer than the `spirv` crate.
pub const OP_ABORT: u16 = 5121;
pub const ABORT_CAPABILITY: u32 = 5120;
pub const ABORT_EXTENSION: &str = "SPV_KHR_abort";

pub struct Grammar {
    pub op: Op,
    pub name: &'static str,
    pub is_terminator: bool,
    pub has_type: bool,
    pub has_result: bool,
    /// The index of the first word after the result type and the result id.
    pub first_arg: u8,
    /// The least number of operand words that the instruction must have.
    pub required: usize,
    /// The operands after the result type and result id.
    pub args: &'static [LogicalOperand],
}

static BY_OPCODE: LazyLock<Vec<Option<Grammar>>> = LazyLock::new(|| {
    let mut table = Vec::new();
    for entry in INSTRUCTION_TABLE.iter() {
        let has = |kind| entry.operands.iter().any(|operand| operand.kind == kind);
        let has_type = has(OperandKind::IdResultType);
        let has_result = has(OperandKind::IdResult);
        let opcode = entry.opcode as usize;
        table.resize_with(table.len().max(opcode + 1), || None);
        table[opcode] = Some(Grammar {
            op: entry.opcode,
            name: entry.opname,
            is_terminator: rspirv::grammar::reflect::is_block_terminator(entry.opcode),
            has_type,
            has_result,
            first_arg: 1 + u8::from(has_type) + u8::from(has_result),
            required: entry.operands.iter().filter(|o| o.quantifier == OperandQuantifier::One).count(),
            args: &entry.operands[usize::from(has_type) + usize::from(has_result)..],
        });
    }
    table
});

#[inline]
pub fn lookup(opcode: u16) -> Option<&'static Grammar> {
    BY_OPCODE.get(usize::from(opcode))?.as_ref()
}

/// The operation of this name, without its `Op`, unless it takes a literal.
pub fn with_only_ids(name: &str) -> Option<Op> {
    let grammar = BY_OPCODE.iter().flatten().find(|grammar| grammar.name == name)?;
    let is_id = |kind| matches!(kind, OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics);
    grammar.args.iter().all(|arg| is_id(arg.kind)).then_some(grammar.op)
}

/// The parts of a module before its functions, in the order that SPIR-V requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Capabilities,
    Extensions,
    Imports,
    EntryPoints,
    Strings,
    Names,
    Processes,
    Annotations,
    Globals,
}

impl Section {
    pub const ALL: [Self; 9] = [
        Self::Capabilities,
        Self::Extensions,
        Self::Imports,
        Self::EntryPoints,
        Self::Strings,
        Self::Names,
        Self::Processes,
        Self::Annotations,
        Self::Globals,
    ];

    /// `None` for an opcode that may stand in several sections, or that the grammar lacks.
    pub fn of(op: Op) -> Option<Self> {
        Some(match op {
            Op::Capability | Op::ConditionalCapabilityINTEL => Self::Capabilities,
            Op::Extension | Op::ConditionalExtensionINTEL => Self::Extensions,
            Op::ExtInstImport => Self::Imports,
            Op::MemoryModel | Op::EntryPoint | Op::ExecutionMode | Op::ExecutionModeId => Self::EntryPoints,
            Op::String | Op::Source | Op::SourceExtension | Op::SourceContinued => Self::Strings,
            Op::Name | Op::MemberName => Self::Names,
            Op::ModuleProcessed => Self::Processes,
            Op::AliasDomainDeclINTEL | Op::AliasScopeDeclINTEL | Op::AliasScopeListDeclINTEL => Self::Annotations,
            _ if op.is_annotation() => Self::Annotations,
            Op::Variable | Op::Undef | Op::Line | Op::NoLine | Op::ExtInst => Self::Globals,
            _ if op.is_type() || op.is_constant() => Self::Globals,
            _ => return None,
        })
    }
}
