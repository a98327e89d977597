//! The part of `image-bounds` for kernels. OpenCL defines no write outside an image, and a read only by its sampler's
//! addressing mode. A sampler always clamps the layer and the level.

use spirv::Op;

use super::operation::{NumberType, Operation};
use super::texels::{Coordinate, LAYER, LEVEL, SAMPLE, last_outside, word};
use super::{Probe, Recover};
use crate::abi::{Kind, SamplerMode};
use crate::analysis::{Fact, HandleSource, LaunchInput, Range};
use crate::edit::Builder;
use crate::ir::{Id, Module, Scalar, TexelAccess};
use crate::runtime::Values;

/// A linear filter reads half a texel to each side. Devices round its weights, and normalised coordinates, so the
/// middle of the last texel has some slack.
const FILTER_REACH: f32 = 0.5 - 1.0 / 64.0;

pub(super) fn inspect(at: &mut Probe<'_, '_>) {
    let module = at.module;
    let Some(texel) = module.as_kernel_texel_access(at.inst) else {
        if at.inst.op() == Op::ImageSampleExplicitLod {
            at.cannot_check("the image comes with its sampler");
        }
        return;
    };
    if texel.sampler.is_some_and(|sampler| !may_lack_addressing(at, sampler)) {
        return;
    }
    let operands = match module.shape_of(texel.coordinates).map(|shape| shape.scalar) {
        Some(Scalar::Int(_)) if is_proved_inside(at, texel) => return at.proved_safe(),
        Some(Scalar::Int(_)) => NumberType::signed(32),
        Some(Scalar::Float(32)) if texel.sampler.is_some() => NumberType::float(32),
        _ => return at.cannot_check("the coordinates have an unusual type"),
    };
    let image = name_of(at, texel.image);
    let operation = Operation { object: Some(&image), ..Operation::on(operands, texel.direction.verb()) };
    let kind = Kind::IMAGE_OUT_OF_BOUNDS;
    match texel.sampler {
        None => at.report_if(kind, operation, Recover::Skip(None), move |b, _| test_texel(b, texel)),
        Some(sampler) => at.report_by_sampler(kind, operation, sampler, move |b, mode| {
            let found =
                if operands == NumberType::signed(32) { test_texel(b, texel) } else { test_sample(b, texel, mode) };
            let is_addressed = has_flag(b, mode, SamplerMode::ADDRESSED);
            let is_bare = b.not(is_addressed);
            Values { when: b.and(is_bare, found.when), ..found }
        }),
    };
}

/// Whether a sampler is worth a test. Where it is not, or cannot be known, this says why.
fn may_lack_addressing(at: &mut Probe<'_, '_>, sampler: Id) -> bool {
    let sources = at.analysis.sources_of_handle(sampler);
    let is_bare = |source: &HandleSource| matches!(source, HandleSource::Constant(mode) if !mode.is_addressed());
    let mut may_lack = sources.iter().any(is_bare);
    let mut gap = sources.contains(&HandleSource::Unknown).then_some("the sampler is not known");
    if let Some(launch) = at.known.launch {
        let is_addressed =
            |argument| (launch.ask)(LaunchInput::LacksAddressing { argument }) == Fact::between(0, 0, 32);
        may_lack |= !at.analysis.arguments_among(&sources, launch).into_iter().all(is_addressed);
    } else if sources.iter().any(|source| matches!(source, HandleSource::Argument { .. })) {
        may_lack |= at.facts.has_launch_block;
        if !at.facts.has_launch_block {
            gap = Some("the sampler is an argument, which only `spirv-san run` can look into");
        }
    }
    match gap {
        Some(reason) => at.cannot_check(reason),
        None if !may_lack => at.proved_safe(),
        None => {}
    }
    may_lack
}

/// The lanes of the coordinates that have a limit.
fn limited_lanes(texel: TexelAccess) -> u32 {
    if texel.sampler.is_some() { texel.ty.axes() } else { texel.ty.size_lanes() }
}

fn is_proved_inside(at: &Probe<'_, '_>, texel: TexelAccess) -> bool {
    let Some(launch) = at.known.launch.filter(|_| texel.level.is_none() && texel.sample.is_none()) else {
        return false;
    };
    (0..limited_lanes(texel)).all(|lane| {
        let range = at.known.range(at.inst, at.analysis.source_of_lane(texel.coordinates, lane).0, true);
        let size = || at.analysis.image_size(launch, texel.image, lane);
        range.min >= 0 && size().is_some_and(|size| range.is_within(Range { min: 0, max: size.min - 1 }))
    })
}

/// A helper may get any of several images, so its own parameter's name is the surest.
fn name_of(at: &Probe<'_, '_>, image: Id) -> String {
    match (at.module.name(at.analysis.before_copies(image)), &at.analysis.sources_of_handle(image)[..]) {
        (Some(name), _) => format!("image `{name}`"),
        (None, [HandleSource::Argument { index, .. }]) => format!("the image in argument {index}"),
        (None, _) => "an image".into(),
    }
}

fn size_of(b: &mut Builder<'_, '_>, texel: TexelAccess) -> Id {
    let lanes = texel.ty.size_lanes();
    if !texel.ty.may_have_levels() {
        return b.ask_image(Op::ImageQuerySize, lanes, &[texel.image]);
    }
    // OpenCL C can ask only for the first level.
    let first = b.uint(0);
    b.ask_image(Op::ImageQuerySizeLod, lanes, &[texel.image, first])
}

/// Whether the coordinates alone say which texel an access takes, provided that they are inside the image.
pub(super) fn has_exact_coordinates(module: &Module, texel: TexelAccess) -> bool {
    let are_integers = module.shape_of(texel.coordinates).is_some_and(|shape| matches!(shape.scalar, Scalar::Int(_)));
    are_integers && texel.level.is_none() && texel.sample.is_none()
}

/// Such a texel's number, counted through rows, slices and layers, and whether it is outside its image.
pub(super) fn texel_number(b: &mut Builder<'_, '_>, texel: TexelAccess) -> (Id, Id) {
    let size = size_of(b, texel);
    let mut number = b.size(0);
    let mut outside = Vec::new();
    for lane in (0..texel.ty.size_lanes()).rev() {
        let value = word(b, texel.coordinates, lane);
        let limit = b.lane(size, lane);
        outside.push(b.compare(Op::UGreaterThanEqual, value, limit));
        let [value, limit] = [value, limit].map(|word| b.size_from(word, false));
        let skipped = b.binary(Op::IMul, number, limit);
        number = b.binary(Op::IAdd, skipped, value);
    }
    (number, b.or_all(outside))
}

/// For integer coordinates.
fn test_texel(b: &mut Builder<'_, '_>, texel: TexelAccess) -> Values {
    let size = size_of(b, texel);
    let level = texel.level.map(|level| word(b, level, 0));
    let mut coordinates = Vec::new();
    for lane in 0..limited_lanes(texel) {
        let is_layer = lane == texel.ty.axes();
        let mut limit = b.lane(size, lane);
        if let Some(level) = level.filter(|_| !is_layer) {
            // A level this large is reported by itself.
            let shift = b.binary_with(Op::BitwiseAnd, level, 31);
            let halved = b.binary(Op::ShiftRightLogical, limit, shift);
            let is_gone = b.compare_with(Op::IEqual, halved, 0);
            let one = b.uint(1);
            limit = b.select(is_gone, one, halved);
        }
        let value = word(b, texel.coordinates, lane);
        coordinates.push(Coordinate::below(b, if is_layer { LAYER } else { lane }, value, limit));
    }
    for (number, value, query) in [(SAMPLE, texel.sample, Op::ImageQuerySamples), (LEVEL, level, Op::ImageQueryLevels)]
    {
        if let Some(value) = value {
            let value = word(b, value, 0);
            let limit = b.ask_image(query, 1, &[texel.image]);
            coordinates.push(Coordinate::below(b, number, value, limit));
        }
    }
    last_outside(b, &coordinates)
}

/// For float coordinates, which are recorded in texels.
fn test_sample(b: &mut Builder<'_, '_>, texel: TexelAccess, mode: Id) -> Values {
    let size = size_of(b, texel);
    let float = b.ty(Scalar::Float(32));
    let [none, reach] = [0.0, FILTER_REACH].map(|value| b.constant(float, f32::to_bits(value).into()));
    let is_linear = has_flag(b, mode, SamplerMode::LINEAR);
    let is_normalised = has_flag(b, mode, SamplerMode::NORMALISED);
    let margin = b.select(is_linear, reach, none);
    let mut coordinates = Vec::new();
    for axis in 0..texel.ty.axes() {
        let limit = b.lane(size, axis);
        let length = b.op(Op::ConvertUToF, float, &[limit]);
        let mut value = b.lane(texel.coordinates, axis);
        if b.known(is_normalised) != Some(0) {
            let scaled = b.binary(Op::FMul, value, length);
            value = b.select(is_normalised, scaled, value);
        }
        let end = b.binary(Op::FSub, length, margin);
        // A NaN is outside.
        let is_before = b.compare(Op::FUnordLessThan, value, margin);
        let is_past = b.compare(Op::FOrdGreaterThanEqual, value, end);
        coordinates.push(Coordinate { number: axis, value, limit, is_outside: b.or(is_before, is_past) });
    }
    last_outside(b, &coordinates)
}

fn has_flag(b: &mut Builder<'_, '_>, mode: Id, flag: u32) -> Id {
    if let Some(mode) = b.known(mode) {
        return b.boolean(mode & u64::from(flag) != 0);
    }
    let masked = b.binary_with(Op::BitwiseAnd, mode, flag);
    b.compare_with(Op::INotEqual, masked, 0)
}
