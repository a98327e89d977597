//! The test that `buffer-access`, `aliasing` and `command-race` share: an access enters the zones of its object.
//!
//! The host lays the zones out for each launch, and gives these tests only to one that has some. The access goes ahead
//! even after a failure, since most devices carry it out.

use spirv::{Op, StorageClass};

use super::failure::counted;
use super::kernel_images::{has_exact_coordinates, texel_number};
use super::operation::Operation;
use super::race::{has_dynamic_lane, name_of};
use super::{Bounds, Failure, Probe, ZoneEntry};
use crate::abi::Kind;
use crate::abi::launch_block::ObjectWord;
use crate::abi::zones::Purpose;
use crate::abi::zones::image::{ANY_TEXEL, FIRST_TEXEL, UNKNOWN_TEXEL};
use crate::analysis::Origin;
use crate::edit::Builder;
use crate::ir::{Access, Direction, Id, Length, TexelAccess};
use crate::runtime::{Touch, Values, ZoneCalls};

/// The object in the operation of a site that accesses an image.
const IMAGE: &str = "an image";

pub(super) fn inspect(at: &mut Probe<'_, '_>, kind: &Kind, purpose: Purpose) {
    if let Some((image, direction)) = at.module.as_image_use(at.inst) {
        inspect_image(at, kind, purpose, image, direction);
    }
    at.for_each_access(|at, access, _| inspect_access(at, kind, purpose, access));
}

fn inspect_access(at: &mut Probe<'_, '_>, kind: &Kind, purpose: Purpose, access: Access) {
    let origin = at.analysis.origins.of(access.pointer);
    if at.analysis.is_private(access.pointer)
        || at.module.storage_class(access.pointer) == Some(StorageClass::Workgroup)
    {
        return;
    }
    if origin.intersects(Origin::OUTSIDE | Origin::NO_LAYOUT) {
        return at.cannot_check("the pointer's origin is not known");
    }
    if !origin.intersects(Origin::BUFFER | Origin::LOOSE) {
        return;
    }
    if purpose == Purpose::Aliases && origin.intersects(Origin::LOOSE) {
        return at.cannot_check("a pointer from memory does not show which argument it came from");
    }
    if has_dynamic_lane(at) {
        return at.cannot_check("a vector's lane is chosen at run time");
    }
    if at.may_be_speculated() {
        return at.cannot_check("an optimiser may have moved the read ahead of its guard");
    }
    let pieces = match access.length {
        Length::Bytes(length) => at.analysis.lanes().pieces(at.analysis, at.inst, length),
        Length::Elements { .. } => Default::default(),
        Length::Unknown => return at.cannot_check("the size of the access is not known"),
    };
    if matches!(access.length, Length::Bytes(_)) && pieces.is_empty() {
        return;
    }
    let accesses = purpose.accesses(at.module.reads(at.inst, access), access.writes());
    let entry = ZoneEntry { through: access.pointer, accesses };
    at.report_in_zones(kind.clone(), name_of(at, access), entry, move |b, zones, bounds| {
        // An inner array has bounds of its own, so only the address tells the place in the whole object.
        let object = b.binary_with(Op::BitwiseAnd, bounds.object, !i128::from(ObjectWord::MEMBER));
        let offset = b.address(access.pointer);
        let (address, length, _) = b.extent(access, Bounds { offset, ..bounds });
        let whole = one_piece(b, object, address, length);
        let mut touches = Vec::new();
        match access.length {
            Length::Elements { count, size, stride: Some(stride) } if b.known(stride) != Some(1) => {
                let stride = b.size_from(stride, false);
                let stride = b.binary_with(Op::IMul, stride, size);
                touches.push(Touch { length: b.size(size), count: b.size_from(count.id, false), stride, ..whole });
            }
            Length::Elements { .. } => touches.push(whole),
            Length::Bytes(_) | Length::Unknown => {
                for piece in pieces {
                    let address = b.binary_with(Op::IAdd, address, piece.start);
                    touches.push(Touch { address, length: b.size(piece.end - piece.start), ..whole });
                }
            }
        }
        Values { object: Some(object), ..enter(b, zones, accesses, &touches) }
    })
    .needs_bounds_of(access.pointer);
}

fn inspect_image(at: &mut Probe<'_, '_>, kind: &Kind, purpose: Purpose, image: Id, direction: Direction) {
    let Some(argument) = at.analysis.argument_of_image(image) else {
        return at.cannot_check("the image may be any of several arguments");
    };
    let accesses = purpose.accesses(direction == Direction::Read, direction == Direction::Write);
    let operation = Operation { object: Some(IMAGE), ..Operation::new(direction.verb()) };
    let texel = at.module.as_kernel_texel_access(at.inst).filter(|&texel| has_exact_coordinates(at.module, texel));
    at.report_in_zones(kind.clone(), operation, ZoneEntry { through: image, accesses }, move |b, zones, _| {
        let [object, address, length] = [ObjectWord::argument(argument), ANY_TEXEL, 1].map(|value| b.size(value));
        let mut touch = one_piece(b, object, address, length);
        if purpose == Purpose::Footprints {
            touch = Touch { count: b.size(2), stride: place_of(b, texel), ..touch };
        }
        Values { object: Some(object), ..enter(b, zones, accesses, &[touch]) }
    });
}

fn place_of(b: &mut Builder<'_, '_>, texel: Option<TexelAccess>) -> Id {
    let unknown = b.size(UNKNOWN_TEXEL);
    let Some(texel) = texel else { return unknown };
    // A sampler makes another texel of one that is outside.
    let (number, is_outside) = texel_number(b, texel);
    let own = b.binary_with(Op::IAdd, number, FIRST_TEXEL);
    b.select(is_outside, unknown, own)
}

fn one_piece(b: &mut Builder<'_, '_>, object: Id, address: Id, length: Id) -> Touch {
    Touch { object, address, length, count: b.size(1), stride: b.size(0) }
}

/// The values are those of the last piece that fails: its offset, its length and the breach.
fn enter(b: &mut Builder<'_, '_>, zones: &mut ZoneCalls<'_>, accesses: u32, touches: &[Touch]) -> Values {
    let mut found = Values::of(b.boolean(false), []);
    for &touch in touches {
        let (breach, offset) = zones.touch(b, accesses, touch);
        let fails = b.compare_with(Op::INotEqual, breach, 0);
        let mut own = [offset, touch.length, breach];
        for (own, &earlier) in own.iter_mut().zip(&found.operands) {
            *own = b.select(fails, *own, earlier);
        }
        found = Values::of(b.or(found.when, fails), own);
    }
    found
}

pub(super) fn is_of_image(failure: &Failure<'_>) -> bool {
    failure.operation.object == Some(IMAGE)
}

/// Such as "write of 4 bytes at offset 8 of argument 1".
pub(super) fn describe_access(failure: &Failure<'_>) -> String {
    let [offset, length, ..] = failure.values;
    if is_of_image(failure) {
        return format!("{} of the image in {}", failure.action(), failure.object);
    }
    format!("{} of {} at offset {offset} of {}", failure.action(), counted(length, "byte"), failure.object)
}
