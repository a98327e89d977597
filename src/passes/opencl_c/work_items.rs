//! The built-in variables and the clocks, which OpenCL C has as functions.

use spirv::{BuiltIn, Op, Scope};

use super::printer::{Code, Printer};
use super::refusal::{Outcome, invalid, refuse};
use crate::ir::{Id, RawInst};

/// How many casts and chains may stand between a built-in variable and its load.
const LONGEST_DERIVATION: usize = 4;

const LOCAL_INDEX: &str =
    "((get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0))";
const GLOBAL_INDEX: &str = "(((get_global_id(2) - get_global_offset(2)) * get_global_size(1) \
    + get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0) - get_global_offset(0))";

impl Printer<'_> {
    /// The built-in variable that a pointer points into.
    pub fn built_in_behind(&self, mut pointer: Id) -> Option<BuiltIn> {
        if !self.module.is_pointer(pointer) {
            return None;
        }
        for _ in 0..LONGEST_DERIVATION {
            let def = self.module.def(pointer)?.unwrapped();
            match self.module.chain_base(def).or_else(|| self.module.as_pointer_cast(def)) {
                Some(base) => pointer = base,
                None => return self.module.built_in(pointer),
            }
        }
        None
    }

    pub fn load_built_in(&mut self, mut pointer: Id, ty: Id) -> Outcome<String> {
        let built_in = self.built_in_behind(pointer).ok_or_else(invalid)?;
        let ty = self.numeric(ty)?;
        let mut first_lane = String::new();
        while self.contents(pointer).is_none() {
            if let Some(source) = self.before_cast(pointer) {
                pointer = source;
                continue;
            }
            let chain = self.chain_defining(pointer).ok_or_else(invalid)?;
            for step in chain.steps.ok_or_else(invalid)? {
                match step.scaled() {
                    Some((index, stride)) if stride == u64::from(ty.bits / 8) => {
                        first_lane += &format!("{} + ", self.value(index)?);
                    }
                    _ => return refuse("it reads a built-in variable as another type"),
                }
            }
            pointer = chain.base;
        }
        let stored = self.contents(pointer).and_then(|contents| self.module.shape(contents));
        if stored.is_some_and(|stored| stored.bits() != ty.bits) {
            return refuse("it reads a built-in variable as another type");
        }
        let mut lanes = Vec::new();
        for lane in 0..ty.lanes {
            lanes.push(self.built_in_lane(built_in, &format!("{first_lane}{lane}"))?);
        }
        Ok(ty.build(|lane| lanes[lane as usize].clone()))
    }

    /// `None` for any other instruction than `OpReadClockKHR`.
    pub fn clock(&mut self, inst: RawInst<'_>) -> Outcome<Option<Code>> {
        if inst.op != Op::ReadClockKHR {
            return Ok(None);
        }
        let scope = match self.module.constant(inst.id(0)).and_then(|scope| Scope::from_u32(scope as u32)) {
            Some(Scope::Device) => "device",
            Some(Scope::Workgroup) => "work_group",
            Some(Scope::Subgroup) => "sub_group",
            _ => return refuse("the language has no clock of this scope"),
        };
        self.file.require_opencl_2();
        let halves = if self.numeric(inst.ty)?.is_vector() { "hilo_" } else { "" };
        Ok(Some(Code::Value(format!("clock_read_{halves}{scope}()"))))
    }

    /// A scalar built-in ignores `lane`.
    pub fn built_in_lane(&mut self, built_in: BuiltIn, lane: &str) -> Outcome<String> {
        Ok(match built_in {
            BuiltIn::GlobalInvocationId => format!("get_global_id({lane})"),
            BuiltIn::LocalInvocationId => format!("get_local_id({lane})"),
            BuiltIn::WorkgroupId => format!("get_group_id({lane})"),
            BuiltIn::GlobalSize => format!("get_global_size({lane})"),
            BuiltIn::WorkgroupSize => format!("get_local_size({lane})"),
            BuiltIn::NumWorkgroups => format!("get_num_groups({lane})"),
            BuiltIn::GlobalOffset => format!("get_global_offset({lane})"),
            BuiltIn::WorkDim => "get_work_dim()".into(),
            BuiltIn::LocalInvocationIndex => LOCAL_INDEX.into(),
            BuiltIn::GlobalLinearId => GLOBAL_INDEX.into(),
            BuiltIn::EnqueuedWorkgroupSize => {
                self.file.require_opencl_2();
                format!("get_enqueued_local_size({lane})")
            }
            _ => {
                let call = subgroup_call(built_in, lane)?;
                self.require_subgroups()?;
                call
            }
        })
    }
}

fn subgroup_call(built_in: BuiltIn, lane: &str) -> Outcome<String> {
    let mask = |relation: &str| format!("get_sub_group_{relation}_mask()[{lane}]");
    Ok(match built_in {
        BuiltIn::SubgroupSize => "get_sub_group_size()".into(),
        BuiltIn::SubgroupMaxSize => "get_max_sub_group_size()".into(),
        BuiltIn::NumSubgroups => "get_num_sub_groups()".into(),
        BuiltIn::NumEnqueuedSubgroups => "get_enqueued_num_sub_groups()".into(),
        BuiltIn::SubgroupId => "get_sub_group_id()".into(),
        BuiltIn::SubgroupLocalInvocationId => "get_sub_group_local_id()".into(),
        BuiltIn::SubgroupEqMask => mask("eq"),
        BuiltIn::SubgroupGeMask => mask("ge"),
        BuiltIn::SubgroupGtMask => mask("gt"),
        BuiltIn::SubgroupLeMask => mask("le"),
        BuiltIn::SubgroupLtMask => mask("lt"),
        _ => return refuse(format!("the language has no function for the built-in {built_in:?}")),
    })
}
