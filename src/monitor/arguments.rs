//! A launch as plain data: its sizes, and what its kernel is given.

use std::sync::Arc;

use super::contents::Contents;
use super::geometry::Geometry;
use super::limits::Permission;
use crate::abi::SamplerMode;
use crate::abi::ownership::Grid;
use crate::analysis::Steps;

#[derive(Clone, Copy)]
pub struct LaunchRequest<'a> {
    pub geometry: Geometry,
    /// One for each parameter. The list is shorter if the program has not set them all.
    pub arguments: &'a [Argument],
    /// Pointers into the SVM and USM that the program says the kernel uses beside its arguments.
    pub declared: &'a [u64],
}

#[derive(Clone, Default)]
pub enum Argument {
    /// The argument is not set, or is a null buffer.
    #[default]
    Missing,
    /// A number, a struct, or an object that is not memory of a known size.
    Bytes(Vec<u8>),
    Sampler(SamplerMode),
    Local {
        size: u64,
    },
    Buffer(BufferView),
    /// With the lanes of its size as a kernel gets them: the axes, and then the number of layers. The rest are 0.
    Image(BufferView, [u32; 3]),
    /// A pointer, which has bounds if it lies in one of the monitor's allocations.
    Address(u64),
}

/// A buffer or sub-buffer, as a part of its memory.
#[derive(Clone)]
pub struct BufferView {
    pub contents: Arc<Contents>,
    pub offset: u64,
    pub size: u64,
    /// The program's own memory behind the buffer, or 0. A device may use that, however it is aligned.
    pub host_address: u64,
    pub permission: Permission,
}

impl BufferView {
    /// A buffer that is all of its memory, which the driver has allocated.
    pub fn whole(contents: Arc<Contents>) -> Self {
        BufferView { offset: 0, size: contents.size(), host_address: 0, permission: Permission::ReadWrite, contents }
    }
}

impl Argument {
    /// The size in bytes of a buffer, or of local memory.
    pub fn size(&self) -> Option<u64> {
        match self {
            Argument::Local { size } | Argument::Buffer(BufferView { size, .. }) => Some(*size),
            Argument::Missing
            | Argument::Bytes(_)
            | Argument::Image(..)
            | Argument::Sampler(_)
            | Argument::Address(_) => None,
        }
    }

    /// The memory of a buffer or an image.
    pub fn view(&self) -> Option<&BufferView> {
        if let Argument::Buffer(view) | Argument::Image(view, _) = self { Some(view) } else { None }
    }

    pub fn address(&self) -> Option<u64> {
        if let Argument::Address(address) = self { Some(*address) } else { None }
    }
}

impl LaunchRequest<'_> {
    /// Evaluates offsets that follow from the launch's ids and integers. `None` unless all its groups have one size.
    pub(super) fn with_grid<T>(&self, evaluate: impl FnOnce(&Grid<'_>) -> Option<T>) -> Option<T> {
        if !self.geometry.has_uniform_groups() || self.geometry.items() == 0 {
            return None;
        }
        let argument = |index: usize, bits| match (self.arguments.get(index)?, bits) {
            (Argument::Bytes(bytes), 32) => Some(i32::from_ne_bytes(bytes[..].try_into().ok()?).into()),
            (Argument::Bytes(bytes), 64) => Some(i64::from_ne_bytes(bytes[..].try_into().ok()?)),
            _ => None,
        };
        let Geometry { global, offset, local } = self.geometry;
        evaluate(&Grid { global, offset, local, argument: &argument })
    }

    /// A guess at how many steps the launch takes, given those of an item.
    pub(super) fn work(&self, item: Steps) -> u64 {
        /// What a launch counts for however small it is, so that a kernel which runs very often is built well.
        const LEAST: u64 = 1 << 13;
        let counted = self.geometry.items().saturating_mul(item.count).max(LEAST);
        if !item.has_open_loop {
            return counted;
        }
        // Such a loop is taken to go through the buffers.
        counted.max(self.arguments.iter().filter_map(Argument::size).fold(0, u64::saturating_add))
    }
}
