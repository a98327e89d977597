//! Runs one item of a generated kernel, and shows each instruction's operands to a watcher.
//!
//! What is undefined or not modelled gives a random value, which the analysis must allow for.

use fastrand::Rng;
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Op, OpenclStd100Op as Cl};

use crate::analysis::Cfg;
use crate::ir::{ChainStep, Exit, Function, Id, Inst, Module, Type};

/// An optimiser may have made a loop endless that overflows.
const MOST_STEPS: usize = 3000;

/// A launch of a generated kernel.
#[derive(Clone, Copy, Debug)]
pub struct TrialLaunch {
    pub groups: u64,
    pub local: u64,
    pub offset: u64,
    pub elements: u64,
    pub n: i32,
}

#[derive(Clone, Copy, Debug)]
pub enum Concrete {
    Integer { value: u64, bits: u32 },
    Pointer { object: Id, offset: i128, size: i128 },
    Ids(BuiltIn),
    Other,
}

/// One work-item of a launch.
#[derive(Clone, Copy)]
pub struct Item {
    pub sizes: TrialLaunch,
    pub index: u64,
}

type Watch<'w> = dyn FnMut(&Function, usize, Inst<'_>, &[(Id, Concrete)]) + 'w;

pub struct Machine<'a, 'w> {
    module: &'a Module,
    item: Item,
    rng: Rng,
    watch: &'a mut Watch<'w>,
    values: FxHashMap<Id, Concrete>,
    memory: FxHashMap<(Id, i128), Concrete>,
    steps: usize,
}

pub fn signed(value: u64, bits: u32) -> i128 {
    ((value << (64 - bits)) as i64 >> (64 - bits)).into()
}

/// `None` where the result is undefined, or the operation is another.
pub fn binary(op: Op, left: u64, right: u64, bits: u32) -> Option<i128> {
    let a = signed(left, bits);
    let b = signed(right, bits);
    let x = i128::from(left);
    let y = i128::from(right);
    let count = (right < bits.into()).then_some(right as u32);
    Some(match op {
        Op::IAdd => a + b,
        Op::ISub => a - b,
        Op::IMul => a * b,
        Op::SDiv => a.checked_div(b)?,
        Op::UDiv => x.checked_div(y)?,
        Op::SRem => a.checked_rem(b)?,
        Op::SMod => (a.checked_rem(b)? + b) % b,
        Op::UMod => x.checked_rem(y)?,
        Op::ShiftLeftLogical => x << count?,
        Op::ShiftRightLogical => x >> count?,
        Op::ShiftRightArithmetic => a >> count?,
        Op::BitwiseAnd | Op::LogicalAnd => x & y,
        Op::BitwiseOr | Op::LogicalOr => x | y,
        Op::BitwiseXor => x ^ y,
        Op::IEqual | Op::LogicalEqual => (x == y).into(),
        Op::INotEqual | Op::LogicalNotEqual => (x != y).into(),
        Op::SLessThan => (a < b).into(),
        Op::SLessThanEqual => (a <= b).into(),
        Op::SGreaterThan => (a > b).into(),
        Op::SGreaterThanEqual => (a >= b).into(),
        Op::ULessThan => (x < y).into(),
        Op::ULessThanEqual => (x <= y).into(),
        Op::UGreaterThan => (x > y).into(),
        Op::UGreaterThanEqual => (x >= y).into(),
        _ => return None,
    })
}

pub fn builtin(function: Cl, args: &[u64], bits: u32) -> Option<i128> {
    let is_signed = matches!(function, Cl::s_min | Cl::s_max | Cl::s_clamp | Cl::s_abs);
    let args: Vec<i128> = args.iter().map(|&arg| if is_signed { signed(arg, bits) } else { arg.into() }).collect();
    Some(match (function, &args[..]) {
        (Cl::s_min | Cl::u_min, &[a, b]) => a.min(b),
        (Cl::s_max | Cl::u_max, &[a, b]) => a.max(b),
        (Cl::s_clamp | Cl::u_clamp, &[value, low, high]) if low <= high => value.clamp(low, high),
        (Cl::s_abs, &[value]) => value.abs(),
        (Cl::popcount, &[value]) => value.count_ones().into(),
        (Cl::clz, &[value]) => (value.leading_zeros() + bits - 128).into(),
        (Cl::ctz, &[value]) => value.trailing_zeros().min(bits).into(),
        _ => return None,
    })
}

impl<'a, 'w> Machine<'a, 'w> {
    pub fn new(module: &'a Module, item: Item, rng: Rng, watch: &'a mut Watch<'w>) -> Self {
        Self { module, item, rng, watch, values: FxHashMap::default(), memory: FxHashMap::default(), steps: 0 }
    }

    pub fn run_kernel(mut self) {
        let module = self.module;
        for inst in module.preamble() {
            self.execute(inst);
        }
        let kernel = module.function(module.entry_points()[0].function).unwrap();
        let sizes = self.item.sizes;
        let buffer = |&object: &Id| Concrete::Pointer { object, offset: 0, size: 4 * i128::from(sizes.elements) };
        let n = Concrete::Integer { value: (sizes.n as u32).into(), bits: 32 };
        self.call(kernel, kernel.params[..3].iter().map(buffer).chain([n]).collect());
    }

    fn get(&self, id: Id) -> Concrete {
        self.values.get(&id).copied().unwrap_or(Concrete::Other)
    }

    fn integer(&self, id: Id) -> Option<(u64, u32)> {
        if let Concrete::Integer { value, bits } = self.get(id) { Some((value, bits)) } else { None }
    }

    /// `None` if the item cannot go on.
    fn call(&mut self, function: &Function, arguments: Vec<Concrete>) -> Option<Concrete> {
        let module = self.module;
        self.values.extend(function.params.iter().copied().zip(arguments));
        let mut index = 0;
        let mut from = None;
        loop {
            let block = &function.blocks[index];
            let arriving =
                |phi: Inst<'_>| Some((phi.result()?, self.get(phi.as_phi()?.find(|it| Some(it.1) == from)?.0)));
            let phis: Vec<_> = module.insts(block.range.clone()).filter_map(arriving).collect();
            self.values.extend(phis);
            for inst in module.insts(block.range.clone()).filter(|inst| inst.op() != Op::Phi) {
                self.steps = Some(self.steps + 1).filter(|&steps| steps < MOST_STEPS)?;
                let operands: Vec<_> = module.uses(inst).iter().map(|used| (used.id, self.get(used.id))).collect();
                (self.watch)(function, index, inst, &operands);
                if let Some(callee) = module.defined_callee(inst) {
                    let result = self.call(callee, operands[1..].iter().map(|&(_, value)| value).collect())?;
                    self.values.insert(inst.result()?, result);
                } else {
                    self.execute(inst);
                }
            }
            let next = match module.exit(block) {
                Exit::Branch { selector: None, targets } => targets[0].id,
                Exit::Branch { selector: Some(selector), targets } => match self.integer(selector)? {
                    (holds, 1) => targets[1 - holds as usize].id,
                    (value, _) => {
                        let mut cases = module.switch_cases(module.inst(block.terminator));
                        cases.find(|case| case.0 == value).map_or(targets[0].id, |case| case.1)
                    }
                },
                Exit::Return(value) => return Some(value.map_or(Concrete::Other, |value| self.get(value))),
                _ => return None,
            };
            index = Cfg::block_of(module, function, next)?;
            from = Some(block.label);
        }
    }

    fn execute(&mut self, inst: Inst<'_>) {
        let operands = inst.binary();
        if let (Op::Store, Concrete::Pointer { object, offset, .. }) = (inst.op(), self.get(operands.left)) {
            self.memory.insert((object, offset), self.get(operands.right));
        }
        let Some((result, ty)) = inst.result().zip(inst.result_type()) else { return };
        let value = match (self.moved(inst), self.module.shape(ty).filter(|shape| shape.lanes == 1)) {
            (Some(Concrete::Integer { value, bits }), Some(shape)) if bits == shape.bits() => {
                Concrete::Integer { value, bits }
            }
            (_, Some(shape)) => {
                let any = [self.rng.i128(-2..12), self.rng.i64(..).into()][usize::from(self.rng.u8(..8) == 0)];
                let value = self.computed(inst).unwrap_or(any) as u64;
                let bits = shape.bits().min(64);
                Concrete::Integer { value: value << (64 - bits) >> (64 - bits), bits }
            }
            (moved, None) => moved.unwrap_or(Concrete::Other),
        };
        self.values.insert(result, value);
    }

    /// A result that takes no arithmetic on integers.
    fn moved(&mut self, inst: Inst<'_>) -> Option<Concrete> {
        let module = self.module;
        let result = inst.result()?;
        if let Some(ty) = module.as_variable(inst) {
            if let Some(initializer) = module.initializer(inst) {
                self.fill(result, 0, initializer);
            }
            if let Some(built_in) = module.built_in(result) {
                self.memory.insert((result, 0), Concrete::Ids(built_in));
            }
            return Some(Concrete::Pointer { object: result, offset: 0, size: module.layout(ty)?.size.into() });
        }
        if let Some(select) = inst.as_select() {
            return Some(self.get(if self.integer(select.condition)?.0 == 1 {
                select.if_true
            } else {
                select.if_false
            }));
        }
        let inst = inst.unwrapped();
        let chain = module.as_chain(inst);
        let Concrete::Pointer { object, mut offset, size } = self.get(inst.unary()) else { return None };
        if inst.op() == Op::Load {
            return if (0..size).contains(&offset) { self.memory.get(&(object, offset)).copied() } else { None };
        }
        for step in chain.iter().flat_map(|chain| chain.steps.iter().flatten()) {
            offset += match *step {
                ChainStep::Member { offset, .. } => offset.into(),
                ChainStep::Across { index, stride } | ChainStep::Element { index, stride } => {
                    self.integer(index).map(|(value, bits)| signed(value, bits) * i128::from(stride))?
                }
            };
        }
        (chain.is_some() || module.as_pointer_cast(inst).is_some()).then_some(Concrete::Pointer {
            object,
            offset,
            size,
        })
    }

    fn fill(&mut self, object: Id, offset: i128, constant: Id) {
        let module = self.module;
        let &Type::Array { element, .. } = module.ty(module.type_of(constant).unwrap()) else {
            self.memory.insert((object, offset), self.get(constant));
            return;
        };
        for (part, index) in module.uses(module.def(constant).unwrap()).iter().zip(0..) {
            self.fill(object, offset + index * i128::from(module.layout(element).unwrap().size), part.id);
        }
    }

    fn computed(&self, inst: Inst<'_>) -> Option<i128> {
        let module = self.module;
        let operands = inst.binary();
        let Item { sizes, index } = self.item;
        if let Some(constant) = module.constant(inst.result()?) {
            return Some(constant.into());
        }
        if let Some(found) = module.as_builtin(inst) {
            let args: Vec<_> = found.args.iter().map(|&arg| Some(self.integer(arg)?.0)).collect::<Option<_>>()?;
            return builtin(found.function, &args, self.integer(found.args[0])?.1);
        }
        if let Concrete::Ids(built_in) = self.get(operands.left) {
            return Some(i128::from(match built_in {
                BuiltIn::GlobalInvocationId => sizes.offset + index,
                BuiltIn::GlobalOffset => sizes.offset,
                BuiltIn::LocalInvocationId => index % sizes.local,
                BuiltIn::WorkgroupId => index / sizes.local,
                BuiltIn::WorkgroupSize => sizes.local,
                BuiltIn::NumWorkgroups => sizes.groups,
                _ => panic!("no generated kernel reads {built_in:?}"),
            }));
        }
        let (left, bits) = self.integer(operands.left)?;
        match inst.op() {
            Op::SConvert => Some(signed(left, bits)),
            Op::UConvert => Some(left.into()),
            Op::SNegate => Some(-i128::from(left)),
            Op::Not | Op::LogicalNot => Some(!i128::from(left)),
            Op::BitCount => Some(left.count_ones().into()),
            op => binary(op, left, self.integer(operands.right)?.0, bits),
        }
    }
}
