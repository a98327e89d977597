//! Instructions that steer execution.

use smallvec::{SmallVec, smallvec};
use spirv::{LoopControl, Op};

use crate::ir::{Block, Function, Id, Inst, Module, OP_ABORT, Operand};

#[derive(Clone, Copy)]
pub struct Call<'m> {
    pub callee: Operand,
    args: &'m [u32],
}

impl<'m> Call<'m> {
    pub fn args(self) -> impl Iterator<Item = Id> + use<'m> {
        self.args.iter().map(|&arg| Id(arg))
    }

    pub fn arg(self, index: usize) -> Option<Id> {
        self.args.get(index).map(|&arg| Id(arg))
    }
}

/// How a block ends.
pub enum Exit {
    /// `selector` is the condition or the value switched on.
    Branch {
        selector: Option<Id>,
        targets: SmallVec<[Operand; 2]>,
    },
    Return(Option<Id>),
    Unreachable,
    Abort,
    Other,
}

impl<'m> Inst<'m> {
    pub fn is_merge(self) -> bool {
        matches!(self.op(), Op::LoopMerge | Op::SelectionMerge | Op::LoopControlINTEL)
    }

    /// For a loop's merge instruction that asks for it to be written out in full, the change by which `with` drops that.
    pub fn without_unrolling(self) -> Option<(Operand, Id)> {
        let control = match self.op() {
            Op::LoopMerge => self.operand(2),
            Op::LoopControlINTEL => self.operand(0),
            _ => return None,
        };
        let others = control.id.0 & !LoopControl::UNROLL.bits();
        (others != control.id.0).then_some((control, Id(others)))
    }

    /// The function of an entry point, or of one of its execution modes.
    pub fn entry_point(self) -> Option<Id> {
        match self.op() {
            Op::EntryPoint => Some(self.id(1)),
            Op::ExecutionMode | Op::ExecutionModeId => Some(self.id(0)),
            _ => None,
        }
    }

    /// The message of `OpAbortKHR`.
    pub fn as_abort(self) -> Option<Id> {
        (self.opcode() == OP_ABORT).then(|| self.id(1))
    }

    pub fn as_call(self) -> Option<Call<'m>> {
        (self.op() == Op::FunctionCall).then(|| Call { callee: self.operand(0), args: self.rest(1) })
    }

    /// A call whose `callee` is a pointer to a function.
    pub fn as_indirect_call(self) -> Option<Call<'m>> {
        (self.op() == Op::FunctionPointerCallINTEL).then(|| Call { callee: self.operand(0), args: self.rest(1) })
    }

    /// The function that a constant points to.
    pub fn as_function_pointer(self) -> Option<Id> {
        (self.op() == Op::ConstantFunctionPointerINTEL).then(|| self.id(0))
    }

    /// Each value with the label of the block that it comes from.
    pub fn as_phi(self) -> Option<impl Iterator<Item = (Id, Id)> + use<'m>> {
        let pairs = self.args().as_chunks().0;
        (self.op() == Op::Phi).then(|| pairs.iter().map(|&[value, from]| (Id(value), Id(from))))
    }

    /// Whether the instruction may name a function without calling it there and then.
    pub fn may_take_function(self) -> bool {
        !self.is_known()
            || matches!(
                self.op(),
                Op::ConstantFunctionPointerINTEL
                    | Op::EnqueueKernel
                    | Op::GetKernelNDrangeSubGroupCount
                    | Op::GetKernelNDrangeMaxSubGroupSize
                    | Op::GetKernelWorkGroupSize
                    | Op::GetKernelPreferredWorkGroupSizeMultiple
                    | Op::GetKernelLocalSizeForSubgroupCount
                    | Op::GetKernelMaxNumSubgroups
                    | Op::TaskSequenceCreateALTERA
                    | Op::ConstantComposite
                    | Op::SpecConstantOp
            )
    }
}

impl Module {
    pub(in crate::ir) fn switch_targets<'m>(&self, inst: Inst<'m>) -> impl Iterator<Item = Operand> + use<'m> {
        let literal_words = self.shape_of(inst.id(0)).map_or(1, |shape| shape.bits().div_ceil(32).max(1));
        (1..inst.args().len()).step_by(literal_words as usize + 1).map(move |index| inst.operand(index))
    }

    /// Each value of a switch with its label; not the default.
    pub fn switch_cases<'m>(&self, switch: Inst<'m>) -> impl Iterator<Item = (u64, Id)> + use<'m> {
        self.switch_targets(switch).zip(self.switch_targets(switch).skip(1)).map(move |(before, target)| {
            let words = switch.words()[before.word + 1..target.word].iter();
            (words.rfold(0u64, |high, &word| high.wrapping_shl(32) | u64::from(word)), target.id)
        })
    }

    /// A value of a branch's selector that leads to the label `to`.
    pub fn selector_for(&self, branch: Inst<'_>, to: Id) -> Option<u64> {
        if branch.op() == Op::BranchConditional {
            return Some(u64::from(branch.id(1) == to));
        }
        if let Some((value, _)) = self.switch_cases(branch).find(|&(_, label)| label == to) {
            return Some(value);
        }
        let mut taken: Vec<_> = self.switch_cases(branch).map(|(value, _)| value).collect();
        taken.sort_unstable();
        (0..).find(|value| taken.binary_search(value).is_err())
    }

    /// The function that an instruction calls, if the module has its code.
    pub fn defined_callee(&self, inst: Inst<'_>) -> Option<&Function> {
        self.function(inst.as_call()?.callee.id).filter(|callee| callee.is_defined())
    }

    /// How a block ends.
    pub fn exit(&self, block: &Block) -> Exit {
        let inst = self.inst(block.terminator);
        let selector = Some(inst.id(0));
        match inst.op() {
            Op::Branch => Exit::Branch { selector: None, targets: smallvec![inst.operand(0)] },
            Op::BranchConditional => Exit::Branch { selector, targets: smallvec![inst.operand(1), inst.operand(2)] },
            Op::Switch => Exit::Branch { selector, targets: self.switch_targets(inst).collect() },
            Op::Return => Exit::Return(None),
            Op::ReturnValue => Exit::Return(Some(inst.id(0))),
            Op::Unreachable => Exit::Unreachable,
            _ if inst.opcode() == OP_ABORT => Exit::Abort,
            _ => Exit::Other,
        }
    }

    /// The condition of a block's branch, or the value that it switches on.
    pub fn selector(&self, block: &Block) -> Option<Id> {
        let terminator = self.inst(block.terminator);
        matches!(terminator.op(), Op::BranchConditional | Op::Switch).then(|| terminator.id(0))
    }
}
