//! What is known of one piece of device memory: a buffer with all its sub-buffers, or an SVM or USM allocation.
//!
//! The host's writes are kept here as ranges, and kernels' writes on the device as `Bits`. A write
//! counts from when it is enqueued, and in doubt a byte counts as written.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rangemap::RangeSet;

use super::CheckedProgram;
use super::arena::Bits;
use crate::host::cl::Context;
use crate::host::{Error, locked};

/// A launch carries the ranges to the device, so there may be only so many.
const RANGE_LIMIT: usize = 64;

/// Two pointers are into the same memory if their `Arc<Contents>` are one.
pub struct Contents {
    /// Only compared: a record must not keep its context alive.
    context: usize,
    size: u64,
    written: Mutex<RangeSet<u64>>,
    bits: Mutex<Option<Arc<Bits>>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Written {
    All,
    /// Sorted, with a gap between any two.
    Ranges(Vec<Range<u64>>),
}

impl Contents {
    pub fn new(context: &Context, size: u64, is_written: bool) -> Arc<Self> {
        Arc::new(Self::in_context(context.raw() as usize, size, is_written))
    }

    fn in_context(context: usize, size: u64, is_written: bool) -> Self {
        let contents = Contents { context, size, written: Mutex::default(), bits: Mutex::default() };
        if is_written {
            contents.write_all();
        }
        contents
    }

    /// A record that says nothing, to stand for this memory once it is freed.
    pub(super) fn blank(&self) -> Arc<Self> {
        Arc::new(Self::in_context(self.context, self.size, true))
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn is_in(&self, context: &Context) -> bool {
        self.context == context.raw() as usize
    }

    /// What the host has written, or has enqueued a write to.
    pub fn written(&self) -> Written {
        let written = locked(&self.written);
        match written.gaps(&(0..self.size)).next() {
            None => Written::All,
            Some(_) => Written::Ranges(written.iter().cloned().collect()),
        }
    }

    fn is_written(&self, range: Range<u64>) -> bool {
        locked(&self.written).gaps(&range).next().is_none()
    }

    pub fn write_all(&self) {
        self.write(0, self.size);
    }

    /// Whatever lies past the end is left out.
    pub fn write(&self, offset: u64, size: u64) {
        let range = offset..offset.saturating_add(size).min(self.size);
        if range.is_empty() {
            return;
        }
        let mut written = locked(&self.written);
        written.insert(range);
        if written.len() > RANGE_LIMIT {
            let gaps = written.iter().zip(written.iter().skip(1)).map(|(before, after)| before.end..after.start);
            let narrowest = gaps.min_by_key(|gap| gap.end - gap.start);
            written.extend(narrowest);
        }
        drop(written);
        if self.is_written(0..self.size) {
            let needless = locked(&self.bits).take();
            drop(needless);
        }
    }

    /// One bit for each byte, for kernels to set as they write. They are zero at first, and the
    /// same on every call. A launch must hold them until it has ended.
    pub fn device_bits(&self, program: &CheckedProgram) -> Result<Arc<Bits>, Error> {
        if !self.is_in(&program.context) {
            return Err(Error::Unsuitable("the memory belongs to another context".into()));
        }
        if let Some(bits) = &*locked(&self.bits) {
            return Ok(bits.clone());
        }
        // No lock is held across a call to the driver, so another thread may be first.
        let fresh = Arc::new(Bits::new(program, self.size)?);
        Ok(locked(&self.bits).get_or_insert_with(|| fresh.clone()).clone())
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    pub fn unwritten(size: u64) -> Arc<Contents> {
        Arc::new(Contents::in_context(0, size, false))
    }

    #[test]
    fn writes_merge_until_all_is_written() {
        let contents = unwritten(100);
        assert_eq!(contents.written(), Written::Ranges(vec![]));
        for (offset, size) in [(50, u64::MAX), (10, 5), (15, 5), (30, 0), (200, 1)] {
            contents.write(offset, size);
        }
        assert_eq!(contents.written(), Written::Ranges(vec![10..20, 50..100]));
        assert_eq!([10..20, 9..11, 19..51].map(|range| contents.is_written(range)), [true, false, false]);
        contents.write(0, 50);
        assert_eq!(contents.written(), Written::All);
    }

    #[test]
    fn too_many_ranges_close_the_narrowest_gaps() {
        let contents = unwritten(1 << 20);
        let offsets = || (0..1000).map(|n| n * n);
        offsets().for_each(|offset| contents.write(offset, 1));
        assert!(matches!(contents.written(), Written::Ranges(ranges) if ranges.len() == RANGE_LIMIT));
        assert!(offsets().all(|offset| contents.is_written(offset..offset + 1)));
        assert!(!contents.is_written(999 * 999 - 1..999 * 999));
    }
}
