//! What a check may know of its instruction's operands, to prove that it cannot fail.

use spirv::Op;

use super::Probe;
use crate::analysis::{Derivation, ObjectSize, Origin, Placement, PointerSource, Range};
use crate::ir::{Access, ChainStep, Id, Inst, Length, Shape};

impl Probe<'_, '_> {
    /// The range of an operand of up to 64 bits, read as signed. For a vector, over all lanes.
    pub fn range(&self, value: Id) -> Range {
        self.known.range(self.inst, value, true)
    }

    pub fn unsigned_range(&self, value: Id) -> Range {
        self.known.range(self.inst, value, false)
    }

    pub fn place(&self, pointer: Id) -> Option<Placement> {
        self.known.place(self.inst, pointer)
    }

    /// The integer that a signed one was widened from, or else itself.
    pub fn narrowest(&self, value: Id) -> Id {
        let bits = |value| self.module.shape_of(value).map_or(0, Shape::bits);
        let source = self.module.def(value).filter(|def| def.op() == Op::SConvert).map(Inst::unary);
        source.filter(|&source| (2..bits(value)).contains(&bits(source))).unwrap_or(value)
    }

    /// The bytes that some steps add.
    pub fn offset_range(&self, steps: impl IntoIterator<Item = ChainStep>) -> Range {
        self.known.offset_range(self.inst, steps)
    }

    /// Whether the access stays inside its object, and inside every inner array on the way.
    pub fn is_within_bounds(&self, access: Access, derivation: &Derivation) -> bool {
        let may_be_object = self.analysis.origins.of(derivation.root).intersects(Origin::OBJECT);
        let extent = || match may_be_object.then(|| self.analysis.source(derivation.root))? {
            PointerSource::Object(_, extent) => Some(extent),
            _ => None,
        };
        let length = match access.length {
            Length::Bytes(length) => i128::from(length),
            Length::Elements { count, size, stride } => {
                let apart = stride.map_or(1, |stride| self.unsigned_range(stride).max);
                let gaps = (self.unsigned_range(count.id).max - 1).max(0);
                gaps.saturating_mul(apart).saturating_add(1).saturating_mul(size.into())
            }
            // A variable without a layout, such as an image, can only be accessed as a whole.
            Length::Unknown => return matches!(extent(), Some(None)) && derivation.chains.is_empty(),
        };
        let displacement =
            access.displacement.map(|(index, stride)| self.range(index).times(Range::exactly(stride.into())));
        let touched = displacement.unwrap_or(Range::exactly(0)).plus(Range { min: 0, max: length });
        match self.place(access.pointer) {
            Some(place) => place.has_room(touched),
            None => matches!(extent(), Some(Some(ObjectSize::Bytes(size))) if self.fits(derivation, touched, size)),
        }
    }

    /// From the constants among the steps alone.
    fn fits(&self, derivation: &Derivation, touched: Range, size: u64) -> bool {
        let fits = |skipped: usize, size: u64| {
            self.offset_range(derivation.steps().skip(skipped))
                .plus(touched)
                .is_within(Range { min: 0, max: size.into() })
        };
        let mut skipped = 0;
        for (id, chain) in &derivation.chains {
            if self.analysis.origins.narrowings(*id).iter().any(|array| !fits(skipped + array.after, array.size)) {
                return false;
            }
            skipped += chain.steps.iter().flatten().count();
        }
        fits(0, size)
    }
}
