//! The fact of one instruction's result, from those of its operands.

use smallvec::SmallVec;
use spirv::Op;

use super::arithmetic;
use super::fact::{Fact, Placement};
use super::interval::Interval;
use super::registers::blank;
use super::walk::{REACH, Walk};
use crate::analysis::Range;
use crate::ir::{Chain, ChainStep, Id, Inst, Select};

impl Walk<'_, '_> {
    pub fn fact(&mut self, value: Id) -> Fact {
        self.fact_within(value, REACH)
    }

    pub fn interval(&mut self, value: Id) -> Option<Interval> {
        self.fact(value).interval()
    }

    /// A value that is older than some of the conditions here is computed again, up to `reach` instructions back.
    fn fact_within(&mut self, value: Id, reach: u32) -> Fact {
        let value = self.names.of(value);
        let Some(slot) = self.state.get(value) else { return self.first_fact(value) };
        let is_final = slot.fact == Fact::Unknown || slot.fact.interval().is_some_and(|it| it.single().is_some());
        if slot.conditions >= self.state.conditions || reach == 0 || is_final {
            return slot.fact;
        }
        let def = self
            .module
            .def(value)
            .filter(|def| !matches!(def.op(), Op::Load | Op::Phi | Op::FunctionCall | Op::Variable));
        let fact = match (slot.fact, def.and_then(|def| self.evaluate(def, reach - 1))) {
            (Fact::Integer(old), Some(Fact::Integer(new))) => Fact::Integer(old.meet(new).unwrap_or(old)),
            (Fact::Pointer(old), Some(Fact::Pointer(new))) => Fact::Pointer(new.meet(old)),
            _ => return slot.fact,
        };
        self.state.refine(value, fact);
        fact
    }

    /// The fact of a value that the walk has not defined: one from outside the functions, or one that nothing is known
    /// of.
    fn first_fact(&mut self, value: Id) -> Fact {
        if !self.module.is_global(value) {
            return Fact::Unknown;
        }
        let ty = self.module.def(value).and_then(Inst::result_type);
        let blank = ty.map_or(Fact::Unknown, |ty| blank(self.module, ty));
        // A malformed definition that leads back to itself finds this fact, and so does not recurse.
        self.state.define(value, blank);
        let fact = match blank {
            Fact::Integer(all) => {
                let lanes = self.module.constant_lanes(value).into_iter().flatten();
                let lanes = lanes.map(|lane| Interval::exactly(lane, all.bits()));
                Fact::Integer(lanes.reduce(Interval::join).unwrap_or(all))
            }
            _ => self.global_pointer(value).map_or(blank, Fact::Pointer),
        };
        self.state.define(value, fact);
        fact
    }

    /// The fact of an instruction's result, or `None` if nothing is known.
    pub fn evaluate(&mut self, inst: Inst<'_>, reach: u32) -> Option<Fact> {
        let module = self.module;
        let ty = inst.result_type()?;
        if let Some(select) = inst.as_select() {
            return self.select(select, reach);
        }
        if let Fact::Integer(all) = blank(module, ty) {
            return self.integer(inst, all.bits(), reach).filter(|it| it.bits() == all.bits()).map(Fact::Integer);
        }
        if !module.is_pointer_type(ty) {
            return None;
        }
        if let Some(base) = module.chain_base(inst) {
            let place = self.fact_within(base, reach).place()?;
            return self.chain(place, inst.result()?, &module.as_chain(inst)?, reach).map(Fact::Pointer);
        }
        match module.as_pointer_cast(inst) {
            Some(source) => Some(self.fact_within(source, reach)),
            None => self.variable(inst).map(Fact::Pointer),
        }
    }

    fn integer(&mut self, inst: Inst<'_>, bits: u32, reach: u32) -> Option<Interval> {
        let module = self.module;
        if matches!(inst.op(), Op::CompositeExtract | Op::ImageQuerySize | Op::ImageQuerySizeLod)
            && let Some(size) = self.queried_image_size(inst, bits)
        {
            return Some(size);
        }
        let operands = inst.binary();
        if inst.op() == Op::IMul && self.names.of(operands.left) == self.names.of(operands.right) {
            return self.fact_within(operands.left, reach).interval().map(arithmetic::square);
        }
        let mut of = |value| self.fact_within(value, reach).interval();
        match inst.op() {
            Op::SConvert | Op::UConvert if !module.is_saturated(inst) => {
                Some(of(operands.left)?.resized(bits, inst.op() == Op::SConvert))
            }
            Op::SNegate => Some(Interval::exactly(0, bits).minus(of(operands.left)?)),
            Op::Not => Some(Interval::exactly(-1, bits).minus(of(operands.left)?)),
            Op::LogicalNot => Some(Interval::boolean(Some(true)).minus(of(operands.left)?)),
            Op::BitCount => Some(Interval::of(Range { min: 0, max: of(operands.left)?.bits().into() }, bits)),
            Op::CompositeExtract => of(operands.left),
            // This is a cast between a signed and an unsigned type.
            Op::Bitcast => of(operands.left).filter(|source| source.bits() == bits),
            Op::CompositeInsert => Some(of(operands.left)?.join(of(operands.right)?)),
            Op::ExtInst | Op::FunctionCall => {
                let builtin = module.as_builtin(inst)?;
                let args: SmallVec<[_; 3]> = builtin.args.iter().map(|&arg| of(arg)).collect::<Option<_>>()?;
                arithmetic::builtin(builtin.function, &args, bits)
            }
            Op::ISub => {
                let left = of(operands.left)?;
                let right = of(operands.right)?;
                let gap = self.state.gap(self.names.of(operands.right), self.names.of(operands.left));
                let exact = left.signed().minus(right.signed());
                match gap.filter(|&gap| exact.contains(gap)) {
                    Some(min) => Interval::of(Range { min, ..exact }, bits).meet(left.minus(right)),
                    None => Some(left.minus(right)),
                }
            }
            op if inst.is_integer_operation() => arithmetic::binary(op, of(operands.left)?, of(operands.right)?),
            _ => None,
        }
    }

    fn select(&mut self, select: Select, reach: u32) -> Option<Fact> {
        let condition = self.fact_within(select.condition, reach).interval()?;
        let narrows = reach == REACH && self.module.shape_of(select.condition)?.lanes == 1;
        let mut joined: Option<Fact> = None;
        for (arm, holds) in [(select.if_true, true), (select.if_false, false)] {
            let scope = self.state.begin();
            if condition.contains(holds.into()) && (!narrows || self.assume(select.condition, holds)) {
                let fact = self.fact_within(arm, reach.saturating_sub(1));
                joined = Some(joined.map_or(fact, |earlier| earlier.join(fact)));
            }
            self.state.end(scope);
        }
        joined
    }

    pub fn chain(&mut self, mut place: Placement, result: Id, chain: &Chain, reach: u32) -> Option<Placement> {
        let narrowings = self.analysis.origins.narrowings(result);
        for (number, &step) in chain.steps.as_ref()?.iter().enumerate() {
            place = match step {
                ChainStep::Member { offset, .. } => place.moved(Range::exactly(offset.into()), offset.trailing_zeros()),
                ChainStep::Across { index, stride } | ChainStep::Element { index, stride } => {
                    let index = self.fact_within(index, reach).interval()?;
                    let bytes = index.signed().times(Range::exactly(stride.into()));
                    if let Some(array) = narrowings.iter().find(|array| array.after == number) {
                        let is_inside = bytes.is_within(Range { min: 0, max: i128::from(array.size) - 1 });
                        if !(array.is_row && is_inside) {
                            place = place.in_member(array.size);
                        }
                    }
                    place.moved(bytes, index.zero_bits() + stride.trailing_zeros())
                }
            };
        }
        Some(place)
    }
}
