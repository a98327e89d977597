//! A launch as the program asks for it.

use crate::monitor::Geometry;
use crate::opencl::calls::{CallError, Event, Kernel, Queue};

/// A launch's geometry, and its place among the program's other commands.
pub struct Dispatch<'a> {
    pub queue: &'a Queue,
    /// One size for each dimension. Like the others, it is as the program gave it, and may be invalid.
    pub global: &'a [usize],
    /// This is empty for no offset.
    pub offset: &'a [usize],
    /// This is empty if the driver chooses.
    pub local: &'a [usize],
    /// The program's wait list.
    pub after: &'a [Event],
    /// The program's own kernel with the same arguments, if there is one.
    pub plain: Option<&'a Kernel>,
}

impl Dispatch<'_> {
    pub(super) fn geometry(&self) -> Geometry {
        Geometry::new(self.global, self.offset, self.local)
    }

    /// Since OpenCL 2.1 a launch may be empty.
    pub(super) fn has_items(&self) -> bool {
        !self.global.is_empty() && !self.global.contains(&0)
    }
}

/// Puts the kernel that it is given in the dispatch's queue, after the dispatch's wait list and the events that it is
/// given. Its caller keeps the launch's event. After a failure it may be called again.
pub trait Enqueue<'event>: Fn(&Kernel, &[Event]) -> Result<&'event Event, CallError> {}

impl<'event, F: Fn(&Kernel, &[Event]) -> Result<&'event Event, CallError>> Enqueue<'event> for F {}
