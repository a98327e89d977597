//! Shows a shader's accesses to the sampling race detector of runtime-glsl/sampling.glsl.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, Op, Scope, StorageClass};

use super::{Cursor, Sited};
use crate::abi::shadows::ACCESS_NUMBER_SHIFT;
use crate::analysis::Analysis;
use crate::edit::Builder;
use crate::ir::{Access, Id, Inst, Length, Module, Scalar, Word};

const IS_SHARED: u32 = 1;
const IS_WRITTEN: u32 = 2;

/// The memory that a shader's variables stand for. Those with one descriptor are the same.
pub struct Objects {
    numbers: FxHashMap<Id, Id>,
    written: FxHashSet<Id>,
}

impl Objects {
    pub fn new(module: &Module) -> Self {
        let mut first = FxHashMap::default();
        let numbers = module.descriptors().map(|(variable, at)| (variable, *first.entry(at).or_insert(variable))).collect();
        let mut objects = Self { numbers, written: FxHashSet::default() };
        let accesses = module.insts(module.preamble_end()..module.words().len()).flat_map(|inst| module.accesses(inst));
        let roots = accesses.filter(|access| access.writes()).filter_map(|access| Some(module.path(access.pointer)?.root));
        objects.written = roots.map(|root| objects.of(root)).collect();
        objects
    }

    fn of(&self, variable: Id) -> Id {
        self.numbers.get(&variable).copied().unwrap_or(variable)
    }

    pub fn sample(&self, at: &mut Cursor<'_, '_, '_, '_>, analysis: &Analysis<'_>, inst: Inst<'_>, sited: Sited, access: Access) {
        let module = analysis.module;
        let (Some(place), Length::Bytes(length), Some(reports)) = (analysis.place_in_shader(access.pointer), access.length, at.reporter.shader.as_mut()) else {
            return;
        };
        let b = &mut **at.body;
        [Capability::GroupNonUniform, Capability::GroupNonUniformBallot, Capability::GroupNonUniformShuffle].map(|needed| b.require(needed as u32));
        let object = self.of(place.root);
        let is_shared = module.storage_class(place.root) == Some(StorageClass::Workgroup);
        let flags = if is_shared { IS_SHARED } else { 0 } | if self.written.contains(&object) { IS_WRITTEN } else { 0 };
        let atomic = module.atomic_for(inst, access);
        let reach = atomic.map_or(0, |atomic| match atomic.ordering.scope {
            Word::Known(scope) if (Scope::Workgroup as u32..=Scope::Invocation as u32).contains(&scope) => 2,
            _ => 3,
        });
        let kind = sited.number << ACCESS_NUMBER_SHIFT | reach << 1 | u32::from(access.writes());
        let [object, flags, length, site, kind, none] = [object.0, flags, length as u32, sited.site as u32 + 1, kind, 0].map(|value| b.uint(value));
        let offset = place.scaled.iter().fold(b.uint(place.offset), |sum, &(index, stride)| {
            let index = b.resize(index, 32, true);
            let part = b.binary_with(Op::IMul, index, stride);
            let part = b.as_type(part, b.type_of(sum));
            b.binary(Op::IAdd, sum, part)
        });
        let is_dropped = b.or_all(at.skip_if.iter().copied());
        let length = b.select(is_dropped, none, length);
        let point = reports.library.call(b, "begin_watch", &[object, flags, offset, length, site, kind]);
        let is_watching = b.compare_with(Op::INotEqual, point, 0);
        b.if_then(is_watching, |b| {
            // Others may change what an atomic is about to access.
            let peek = |b: &mut Builder<'_, '_>| if atomic.is_some() { Vec::new() } else { words_at(b, access.pointer) };
            let before = peek(b);
            reports.library.call(b, "stand_watch", &[point]);
            let changes: Vec<_> = peek(b).into_iter().zip(before).collect();
            let changes: Vec<_> = changes.into_iter().map(|(after, before)| b.compare(Op::INotEqual, after, before)).collect();
            let has_changed = b.or_all(changes);
            let [has_changed, _] = b.two_words(has_changed);
            reports.library.call(b, "end_watch", &[point, has_changed, offset, site, kind]);
        });
    }
}

/// What a pointer points to now, if it is made of words.
fn words_at(b: &mut Builder<'_, '_>, pointer: Id) -> Vec<Id> {
    let shape = b.module.pointee(pointer).and_then(|ty| b.module.shape(ty));
    let Some(shape) = shape.filter(|shape| shape.bits() >= 32 && shape.scalar != Scalar::Bool) else { return Vec::new() };
    let value = b.load_anew(pointer);
    let words = |lane| {
        let lane = b.lane(value, lane);
        b.two_words(lane)
    };
    (0..shape.lanes).flat_map(words).collect()
}
