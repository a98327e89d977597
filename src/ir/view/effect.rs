//! What an instruction does besides giving a result.

use spirv::{Op, OpenclStd100Op as Cl};

use crate::ir::{Id, Inst, Module};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A function of its operands. An integer division can still trap.
    Pure,
    /// A declaration or a hint, which may run with any operands.
    Inert,
    /// May read memory, and changes nothing.
    Reads,
    /// Anything else, calls and unknown instructions included.
    Acts,
}

impl Module {
    /// The instruction after this one, apart from debug instructions.
    pub fn next_inst(&self, inst: Inst<'_>) -> Option<Inst<'_>> {
        self.insts(inst.end()..self.words().len()).find(|&next| !self.is_debug(next))
    }

    pub fn effect(&self, inst: Inst<'_>) -> Effect {
        let within = |first: Op, last: Op| (first as u16..=last as u16).contains(&inst.opcode());
        match inst.op() {
            _ if self.is_debug(inst) => Effect::Inert,
            Op::Phi
            | Op::Undef
            | Op::Variable
            | Op::UntypedVariableKHR
            | Op::LifetimeStart
            | Op::LifetimeStop
            | Op::SampledImage
            | Op::Image
            | Op::MemoryBarrier => Effect::Inert,
            Op::Load | Op::AtomicLoad | Op::ImageRead | Op::ImageSampleExplicitLod => Effect::Reads,
            _ if within(Op::ImageQueryFormat, Op::ImageQuerySamples) => Effect::Inert,
            Op::ExtInst => match self.as_builtin(inst) {
                Some(builtin) if builtin.function == Cl::prefetch => Effect::Inert,
                Some(builtin) if !builtin.args.iter().any(|&arg| self.is_pointer(arg)) => Effect::Pure,
                Some(builtin)
                    if matches!(builtin.function, Cl::vloadn | Cl::vload_half | Cl::vload_halfn | Cl::vloada_halfn) =>
                {
                    Effect::Reads
                }
                None if self.as_glsl(inst).is_some() && !inst.rest(2).iter().any(|&arg| self.is_pointer(Id(arg))) => {
                    Effect::Pure
                }
                _ => Effect::Acts,
            },
            Op::PtrEqual
            | Op::PtrNotEqual
            | Op::PtrDiff
            | Op::CopyLogical
            | Op::ExpectKHR
            | Op::FmaKHR
            | Op::CompositeConstructReplicateEXT
            | Op::BitwiseFunctionINTEL
            | Op::RoundFToTF32INTEL
            | Op::ArithmeticFenceEXT
            | Op::PtrCastToCrossWorkgroupALTERA
            | Op::CrossWorkgroupCastToPtrALTERA
            | Op::ConvertFToBF16INTEL
            | Op::ConvertBF16ToFINTEL => Effect::Pure,
            _ if !inst.is_known() => Effect::Acts,
            _ if within(Op::AccessChain, Op::InBoundsPtrAccessChain)
                || within(Op::UntypedAccessChainKHR, Op::UntypedInBoundsAccessChainKHR)
                || within(Op::UntypedPtrAccessChainKHR, Op::UntypedInBoundsPtrAccessChainKHR)
                || within(Op::VectorExtractDynamic, Op::Transpose)
                || within(Op::ConvertFToU, Op::BitCount)
                || within(Op::SDot, Op::SUDotAccSat) =>
            {
                Effect::Pure
            }
            _ => Effect::Acts,
        }
    }
}
