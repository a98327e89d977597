//! Blocks, branches and phis.
//!
//! The compiler finds the same graph in the labels as the module has. Only a loop with a hint becomes a loop statement,
//! because nothing else can carry the hint.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{LoopControl, Op};

use super::constants::integer;
use super::printer::Printer;
use super::refusal::{Outcome, invalid, refuse};
use super::types::declaration;
use crate::analysis::Cfg;
use crate::error::Result;
use crate::ir::{Function, Id, Inst, RawInst};

/// What the branches of one function need to know.
struct Flow<'f> {
    function: &'f Function,
    cfg: &'f Cfg,
    /// For the labels at the two ends of an edge, each phi with the value that it gets.
    copies: FxHashMap<(Id, Id), Vec<(Id, Id)>>,
    /// The pragma for each loop that has one, by its header's index.
    pragmas: FxHashMap<usize, String>,
}

impl Printer<'_> {
    pub fn blocks(&mut self, function: &Function, cfg: &Cfg) -> Result<String> {
        let flow = Flow { function, cfg, copies: self.phi_copies(function), pragmas: self.loop_pragmas(function, cfg) };
        let mut text = String::new();
        for (index, block) in function.blocks.iter().enumerate().filter(|&(index, _)| cfg.is_reachable(index)) {
            let label = block.label.0;
            let pragma = flow.pragmas.get(&index);
            if !cfg.predecessors[index].is_empty() {
                text += &format!("b{label}:\n");
            }
            if let Some(pragma) = pragma {
                text += &format!("    ;\n{pragma}\n    for (;;) {{\n");
            }
            for inst in self.insts_to_print(block) {
                let statements = if inst.at() == block.terminator {
                    self.terminator(&flow, index, inst).map_err(|refusal| refusal.at(inst))?
                } else {
                    self.statements(inst)?
                };
                for line in statements.lines() {
                    text.extend(["    ", line, "\n"]);
                }
            }
            if pragma.is_some() {
                text += &format!("repeat{label}:;\n    }}\n");
            }
        }
        Ok(text)
    }

    fn phi_copies(&self, function: &Function) -> FxHashMap<(Id, Id), Vec<(Id, Id)>> {
        let mut copies = FxHashMap::<_, Vec<_>>::default();
        for block in &function.blocks {
            for inst in self.module.insts(block.range.start..block.body) {
                let Some(incoming) = inst.as_phi().filter(|_| self.has_variable(inst.raw())) else { continue };
                let phi = inst.raw().result;
                for (value, from) in incoming {
                    let on_edge = copies.entry((from, block.label)).or_default();
                    // Some producers list a block once for each of its edges.
                    if on_edge.last().is_none_or(|&(last, _)| last != phi) {
                        on_edge.push((phi, value));
                    }
                }
            }
        }
        copies
    }

    fn loop_pragmas(&self, function: &Function, cfg: &Cfg) -> FxHashMap<usize, String> {
        let mut pragmas = FxHashMap::default();
        for &index in &cfg.order {
            let merge = self.module.inst(function.blocks[index].exit).raw();
            let is_back_edge = |from: usize, to: usize| cfg.is_reachable(from) && cfg.dominators.dominates(to, from);
            let is_header = cfg.predecessors[index].iter().any(|&from| is_back_edge(from, index));
            let repeated = cfg.successors[index].iter().copied().find(|&to| is_back_edge(index, to));
            let (header, control) = match merge.op {
                Op::LoopMerge if is_header => (Some(index), merge.skip(2)),
                Op::LoopMerge => (repeated, merge.skip(2)),
                Op::LoopControlINTEL => (repeated, merge),
                _ => continue,
            };
            if let Some(header) = header
                && let Some(pragma) = unroll_pragma(control)
            {
                pragmas.insert(header, pragma);
            }
        }
        pragmas
    }

    fn terminator(&mut self, flow: &Flow<'_>, from: usize, terminator: Inst<'_>) -> Outcome<String> {
        if let Some(message) = terminator.as_abort() {
            return self.abort(message);
        }
        let inst = terminator.raw();
        Ok(match inst.op {
            Op::Return => "return;".into(),
            Op::ReturnValue => format!("return {};", self.value(inst.id(0))?),
            Op::Unreachable => "__builtin_unreachable();".into(),
            Op::Branch => self.edge(flow, from, inst.id(0))?,
            Op::BranchConditional => {
                let condition = self.condition(inst)?;
                let taken = self.edge(flow, from, inst.id(1))?;
                format!("if ({condition}) {{ {taken} }}\n{}", self.edge(flow, from, inst.id(2))?)
            }
            Op::Switch => {
                let (selector, ty) = self.number(inst.id(0))?;
                let mut text = format!("switch ({selector}) {{\n");
                for (value, target) in self.module.switch_cases(terminator) {
                    let value = integer(ty, value & u64::MAX >> (64 - ty.bits));
                    text += &format!("case {value}: {}\n", self.edge(flow, from, target)?);
                }
                text + &format!("default: {}\n}}", self.edge(flow, from, inst.id(1))?)
            }
            _ => return refuse("the language has no such way to leave a block"),
        })
    }

    /// A compiler heeds a hint only if it stands in the branch itself.
    fn condition(&mut self, branch: RawInst<'_>) -> Outcome<String> {
        if let Some(expect) = self.module.raw_def(branch.id(0)).filter(|def| def.op == Op::ExpectKHR) {
            return Ok(format!("__builtin_expect({}, {})", self.value(expect.id(0))?, self.value(expect.id(1))?));
        }
        let condition = self.value(branch.id(0))?;
        Ok(match *branch.literals_from(3) {
            [taken, other] if taken != other => format!("__builtin_expect({condition}, {})", taken > other),
            _ => condition,
        })
    }

    /// The copies for the phis of the block `to`, and the jump.
    fn edge(&mut self, flow: &Flow<'_>, from: usize, to: Id) -> Outcome<String> {
        let target = Cfg::block_of(self.module, flow.function, to).ok_or_else(invalid)?;
        if flow.function.blocks[target].label != to {
            return Err(invalid());
        }
        let copies = flow.copies.get(&(flow.function.blocks[from].label, to)).map_or(&[][..], Vec::as_slice);
        let phis: FxHashSet<Id> = copies.iter().map(|&(phi, _)| phi).collect();
        let mut saved = String::new();
        let mut assigned = String::new();
        for &(phi, id) in copies.iter().filter(|(phi, id)| phi != id) {
            let mut value = self.value(id)?;
            // All phis of a block get their values at once.
            if phis.contains(&id) {
                let old = format!("next{}", phi.0);
                saved += &format!("{} = {value}; ", declaration(&self.type_name(self.type_of(phi)?)?, &old));
                value = old;
            }
            assigned += &format!("{} = {value}; ", self.name(phi));
        }
        if !saved.is_empty() {
            assigned = format!("{{ {saved}{assigned}}} ");
        }
        let repeats = flow.pragmas.contains_key(&target) && flow.cfg.dominators.dominates(target, from);
        Ok(format!("{assigned}goto {}{};", if repeats { "repeat" } else { "b" }, to.0))
    }
}

/// `control` is a loop's mask, and then the parameters of its bits in their order.
fn unroll_pragma(control: RawInst<'_>) -> Option<String> {
    let mask = LoopControl::from_bits_retain(control.literal(0));
    let earlier_parameters = LoopControl::DEPENDENCY_LENGTH
        | LoopControl::MIN_ITERATIONS
        | LoopControl::MAX_ITERATIONS
        | LoopControl::ITERATION_MULTIPLE
        | LoopControl::PEEL_COUNT;
    if mask.contains(LoopControl::DONT_UNROLL) {
        Some("#pragma nounroll".into())
    } else if mask.contains(LoopControl::PARTIAL_COUNT) {
        let count = control.literal(1 + (mask & earlier_parameters).bits().count_ones() as usize);
        Some(format!("#pragma unroll {}", count.clamp(1, i32::MAX as u32)))
    } else {
        mask.contains(LoopControl::UNROLL).then(|| "#pragma unroll".into())
    }
}
