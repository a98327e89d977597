//! `OpUnreachable` reached. Nothing follows it, so the item halts in every error mode.

use spirv::Op;

use super::{Check, Group, InShaders, Probe, Recover};
use crate::abi::Kind;
use crate::runtime::Values;

pub static CHECK: Check = Check {
    name: "unreachable",
    group: Some(Group::Undefined),
    summary: "code that was declared unreachable is reached",
    kinds: &[Kind::BUILTIN_UNREACHABLE],
    needs: &[],
    in_shaders: InShaders::Runs,
    inspect,
    message: |_| "execution reached a point that was declared unreachable".into(),
};

fn inspect(at: &mut Probe<'_, '_>) {
    if at.inst.op() == Op::Unreachable {
        at.report_if(Kind::BUILTIN_UNREACHABLE, "unreachable", Recover::Halt, |b, _| Values::of(b.boolean(true), []));
    }
}
