//! All that the host has set on a kernel, kept so that it can be applied to any build of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use opencl_sys::*;

use super::{Contents, Monitor};
use crate::host::cl::{CallError, Kernel, Value};

const POINTER_LISTS: [cl_kernel_exec_info; 2] = [CL_KERNEL_EXEC_INFO_SVM_PTRS, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL];

/// Each flag opens all allocations of one kind to a kernel.
const INDIRECT_ACCESS: [(cl_kernel_exec_info, UsmKind); 3] = [
    (CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, CL_MEM_TYPE_HOST_INTEL),
    (CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, CL_MEM_TYPE_DEVICE_INTEL),
    (CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, CL_MEM_TYPE_SHARED_INTEL),
];

pub type UsmKind = cl_unified_shared_memory_type_intel;

/// The SVM and USM that a command says it uses.
#[derive(Default)]
pub struct Reach {
    pub pointers: Vec<u64>,
    pub all_of: Vec<UsmKind>,
}

#[derive(Clone, Default)]
pub struct Arguments {
    bindings: BTreeMap<usize, (Binding, Version)>,
    /// The values given to `clSetKernelExecInfo`.
    exec_info: BTreeMap<u32, (Vec<u8>, Version)>,
    latest: Version,
}

/// Counts the changes to one `Arguments`. Equal values may differ, since drivers reuse handles.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Version(u64);

#[derive(Clone)]
pub struct Binding {
    pub value: Value,
    /// In bytes, for a buffer or local memory.
    pub size: Option<u64>,
    /// For a buffer: the memory that it is a part of, and its offset in that.
    pub memory: Option<(Arc<Contents>, u64)>,
}

impl Arguments {
    pub fn set(&mut self, index: usize, binding: Binding) {
        self.latest.0 += 1;
        self.bindings.insert(index, (binding, self.latest));
    }

    pub fn set_exec_info(&mut self, name: u32, value: &[u8]) {
        self.latest.0 += 1;
        self.exec_info.insert(name, (value.to_vec(), self.latest));
    }

    pub fn get(&self, index: usize) -> Option<&Binding> {
        self.bindings.get(&index).map(|(binding, _)| binding)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Binding)> {
        self.bindings.iter().map(|(&index, (binding, _))| (index, binding))
    }

    pub fn reach(&self) -> Reach {
        let info = |name| self.exec_info.get(&name).map_or(&[][..], |(value, _)| value);
        let given = self.iter().filter_map(|(_, binding)| binding.value.address());
        let is_set = |&(flag, _): &(_, _)| info(flag).iter().any(|&byte| byte != 0);
        Reach {
            pointers: given.chain(POINTER_LISTS.into_iter().flat_map(|list| addresses(info(list)))).collect(),
            all_of: INDIRECT_ACCESS.into_iter().filter(is_set).map(|(_, kind)| kind).collect(),
        }
    }

    /// Brings `kernel`, which has the version `applied` of these arguments, up to date.
    ///
    /// # Safety
    /// The arguments must suit the kernel's parameters.
    pub(super) unsafe fn apply(
        &self,
        monitor: &Monitor,
        kernel: &mut Kernel,
        applied: &mut Version,
    ) -> Result<(), CallError> {
        for (&index, (binding, _)) in self.bindings.iter().filter(|(_, (_, version))| *version > *applied) {
            unsafe { kernel.set(index, &binding.value) }?;
        }
        for (&name, (value, version)) in &self.exec_info {
            if POINTER_LISTS.contains(&name) {
                let live = without_freed_pointers(monitor, value);
                // Some drivers refuse an empty list, which only takes back the last one.
                unsafe { kernel.set_exec_info(name, &live) }
                    .or_else(|error| live.is_empty().then_some(()).ok_or(error))?;
            } else if *version > *applied {
                unsafe { kernel.set_exec_info(name, value) }?;
            }
        }
        *applied = self.latest;
        Ok(())
    }

    /// For a launch whose writes are not followed: all that it can reach counts as written.
    pub fn write_all(&self, monitor: &Monitor) {
        if monitor.follows_writes() {
            let buffers = self.iter().filter_map(|(_, binding)| binding.memory.as_ref());
            buffers.for_each(|(contents, _)| contents.write_all());
            monitor.allocations().write_all();
        }
    }
}

/// The driver would refuse a list with memory that was freed since, and the use of it would go unchecked.
fn without_freed_pointers(monitor: &Monitor, list: &[u8]) -> Vec<u8> {
    let allocations = monitor.allocations();
    let is_live = |&address: &u64| !allocations.extent(address).is_some_and(|found| found.freed);
    addresses(list).filter(is_live).flat_map(|address| (address as usize).to_ne_bytes()).collect()
}

fn addresses(list: &[u8]) -> impl Iterator<Item = u64> {
    list.as_chunks().0.iter().map(|&pointer| usize::from_ne_bytes(pointer) as u64)
}
