//! The arrays inside an object that an index must not leave: a struct's members, and the rows of an array of arrays.

use smallvec::SmallVec;

use super::Analysis;
use crate::ir::{Chain, ChainStep, Id, Type};

/// How many casts, or levels of a type, may lie between an array and the pointer that it is reached from.
const MOST_HOPS: usize = 8;

/// An inner array that a chain indexes. From that step on, the pointer's bounds may be those of the array.
#[derive(Clone, Copy)]
pub struct Narrowing {
    /// How many of the chain's steps lead to the array. The next one indexes it.
    pub after: usize,
    pub size: u64,
    /// A row becomes the object only if the index is outside it. A pointer to one of its elements may walk on into
    /// the other rows, as in `flat = &tile[0][0]`.
    pub is_row: bool,
    /// The result may be moved on. From the end of a row, as in `end = &tile[3][8]`, it may walk back through all rows.
    pub is_moved: bool,
}

pub(super) struct InnerArray {
    pub narrowing: Narrowing,
    pub index: Id,
    pub length: u64,
    /// The struct member that the array is, or `None` for a row.
    pub member: Option<ArrayMember>,
}

/// A member of the struct that some steps from `base` lead to.
pub(super) struct ArrayMember {
    pub of: Id,
    pub number: usize,
    pub base: Id,
    pub steps: SmallVec<[ChainStep; 2]>,
}

/// What an array is a part of.
enum Around {
    Array,
    Struct(ArrayMember),
    Unknown,
}

impl Analysis<'_> {
    /// The inner arrays that a chain indexes, from the outermost.
    pub(super) fn inner_arrays(&self, chain: &Chain) -> Vec<InnerArray> {
        let module = self.module;
        let mut found = Vec::new();
        let (Some(mut ty), Some(steps)) = (chain.pointee, &chain.steps) else { return found };
        for (after, &step) in steps.iter().enumerate() {
            match (step, module.ty(ty)) {
                (ChainStep::Member { number, .. }, Type::Struct { members, .. }) => ty = members[number],
                (ChainStep::Element { index, .. }, &Type::Array { element, length }) => {
                    let around = self.around_array(chain.base, &steps[..after], ty);
                    if let Some((length, layout)) = module.constant(length).zip(module.layout(ty)) {
                        let is_row = matches!(around, Around::Array);
                        let narrowing = Narrowing { after, size: layout.size, is_row, is_moved: false };
                        match around {
                            Around::Array => found.push(InnerArray { narrowing, index, length, member: None }),
                            Around::Struct(member) => {
                                found.push(InnerArray { narrowing, index, length, member: Some(member) });
                            }
                            Around::Unknown => {}
                        }
                    }
                    ty = element;
                }
                _ => {}
            }
        }
        found
    }

    /// The indices with which a chain picks an element of a row, each with the length of that row.
    pub fn row_indices(&self, chain: &Chain) -> impl Iterator<Item = (Id, u64)> {
        let rows = self.inner_arrays(chain).into_iter().filter(|array| array.narrowing.is_row);
        rows.map(|row| (row.index, row.length))
    }

    /// Finds what lies around the array of type `array` that `steps` lead to from `base`.
    fn around_array(&self, base: Id, steps: &[ChainStep], array: Id) -> Around {
        match steps.split_last() {
            Some((&ChainStep::Member { of, number, .. }, before)) => {
                Around::Struct(ArrayMember { of, number, base, steps: before.into() })
            }
            Some(_) => Around::Array,
            None => self.around_pointee(base, array),
        }
    }

    fn around_pointee(&self, mut pointer: Id, array: Id) -> Around {
        let module = self.module;
        for _ in 0..MOST_HOPS {
            let Some(pointee) = module.pointee(pointer) else { break };
            if pointee != array {
                return self.around_cast(pointer, pointee, array);
            }
            if let Some(Chain { base, steps: Some(steps), .. }) = self.chain(pointer) {
                // A chain without steps is the subscript 0 of a pointer to rows.
                return if steps.is_empty() { Around::Array } else { self.around_array(base, &steps, array) };
            }
            let Some(source) = self.copy_of(pointer) else { break };
            pointer = source;
        }
        Around::Unknown
    }

    /// Compilers leave out the steps to a first member and to a first row, and cast the pointer instead. Newer ones
    /// also reach any constant place in a variable by its offset in bytes.
    fn around_cast(&self, base: Id, pointee: Id, array: Id) -> Around {
        if matches!(self.module.ty(pointee), Type::Struct { members, .. } if members.first() == Some(&array)) {
            return Around::Struct(ArrayMember { of: pointee, number: 0, base, steps: SmallVec::new() });
        }
        let derivation = self.derivation(base);
        let offsets = self.offset_range(derivation.steps());
        let offset = offsets.single().and_then(|offset| u64::try_from(offset).ok());
        let in_root = self.module.pointee(derivation.root).zip(offset);
        if self.has_row_at(pointee, 0, array) || in_root.is_some_and(|(root, at)| self.has_row_at(root, at, array)) {
            Around::Array
        } else {
            Around::Unknown
        }
    }

    /// Whether a row of the type `row` starts `offset` bytes into the type `outer`.
    fn has_row_at(&self, mut outer: Id, mut offset: u64, row: Id) -> bool {
        for _ in 0..MOST_HOPS {
            match self.module.ty(outer) {
                &Type::Array { element, .. } => {
                    let within = self.module.layout(element).and_then(|layout| offset.checked_rem(layout.size));
                    let Some(within) = within else { break };
                    offset = within;
                    if element == row && offset == 0 {
                        return true;
                    }
                    outer = element;
                }
                Type::Struct { members, offsets, .. } => {
                    let Some(number) = offsets.iter().rposition(|&start| start <= offset) else { break };
                    offset -= offsets[number];
                    outer = members[number];
                }
                _ => break,
            }
        }
        false
    }
}
