//! Steers a driver's unrolling under a host of ours. Loop controls are only hints, so no result changes.

use super::{FunctionPlan, Work};
use crate::analysis::{Analysis, marked};
use crate::passes::instrument::job::Job;
use crate::target::Quirk;

pub fn plan(analysis: &Analysis<'_>, job: &Job<'_>, has_sites: &[bool], plans: &mut [FunctionPlan<'_>]) {
    if job.is_tuned_variant() {
        if job.target.quirks.has(Quirk::UnrollShortLoops) {
            unroll_short_loops(analysis, plans);
        }
    } else if job.keeps_loops_rolled() {
        keep_checked_loops_rolled(analysis, has_sites, plans);
    }
}

fn unroll_short_loops(analysis: &Analysis<'_>, plans: &mut [FunctionPlan<'_>]) {
    for ((function, plan), loops) in analysis.module.functions().iter().zip(plans).zip(analysis.short_loops()) {
        for it in loops {
            plan.insert(function.blocks[it.header].terminator, Work::Unroll { exit: it.exit, latch: it.latch });
        }
    }
}

/// A nest that is tuned to be written out in full has so many copies of each test that drivers take hours over it.
fn keep_checked_loops_rolled(analysis: &Analysis<'_>, has_sites: &[bool], plans: &mut [FunctionPlan<'_>]) {
    let module = analysis.module;
    let runs_tests = analysis.calls.with_callers(marked(has_sites));
    for (function, plan) in module.functions().iter().zip(plans).filter(|(function, _)| runs_tests[function.index]) {
        let headers = function.blocks.iter().filter(|block| module.inst(block.exit).without_unrolling().is_some());
        plan.extend(headers.map(|block| (block.terminator, Work::KeepRolled)));
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;
    use rspirv::binary::Assemble;
    use spirv::{AddressingModel, Capability, ExecutionModel, FunctionControl, LoopControl, MemoryModel};

    use crate::ir::Module;
    use crate::options::Options;
    use crate::pipeline::{rewrite, rewrite_hosted};
    use crate::target::Quirks;

    /// A kernel whose loop asks to be unrolled, and divides by its argument or by a constant.
    fn looping(by_argument: bool) -> Result<Vec<u8>, rspirv::dr::Error> {
        let mut b = rspirv::dr::Builder::new();
        b.set_version(1, 4);
        for it in [Capability::Addresses, Capability::Kernel, Capability::Int64] {
            b.capability(it);
        }
        b.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
        let void = b.type_void();
        let bool = b.type_bool();
        let int = b.type_int(32, 0);
        let signature = b.type_function(void, [int]);
        let seven = b.constant_bit32(int, 7);
        let kernel = b.begin_function(void, None, FunctionControl::NONE, signature)?;
        let argument = b.function_parameter(int)?;
        let header = b.id();
        let exit = b.id();
        b.begin_block(None)?;
        b.branch(header)?;
        b.begin_block(Some(header))?;
        let quotient = b.u_div(int, None, argument, if by_argument { argument } else { seven })?;
        let again = b.i_equal(bool, None, quotient, seven)?;
        b.loop_merge(exit, header, LoopControl::UNROLL, [])?;
        b.branch_conditional(again, header, exit, [])?;
        b.begin_block(Some(exit))?;
        b.ret()?;
        b.end_function()?;
        b.entry_point(ExecutionModel::Kernel, kernel, "k", []);
        Ok(b.module().assemble().into_iter().flat_map(u32::to_le_bytes).collect())
    }

    fn requests(module: &[u8]) -> usize {
        let module = Module::parse(module).unwrap();
        module.insts(module.preamble_end()..module.words().len()).filter_map(|inst| inst.without_unrolling()).count()
    }

    #[test]
    fn only_a_hosted_loop_with_tests_loses_its_request() {
        let checked = looping(true).unwrap();
        let safe = looping(false).unwrap();
        let options = Options::default();
        let outputs = [
            rewrite_hosted(&checked, &options, Quirks::NONE, None),
            rewrite_hosted(&safe, &options, Quirks::NONE, None),
            rewrite(&checked, &options),
        ];
        assert_eq!(outputs.map(|output| requests(&output.unwrap().bytes)), [0, 1, 1]);
    }
}
