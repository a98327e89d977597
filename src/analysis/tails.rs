//! Whether a struct's array member ends where its type says.
//!
//! The last array of a struct may stand for a longer tail, as in `struct { int count; int entry[1]; }` at the start of
//! a buffer. It cannot where the struct's whole size is known: in a variable, in an array, or ahead of another member.

use rustc_hash::FxHashSet;

use super::inner_arrays::Member;
use super::{Analysis, Origin, Origins, Source};
use crate::ir::{Id, Scalar, Step, Type};

/// How many pointers the search for a struct's objects may visit. Beyond that, the array may be a tail.
const MOST_VISITED: usize = 128;

/// How deep a struct may lie at the start of another.
const MOST_NESTED: usize = 8;

/// What the memory around a struct says of its size.
enum Size {
    Known,
    /// It may go on.
    Open,
    /// It ends with the struct of this type, which the same pointer leads to.
    SameAs(Id),
}

pub(super) struct Tails<'a, 'm> {
    pub analysis: &'a Analysis<'m>,
    pub origins: &'a Origins,
}

impl Tails<'_, '_> {
    /// `length` is that of the member.
    pub fn is_bounded(&self, member: &Member, length: u64, is_unoptimised: bool) -> bool {
        let later = self.members_after(member.of, member.number);
        if length > 1 && !self.may_be_padding(later) {
            return true;
        }
        // A union's type is its most aligned member and padding, and an optimiser reaches the others through that.
        let is_named_struct = || self.analysis.module.name(member.of).is_some_and(|name| !name.starts_with("union"));
        if !later.is_empty() && !(is_unoptimised && (member.number > 0 || is_named_struct())) {
            return false;
        }
        self.has_known_size(member, length <= 1)
    }

    fn members_after(&self, of: Id, number: usize) -> &[Id] {
        match self.analysis.module.ty(of) {
            Type::Struct { members, .. } => &members[number + 1..],
            _ => &[],
        }
    }

    fn may_be_padding(&self, members: &[Id]) -> bool {
        let module = self.analysis.module;
        members.iter().all(|&member| match *module.ty(member) {
            Type::Array { element, .. } => *module.ty(element) == Type::Scalar(Scalar::Int(8)),
            _ => false,
        })
    }

    /// Follows the pointer back to each object that it may point into. `is_stub` says that the array has only one
    /// element, which all but announces a tail.
    fn has_known_size(&self, member: &Member, is_stub: bool) -> bool {
        let mut pending = match self.after_steps(&member.steps, member.of, is_stub) {
            Size::Known => return true,
            Size::Open => return false,
            Size::SameAs(ty) => vec![(member.base, ty)],
        };
        let mut visited = FxHashSet::default();
        while let Some((pointer, ty)) = pending.pop() {
            if !visited.insert((pointer, ty)) {
                continue;
            }
            match self.at_source(pointer, ty, is_stub) {
                Size::Known => {}
                Size::SameAs(ty) if visited.len() < MOST_VISITED => {
                    let sources = self.origins.sources(self.analysis, pointer).take(MOST_VISITED);
                    pending.extend(sources.map(|source| (source, ty)));
                }
                _ => return false,
            }
        }
        true
    }

    /// What the instruction that makes a pointer says of the struct of type `ty` there.
    fn at_source(&self, pointer: Id, ty: Id, is_stub: bool) -> Size {
        let module = self.analysis.module;
        let in_pointee = || module.pointee(pointer).map_or(Size::Open, |outer| self.at_start_of(outer, ty, is_stub));
        match self.analysis.source(pointer) {
            Source::Object(..) if matches!(in_pointee(), Size::Open) => Size::Open,
            Source::Object(..) | Source::Unknown(Origin::NULL) => Size::Known,
            Source::Chain(chain) => match (chain.steps.as_deref().unwrap_or_default(), in_pointee()) {
                ([], _) => Size::SameAs(ty),
                (steps, Size::SameAs(outer)) => self.after_steps(steps, outer, is_stub),
                (_, size) => size,
            },
            Source::Parameter if self.has_unseen_callers(pointer) => Size::Open,
            Source::Held(holder) if holder.slots.is_some() => Size::Open,
            Source::Argument(..) | Source::Unknown(_) | Source::Displaced(_) => Size::Open,
            _ => Size::SameAs(ty),
        }
    }

    fn has_unseen_callers(&self, param: Id) -> bool {
        let module = self.analysis.module;
        let calls = &self.analysis.calls;
        module.function_defining(param).is_none_or(|function| {
            // In a linked module, a function that has callers has no others.
            let is_linked = !module.entry_points().is_empty() && !calls.callers(function.index).is_empty();
            calls.is_address_taken(function) || (calls.has_other_callers(function) && !is_linked)
        })
    }

    /// The steps lead to a struct of type `ty`.
    fn after_steps(&self, steps: &[Step], mut ty: Id, is_stub: bool) -> Size {
        for &step in steps.iter().rev() {
            match step {
                Step::Element { .. } => return Size::Known,
                Step::Across { index, .. } if !is_stub && self.analysis.module.constant(index).is_none() => {
                    return Size::Known;
                }
                Step::Across { .. } => {}
                Step::Member { of, number, .. } => match self.as_member(of, number, is_stub) {
                    Size::SameAs(outer) => ty = outer,
                    size => return size,
                },
            }
        }
        Size::SameAs(ty)
    }

    fn as_member(&self, of: Id, number: usize, is_stub: bool) -> Size {
        match self.members_after(of, number) {
            [] => Size::SameAs(of),
            // The later members may be the room for the tail.
            later if is_stub || self.may_be_padding(later) => Size::Open,
            _ => Size::Known,
        }
    }

    /// A pointer to `outer` is taken for one to the struct of type `ty`.
    fn at_start_of(&self, outer: Id, ty: Id, is_stub: bool) -> Size {
        let mut size = Size::SameAs(outer);
        let mut part = outer;
        for _ in 0..MOST_NESTED {
            if part == ty {
                return size;
            }
            match self.analysis.module.ty(part) {
                &Type::Array { element, .. } => {
                    size = Size::Known;
                    part = element;
                }
                Type::Struct { members, .. } if !members.is_empty() => {
                    // The innermost level that says anything decides.
                    if members.len() > 1 {
                        size = self.as_member(part, 0, is_stub);
                    }
                    part = members[0];
                }
                _ => break,
            }
        }
        Size::Open
    }
}
