//! Tells whether a launch that the device would take plain is too much for it with the checks.
//!
//! Checks take local memory, registers and device memory. With more registers for each item, fewer items fit a group.

use opencl_sys::{CL_INVALID_WORK_GROUP_SIZE, CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_RESOURCES};

use crate::monitor::Error;
use crate::opencl::calls::{CallError, Device, Kernel};

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Misfit {
    #[error("with the checks it needs {needed} bytes of local memory, and the device has {limit}")]
    LocalMemory { needed: u64, limit: u64 },
    #[error("with the checks its groups can have {limit} items, and the launch's have {items}")]
    GroupSize { items: usize, limit: usize },
    #[error("with the checks the device has no room for it: {0}")]
    Refused(CallError),
}

/// What the device allows one checked kernel.
pub struct Limits {
    device: Device,
    local_memory: u64,
    largest_group: usize,
}

impl Limits {
    pub fn of(kernel: &Kernel, device: Device) -> Self {
        let largest_group = kernel.largest_group(device).unwrap_or(usize::MAX);
        Self { device, local_memory: device.local_memory(), largest_group }
    }

    /// What is sure to go wrong. Some drivers would end the process over it, or fail the launch only after taking it.
    /// Both kernels must have their arguments.
    pub fn foresee(&self, kernel: &Kernel, plain: Option<&Kernel>, local: &[usize]) -> Option<Misfit> {
        let needed = kernel.local_memory(self.device).unwrap_or(0);
        let plain_needs_less = |plain: &Kernel| plain.local_memory(self.device).is_ok_and(|own| own < needed);
        if needed > self.local_memory && plain.is_none_or(plain_needs_less) {
            return Some(Misfit::LocalMemory { needed, limit: self.local_memory });
        }
        // A driver may take larger groups than it promises, so only a limit that the checks have lowered counts.
        let is_lowered = |plain: &Kernel| plain.largest_group(self.device).is_ok_and(|own| own > self.largest_group);
        self.group_too_large(local).filter(|_| plain.is_some_and(is_lowered))
    }

    /// Why the driver has refused a launch, if fewer checks may help.
    pub fn explain(&self, error: &Error, local: &[usize]) -> Option<Misfit> {
        let Error::Driver(cause) = error else { return None };
        let &refusal = cause.downcast_ref::<CallError>()?;
        match refusal.status {
            CL_INVALID_WORK_GROUP_SIZE => self.group_too_large(local),
            CL_OUT_OF_RESOURCES | CL_MEM_OBJECT_ALLOCATION_FAILURE => Some(Misfit::Refused(refusal)),
            _ => None,
        }
    }

    /// Whether the misfit may come of the registers that a group takes.
    pub fn may_lack_registers(&self, misfit: Misfit, local: &[usize]) -> bool {
        match misfit {
            Misfit::LocalMemory { .. } => false,
            Misfit::GroupSize { .. } => true,
            Misfit::Refused(refusal) => refusal.status == CL_OUT_OF_RESOURCES && self.group_too_large(local).is_some(),
        }
    }

    fn group_too_large(&self, local: &[usize]) -> Option<Misfit> {
        let items = local.iter().fold(1, |items: usize, &size| items.saturating_mul(size));
        // No kernel can have a group that is too large for the device.
        (items > self.largest_group && items <= self.device.largest_group())
            .then_some(Misfit::GroupSize { items, limit: self.largest_group })
    }
}
