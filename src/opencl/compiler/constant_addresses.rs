//! Mends the addresses that llvm-spirv writes into initialisers.
//!
//! Clang gives `primes + 1` as a number of bytes: `getelementptr (i8, ptr @primes, i64 4)`. In code, llvm-spirv casts
//! the base to a pointer to bytes first. In an initialiser it does not, so that a driver steps over four whole arrays.

use spirv::Op;

use crate::ir::{Id, Inst, Module, Operand, encode};

/// The module's words with the missing casts, or `None` if it lacks none.
pub fn with_bases_cast(module: &Module) -> Option<Vec<u32>> {
    let mut bound = module.bound();
    let mut preamble = Vec::new();
    for inst in module.preamble() {
        let Some((base, ty)) = uncast_base(module, inst) else {
            preamble.extend(inst.words());
            continue;
        };
        let cast = Id(bound);
        bound += 1;
        encode(&mut preamble, Op::SpecConstantOp as u16, [ty.0, cast.0, Op::Bitcast as u32, base.id.0]);
        preamble.extend(inst.with([(base, cast)]));
    }
    let code = &module.words()[module.preamble_end()..];
    (bound > module.bound()).then(|| [&module.header(bound)[..], &preamble, code].concat())
}

/// The base of a constant `base + offset` whose type is not the result's, with the type that it should have.
fn uncast_base(module: &Module, inst: Inst<'_>) -> Option<(Operand, Id)> {
    let chain = inst.unwrapped();
    if !matches!(chain.op(), Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
        return None;
    }
    let [base, _offset] = module.uses(chain)[..] else { return None };
    let ty = inst.result_type()?;
    (module.type_of(base.id)? != ty).then_some((base, ty))
}
