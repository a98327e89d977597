//! Carries each pointer's bounds beside it at run time, along the ways that `Source` describes.
//!
//! Bounds are an offset and a size, not addresses: they mean the same in every address space, and a driver can
//! fold them.

mod calls;
mod objects;
mod shadow;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{MemoryAccess, Op, StorageClass};

use crate::abi::launch_block::ObjectWord;
use crate::analysis::{Analysis, Demand, Origin, Source};
use crate::checks::{Bounds, CheckSet, Shadows, Tracking};
use crate::edit::{Body, Builder, Editor};
use crate::ir::{Chain, Function, Id, Inst, Step};
use crate::runtime::Reporter;
use objects::Names;

type Parts = SmallVec<[Id; 4]>;

/// What is the same for all functions.
pub struct Carrier<'a, 'm> {
    analysis: &'a Analysis<'m>,
    demand: Demand,
    pub tracking: Tracking,
    shadows: Shadows,
    /// Whether bounds name their object.
    hosted: bool,
    pub names: Names,
}

/// The bounds inside one function.
#[derive(Default)]
pub struct Carried<'m> {
    known: FxHashMap<Id, Bounds>,
    /// For each variable that holds pointers, the array that holds their bounds.
    shadows: FxHashMap<Id, Id>,
    phis: Vec<Inst<'m>>,
    /// Where to leave the bounds of what the function returns.
    result: Option<Id>,
    /// Where callees leave theirs.
    callee_result: Option<Id>,
    /// What the item does for the checks that keep shadows.
    pub roles: Id,
}

impl<'a, 'm> Carrier<'a, 'm> {
    /// `accessed` are the pointers whose bounds some test needs.
    pub fn new(analysis: &'a Analysis<'m>, accessed: Vec<Id>, checks: CheckSet, hosted: bool) -> Self {
        let (tracking, shadows) = (checks.tracking(), checks.shadows());
        let demand = analysis.origins.demand(analysis, accessed, tracking.origins());
        let names = if hosted { Names::new(analysis, shadows.any()) } else { Names::default() };
        Self { analysis, demand, tracking, shadows, hosted, names }
    }

    fn width(&self) -> usize {
        2 + usize::from(self.hosted) + usize::from(self.tracking.shadows)
    }

    fn parts(&self, bounds: Bounds) -> Parts {
        Parts::from_slice(&[bounds.offset, bounds.size, bounds.object, bounds.start][..self.width()])
    }

    fn joined(parts: &[Id]) -> Bounds {
        let [offset, size, object, start] = std::array::from_fn(|part| parts.get(part).copied().unwrap_or_default());
        Bounds { offset, size, object, start }
    }

    /// From what the runtime returns.
    fn of_vector(&self, b: &mut Builder<'_, '_>, vector: Id) -> Bounds {
        Self::joined(&(0..self.width() as u32).map(|lane| b.lane(vector, lane)).collect::<Parts>())
    }

    fn has_buffers(&self) -> bool {
        self.tracking.buffers || self.tracking.shadows
    }

    /// Any access passes: the offset is in the middle of the largest size.
    fn unbounded(editor: &mut Editor<'_>) -> Bounds {
        Bounds {
            offset: editor.size(1u64 << (editor.module.pointer_bits() - 1)),
            size: editor.size(-1),
            object: editor.size(0),
            start: editor.size(0),
        }
    }

    fn cells_type(&self, editor: &mut Editor<'_>, cells: usize) -> Id {
        let size = editor.size_type();
        editor.array_type(size, cells as u32)
    }

    /// Whether the function computes any bounds.
    pub fn is_active_in(&self, function: &Function) -> bool {
        self.analysis.module.insts(function.range.clone()).filter_map(Inst::result).any(|id| self.demand.wants(id))
    }

    /// Whether a test depends on finding an address among the host's buffers and allocations.
    pub fn looks_up_addresses(&self) -> bool {
        let module = self.analysis.module;
        let mut results = module.insts(module.preamble_end()..module.words().len()).filter_map(Inst::result);
        results.any(|id| {
            self.demand.wants(id) && module.function(id).is_none() && self.is_looked_up(id, &self.analysis.source(id))
        })
    }

    fn is_looked_up(&self, pointer: Id, source: &Source) -> bool {
        let is_loose = match *source {
            Source::Unknown(origin) => origin.intersects(Origin::MEMORY | Origin::INTEGER),
            Source::Held(holder) => holder.slots.is_some(),
            _ => false,
        };
        let class = self.analysis.module.storage_class(pointer);
        is_loose && self.has_buffers() && !matches!(class, Some(StorageClass::Function | StorageClass::Workgroup))
    }

    pub fn bounds_of(
        &mut self,
        at: &mut Carried<'m>,
        body: &mut Body<'_, 'm>,
        reporter: &mut Reporter,
        pointer: Id,
    ) -> Bounds {
        if let Some(&known) = at.known.get(&pointer) {
            return known;
        }
        // Variables, arguments and constants have the same bounds throughout. All else has been through `follow`.
        let module = self.analysis.module;
        let is_fixed = module.is_global(pointer)
            || module
                .def(pointer)
                .is_some_and(|def| matches!(def.op(), Op::Variable | Op::UntypedVariableKHR | Op::FunctionParameter));
        if !is_fixed || !self.demand.wants(pointer) {
            return Self::unbounded(body);
        }
        let derivation = self.analysis.derivation(pointer);
        let bounds = body.in_prologue(|b| {
            let root = match (self.analysis.source(derivation.root), reporter.block) {
                (Source::Object(_, Some(extent)), _) => self.of_object(b, derivation.root, extent),
                (Source::Argument(_, index), Some(block)) if self.has_buffers() => {
                    let vector = reporter.library.argument_bounds(b, block, index);
                    self.of_vector(b, vector)
                }
                _ => Self::unbounded(b),
            };
            Bounds { offset: add_steps(b, root.offset, derivation.steps()), ..root }
        });
        *at.known.entry(pointer).or_insert(bounds)
    }

    /// To be called after each instruction of a reachable block, and for each phi.
    pub fn follow(&mut self, at: &mut Carried<'m>, body: &mut Body<'_, 'm>, reporter: &mut Reporter, inst: Inst<'m>) {
        if let Some(store) = inst.as_store() {
            return self.follow_store(at, body, reporter, store.pointer, store.value);
        }
        let Some(pointer) = inst.result().filter(|&result| self.demand.wants(result)) else { return };
        let source = self.analysis.source(pointer);
        let looked_up = reporter.block.filter(|_| self.is_looked_up(pointer, &source)).map(|block| {
            let address = body.address(pointer);
            let vector = reporter.library.address_bounds(body, block, address);
            self.of_vector(body, vector)
        });
        let bounds = match source {
            Source::Chain(chain) => {
                let base = self.bounds_of(at, body, reporter, chain.base);
                self.after_chain(body, pointer, &chain, base)
            }
            Source::Copy(from) => self.bounds_of(at, body, reporter, from),
            Source::Displaced(from) => {
                let base = self.bounds_of(at, body, reporter, from);
                let (new, old) = (body.address(pointer), body.address(from));
                let distance = body.binary(Op::ISub, new, old);
                Bounds { offset: body.binary(Op::IAdd, base.offset, distance), ..base }
            }
            Source::Select(select) => {
                let [if_true, if_false] =
                    [select.if_true, select.if_false].map(|arm| self.bounds_of(at, body, reporter, arm));
                self.select(body, select.condition, if_true, if_false)
            }
            Source::Phi => {
                at.phis.push(inst);
                let size = body.size_type();
                Self::joined(&(0..self.width()).map(|_| body.value(size)).collect::<Parts>())
            }
            Source::Returned(_) => match at.callee_result {
                Some(cells) => {
                    let first = body.size(0);
                    Self::joined(&load_cells(body, cells, first, self.width()))
                }
                None => Self::unbounded(body),
            },
            Source::Held(holder) if self.demand.wants_contents(holder.variable) => {
                let otherwise = looked_up.unwrap_or_else(|| Self::unbounded(body));
                self.load_held(at, body, holder, pointer, otherwise)
            }
            Source::Object(_, Some(extent)) if self.analysis.module.as_variable(inst).is_none() => {
                self.of_object(body, pointer, extent)
            }
            Source::Object(..) => return,
            _ => looked_up.unwrap_or_else(|| Self::unbounded(body)),
        };
        at.known.insert(pointer, bounds);
    }

    fn select(&self, b: &mut Builder<'_, '_>, condition: Id, if_true: Bounds, if_false: Bounds) -> Bounds {
        let pairs = self.parts(if_true).into_iter().zip(self.parts(if_false));
        Self::joined(&pairs.map(|(if_true, if_false)| b.select(condition, if_true, if_false)).collect::<Parts>())
    }

    fn after_chain(&mut self, b: &mut Builder<'_, '_>, pointer: Id, chain: &Chain, base: Bounds) -> Bounds {
        let steps = chain.steps.as_deref().unwrap_or_default();
        let Some(member) = self.analysis.origins.narrowing(pointer).filter(|_| self.tracking.objects) else {
            return Bounds { offset: add_steps(b, base.offset, steps.iter().copied()), ..base };
        };
        let (to_member, within) = steps.split_at(member.after);
        let (zero, size) = (b.size(0), b.size(member.size));
        let start = add_steps(b, base.offset, to_member.iter().copied());
        let own = Bounds {
            offset: add_steps(b, zero, within.iter().copied()),
            size,
            object: if self.hosted {
                b.binary_with(Op::BitwiseOr, base.object, ObjectWord::MEMBER)
            } else {
                base.object
            },
            start: if self.tracking.shadows { b.binary(Op::IAdd, base.start, start) } else { base.start },
        };
        if !self.analysis.origins.of(chain.base).intersects(self.tracking.origins()) {
            return own;
        }
        // A member that is not wholly inside the object gets the object's bounds.
        let last_start = b.binary(Op::ISub, base.size, size);
        let is_outside = [b.compare(Op::ULessThan, base.size, size), b.compare(Op::UGreaterThan, start, last_start)];
        let is_outside = b.or_all(is_outside);
        let outer = Bounds { offset: b.binary(Op::IAdd, start, own.offset), ..base };
        self.select(b, is_outside, outer, own)
    }

    /// Completes the phis, once every block has been through `follow`.
    pub fn leave(&mut self, mut at: Carried<'m>, body: &mut Body<'_, 'm>, reporter: &mut Reporter) {
        for phi in std::mem::take(&mut at.phis) {
            let incoming = phi.as_phi().into_iter().flatten();
            let incoming: Vec<_> =
                incoming.map(|(value, from)| (self.bounds_of(&mut at, body, reporter, value), from)).collect();
            let own = self.bounds_of(&mut at, body, reporter, phi.result().unwrap_or_default());
            for (part, id) in self.parts(own).into_iter().enumerate() {
                body.add_phi(
                    phi,
                    id,
                    incoming.iter().map(|&(bounds, from)| (self.parts(bounds)[part], from)).collect(),
                );
            }
        }
    }
}

fn add_steps(b: &mut Builder<'_, '_>, offset: Id, steps: impl Iterator<Item = Step>) -> Id {
    steps.fold(offset, |sum, step| {
        let term = match step {
            Step::Member { offset, .. } => b.size(offset),
            Step::Across { index, stride } | Step::Element { index, stride } => {
                let index = b.size_from(index, true);
                b.binary_with(Op::IMul, index, stride)
            }
        };
        b.binary(Op::IAdd, sum, term)
    })
}

fn cell(b: &mut Builder<'_, '_>, array: Id, first: Id, index: usize) -> Id {
    let (size, index) = (b.size_type(), b.binary_with(Op::IAdd, first, index as u64));
    b.element(array, size, index)
}

fn store_cells(b: &mut Builder<'_, '_>, array: Id, first: Id, values: &[Id]) {
    for (index, &value) in values.iter().enumerate() {
        let cell = cell(b, array, first, index);
        b.store(cell, value, MemoryAccess::NONE);
    }
}

fn load_cells(b: &mut Builder<'_, '_>, array: Id, first: Id, count: usize) -> Vec<Id> {
    let load = |index| {
        let (cell, size) = (cell(b, array, first, index), b.size_type());
        b.load(size, cell, MemoryAccess::NONE)
    };
    (0..count).map(load).collect()
}
