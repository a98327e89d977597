//! Judges what the host does with SVM and USM: its copies, fills and frees, and what it leaves at the end.

use super::byte_ranges::ByteRanges;
use super::contents::ContextId;
use super::host_calls::HostFault;
use super::launchers::HostCall;
use super::state::Monitor;
use crate::abi::Kind;

/// What the host's access through a pointer has to do with the allocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// It is in no allocation, so it may be in the host's own memory.
    Elsewhere,
    /// It is in an allocation, be that live or held back.
    Inside,
    /// It leaves its allocation after so many bytes, and has been reported.
    Beyond { fitting: u64 },
}

/// What a pointer that is about to be freed has turned out to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freeing {
    /// The start of a live allocation of this size.
    Live(u64),
    /// The driver has to judge it.
    Unknown,
    /// It has been reported, and the driver must not get it.
    Faulty,
}

impl Monitor {
    /// Reports an access that leaves its allocation or follows its free. `verb` is what the call does to the bytes.
    pub fn check_host_access(&self, call: &'static str, verb: &str, pointer: u64, bytes: ByteRanges) -> Reach {
        let hull = bytes.hull();
        let start = pointer.saturating_add(hull.start);
        let end = pointer.saturating_add(hull.end);
        let allocations = self.allocations();
        let Some(allocation) = allocations.meant_by(pointer, start..end) else { return Reach::Elsewhere };
        let limit = allocation.address + allocation.size;
        let is_outside = start < allocation.address || end > limit;
        if !is_outside && !allocation.freed {
            return Reach::Inside;
        }
        let related = allocations.history(allocation.address).calls();
        drop(allocations);

        let (kind, state) = match allocation.freed {
            true => (Kind::USE_AFTER_FREE, "a freed allocation"),
            false => (Kind::BUFFER_OVERFLOW, "an allocation"),
        };
        let offset = i128::from(start) - i128::from(allocation.address);
        let what = if hull.is_empty() { "memory".to_owned() } else { format!("{} bytes", hull.end - hull.start) };
        let message = format!("`{call}` {verb} {what} at offset {offset} of {state} of {} bytes", allocation.size);
        let is_reported = self.reports(&kind);
        self.found_at_call(HostFault { related, ..HostFault::new(kind, message, self.host_call(call)) });
        if !is_outside || !is_reported {
            return Reach::Inside;
        }
        Reach::Beyond { fitting: if start < allocation.address { 0 } else { limit.saturating_sub(start) } }
    }

    /// Reports a pointer to no allocation, which the caller knows that the device cannot take.
    pub fn found_stray_pointer(&self, call: &'static str) {
        if self.knows_all_allocations() {
            let message = format!("`{call}` is given a pointer to no allocation, which this device cannot use");
            let help = Some("the pointer may be to the host's own memory, or to an allocation that was freed long ago");
            self.found_at_call(HostFault {
                help,
                ..HostFault::new(Kind::BUFFER_OVERFLOW, message, self.host_call(call))
            });
        }
    }

    /// Notes that the program frees an allocation, now or by a command, or reports why it cannot.
    pub fn begin_free(&self, call: &HostCall, context: ContextId, pointer: u64) -> Freeing {
        let name = call.name;
        let mut allocations = self.allocations();
        let found = allocations.contents(pointer).map(|(it, offset)| (it.size(), offset, it.is_in(context)));
        let (message, related) = match found {
            Some((_, _, false)) => return Freeing::Unknown,
            None if pointer == 0 || !self.knows_all_allocations() => return Freeing::Unknown,
            None => (format!("`{name}` frees a pointer to no allocation, or to one that was freed before"), Vec::new()),
            Some((size, 0, true)) => {
                let history = allocations.history_mut(pointer);
                if history.freed.is_none() {
                    history.freed = Some(call.clone());
                    return Freeing::Live(size);
                }
                (format!("`{name}` frees an allocation of {size} bytes that was freed before"), history.calls())
            }
            // An allocation that we did not see may start where this one ends.
            Some((size, offset, true)) if offset == size && !self.knows_all_allocations() => return Freeing::Unknown,
            Some((size, offset, true)) => (
                format!("`{name}` frees a pointer to offset {offset} of an allocation of {size} bytes"),
                allocations.history(pointer - offset).calls(),
            ),
        };
        drop(allocations);
        if !self.reports(&Kind::DOUBLE_FREE) {
            return Freeing::Unknown;
        }
        self.found_at_call(HostFault { related, ..HostFault::new(Kind::DOUBLE_FREE, message, call.clone()) });
        Freeing::Faulty
    }

    /// Call this when the process can free nothing any more.
    pub(super) fn report_leaks(&self) {
        let leaks = self.leaks().map(|leaks| leaks.by_stack()).unwrap_or_default();
        let mut findings = Vec::new();
        for leak in leaks {
            let message = format!("{} bytes from `{}` were never freed", leak.largest, leak.allocated.name);
            let fault = HostFault { count: leak.count, ..HostFault::new(Kind::MEMORY_LEAK, message, leak.allocated) };
            findings.extend(self.host_finding(fault));
        }
        self.found(findings);
    }
}
