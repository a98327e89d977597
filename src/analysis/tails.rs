//! Whether a struct's array member ends where its type says.
//!
//! The last array of a struct may stand for a longer tail, as in `struct { int count; int entry[1]; }` at the start of
//! a buffer. It cannot where the struct's whole size is known: in a variable, in an array, or ahead of another member.

use rustc_hash::FxHashSet;

use super::flows::Flows;
use super::inner_arrays::ArrayMember;
use super::pointer_flows::sources_of;
use super::{Analysis, Origin, PointerSource};
use crate::ir::{ChainStep, Id, Scalar, Type};

/// How many pointers the search for a struct's objects may visit. Beyond that, the array may be a tail.
const MOST_VISITED: usize = 128;

/// How deep a struct may lie at the start of another.
const MOST_NESTED: usize = 8;

/// What the memory around a struct says of its size.
enum StructEnd {
    Known,
    /// The object may go on behind the struct.
    Open,
    /// The struct ends where an outer one of this type does, which the same pointer leads to.
    SameAs(Id),
}

pub(super) struct Tails<'a, 'm> {
    pub analysis: &'a Analysis<'m>,
    /// For each pointer, those that flow into it.
    pub inflows: &'a Flows,
}

impl Tails<'_, '_> {
    /// Whether an array member of `length` elements is sure to end there.
    pub fn is_bounded(&self, member: &ArrayMember, length: u64, is_unoptimised: bool) -> bool {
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
    fn has_known_size(&self, member: &ArrayMember, is_stub: bool) -> bool {
        let mut pending = match self.after_steps(&member.steps, member.of, is_stub) {
            StructEnd::Known => return true,
            StructEnd::Open => return false,
            StructEnd::SameAs(ty) => vec![(member.base, ty)],
        };
        let mut visited = FxHashSet::default();
        while let Some((pointer, ty)) = pending.pop() {
            if !visited.insert((pointer, ty)) {
                continue;
            }
            match self.at_source(pointer, ty, is_stub) {
                StructEnd::Known => {}
                StructEnd::SameAs(ty) if visited.len() < MOST_VISITED => {
                    let sources = sources_of(self.analysis, self.inflows, pointer).take(MOST_VISITED);
                    pending.extend(sources.map(|source| (source, ty)));
                }
                _ => return false,
            }
        }
        true
    }

    /// What the instruction that makes a pointer says of the struct of type `ty` there.
    fn at_source(&self, pointer: Id, ty: Id, is_stub: bool) -> StructEnd {
        let module = self.analysis.module;
        let in_pointee =
            || module.pointee(pointer).map_or(StructEnd::Open, |outer| self.at_start_of(outer, ty, is_stub));
        match self.analysis.source(pointer) {
            PointerSource::Object(..) if matches!(in_pointee(), StructEnd::Open) => StructEnd::Open,
            PointerSource::Object(..) | PointerSource::Unknown(Origin::NULL) => StructEnd::Known,
            PointerSource::Chain(chain) => match (chain.steps.as_deref().unwrap_or_default(), in_pointee()) {
                ([], _) => StructEnd::SameAs(ty),
                (steps, StructEnd::SameAs(outer)) => self.after_steps(steps, outer, is_stub),
                (_, size) => size,
            },
            PointerSource::Parameter if self.has_unseen_callers(pointer) => StructEnd::Open,
            PointerSource::Held(holder) if holder.slots.is_some() => StructEnd::Open,
            PointerSource::Argument(..) | PointerSource::Unknown(_) | PointerSource::Displaced(_) => StructEnd::Open,
            _ => StructEnd::SameAs(ty),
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

    /// What some steps say of the size of the struct of type `ty` that they lead to.
    fn after_steps(&self, steps: &[ChainStep], mut ty: Id, is_stub: bool) -> StructEnd {
        for &step in steps.iter().rev() {
            match step {
                ChainStep::Element { .. } => return StructEnd::Known,
                ChainStep::Across { index, .. } if !is_stub && self.analysis.module.constant(index).is_none() => {
                    return StructEnd::Known;
                }
                ChainStep::Across { .. } => {}
                ChainStep::Member { of, number, .. } => match self.as_member(of, number, is_stub) {
                    StructEnd::SameAs(outer) => ty = outer,
                    size => return size,
                },
            }
        }
        StructEnd::SameAs(ty)
    }

    fn as_member(&self, of: Id, number: usize, is_stub: bool) -> StructEnd {
        match self.members_after(of, number) {
            [] => StructEnd::SameAs(of),
            // The later members may be the room for the tail.
            later if is_stub || self.may_be_padding(later) => StructEnd::Open,
            _ => StructEnd::Known,
        }
    }

    /// What is known of the size of the struct of type `ty`, if a pointer to `outer` is taken for one to it.
    fn at_start_of(&self, outer: Id, ty: Id, is_stub: bool) -> StructEnd {
        let mut size = StructEnd::SameAs(outer);
        let mut part = outer;
        for _ in 0..MOST_NESTED {
            if part == ty {
                return size;
            }
            match self.analysis.module.ty(part) {
                &Type::Array { element, .. } => {
                    size = StructEnd::Known;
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
        StructEnd::Open
    }
}
