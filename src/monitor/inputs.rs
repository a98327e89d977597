//! Answers the range analysis's questions about a launch.

use super::arguments::{Argument, LaunchRequest};
use super::state::Monitor;
use super::zones::ZonePlan;
use crate::abi::launch_block::Extent;
use crate::analysis::{Fact, LaunchInput, Placement};

/// Every device aligns its own buffers to 64 bytes or more.
const BUFFER_ALIGNMENT: u64 = 64;

pub struct Inputs<'a> {
    pub monitor: &'a Monitor,
    pub request: &'a LaunchRequest<'a>,
    pub zones: Option<&'a ZonePlan>,
}

impl Inputs<'_> {
    pub fn answer(&self, input: LaunchInput) -> Fact {
        self.known(input).unwrap_or_default()
    }

    fn known(&self, input: LaunchInput) -> Option<Fact> {
        Some(match input {
            LaunchInput::Integer { argument, offset, bits } => {
                Fact::integer(self.number(argument, offset, bits as usize / 8)?, bits)
            }
            LaunchInput::Pointer { argument, offset: None } => Fact::Pointer(self.pointer_argument(argument)?),
            LaunchInput::Pointer { argument, offset: Some(offset) } => {
                Fact::Pointer(self.stored_pointer(self.number(argument, offset, size_of::<usize>())?)?)
            }
            LaunchInput::ImageSize { argument, lane } => {
                let Argument::Image(_, size) = self.request.arguments.get(argument)? else { return None };
                Fact::integer(size.get(lane as usize).copied().filter(|&length| length > 0)?.into(), u32::BITS)
            }
            LaunchInput::LacksAddressing { argument } => {
                let Argument::Sampler(mode) = self.request.arguments.get(argument)? else { return None };
                Fact::between(0, (!mode.is_addressed()).into(), u32::BITS)
            }
            LaunchInput::Zones { argument, accesses } => {
                let has_any = self.zones.is_some_and(|plan| plan.has_zone(argument, accesses));
                Fact::between(0, has_any.into(), u32::BITS)
            }
            _ => self.request.geometry.answer(input)?,
        })
    }

    fn number(&self, argument: usize, offset: usize, length: usize) -> Option<u64> {
        let Argument::Bytes(bytes) = self.request.arguments.get(argument)? else { return None };
        if cfg!(target_endian = "big") {
            return None;
        }
        Some(bytes.get(offset..offset + length)?.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)))
    }

    /// The argument has the same bounds as in the launch block.
    fn pointer_argument(&self, index: usize) -> Option<Placement> {
        match self.request.arguments.get(index)? {
            &Argument::Address(address) => {
                let Extent { offset, size, .. } = self.monitor.allocations().extent(address).filter(|it| !it.freed)?;
                Some(Placement::new(offset, size, zero_bits(address)))
            }
            &Argument::Local { size } => Some(Placement::new(0, size, 0)),
            Argument::Buffer(view) if self.monitor.allocations().has_freed(view) => None,
            Argument::Buffer(view) => Some(Placement::new(
                0,
                view.size,
                (view.host_address | view.offset | BUFFER_ALIGNMENT).trailing_zeros(),
            )),
            Argument::Missing | Argument::Bytes(_) | Argument::Image(..) | Argument::Sampler(_) => None,
        }
    }

    /// The device looks a pointer inside a struct up by its address. Of two allocations that touch there, only the
    /// second counts.
    fn stored_pointer(&self, address: u64) -> Option<Placement> {
        let allocations = self.monitor.allocations();
        let live_extent = |at| allocations.extent(at).filter(|it| !it.freed);
        let here = live_extent(address)?;
        let next = live_extent(address.checked_add(1)?)?;
        let before = here.offset.min(next.offset.checked_sub(1)?);
        let after = (here.size - here.offset).min(next.size - next.offset + 1);
        Some(Placement::new(before, before + after, zero_bits(address)))
    }
}

/// No type needs more alignment than `long16`. To claim more would make a proof depend on chance, and miss in the cache.
fn zero_bits(address: u64) -> u32 {
    (address | 128).trailing_zeros()
}
