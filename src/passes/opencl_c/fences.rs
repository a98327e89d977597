//! Barriers and fences, and the scopes and orders that they share with atomics.

use spirv::{MemorySemantics, Op, Scope};

use super::printer::{Code, Printer};
use super::refusal::{Outcome, refuse};
use crate::ir::{GroupScope, Id, RawInst};
use crate::target::Quirk;

/// OpenCL C 1.2 has nothing stronger than `mem_fence` and `volatile`. A later version gets what it has for the device.
const DEVICE_SCOPE_MACROS: &str = r"
#if __OPENCL_C_VERSION__ == 200 || (defined(__opencl_c_atomic_scope_device) && defined(__opencl_c_atomic_order_seq_cst))
#if __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_atomic_scope_all_devices)
#define __spv_system memory_scope_all_svm_devices
#else
#define __spv_system memory_scope_device
#endif
#define __spv_fence(flags, scope) atomic_work_item_fence(flags, memory_order_seq_cst, scope)
#define __spv_load(type, pointer) \
    atomic_load_explicit((volatile global atomic_##type *)pointer, memory_order_relaxed, memory_scope_device)
#define __spv_store(type, pointer, value) \
    atomic_store_explicit((volatile global atomic_##type *)pointer, value, memory_order_relaxed, memory_scope_device)
#else
#define __spv_fence(flags, scope) mem_fence(flags)
#define __spv_load(type, pointer) (*pointer)
#define __spv_store(type, pointer, value) (*pointer = value)
#endif
";

/// The name under which the file has those macros.
pub const DEVICE_SCOPE: &str = "device scope";

pub const ALL_MEMORY: &str = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE";

/// Who must see accesses in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Group,
    Device,
    /// The host and other devices too.
    System,
}

impl Printer<'_> {
    pub fn fence(&mut self, inst: RawInst<'_>) -> Outcome<Option<Code>> {
        let statements = match inst.op {
            Op::ControlBarrier => self.barrier(inst)?,
            Op::MemoryBarrier => {
                // llvm-spirv gives `mem_fence` no order, so none counts as all.
                let flags = self.fence_flags(inst.id(1));
                self.fence_for(self.reach(inst.id(0)), if flags == "0" { ALL_MEMORY } else { &flags })
            }
            Op::ControlBarrierArriveINTEL => {
                format!("intel_work_group_barrier_arrive({});", self.fence_flags(inst.id(2)))
            }
            Op::ControlBarrierWaitINTEL => format!("intel_work_group_barrier_wait({});", self.fence_flags(inst.id(2))),
            _ => return Ok(None),
        };
        Ok(Some(Code::Statements(statements)))
    }

    fn barrier(&mut self, inst: RawInst<'_>) -> Outcome<String> {
        let flags = self.fence_flags(inst.id(2));
        let scope = self.execution_scope(inst.id(0))?;
        let function = match scope {
            GroupScope::Workgroup => "barrier",
            GroupScope::Subgroup => "sub_group_barrier",
        };
        let reach = self.reach(inst.id(1));
        if reach == Reach::Group || !self.semantics(inst.id(2)).contains(MemorySemantics::CROSS_WORKGROUP_MEMORY) {
            return Ok(format!("{function}({flags});"));
        }
        let fence = self.fence_for(reach, &flags);
        Ok(format!("{fence} {function}({flags}); {fence}"))
    }

    /// Who takes part in a barrier or a group operation. One producer writes Device for the work-group.
    pub fn execution_scope(&mut self, scope: Id) -> Outcome<GroupScope> {
        match self.module.constant(scope).and_then(|scope| Scope::from_u32(scope as u32)) {
            Some(Scope::Subgroup) => self.require_subgroups().map(|()| GroupScope::Subgroup),
            Some(Scope::Invocation) | None => refuse("its scope is not a constant that names a group"),
            Some(_) => Ok(GroupScope::Workgroup),
        }
    }

    /// A scope that is no constant counts as the widest.
    pub fn reach(&self, scope: Id) -> Reach {
        match self.module.constant(scope).and_then(|scope| Scope::from_u32(scope as u32)) {
            Some(Scope::Workgroup | Scope::Subgroup | Scope::Invocation) => Reach::Group,
            Some(Scope::Device | Scope::QueueFamily) => Reach::Device,
            _ => Reach::System,
        }
    }

    /// Semantics that are no constant count as the strongest.
    pub fn semantics(&self, semantics: Id) -> MemorySemantics {
        let strongest = MemorySemantics::SEQUENTIALLY_CONSISTENT
            | MemorySemantics::WORKGROUP_MEMORY
            | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        self.module.constant(semantics).map_or(strongest, |bits| MemorySemantics::from_bits_retain(bits as u32))
    }

    fn fence_flags(&mut self, semantics: Id) -> String {
        let semantics = self.semantics(semantics);
        let mut flags = Vec::new();
        if semantics.contains(MemorySemantics::WORKGROUP_MEMORY) {
            flags.push("CLK_LOCAL_MEM_FENCE");
        }
        if semantics.contains(MemorySemantics::CROSS_WORKGROUP_MEMORY) {
            flags.push("CLK_GLOBAL_MEM_FENCE");
        }
        if semantics.contains(MemorySemantics::IMAGE_MEMORY) {
            self.file.require_opencl_2();
            flags.push("CLK_IMAGE_MEM_FENCE");
        }
        if flags.is_empty() { "0".into() } else { flags.join(" | ") }
    }

    /// A statement that orders the accesses before it and after it.
    pub fn fence_for(&mut self, reach: Reach, flags: &str) -> String {
        if reach == Reach::Group {
            return format!("mem_fence({flags});");
        }
        if self.quirks.has(Quirk::FencesInPtx) {
            let level = if reach == Reach::Device { "gl" } else { "sys" };
            return format!("__asm__ volatile(\"membar.{level};\" ::: \"memory\");");
        }
        format!("__spv_fence({flags}, {});", self.memory_scope(reach))
    }

    /// The scope for one of OpenCL C 2.0's atomic functions.
    pub fn memory_scope(&mut self, reach: Reach) -> &'static str {
        match reach {
            Reach::Group => "memory_scope_work_group",
            _ if self.quirks.has(Quirk::FencesInPtx) => "memory_scope_device",
            Reach::Device | Reach::System => {
                self.declare_device_scope();
                if reach == Reach::Device { "memory_scope_device" } else { "__spv_system" }
            }
        }
    }

    pub fn declare_device_scope(&mut self) {
        self.file.declare(DEVICE_SCOPE, || DEVICE_SCOPE_MACROS.into());
    }
}
