//! Sees a function as an optimiser would: plain variables become values and phis, and a value that is computed
//! twice has one name. Nothing is edited; the new phis get ids beyond the module's.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use spirv::{BuiltIn, Op};

use super::fact::Fact;
use super::interval::Interval;
use crate::analysis::graph::Edges;
use crate::analysis::{Analysis, Cfg};
use crate::ir::{Function, Id, IdLinks, Inst, Module, Scalar};

/// How many steps the placing of phis may take for each word of the function.
const MOST_EFFORT: usize = 4;

/// For each value, the one that stands for it.
pub struct ValueNames {
    same: IdLinks,
    next: u32,
}

pub struct SsaPhi {
    pub id: Id,
    /// What is known of any value of its type.
    pub blank: Fact,
    /// The value from each predecessor of the block, or `None` where nothing is known of it.
    pub incoming: SmallVec<[Option<Id>; 2]>,
}

#[derive(Default)]
pub struct Registers {
    /// For each block, the function's own phis and those for its variables.
    pub phis: Vec<Vec<SsaPhi>>,
    /// The one name of each lane of a built-in variable that the function reads.
    pub built_ins: Vec<BuiltInLane>,
}

pub struct BuiltInLane {
    pub name: Id,
    pub built_in: BuiltIn,
    pub lane: usize,
    /// What is known of any value of the lane's type.
    pub blank: Fact,
}

/// What is known of any value of a type.
pub fn blank(module: &Module, ty: Id) -> Fact {
    match module.shape(ty).map(|shape| shape.scalar) {
        Some(Scalar::Bool) => Fact::Integer(Interval::boolean(None)),
        Some(Scalar::Int(bits @ 2..=64)) => Fact::Integer(Interval::all(bits)),
        _ => Fact::Unknown,
    }
}

pub fn is_followed(module: &Module, ty: Id) -> bool {
    module.is_pointer_type(ty) || blank(module, ty) != Fact::Unknown
}

impl ValueNames {
    pub fn new(module: &Module) -> Self {
        Self { same: module.id_links(), next: module.bound().max(1) }
    }

    pub fn of(&self, value: Id) -> Id {
        self.same.get(value).unwrap_or(value)
    }

    fn fresh(&mut self) -> Id {
        self.next += 1;
        Id(self.next - 1)
    }
}

struct Variable {
    ty: Id,
    /// The blocks that store to it.
    stores: Edges,
    /// Whether some block loads it before it stores to it.
    crosses_blocks: bool,
    /// Whether it is loaded or stored as another type.
    is_punned: bool,
    /// What it holds at the point that the renaming has reached, if anything.
    value: Option<Id>,
}

struct Renaming<'a, 'm> {
    analysis: &'a Analysis<'m>,
    function: &'a Function,
    cfg: &'a Cfg,
    names: &'a mut ValueNames,
    numbers: FxHashMap<Id, usize>,
    variables: Vec<Variable>,
    /// By block, the variable of each of its first phis.
    merged: Vec<Vec<usize>>,
    /// Each operation with its operands, and the value and block that last had it.
    computed: FxHashMap<(Op, Id, Id, Id), (Id, usize)>,
    found: Registers,
}

impl Registers {
    /// Puts a function into SSA form. `order` is a preorder of the dominator tree. Returns `None` if that takes too
    /// long.
    pub fn new(analysis: &Analysis<'_>, function: &Function, order: &[usize], names: &mut ValueNames) -> Option<Self> {
        let mut renaming = Renaming {
            analysis,
            function,
            cfg: analysis.cfg(function),
            names,
            numbers: FxHashMap::default(),
            variables: Vec::new(),
            merged: vec![Vec::new(); function.blocks.len()],
            computed: FxHashMap::default(),
            found: Self { phis: function.blocks.iter().map(|_| Vec::new()).collect(), built_ins: Vec::new() },
        };
        renaming.find_variables(order);
        renaming.place_phis()?;
        renaming.rename(order);
        Some(renaming.found)
    }
}

impl Renaming<'_, '_> {
    /// The variable that a load or store moves a value from or to, and that value.
    fn moved(&self, inst: Inst<'_>) -> Option<(usize, Id)> {
        let load = inst.as_load().and_then(|load| Some((load.pointer, inst.result()?)));
        let (pointer, value) = load.or(inst.as_store().map(|store| (store.pointer, store.value)))?;
        Some((*self.numbers.get(&self.analysis.variables.plain(pointer)?)?, value))
    }

    fn find_variables(&mut self, order: &[usize]) {
        let module = self.analysis.module;
        let entry = &self.function.blocks[0];
        for inst in module.insts(entry.range.start..entry.body) {
            let Some((id, ty)) = inst.result().zip(module.as_variable(inst)) else { continue };
            if self.analysis.variables.plain(id).is_some() && is_followed(module, ty) {
                let value = module.initializer(inst);
                self.numbers.insert(id, self.variables.len());
                self.variables.push(Variable {
                    ty,
                    stores: smallvec![],
                    crosses_blocks: false,
                    is_punned: false,
                    value,
                });
            }
        }
        if self.numbers.is_empty() {
            return;
        }
        for &block in order {
            for inst in module.insts(self.function.blocks[block].range.clone()) {
                let Some((number, value)) = self.moved(inst) else { continue };
                let variable = &mut self.variables[number];
                let are_pointers = || module.is_pointer(value) && module.is_pointer_type(variable.ty);
                variable.is_punned |= module.type_of(value) != Some(variable.ty) && !are_pointers();
                if variable.stores.last() == Some(&block) {
                    continue;
                }
                if inst.op() == Op::Store {
                    variable.stores.push(block);
                } else {
                    variable.crosses_blocks = true;
                }
            }
        }
        self.numbers.retain(|_, &mut number| !self.variables[number].is_punned);
    }

    /// Places phis by Cytron's method, at the iterated dominance frontier of the stores.
    fn place_phis(&mut self) -> Option<()> {
        let needs_phis =
            |variable: &Variable| variable.crosses_blocks && variable.stores.iter().any(|&block| block > 0);
        if !self.variables.iter().any(needs_phis) {
            return Some(());
        }
        let cfg = self.cfg;
        let mut effort = MOST_EFFORT * self.function.range.len();
        let mut frontiers = vec![Edges::new(); self.merged.len()];
        for &join in cfg.order.iter().filter(|&&block| cfg.predecessors[block].len() > 1) {
            for &before in cfg.predecessors[join].iter().filter(|&&before| cfg.is_reachable(before)) {
                let above = std::iter::successors(Some(before), |&block| cfg.dominators.parent(block));
                for block in above.take_while(|&block| Some(block) != cfg.dominators.parent(join)) {
                    if frontiers[block].last() == Some(&join) {
                        break;
                    }
                    effort = effort.checked_sub(1)?;
                    frontiers[block].push(join);
                }
            }
        }
        for (number, variable) in self.variables.iter().enumerate().filter(|(_, variable)| needs_phis(variable)) {
            let mut pending = variable.stores.to_vec();
            while let Some(block) = pending.pop() {
                effort = effort.checked_sub(frontiers[block].len())?;
                for &join in &frontiers[block] {
                    if self.merged[join].last() != Some(&number) {
                        effort = effort.checked_sub(cfg.predecessors[join].len())?;
                        self.merged[join].push(number);
                        self.found.phis[join].push(SsaPhi {
                            id: self.names.fresh(),
                            blank: blank(self.analysis.module, variable.ty),
                            incoming: smallvec![None; cfg.predecessors[join].len()],
                        });
                        pending.push(join);
                    }
                }
            }
        }
        Some(())
    }

    fn rename(&mut self, order: &[usize]) {
        let module = self.analysis.module;
        let cfg = self.cfg;
        let is_unoptimised = self.analysis.variables.is_unoptimised(self.function);
        // Each change of a variable: the block, the variable, and its value before.
        let mut changes: Vec<(usize, usize, Option<Id>)> = Vec::new();
        for &block in order {
            while let Some((_, number, value)) = changes.pop_if(|(at, ..)| !cfg.dominators.dominates(*at, block)) {
                self.variables[number].value = value;
            }
            for (&number, phi) in self.merged[block].iter().zip(&self.found.phis[block]) {
                changes.push((block, number, self.variables[number].value.replace(phi.id)));
            }
            for inst in module.insts(self.function.blocks[block].range.clone()) {
                match (self.moved(inst), inst.result()) {
                    (Some((number, value)), None) => {
                        let value = self.names.of(value);
                        changes.push((block, number, self.variables[number].value.replace(value)));
                    }
                    (Some((number, load)), _) => {
                        if let Some(value) = self.variables[number].value {
                            self.names.same.set(load, value);
                        }
                    }
                    (None, Some(result)) => {
                        let same = self.copied(inst).or_else(|| self.repeated(inst, block, is_unoptimised));
                        if let Some(same) = same {
                            self.names.same.set(result, same);
                        }
                    }
                    (None, None) => {}
                }
            }
            for &next in &cfg.successors[block] {
                let edge = cfg.edge(block, next);
                for (&number, phi) in self.merged[next].iter().zip(&mut self.found.phis[next]) {
                    phi.incoming[edge] = self.variables[number].value;
                }
            }
        }
        for &block in order {
            self.add_own_phis(block);
        }
    }

    fn add_own_phis(&mut self, block: usize) {
        let module = self.analysis.module;
        let range = &self.function.blocks[block];
        let predecessors = &self.cfg.predecessors[block];
        for inst in module.insts(range.range.start..range.body) {
            let (Some(pairs), Some(id), Some(ty)) = (inst.as_phi(), inst.result(), inst.result_type()) else {
                continue;
            };
            if is_followed(module, ty) {
                let mut incoming = smallvec![None; predecessors.len()];
                for (value, from) in pairs {
                    if let Some(from) = Cfg::block_of(module, self.function, from)
                        && let Ok(edge) = predecessors.binary_search(&from)
                    {
                        incoming[edge] = Some(self.names.of(value));
                    }
                }
                self.found.phis[block].push(SsaPhi { id, blank: blank(module, ty), incoming });
            }
        }
    }

    /// The value that an instruction passes on as it is.
    fn copied(&mut self, inst: Inst<'_>) -> Option<Id> {
        let module = self.analysis.module;
        let (vector, lane) = match inst.op() {
            Op::CopyObject | Op::ExpectKHR => return Some(self.names.of(inst.unary())),
            Op::Select => {
                let select = inst.as_select()?;
                let chosen = if module.constant(select.condition)? == 1 { select.if_true } else { select.if_false };
                return Some(self.names.of(chosen));
            }
            Op::CompositeExtract => (inst.unary(), *inst.as_lane_move()?.indices.first()? as usize),
            Op::VectorExtractDynamic => (inst.unary(), module.constant(self.names.of(inst.binary().right))? as usize),
            _ => return None,
        };
        let lanes = module.shape_of(vector)?.lanes;
        let mut vector = module.def(self.names.of(vector))?;
        for _ in 0..lanes {
            if vector.op() != Op::CompositeInsert {
                break;
            }
            let Some(moved) = vector.as_lane_move() else { break };
            if moved.indices == [lane as u32] {
                return Some(self.names.of(vector.binary().left));
            }
            vector = module.def(self.names.of(vector.binary().right))?;
        }
        let built_in = module.built_in(vector.as_load()?.pointer)?;
        let blank = blank(module, inst.result_type()?);
        let is_same = |known: &&BuiltInLane| known.built_in == built_in && known.lane == lane && known.blank == blank;
        if let Some(known) = self.found.built_ins.iter().find(is_same) {
            return Some(known.name);
        }
        if lane >= 3 {
            return None;
        }
        let name = self.names.fresh();
        self.found.built_ins.push(BuiltInLane { name, built_in, lane, blank });
        Some(name)
    }

    /// An earlier result of the same operation on the same values.
    fn repeated(&mut self, inst: Inst<'_>, block: usize, is_unoptimised: bool) -> Option<Id> {
        let operands = inst.binary();
        let result = inst.result()?;
        let is_index_arithmetic = matches!(inst.op(), Op::IAdd | Op::ISub | Op::IMul | Op::SConvert | Op::UConvert);
        if !is_unoptimised || !is_index_arithmetic || self.analysis.module.is_saturated(inst) {
            return None;
        }
        let key = (inst.op(), inst.result_type()?, self.names.of(operands.left), self.names.of(operands.right));
        let latest = self.computed.entry(key).or_insert((result, block));
        if !self.cfg.dominators.dominates(latest.1, block) {
            *latest = (result, block);
        }
        Some(latest.0).filter(|&earlier| earlier != result)
    }
}
