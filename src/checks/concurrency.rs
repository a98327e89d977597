//! Races that really happen, found by sampling in a table of fixed size. runtime-cl/sampling.cl decides.

use super::{Check, Observation, Probe, race};
use crate::abi::Kind;

pub const CHECK: Check = Check {
    name: "concurrency",
    group: None,
    summary: "accesses by two work-items that overlap in time, found by sampling; needs no shadow memory",
    inspect,
    word: race::word,
};

fn inspect(at: &mut Probe<'_, '_>) {
    race::for_each_shared_access(at, |at, access, _| {
        if at.may_be_speculated() {
            at.cannot_check("the load may have been moved ahead of its guard");
        } else if at.module.group_scope(at.inst).is_some() {
            at.cannot_check("an async copy has no one moment");
        } else {
            let name = if is_compound(at) { "read-modify-write" } else { race::name_of(at, access) };
            at.observe(Kind::DATA_RACE, name, Observation::Sample(access));
        }
    });
}

/// Whether the instruction stores what it computed from the same place.
fn is_compound(at: &Probe<'_, '_>) -> bool {
    at.inst.as_store().is_some_and(|store| {
        let mut loads = at.analysis.inputs_of([store.value]).into_iter().filter_map(|id| at.module.def(id)?.as_load());
        loads.any(|load| load.pointer == store.pointer)
    })
}
