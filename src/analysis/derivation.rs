//! Walks back from a pointer through casts, access chains and single-store variables.
//!
//! The walk stops where a pointer may have several sources, such as a phi or a parameter. `origins.rs` looks beyond
//! those.

use smallvec::SmallVec;
use spirv::Op;

use super::range::{constant_range, offset_range};
use super::{Analysis, Range};
use crate::ir::{Chain, ChainStep, Id};

/// The most steps of a walk. Stopping early is safe: the root then only says less.
const MOST_HOPS: usize = 24;

/// How a pointer was computed from a root pointer. The root and all chains dominate the pointer.
pub struct Derivation {
    pub root: Id,
    /// The chains from the root to the pointer, each with its result. All have known steps.
    pub chains: SmallVec<[(Id, Chain); 2]>,
}

impl Derivation {
    pub fn steps(&self) -> impl Iterator<Item = ChainStep> {
        self.chains.iter().flat_map(|(_, chain)| chain.steps.iter().flatten().copied())
    }
}

impl Analysis<'_> {
    /// The pointer that this one is a copy or a cast of.
    #[inline]
    pub fn copy_of(&self, pointer: Id) -> Option<Id> {
        self.variables.forwarded(pointer).or_else(|| self.module.as_pointer_cast(self.module.def(pointer)?.unwrapped()))
    }

    pub fn derivation(&self, pointer: Id) -> Derivation {
        let mut found = Derivation { root: pointer, chains: SmallVec::new() };
        for _ in 0..MOST_HOPS {
            if let Some(source) = self.copy_of(found.root) {
                found.root = source;
            } else if let Some(chain) = self.chain(found.root).filter(|chain| chain.steps.is_some()) {
                let base = chain.base;
                found.chains.push((found.root, chain));
                found.root = base;
            } else {
                break;
            }
        }
        found.chains.reverse();
        found
    }

    /// The root of `derivation`, for a pointer whose chains all have known steps.
    pub fn root(&self, mut pointer: Id) -> Id {
        for _ in 0..MOST_HOPS {
            let base = || self.module.chain_base(self.module.def(pointer)?.unwrapped());
            let Some(source) = self.copy_of(pointer).or_else(base) else { break };
            pointer = source;
        }
        pointer
    }

    pub(super) fn chain(&self, pointer: Id) -> Option<Chain> {
        self.module.as_chain(self.module.def(pointer)?.unwrapped())
    }

    /// The bytes that some steps add, as far as their constants show.
    pub fn offset_range(&self, steps: impl IntoIterator<Item = ChainStep>) -> Range {
        offset_range(steps, |index| constant_range(self.module, index, true))
    }

    /// The largest power of two, as its exponent, that divides the bytes that some steps add.
    pub fn offset_zero_bits(&self, steps: impl IntoIterator<Item = ChainStep>) -> u32 {
        let of_step = |step| match step {
            ChainStep::Member { offset, .. } => offset.trailing_zeros(),
            ChainStep::Across { index, stride } | ChainStep::Element { index, stride } => {
                stride.trailing_zeros() + self.index_zero_bits(index)
            }
        };
        steps.into_iter().map(of_step).min().unwrap_or(u64::BITS)
    }

    /// How many low bits of an index are sure to be 0. Optimisers index bytes, with the element's size multiplied in.
    fn index_zero_bits(&self, index: Id) -> u32 {
        let of_factor = || {
            let def = self.module.def(index)?;
            let factor = self.module.constant(def.binary().right)?;
            match def.op() {
                Op::IMul | Op::BitwiseAnd => Some(factor.trailing_zeros()),
                Op::ShiftLeftLogical if factor < u64::from(self.module.shape_of(index)?.bits()) => Some(factor as u32),
                _ => None,
            }
        };
        self.module.constant(index).map(u64::trailing_zeros).or_else(of_factor).unwrap_or(0)
    }
}
