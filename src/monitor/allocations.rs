//! The SVM and USM allocations of a process: the live ones, and the freed ones that are held back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::arguments::BufferView;
use super::commands::UsingCommand;
use super::contents::{Contents, ContextId};
use super::launchers::HostCall;
use super::limits::Limits;
use crate::abi::launch_block::{Allocation, AllocationTable, Extent};
use crate::system::mapping::page_size;
use crate::system::process::has_glibc_malloc;

/// No two allocations overlap: a new allocation replaces whatever was known of its addresses.
#[derive(Default)]
pub struct Allocations {
    by_address: BTreeMap<u64, Known>,
    /// The addresses of all that may have unwritten bytes, so that no launch has to look at the others.
    maybe_unwritten: BTreeSet<u64>,
    /// Likewise those whose `Limits` forbid anything.
    limited: BTreeSet<u64>,
    /// By address. They are apart from the rest, which launches copy.
    histories: FxHashMap<u64, History>,
    /// What `table` gave last, until anything changes.
    table: Option<Arc<AllocationTable>>,
}

#[derive(Clone)]
pub struct Known {
    pub allocation: Allocation,
    /// Freed memory counts as written.
    pub contents: Arc<Contents>,
    /// How many more bytes the driver has allocated than the program asked for.
    red_zone: u64,
}

#[derive(Clone, Default)]
pub struct History {
    pub allocated: Option<HostCall>,
    /// An enqueued free is here from its call on, even if it has yet to run.
    pub freed: Option<HostCall>,
    /// The last command of each chain that was given the memory. The latest comes last.
    pub(super) commands: Vec<UsingCommand>,
    /// The program has released the context, with which the driver may have freed the memory.
    pub may_be_gone: bool,
}

impl History {
    /// The calls as a finding lists them.
    pub(super) fn calls(&self) -> Vec<(&'static str, HostCall)> {
        let mut calls = Vec::new();
        calls.extend(self.freed.clone().map(|call| ("the memory was freed", call)));
        calls.extend(self.allocated.clone().map(|call| ("the memory was allocated", call)));
        calls
    }
}

impl Known {
    fn end(&self) -> u64 {
        self.allocation.address + self.allocation.size
    }
}

impl Allocations {
    pub fn add(&mut self, address: u64, contents: Arc<Contents>) {
        let size = contents.size();
        let end = address.saturating_add(size);
        while let Some((&start, old)) = self.by_address.range(..end).next_back()
            && old.end() > address
        {
            self.forget(start);
        }
        if !contents.is_all_written() {
            self.maybe_unwritten.insert(address);
        }
        let allocation = Allocation { address, size, freed: false };
        self.by_address.insert(address, Known { allocation, contents, red_zone: 0 });
        self.table = None;
    }

    pub fn set_red_zone(&mut self, address: u64, bytes: u64) {
        if let Some(known) = self.by_address.get_mut(&address) {
            known.red_zone = bytes;
        }
    }

    /// Marks the allocation that starts at `address` as freed, and gives its size.
    pub fn free(&mut self, address: u64) -> Option<u64> {
        let known = self.by_address.get_mut(&address)?;
        known.allocation.freed = true;
        known.contents = known.contents.blank();
        self.limited.remove(&address);
        self.table = None;
        Some(known.allocation.size)
    }

    /// Does nothing if the free has already run, and the address now belongs to another allocation.
    pub fn free_unless_gone(&mut self, address: u64, contents: &Arc<Contents>) {
        if self.by_address.get(&address).is_some_and(|known| Arc::ptr_eq(&known.contents, contents)) {
            self.free(address);
        }
    }

    pub fn forget(&mut self, address: u64) {
        self.by_address.remove(&address);
        self.maybe_unwritten.remove(&address);
        self.limited.remove(&address);
        self.histories.remove(&address);
        self.table = None;
    }

    /// Changes the limits of the allocation that a pointer is in, if there is one.
    pub fn limit(&mut self, pointer: u64, change: impl FnOnce(&mut Limits)) {
        let Some((contents, offset)) = self.contents(pointer) else { return };
        change(&mut contents.limits());
        let is_limited = contents.limits().forbid_anything();
        if is_limited {
            self.limited.insert(pointer - offset);
        } else {
            self.limited.remove(&(pointer - offset));
        }
    }

    pub(super) fn limited(&self) -> &BTreeSet<u64> {
        &self.limited
    }

    /// `address` is the start of an allocation.
    pub(super) fn history(&self, address: u64) -> History {
        self.histories.get(&address).cloned().unwrap_or_default()
    }

    pub fn history_mut(&mut self, address: u64) -> &mut History {
        self.histories.entry(address).or_default()
    }

    /// Notes that the program has given up its last reference to a context.
    pub fn note_released(&mut self, context: ContextId) {
        for (&address, _) in self.by_address.iter().filter(|(_, known)| known.contents.is_in(context)) {
            self.histories.entry(address).or_default().may_be_gone = true;
        }
    }

    /// The allocation that the host means when it accesses `addresses` through `pointer`: the one that the pointer is in,
    /// the one that it starts just past or in the red zone of, or else the first that it runs into.
    pub(super) fn meant_by(&self, pointer: u64, addresses: Range<u64>) -> Option<Allocation> {
        let before = self.at(pointer).next();
        let inside = before.filter(|known| pointer < known.end());
        let in_red_zone = self.with_red_zone_at(addresses.start);
        let ahead = || self.by_address.range(addresses).next().map(|(_, known)| known);
        let just_past = || before.filter(|known| !may_start_host_memory(known.end()));
        let allocation = inside.or(in_red_zone).or_else(just_past).or_else(ahead)?.allocation;
        let may_be_gone = self.histories.get(&allocation.address).is_some_and(|history| history.may_be_gone);
        (!may_be_gone).then_some(allocation)
    }

    pub fn with_red_zone_at(&self, address: u64) -> Option<&Known> {
        let (_, known) = self.by_address.range(..=address).next_back()?;
        (address.checked_sub(known.end())? < known.red_zone).then_some(known)
    }

    /// The bytes to allocate behind a new allocation, so that the host's own memory cannot lie there. They catch an
    /// offset in bytes that was added to a pointer to elements of up to 8 bytes.
    pub fn red_zone_for(&self, size: u64) -> u64 {
        // A GPU may round a larger size up to twice as much, and the sum of all red zones must stay small.
        const LARGEST_SIZE: u64 = 256 << 10;
        const MOST_ALLOCATIONS: usize = 1024;
        let has_room = (1..=LARGEST_SIZE).contains(&size) && self.by_address.len() < MOST_ALLOCATIONS;
        if has_room { (7 * size).clamp(256, 64 << 10) } else { 0 }
    }

    /// The allocations that a pointer is in or one past, the last first. There are two on a border.
    fn at(&self, pointer: u64) -> impl Iterator<Item = &Known> {
        self.by_address.range(..=pointer).rev().map(|(_, known)| known).take_while(move |known| pointer <= known.end())
    }

    /// Where a pointer is in its allocation. The address one past the end belongs to it too, and so a pointer
    /// on the border of two has the extent of both.
    pub fn extent(&self, pointer: u64) -> Option<Extent> {
        let mut near = self.at(pointer).map(|known| known.allocation);
        let last = near.next()?;
        let first = near.next().unwrap_or(last);
        let size = last.address + last.size - first.address;
        Some(Extent { offset: pointer - first.address, size, freed: first.freed && last.freed })
    }

    /// Whether a buffer was made of an allocation that has been freed since.
    pub fn has_freed(&self, view: &BufferView) -> bool {
        let address = view.host_address;
        address != 0 && self.at(address).next().is_some_and(|known| known.allocation.freed && address < known.end())
    }

    pub fn is_empty(&self) -> bool {
        self.by_address.is_empty()
    }

    /// They come in the order of their addresses.
    pub fn all(&self) -> impl Iterator<Item = &Known> {
        self.by_address.values()
    }

    /// The allocations that the pointers are in, in the order of their addresses. Those that touch them are there too,
    /// since the address on a border belongs to both.
    pub fn around(&self, pointers: impl Iterator<Item = u64>) -> Vec<Known> {
        let (Some(first), Some((_, last))) = (self.all().next(), self.by_address.last_key_value()) else {
            return Vec::new();
        };
        // Most words of a struct are no addresses, and this spares them the search.
        let span = first.allocation.address..=last.end();
        let mut found = Vec::new();
        for known in pointers.filter(|pointer| span.contains(pointer)).flat_map(|pointer| self.at(pointer)) {
            found.extend(self.at(known.allocation.address));
            found.extend(self.by_address.get(&known.end()));
        }
        found.sort_by_cached_key(|known| known.allocation.address);
        found.dedup_by_key(|known| known.allocation.address);
        found.into_iter().cloned().collect()
    }

    /// The addresses of the allocations that the host has not written in full.
    pub fn partly_unwritten(&mut self) -> impl Iterator<Item = u64> {
        let by_address = &self.by_address;
        let is_unwritten =
            |address: &u64| by_address.get(address).is_some_and(|known| !known.contents.is_all_written());
        self.maybe_unwritten.retain(is_unwritten);
        self.maybe_unwritten.iter().copied()
    }

    /// All allocations for the device. Launches get the same table for as long as it is true.
    pub fn table(&mut self) -> Arc<AllocationTable> {
        let all = self.by_address.values().map(|known| known.allocation);
        self.table.get_or_insert_with(|| Arc::new(AllocationTable::new(all))).clone()
    }

    /// The allocation that a pointer is in or one past, and the offset in it. On the border of two,
    /// that is the second, whereas `extent` starts at the first.
    pub fn contents(&self, pointer: u64) -> Option<(&Arc<Contents>, u64)> {
        self.at(pointer).next().map(|known| (&known.contents, pointer - known.allocation.address))
    }

    /// Notes a write by the host, up to the end of its allocation at most.
    pub fn write(&self, pointer: u64, size: u64) {
        if let Some((contents, offset)) = self.contents(pointer) {
            contents.write(offset, size);
        }
    }

    pub fn write_all(&mut self) {
        for address in std::mem::take(&mut self.maybe_unwritten) {
            self.write(address, u64::MAX);
        }
    }
}

/// Whether an object of the host's own may start right where an allocation ends.
fn may_start_host_memory(end: u64) -> bool {
    /// Another `malloc` may pack its blocks, but leaves each the room that a driver's alignment asks for.
    const LEAST_ALIGNMENT: u64 = 64;
    // The C library puts a header between any two blocks, so only another mapping can follow at once.
    end.is_multiple_of(if has_glibc_malloc() { page_size() as u64 } else { LEAST_ALIGNMENT })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::contents::tests::unwritten;
    use pretty_assertions::assert_eq;

    fn extent(allocations: &Allocations, pointer: u64) -> Option<(u64, u64, bool)> {
        allocations.extent(pointer).map(|extent| (extent.offset, extent.size, extent.freed))
    }

    #[test]
    fn a_pointer_belongs_to_an_allocation_up_to_its_end() {
        let mut allocations = Allocations::default();
        allocations.add(100, unwritten(10));
        assert_eq!(
            [99, 100, 110, 111].map(|at| extent(&allocations, at)),
            [None, Some((0, 10, false)), Some((10, 10, false)), None]
        );
        allocations.add(110, unwritten(5));
        allocations.free(110);
        assert_eq!([110, 111].map(|at| extent(&allocations, at)), [Some((10, 15, false)), Some((1, 5, true))]);
    }

    #[test]
    fn the_host_means_the_allocation_that_it_is_in_just_past_or_runs_into() {
        let page = page_size() as u64;
        let mut allocations = Allocations::default();
        allocations.add(page + 128, unwritten(128));
        allocations.add(2 * page, unwritten(page));
        let meant = |pointer| allocations.meant_by(pointer, pointer..pointer + 8).map(|found| found.address - page);
        let pointers = [page + 120, page + 124, page + 256, page + 260, 3 * page - 4, 3 * page];
        assert_eq!(pointers.map(meant), [None, Some(128), Some(128), None, Some(page), None]);
    }

    #[test]
    fn an_access_that_starts_in_a_red_zone_means_its_allocation() {
        let mut allocations = Allocations::default();
        allocations.add(100, unwritten(10));
        allocations.set_red_zone(100, 20);
        let meant = |pointer| allocations.meant_by(pointer, pointer..pointer + 8).map(|found| found.address);
        assert_eq!([111, 129, 130].map(meant), [Some(100), Some(100), None]);
    }

    #[test]
    fn reused_addresses_are_live_again() {
        let mut allocations = Allocations::default();
        for address in [100, 120] {
            allocations.add(address, unwritten(10));
            allocations.free(address);
        }
        allocations.add(105, unwritten(20));
        assert_eq!([100, 121].map(|at| extent(&allocations, at)), [None, Some((16, 20, false))]);
    }

    #[test]
    fn around_a_pointer_are_its_allocation_and_those_that_touch_it() {
        let mut allocations = Allocations::default();
        for address in [80, 100, 110, 120, 130, 150] {
            allocations.add(address, unwritten(10));
        }
        let found = allocations.around([155, 7, 115, 95, 112].into_iter());
        assert_eq!(found.iter().map(|known| known.allocation.address).collect::<Vec<_>>(), [100, 110, 120, 150]);
    }

    #[test]
    fn the_table_is_shared_until_anything_changes() {
        let mut allocations = Allocations::default();
        let changes: [fn(&mut Allocations); 3] =
            [|all| all.add(100, unwritten(10)), |all| _ = all.free(100), |all| all.forget(100)];
        for change in changes {
            let before = allocations.table();
            assert!(Arc::ptr_eq(&before, &allocations.table()));
            change(&mut allocations);
            assert!(!Arc::ptr_eq(&before, &allocations.table()));
        }
    }
}
