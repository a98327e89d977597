//! Lists the calls that lead to sites, from which a host works out the call stack of a fault.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::abi::{Call, CallTable, Site};
use crate::analysis::{Analysis, Locations, marked};
use crate::ir::Function;

/// `is_built` marks the functions that the output keeps. The table is empty if no site is in one that is called.
pub fn call_table(analysis: &Analysis<'_>, sites: &[Site], is_built: &[bool]) -> CallTable {
    let module = analysis.module;
    let functions: Vec<_> = module.functions().iter().map(|function| 4 * function.range.start as u64).collect();
    let mut table = CallTable { functions, ..CallTable::default() };
    let leads_to_sites = analysis.calls.with_callers(sites.iter().filter_map(|site| table.function_at(site.caller)));
    let mut entry_names = FxHashMap::default();
    for entry in module.entry_points() {
        if let Some(kernel) = module.function(entry.function).filter(|kernel| is_built[kernel.index]) {
            table.kernels.insert(entry.name.clone(), kernel.index);
            entry_names.insert(kernel.index, entry.name.as_str());
        }
    }
    for index in marked(&leads_to_sites).filter(|&index| is_built[index]) {
        if analysis.calls.callees(index).iter().any(|&callee| leads_to_sites[callee]) {
            let function = &module.functions()[index];
            let name = Locations::name_of(module, function, entry_names.get(&index).copied());
            table.calls.extend(calls_in(analysis, function, name).filter(|call| leads_to_sites[call.callee]));
        }
    }
    if table.calls.iter().all(|call| call.frames.is_empty()) { CallTable::default() } else { table }
}

fn calls_in(analysis: &Analysis<'_>, function: &Function, name: Arc<str>) -> impl Iterator<Item = Call> {
    let module = analysis.module;
    let mut locations = Locations::new(analysis, function, name.clone());
    let mut calls = Vec::new();
    for block in &function.blocks {
        for inst in module.insts(block.range.clone()) {
            if locations.follow(inst) {
                continue;
            }
            let through_pointer = analysis.calls.targets(module, inst).into_iter().map(|target| target.function);
            for callee in module.defined_callee(inst).into_iter().chain(through_pointer) {
                let mut frames = Vec::new();
                // A producer's entry point that only calls the kernel's code is no function of the source.
                if !analysis.calls.is_entry(function) || Locations::name_of(module, callee, None) != name {
                    frames.push(locations.here());
                    frames.extend_from_slice(&locations.inlined_at());
                }
                calls.push(Call { function: function.index, callee: callee.index, frames: frames.into() });
            }
            if inst.at() == block.terminator {
                locations.leave_block();
            }
        }
    }
    calls.into_iter()
}
