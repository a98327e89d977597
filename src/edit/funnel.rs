//! Leads several edges of a function through one new block, which decides anew where each goes on.
//!
//! Values may no longer dominate their uses afterwards: `Editor::mend_dominance` must follow.

use rustc_hash::FxHashMap;
use spirv::Op;

use super::reshape::{renamed, without_merge};
use super::{Builder, Editor};
use crate::ir::{Exit, Function, Id, Inst, Module, Scalar, Type};

/// Blocks go by their place; `None` is the function's end.
pub struct Funnel {
    pub edges: Vec<(usize, Option<usize>)>,
    /// Each block that an edge leads to, once, with a number that the new block gets to know.
    pub targets: Vec<(Option<usize>, u32)>,
}

impl<'m> Editor<'m> {
    /// `decide` gets a funnel, the place of the edge's target in it and that target's number. It returns the place
    /// of the target to go to.
    pub fn funnel(
        &mut self,
        function: &Function,
        funnels: &[Funnel],
        mut decide: impl FnMut(&mut Builder<'_, 'm>, &Funnel, Id, Id) -> Id,
    ) {
        let module = self.module;
        let label_of = |block: usize| function.blocks[block].label;
        let labels: Vec<_> = funnels.iter().map(|_| self.id()).collect();
        // Each edge gets a block of its own, so that the funnel's phis can tell two from one branch apart.
        let mut detours = FxHashMap::default();
        // For each phi of a target, and for the result, the phi that stands for it in each funnel.
        let mut stand_ins = FxHashMap::<Id, Vec<(Id, Id)>>::default();
        for (funnel, &label) in funnels.iter().zip(&labels) {
            detours.extend(funnel.edges.iter().map(|&(from, to)| ((label_of(from), to.map(label_of)), self.id())));
            for phi in funnel
                .targets
                .iter()
                .filter_map(|&(target, _)| target)
                .flat_map(|target| phis(module, function, target))
            {
                let stand_in = self.value(phi.result_type().unwrap_or_default());
                stand_ins.entry(phi.result().unwrap_or_default()).or_default().push((stand_in, label));
            }
        }
        self.rewrite(function, |b| {
            for block in &function.blocks {
                let detour = |to: Option<Id>| detours.get(&(block.label, to)).copied();
                b.start(block.label);
                for inst in without_merge(module, block) {
                    if let Some((incoming, (ty, id))) = inst.as_phi().zip(inst.result_type().zip(inst.result())) {
                        let direct = incoming.filter(|&(_, from)| !detours.contains_key(&(from, Some(block.label))));
                        b.phi(ty, id, direct.chain(stand_ins.get(&id).into_iter().flatten().copied()));
                    } else if inst.at() != block.terminator {
                        b.code.extend(inst.words());
                    } else if let Some(detour) = detour(None) {
                        b.branch(detour);
                    } else {
                        let targets =
                            module.uses(inst).into_iter().filter_map(|to| Some((to.id, detour(Some(to.id))?)));
                        b.code.extend(renamed(module, inst, &targets.collect()));
                    }
                }
            }
            for (funnel, &label) in funnels.iter().zip(&labels) {
                let ways: Vec<_> = funnel
                    .edges
                    .iter()
                    .map(|&(from, to)| (from, to, detours[&(label_of(from), to.map(label_of))]))
                    .collect();
                let stand_in = |phi: Id| stand_ins[&phi].iter().find(|&&(_, at)| at == label).map(|&(id, _)| id);
                b.write_funnel(function, funnel, label, &ways, stand_in, &mut decide);
            }
            Vec::new()
        });
    }
}

fn phis<'m>(module: &'m Module, function: &Function, block: usize) -> Vec<Inst<'m>> {
    let block = &function.blocks[block];
    module.insts(block.range.start..block.body).filter(|inst| inst.op() == Op::Phi).collect()
}

impl<'m> Builder<'_, 'm> {
    fn phi(&mut self, ty: Id, id: Id, incoming: impl Iterator<Item = (Id, Id)>) {
        self.raw(Op::Phi, [ty.0, id.0].into_iter().chain(incoming.flat_map(|(value, from)| [value.0, from.0])));
    }

    /// `ways` are the edges, each with its own block.
    fn write_funnel(
        &mut self,
        function: &Function,
        funnel: &Funnel,
        label: Id,
        ways: &[(usize, Option<usize>, Id)],
        stand_in: impl Fn(Id) -> Option<Id>,
        decide: &mut impl FnMut(&mut Builder<'_, 'm>, &Funnel, Id, Id) -> Id,
    ) {
        for &(_, _, detour) in ways {
            self.start(detour);
            self.branch(label);
        }
        self.start(label);
        // `value` says what comes along an edge; nothing is zero.
        let gather = |b: &mut Self, ty: Id, id: Id, value: &dyn Fn(&mut Self, usize, Option<usize>) -> Option<Id>| {
            let incoming: Vec<_> =
                ways.iter().map(|&(from, to, own)| (value(b, from, to).unwrap_or_else(|| b.zero(ty)), own)).collect();
            b.phi(ty, id, incoming.into_iter());
            id
        };
        for target in funnel.targets.iter().filter_map(|&(target, _)| target) {
            for phi in phis(self.module, function, target) {
                let along = |_: &mut Self, from: usize, to| {
                    let mut incoming = phi.as_phi().filter(|_| to == Some(target))?;
                    incoming.find(|&(_, label)| label == function.blocks[from].label).map(|(value, _)| value)
                };
                let id = phi.result().and_then(&stand_in).unwrap_or_default();
                gather(self, phi.result_type().unwrap_or_default(), id, &along);
            }
        }
        let result = (*self.module.ty(function.return_type) != Type::Void).then(|| {
            let id = self.value(function.return_type);
            gather(self, function.return_type, id, &|b, from, _| match b.module.exit(&function.blocks[from]) {
                Exit::Return(value) => value,
                _ => None,
            })
        });
        let (uint, place_of) =
            (self.ty(Scalar::Int(32)), |to| funnel.targets.iter().position(|&(target, _)| target == to));
        let (place, number) = (self.value(uint), self.value(uint));
        gather(self, uint, place, &|b, _, to| Some(b.uint(place_of(to)? as u32)));
        gather(self, uint, number, &|b, _, to| Some(b.uint(funnel.targets[place_of(to)?].1)));

        let (chosen, end) = (decide(self, funnel, place, number), self.id());
        let cases =
            funnel.targets.iter().map(|&(target, _)| target.map_or(end, |target| function.blocks[target].label));
        let cases: Vec<_> = (0..).zip(cases).collect();
        match cases[..] {
            [(_, only)] => self.branch(only),
            [(_, first), (_, second)] => {
                let is_first = self.compare_with(Op::IEqual, chosen, 0);
                self.branch_if(is_first, first, second);
            }
            _ => self.switch(chosen, cases[0].1, &cases[1..]),
        }
        if place_of(None).is_some() {
            self.start(end);
            self.ret(result);
        }
    }
}
