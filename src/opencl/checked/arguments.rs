//! All that the host has set on a kernel, kept so that it can be applied to any build of it.

use std::collections::BTreeMap;

use opencl_sys::*;

use crate::abi::SamplerMode;
use crate::monitor::{Argument, BufferView, Geometry, LaunchRequest, Monitor};
use crate::opencl::calls::{CallError, Kernel, PointerSetter, Value};

const POINTER_LISTS: [cl_kernel_exec_info; 2] = [CL_KERNEL_EXEC_INFO_SVM_PTRS, CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL];

/// Each flag opens all allocations of one kind to a kernel.
const INDIRECT_ACCESS: [(cl_kernel_exec_info, UsmKind); 3] = [
    (CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, CL_MEM_TYPE_HOST_INTEL),
    (CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, CL_MEM_TYPE_DEVICE_INTEL),
    (CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, CL_MEM_TYPE_SHARED_INTEL),
];

pub type UsmKind = cl_unified_shared_memory_type_intel;

/// The SVM and USM that a command says it uses.
#[derive(Clone, Default)]
pub struct UsedMemory {
    pub pointers: Vec<u64>,
    pub all_of: Vec<UsmKind>,
}

#[derive(Clone, Default)]
pub struct Arguments {
    /// The arguments as the monitor sees them.
    values: Vec<Argument>,
    /// How the driver gets each of `values`, and when that was set.
    passings: Vec<(Passing, Version)>,
    /// The values given to `clSetKernelExecInfo`.
    exec_info: BTreeMap<u32, (Vec<u8>, Version)>,
    /// The pointers in the lists among those.
    declared: Vec<u64>,
    latest: Version,
}

/// Counts the changes to one `Arguments`. Equal values may differ, since drivers reuse handles.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub struct Version(u64);

#[derive(Clone, Copy, Default)]
enum Passing {
    /// The driver gets the bytes of an `Argument::Bytes`.
    #[default]
    Bytes,
    Buffer {
        handle: usize,
    },
    Null {
        size: usize,
    },
    Pointer {
        address: u64,
        setter: PointerSetter,
    },
}

impl Arguments {
    pub fn set_bytes(&mut self, index: usize, bytes: Vec<u8>) {
        self.set(index, Argument::Bytes(bytes), Passing::Bytes);
    }

    /// The buffer must live until the launch is enqueued.
    pub fn set_buffer(&mut self, index: usize, buffer: cl_mem, view: BufferView) {
        self.set(index, Argument::Buffer(view), Passing::Buffer { handle: buffer as usize });
    }

    /// The image must live until the launch is enqueued.
    pub fn set_image(&mut self, index: usize, image: cl_mem, view: BufferView, size: [u32; 3]) {
        self.set(index, Argument::Image(view, size), Passing::Buffer { handle: image as usize });
    }

    pub fn set_local(&mut self, index: usize, size: usize) {
        self.set(index, Argument::Local { size: size as u64 }, Passing::Null { size });
    }

    /// The sampler must live until the launch is enqueued.
    pub fn set_sampler(&mut self, index: usize, sampler: cl_sampler, mode: SamplerMode) {
        self.set(index, Argument::Sampler(mode), Passing::Buffer { handle: sampler as usize });
    }

    /// Sets an argument that has a size but no value, and is not known to be local memory.
    pub fn set_null(&mut self, index: usize, size: usize) {
        self.set(index, Argument::Missing, Passing::Null { size });
    }

    pub fn set_pointer(&mut self, index: usize, address: u64, setter: PointerSetter) {
        self.set(index, Argument::Address(address), Passing::Pointer { address, setter });
    }

    fn set(&mut self, index: usize, value: Argument, passing: Passing) {
        if index >= self.values.len() {
            self.values.resize(index + 1, Argument::Missing);
            self.passings.resize(index + 1, Default::default());
        }
        self.latest.0 += 1;
        self.values[index] = value;
        self.passings[index] = (passing, self.latest);
    }

    pub fn set_exec_info(&mut self, name: u32, value: &[u8]) {
        self.latest.0 += 1;
        self.exec_info.insert(name, (value.to_vec(), self.latest));
        self.declared = POINTER_LISTS.into_iter().flat_map(|list| addresses(self.exec_info(list))).collect();
    }

    pub fn values(&self) -> &[Argument] {
        &self.values
    }

    pub fn request(&self, geometry: Geometry) -> LaunchRequest<'_> {
        LaunchRequest { geometry, arguments: &self.values, declared: &self.declared }
    }

    fn exec_info(&self, name: cl_kernel_exec_info) -> &[u8] {
        self.exec_info.get(&name).map_or(&[], |(value, _)| value)
    }

    pub fn used_memory(&self) -> UsedMemory {
        let given = self.values.iter().filter_map(Argument::address);
        let is_set = |&(flag, _): &(_, _)| self.exec_info(flag).iter().any(|&byte| byte != 0);
        UsedMemory {
            pointers: given.chain(self.declared.iter().copied()).collect(),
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
        for (index, &(passing, version)) in self.passings.iter().enumerate() {
            if version <= *applied {
                continue;
            }
            let handle_bytes;
            let value = match (&passing, &self.values[index]) {
                (Passing::Bytes, Argument::Bytes(bytes)) => Value::Bytes(bytes),
                (Passing::Bytes, _) => unreachable!("only `set_bytes` passes bytes"),
                (Passing::Buffer { handle }, _) => {
                    handle_bytes = handle.to_ne_bytes();
                    Value::Bytes(&handle_bytes)
                }
                (&Passing::Null { size }, _) => Value::Null(size),
                (&Passing::Pointer { address, setter }, _) => Value::Pointer { address, setter },
            };
            // SAFETY: the caller promises that the arguments suit the parameters.
            unsafe { kernel.set(index, value) }?;
        }
        for (&name, (value, version)) in &self.exec_info {
            if POINTER_LISTS.contains(&name) {
                let live = without_freed_pointers(monitor, value);
                // SAFETY: the driver took these pointers for the plain kernel, and those freed since are gone.
                let outcome = unsafe { kernel.set_exec_info(name, &live) };
                // Some drivers refuse an empty list, which only takes back the last one.
                if !live.is_empty() {
                    outcome?;
                }
            } else if *version > *applied {
                // SAFETY: the driver took this value for the plain kernel.
                unsafe { kernel.set_exec_info(name, value) }?;
            }
        }
        *applied = self.latest;
        Ok(())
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
