//! In-bounds pointer arithmetic whose offset or address wraps.

use spirv::Op;

use super::operation::{NumberType, Operation};
use super::{Check, Failure, Gate, Group, InShaders, Probe, Recover};
use crate::abi::Kind;
use crate::analysis::{Origin, Placement, Range};
use crate::edit::Builder;
use crate::ir::{ChainStep, Id};
use crate::runtime::Values;

pub static CHECK: Check = Check {
    name: "pointer-overflow",
    group: Some(Group::Undefined),
    summary: "in-bounds pointer arithmetic that wraps",
    kinds: &[Kind::POINTER_OVERFLOW],
    needs: &[],
    in_shaders: InShaders::CannotFail,
    inspect,
    message,
};

fn inspect(at: &mut Probe<'_, '_>) {
    let Some((result, chain)) = at.computed().zip(at.module.as_chain(at.inst)).filter(|(_, chain)| chain.in_bounds)
    else {
        return;
    };
    if at.is_built_in(chain.base) {
        return;
    }
    let Some(steps) = chain.steps.filter(|_| at.module.is_pointer(result) && at.module.is_pointer(chain.base)) else {
        return at.cannot_check("the layout of the type is not known");
    };
    let bits = at.module.pointer_bits();
    let offset = at.offset_range(steps.iter().copied());
    // Real memory lies far from the top of the address space. Near 0 lie only private and local objects on some
    // GPUs, where forming `tile - 1` harms nobody: `bounds` tests the access.
    let near = 1 << (bits * 3 / 4 - 1);
    let origin = at.analysis.origins.of(chain.base);
    let is_object = origin.is_within(Origin::OBJECT | Origin::LOCAL_ARGUMENT);
    let is_real = origin.is_within(Origin::OBJECT | Origin::LOCAL_ARGUMENT | Origin::BUFFER | Origin::OTHER_CALLER);
    let harmless = Range { min: if is_object { -near } else { 0 }, max: if is_real { near } else { 0 } };
    let stays_inside = |place: Placement| place.is_inside() && place.has_room(offset);
    if offset.is_within(harmless) || at.place(chain.base).is_some_and(stays_inside) {
        return at.proved_safe();
    }
    let operation = Operation::on(NumberType::signed(bits), "+");
    if let &[ChainStep::Across { index, stride }] = steps.as_slice()
        && !is_object
        && stride.is_power_of_two()
    {
        let index = at.narrowest(index);
        let may_rise_too_far = offset.max > harmless.max;
        let test = move |b: &mut Builder<'_, '_>, _| test_one_step(b, chain.base, index, stride, may_rise_too_far);
        let wraps_only_low = !may_rise_too_far && offset.min >= -Gate::LOW_ADDRESSES;
        let gate = at.low_address_gate(chain.base).filter(|_| wraps_only_low);
        let hazard = at.report_if(Kind::POINTER_OVERFLOW, operation, Recover::DropAccesses, test);
        hazard.gate = gate;
        return hazard.only_spoils_result();
    }
    let may_offset_wrap = !offset.is_within(Range::signed(bits));
    at.report_if(Kind::POINTER_OVERFLOW, operation, Recover::DropAccesses, move |b, _| {
        let mut sum = b.size(0);
        let mut failures = Vec::new();
        // The message names one index and its stride: the last that is no constant.
        let mut largest = [b.size(0), b.size(1)];
        for step in steps {
            let term = match step {
                ChainStep::Member { offset, .. } => b.size(offset),
                ChainStep::Across { index, stride } | ChainStep::Element { index, stride } => {
                    let index = b.size_from(index, true);
                    let scale = b.size(stride);
                    if may_offset_wrap && stride > 1 && b.known(index) != Some(0) {
                        let most = Range::signed(bits).max / i128::from(stride);
                        let least = Range::signed(bits).min / i128::from(stride);
                        let above_least = b.binary_with(Op::ISub, index, least);
                        failures.push(b.compare_with(Op::UGreaterThan, above_least, most - least));
                    }
                    if b.known(index).is_none() || b.known(largest[0]).is_some() {
                        largest = [index, scale];
                    }
                    b.binary(Op::IMul, index, scale)
                }
            };
            let before = sum;
            sum = b.binary(Op::IAdd, before, term);
            if may_offset_wrap && sum != term && sum != before {
                failures.push(b.signed_sum_overflows(before, term, sum));
            }
        }
        let address = b.address(chain.base);
        let moved = b.binary(Op::IAdd, address, sum);
        let went_down = b.compare(Op::ULessThan, moved, address);
        let should_go_down = b.compare_with(Op::SLessThan, sum, 0);
        let mut wrapped = b.binary(Op::LogicalNotEqual, went_down, should_go_down);
        if is_object {
            let above_near = b.binary_with(Op::IAdd, sum, near);
            let is_far = b.compare_with(Op::UGreaterThan, above_near, 2 * near);
            wrapped = b.and(wrapped, is_far);
        }
        failures.push(wrapped);
        Values::of(b.or_all(failures), [address, largest[0], largest[1]])
    })
    .only_spoils_result();
}

/// Turns the address into limits for the index. Drivers compute those once, and compare the index in its own width.
fn test_one_step(b: &mut Builder<'_, '_>, base: Id, index: Id, stride: u64, may_rise_too_far: bool) -> Values {
    let address = b.address(base);
    let wide = b.size_from(index, true);
    let scale = b.size(stride);
    let pointer_bits = b.module.pointer_bits();
    let bits = b.shape_of(index).bits().min(pointer_bits);
    let narrow = b.resize(index, bits, true);
    let farthest = Range::signed(pointer_bits);
    // How many steps fit into some bytes, up to the most that an index and an offset can hold.
    let steps_in = |b: &mut Builder<'_, '_>, bytes, most_bytes: i128, most_steps: i128| {
        let steps = b.binary_with(Op::ShiftRightLogical, bytes, stride.trailing_zeros());
        let most = b.size(most_steps.min(most_bytes / i128::from(stride)));
        let is_fewer = b.compare(Op::ULessThan, steps, most);
        let steps = b.select(is_fewer, steps, most);
        b.resize(steps, bits, false)
    };
    let down = steps_in(b, address, -farthest.min, -Range::signed(bits).min);
    let zero = b.like(narrow, 0);
    let lowest = b.binary(Op::ISub, zero, down);
    let mut wraps = b.compare(Op::SLessThan, narrow, lowest);
    if may_rise_too_far {
        let above = b.binary_with(Op::BitwiseXor, address, -1);
        let highest = steps_in(b, above, farthest.max, Range::signed(bits).max);
        let is_too_high = b.compare(Op::SGreaterThan, narrow, highest);
        wraps = b.or(wraps, is_too_high);
    }
    Values::of(wraps, [address, wide, scale])
}

fn message(failure: &Failure<'_>) -> String {
    let [address, _, stride, _] = failure.values;
    format!(
        "the pointer {address:#x}, moved by {} elements of {stride} bytes, wraps around the address space",
        failure.int(1, true)
    )
}
