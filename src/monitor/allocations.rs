//! The SVM and USM allocations of a process: the live ones, and the freed ones that are held back.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::contents::Contents;
use crate::abi::launch_block::{Allocation, Extent};

/// No two allocations overlap: a new allocation replaces whatever was known of its addresses.
#[derive(Default)]
pub struct Allocations {
    by_address: BTreeMap<u64, (Allocation, Arc<Contents>)>,
}

impl Allocations {
    pub fn add(&mut self, address: u64, contents: Arc<Contents>) {
        let size = contents.size();
        let end = address.saturating_add(size);
        while let Some((&start, (old, _))) = self.by_address.range(..end).next_back()
            && start + old.size > address
        {
            self.by_address.remove(&start);
        }
        self.by_address.insert(address, (Allocation { address, size, freed: false }, contents));
    }

    /// Marks the allocation that starts at `address` as freed, and gives its size.
    pub fn free(&mut self, address: u64) -> Option<u64> {
        let (known, contents) = self.by_address.get_mut(&address)?;
        known.freed = true;
        *contents = contents.blank();
        Some(known.size)
    }

    /// Does nothing if the free has already run, and the address now belongs to another allocation.
    pub fn free_unless_gone(&mut self, address: u64, contents: &Arc<Contents>) {
        if self.by_address.get(&address).is_some_and(|(_, known)| Arc::ptr_eq(known, contents)) {
            self.free(address);
        }
    }

    pub fn forget(&mut self, address: u64) {
        self.by_address.remove(&address);
    }

    /// Where a pointer is in its allocation. The address one past the end belongs to it too, and so a pointer
    /// on the border of two has the extent of both.
    pub fn extent(&self, pointer: u64) -> Option<Extent> {
        let holds = |known: &&Allocation| pointer <= known.address + known.size;
        let mut near = self.by_address.range(..=pointer).rev().map(|(_, (known, _))| known).take_while(holds);
        let last = near.next()?;
        let first = near.next().unwrap_or(last);
        let size = last.address + last.size - first.address;
        Some(Extent { offset: pointer - first.address, size, freed: first.freed && last.freed })
    }

    pub fn all(&self) -> Vec<Allocation> {
        self.by_address.values().map(|(known, _)| *known).collect()
    }

    /// The contents of each entry of `all`, in the same order. Freed memory counts as written.
    pub fn all_contents(&self) -> impl Iterator<Item = &Arc<Contents>> {
        self.by_address.values().map(|(_, contents)| contents)
    }

    /// The allocation that a pointer is in or one past, and the offset in it. On the border of two,
    /// that is the second, whereas `extent` starts at the first.
    pub fn contents(&self, pointer: u64) -> Option<(&Arc<Contents>, u64)> {
        let (start, (known, contents)) = self.by_address.range(..=pointer).next_back()?;
        (pointer - start <= known.size).then_some((contents, pointer - start))
    }

    /// Notes a write by the host, up to the end of its allocation at most.
    pub fn write(&self, pointer: u64, size: u64) {
        if let Some((contents, offset)) = self.contents(pointer) {
            contents.write(offset, size);
        }
    }

    pub fn write_all(&self) {
        for contents in self.all_contents() {
            contents.write_all();
        }
    }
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
    fn reused_addresses_are_live_again() {
        let mut allocations = Allocations::default();
        for address in [100, 120] {
            allocations.add(address, unwritten(10));
            allocations.free(address);
        }
        allocations.add(105, unwritten(20));
        assert_eq!([100, 121].map(|at| extent(&allocations, at)), [None, Some((16, 20, false))]);
    }
}
