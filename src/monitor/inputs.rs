//! Answers the range analysis's questions about a launch.

use opencl_sys::{CL_MEM_HOST_PTR, cl_mem};

use super::{Arguments, Binding, Dispatch, Monitor};
use crate::abi::launch_block::Extent;
use crate::analysis::{Fact, Input, Place};
use crate::host::cl::{Value, query_one};

/// Every device aligns its own buffers to 64 bytes or more.
const BUFFER_ALIGNMENT: u64 = 64;

pub struct Inputs<'a> {
    pub monitor: &'a Monitor,
    pub arguments: &'a Arguments,
    pub dispatch: &'a Dispatch<'a>,
}

impl Inputs<'_> {
    pub fn answer(&self, input: Input) -> Fact {
        let Dispatch { global, offset, local, .. } = *self.dispatch;
        let size =
            |sizes: &[usize], dimension, usual| Fact::integer(*sizes.get(dimension).unwrap_or(&usual) as u64, 64);
        let known = match input {
            Input::GlobalSize(dimension) => Some(size(global, dimension, 1)),
            Input::GlobalOffset(dimension) => Some(size(offset, dimension, 0)),
            Input::LocalSize(dimension) => (!local.is_empty()).then(|| size(local, dimension, 1)),
            Input::Integer { argument, offset, bits } => {
                self.number(argument, offset, bits as usize / 8).map(|value| Fact::integer(value, bits))
            }
            Input::Pointer { argument, offset: None } => self.argument(argument).map(Fact::Pointer),
            Input::Pointer { argument, offset: Some(offset) } => {
                self.number(argument, offset, size_of::<usize>()).and_then(|it| self.loose(it)).map(Fact::Pointer)
            }
        };
        known.unwrap_or_default()
    }

    /// A guess at how long the launch takes: its items, or the words of its buffers.
    pub fn work(&self) -> u64 {
        let items = self.dispatch.global.iter().fold(1u64, |items, &size| items.saturating_mul(size as u64));
        let bytes = self.arguments.iter().filter_map(|(_, binding)| binding.size).fold(0, u64::saturating_add);
        items.max(bytes / 4)
    }

    fn number(&self, argument: usize, offset: usize, length: usize) -> Option<u64> {
        let Value::Bytes(bytes) = &self.arguments.get(argument)?.value else { return None };
        let bytes = bytes.get(offset..offset + length).filter(|_| cfg!(target_endian = "little"))?;
        Some(bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)))
    }

    /// The same bounds as in the launch block.
    fn argument(&self, index: usize) -> Option<Place> {
        let Binding { value, size, memory } = self.arguments.get(index)?;
        let buffer = match *value {
            Value::Pointer { address, .. } => {
                let Extent { offset, size, .. } = self.monitor.allocations().extent(address).filter(|it| !it.freed)?;
                return Some(Place::new(offset, size, address.trailing_zeros()));
            }
            Value::Local(_) => return Some(Place::new(0, (*size)?, 0)),
            Value::Buffer(_) => return Some(Place::new(0, (*size)?, BUFFER_ALIGNMENT.trailing_zeros())),
            Value::Bytes(_) => size.and(self.number(index, 0, size_of::<usize>()))? as cl_mem,
        };
        // A device may use the program's own memory, however that is aligned.
        // SAFETY: a binding has a size only if its value is a buffer, which must live until the launch.
        let host_address: usize = unsafe { query_one!(clGetMemObjectInfo(buffer, CL_MEM_HOST_PTR)) }.ok()?;
        let origin = memory.as_ref().map_or(0, |&(_, origin)| origin);
        Some(Place::new(0, (*size)?, (host_address as u64 | origin | BUFFER_ALIGNMENT).trailing_zeros()))
    }

    /// A pointer that the device looks up by its address. Of two allocations that touch there, only the second counts.
    fn loose(&self, address: u64) -> Option<Place> {
        let allocations = self.monitor.allocations();
        let [here, next] = [address, address.checked_add(1)?].map(|at| allocations.extent(at).filter(|it| !it.freed));
        let (here, next) = here.zip(next)?;
        let before = here.offset.min(next.offset.checked_sub(1)?);
        let after = (here.size - here.offset).min(next.size - next.offset + 1);
        Some(Place::new(before, before + after, address.trailing_zeros()))
    }
}
