//! The bounds of pointers that lie in private variables, kept in an array of cells beside each variable.

use spirv::{MemoryAccess, Op};

use super::{BoundsTracker, TrackedBounds, add_steps, load_cells, store_cells};
use crate::analysis::Holder;
use crate::checks::Bounds;
use crate::edit::{Body, Builder};
use crate::ir::Id;
use crate::runtime::Reporter;

impl<'m> BoundsTracker<'_, 'm> {
    /// The array of a variable, and the first cell for the pointer at `holder.address`.
    ///
    /// Stores to an aggregate may go unseen, so each of its slots also keeps the address that its bounds are for,
    /// inverted so that a zeroed slot matches nothing.
    fn cells(&self, tracked: &mut TrackedBounds<'m>, body: &mut Body<'_, 'm>, holder: Holder) -> (Id, Id) {
        let stride = self.width() + usize::from(holder.slots.is_some());
        let array = *tracked.held.entry(holder.variable).or_insert_with(|| {
            let ty = self.cells_type(body, stride * holder.slots.unwrap_or(1) as usize);
            let array = body.variable(ty);
            body.in_prologue(|b| {
                if holder.slots.is_some() {
                    let zeros = b.zero(ty);
                    b.store(array, zeros, MemoryAccess::NONE);
                } else {
                    let first = b.size(0);
                    let unbounded = Self::unbounded(b);
                    store_cells(b, array, first, &self.parts(unbounded));
                }
            });
            array
        });
        let zero = body.size(0);
        let Some(slots) = holder.slots else { return (array, zero) };
        let offset = add_steps(body, zero, self.analysis.derivation(holder.address).steps());
        let slot = body.binary_with(Op::UDiv, offset, self.analysis.module.pointer_bits() / 8);
        let slot = body.binary_with(Op::UMod, slot, slots);
        (array, body.binary_with(Op::IMul, slot, stride as u64))
    }

    pub(super) fn follow_store(
        &mut self,
        tracked: &mut TrackedBounds<'m>,
        body: &mut Body<'_, 'm>,
        reporter: &mut Reporter,
        address: Id,
        value: Id,
    ) {
        let is_pointer = self.analysis.module.is_pointer(value);
        if !is_pointer && self.analysis.variables.plain(address).is_none() {
            return;
        }
        let holder = self.analysis.holder(address).filter(|holder| self.demand.wants_contents(holder.variable));
        let Some(holder) = holder.filter(|holder| is_pointer || holder.slots.is_none()) else { return };
        let bounds = self.bounds_of(tracked, body, reporter, value);
        let mut parts = self.parts(bounds).into_vec();
        if holder.slots.is_some() {
            parts.push(inverted_address(body, value));
        }
        let (array, first) = self.cells(tracked, body, holder);
        store_cells(body, array, first, &parts);
    }

    /// The bounds in the cells, and for a struct or an array, whether they are still those of `pointer`.
    pub(super) fn load_held(
        &self,
        tracked: &mut TrackedBounds<'m>,
        body: &mut Body<'_, 'm>,
        holder: Holder,
        pointer: Id,
    ) -> (Bounds, Option<Id>) {
        let (array, first) = self.cells(tracked, body, holder);
        let cells = load_cells(body, array, first, self.width() + usize::from(holder.slots.is_some()));
        let (parts, checked_address) = cells.split_at(self.width());
        let &[expected] = checked_address else { return (Self::joined(parts), None) };
        let found = inverted_address(body, pointer);
        let mut is_current = body.compare(Op::IEqual, found, expected);
        if self.analysis.origins.is_exposed(holder.variable) {
            // The address just past one object may by now stand for the start of the next.
            let is_inside = body.compare(Op::ULessThan, parts[0], parts[1]);
            is_current = body.and(is_current, is_inside);
        }
        (Self::joined(parts), Some(is_current))
    }
}

fn inverted_address(b: &mut Builder<'_, '_>, pointer: Id) -> Id {
    let address = b.address(pointer);
    b.binary_with(Op::BitwiseXor, address, -1)
}
