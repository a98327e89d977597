//! The memory that one launch may touch, as far as the host and the module tell before it runs.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::uses::KernelUse;
use crate::abi::Lookups;
use crate::abi::ownership::Indexed;
use crate::abi::shadows::Usage;
use crate::abi::zones::image::ANY_TEXEL;
use crate::monitor::allocations::Allocations;
use crate::monitor::byte_ranges::{hull, overlap};
use crate::monitor::listing::words_in;
use crate::monitor::{Argument, BufferView, Contents, LaunchRequest, Parameter, Permission, Signature};

/// How a launch gets at some memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Argument(usize),
    /// It looks up an address in the allocation that starts here.
    Allocation(u64),
}

/// One argument or allocation of a launch. Positions count from the start of its `contents`.
pub struct Reachable<'k> {
    pub way: Way,
    pub contents: Arc<Contents>,
    /// The position that an argument points to.
    pub pointer: u64,
    /// The launch touches nothing outside these positions.
    pub bytes: Range<u64>,
    pub usage: Usage,
    pub permission: Permission,
    /// Whether the kernel is promised that no other argument changes what this one touches.
    pub is_exclusive: bool,
    /// An image's zones have places of their own, and not its bytes.
    pub is_image: bool,
    /// An image's texel has `1 << texel_grain` bytes. `None` for any other size.
    pub texel_grain: Option<u32>,
    /// All its accesses, if the launch determines their offsets.
    pub indexed: Option<&'k [Indexed]>,
}

impl<'k> Reachable<'k> {
    /// An argument as the host alone sees it: the kernel may do anything to all its memory.
    pub fn of_argument(index: usize, argument: &Argument, allocations: &Allocations) -> Option<Self> {
        let way = Way::Argument(index);
        match argument {
            Argument::Buffer(view) => Some(Self::of_view(way, view)),
            Argument::Image(view, size) => {
                Some(Self { is_image: true, texel_grain: texel_grain(view, *size), ..Self::of_view(way, view) })
            }
            &Argument::Address(address) => Self::of_allocation(way, address, allocations),
            Argument::Missing | Argument::Bytes(_) | Argument::Sampler(_) | Argument::Local { .. } => None,
        }
    }

    fn of_allocation(way: Way, address: u64, allocations: &Allocations) -> Option<Self> {
        let (contents, pointer) = allocations.contents(address)?;
        let permission = contents.limits().permission;
        let view = BufferView { host_address: address - pointer, permission, ..BufferView::whole(contents.clone()) };
        Some(Self { pointer, ..Self::of_view(way, &view) })
    }

    fn of_view(way: Way, view: &BufferView) -> Self {
        // Cells count from the start of the memory, so none may be larger than that is aligned.
        let grain = (view.host_address | view.offset).trailing_zeros().min(Usage::LARGEST_GRAIN);
        Reachable {
            way,
            contents: view.contents.clone(),
            pointer: view.offset,
            bytes: view.offset..view.offset + view.size,
            usage: Usage { grain, is_read: true, is_written: true, ..Usage::UNUSED },
            permission: view.permission,
            is_exclusive: false,
            is_image: false,
            texel_grain: None,
            indexed: None,
        }
    }

    fn used_as(self, usage: Usage) -> Self {
        Self { usage: Usage { grain: usage.grain.min(self.usage.grain), ..usage }, ..self }
    }

    /// Narrows an argument to what its kernel's code can do.
    pub fn in_kernel(mut self, signature: &Signature, kernel: &'k KernelUse, request: &LaunchRequest<'_>) -> Self {
        let Way::Argument(index) = self.way else { return self };
        self.is_exclusive = signature.exclusive.contains(&index);
        if let Some(&Parameter::Image { is_read, is_written }) = signature.parameters.get(index) {
            return self.used_as(Usage { is_read, is_written, ..Usage::UNUSED });
        }
        let footprint = &kernel.footprint;
        let own = footprint.arguments.get(index).copied().flatten().unwrap_or(Usage::UNUSED);
        // An address that is looked up counts as an argument's if it lies in that argument's allocation.
        if let (Some(elsewhere), Argument::Address(_)) = (footprint.elsewhere, &request.arguments[index]) {
            return self.used_as(own.union(elsewhere));
        }
        self.indexed = footprint.indexed.get(index).and_then(Option::as_deref).filter(|_| !own.is_hidden);
        self.used_as(own)
    }

    /// Narrows the bytes to those that the accesses span, if the launch determines that.
    pub fn narrow(&mut self, request: &LaunchRequest<'_>) {
        let Some(accesses) = self.indexed else { return };
        let swept = request.with_grid(|grid| {
            let mut all = None;
            for access in accesses {
                let bytes = grid.sweep(access, self.pointer)?.bytes;
                all = Some(hull(all.as_ref().unwrap_or(&bytes), &bytes));
            }
            all
        });
        if let Some(swept) = swept {
            self.bytes = overlap(&self.bytes, &swept).unwrap_or(0..0);
        }
    }

    /// The allocations that the kernel may look up, other than its arguments. One that may look up anything gets those
    /// that its arguments name, those that have limits, and then those at the `further` addresses.
    pub fn looked_up(
        kernel: &KernelUse,
        request: &LaunchRequest<'_>,
        allocations: &Allocations,
        further: Vec<u64>,
    ) -> Vec<Self> {
        let Some(usage) = kernel.footprint.elsewhere.filter(|_| kernel.lookups != Lookups::Nothing) else {
            return Vec::new();
        };
        let start_of = |address| allocations.contents(address).map(|(_, offset)| address - offset);
        let mut addresses: Vec<_> = words_in(request.arguments).filter_map(start_of).collect();
        if kernel.lookups == Lookups::Anything {
            addresses.extend(allocations.limited().iter().copied().chain(further.into_iter().filter_map(start_of)));
        }
        let pointers = request.arguments.iter().filter_map(Argument::address);
        let mut seen: BTreeSet<_> = pointers.filter_map(start_of).collect();
        addresses.retain(|&address| seen.insert(address));
        let reach = |address| Self::of_allocation(Way::Allocation(address), address, allocations);
        addresses.into_iter().filter_map(reach).map(|reach| reach.used_as(usage)).collect()
    }

    /// What a zone over some of its bytes covers. Any bytes of an image stand for all.
    pub fn places_of(&self, bytes: Range<u64>) -> Range<u64> {
        if self.is_image { ANY_TEXEL..ANY_TEXEL + 1 } else { bytes }
    }

    pub fn may(&self, writes: bool) -> bool {
        if writes { self.usage.is_written } else { self.usage.is_read }
    }
}

fn texel_grain(view: &BufferView, size: [u32; 3]) -> Option<u32> {
    let texels = size.into_iter().fold(1u64, |count, length| count.saturating_mul(length.max(1).into()));
    let bytes = view.size / texels;
    (size[0] > 0 && bytes.is_power_of_two()).then(|| bytes.ilog2())
}
