//! Where an access lies in its object, at run time.

use spirv::Op;

use super::Bounds;
use crate::analysis::Range;
use crate::edit::Builder;
use crate::ir::{Access, Id, Length};

impl Builder<'_, '_> {
    /// The access's offset and length, and whether any of it is outside.
    pub fn locate(&mut self, access: Access, bounds: Bounds) -> (Id, Id, Id) {
        let (offset, length, mut failures) = self.extent(access, bounds);
        let last_start = self.binary(Op::ISub, bounds.size, length);
        failures.push(self.compare(Op::ULessThan, bounds.size, length));
        failures.push(self.compare(Op::UGreaterThan, offset, last_start));
        let outside = self.or_all(failures);
        (offset, length, self.unless_empty(access, outside))
    }

    /// The access's offset and length, and the conditions under which that length has wrapped.
    pub(super) fn extent(&mut self, access: Access, bounds: Bounds) -> (Id, Id, Vec<Id>) {
        let mut offset = bounds.offset;
        let mut failures = Vec::new();
        if let Some((index, stride)) = access.displacement {
            let index = self.size_from(index, true);
            let moved = self.binary_with(Op::IMul, index, stride);
            offset = self.binary(Op::IAdd, offset, moved);
        }
        (offset, byte_length(self, access.length, &mut failures), failures)
    }
}

/// From the first byte touched to the last. A length that wraps is a failure.
fn byte_length(b: &mut Builder<'_, '_>, length: Length, failures: &mut Vec<Id>) -> Id {
    let (count, size, stride) = match length {
        Length::Elements { count, size, stride } => (count.id, size, stride),
        Length::Bytes(bytes) => return b.size(bytes),
        Length::Unknown => return b.size(0),
    };
    let mut elements = b.size_from(count, false);
    if let Some(stride) = stride.map(|stride| b.size_from(stride, false)).filter(|&stride| b.known(stride) != Some(1)) {
        let gaps = b.binary_with(Op::ISub, elements, 1);
        failures.push(b.product_overflows(gaps, stride, false));
        let last = b.binary(Op::IMul, gaps, stride);
        failures.push(b.compare_with(Op::IEqual, last, -1));
        elements = b.binary_with(Op::IAdd, last, 1);
    }
    if size > 1 {
        let most = Range::unsigned(b.module.pointer_bits()).max / i128::from(size);
        failures.push(b.compare_with(Op::UGreaterThan, elements, most));
    }
    b.binary_with(Op::IMul, elements, size)
}
