//! Which checks are on.

use std::fmt;
use std::str::FromStr;

use super::{
    ALL, Check, Group, Tracking, alignment, bounds, buffer_bounds, concurrency, null, pointer_overflow, race, uninit,
    use_after_free,
};
use crate::error::Error;

/// What the enabled checks keep beside the kernel's own memory.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Shadows {
    /// For `race`.
    pub cells: bool,
    /// For `uninit`.
    pub marks: bool,
    /// For `concurrency`.
    pub samples: bool,
}

impl Shadows {
    pub fn any(self) -> bool {
        self != Self::default()
    }
}

/// A set of checks. It parses from a list such as `undefined,float-divide-by-zero`; the default is `undefined`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct CheckSet(u64);

impl CheckSet {
    /// No check.
    pub const NONE: Self = Self(0);

    fn those(keep: impl Fn(&Check) -> bool) -> Self {
        Self(ALL.iter().enumerate().filter(|(_, check)| keep(check)).map(|(index, _)| 1 << index).sum())
    }

    pub(crate) fn of(check: &Check) -> Self {
        Self::those(|other| std::ptr::eq(other, check))
    }

    pub(crate) fn group(group: Group) -> Self {
        Self::those(|check| check.group == Some(group))
    }

    /// The checks that are in either set.
    #[must_use]
    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The checks that are in this set and not in the other.
    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The names of the checks.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        self.iter().map(|check| check.name)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = &'static Check> {
        let without_lowest = |&bits: &u64| Some(bits & bits.wrapping_sub(1));
        let rests = std::iter::successors(Some(self.0), without_lowest).take_while(|&bits| bits != 0);
        rests.map(|bits| ALL[bits.trailing_zeros() as usize])
    }

    pub(crate) fn contains(self, check: &Check) -> bool {
        self.iter().any(|other| std::ptr::eq(other, check))
    }

    /// Whether any check relates one item's steps to another's, or to its own earlier ones.
    pub(crate) fn watches_items(self) -> bool {
        self.shadows().any() || self.iter().any(|check| check.group == Some(Group::Thread))
    }

    pub(crate) fn tracking(self) -> Tracking {
        Tracking {
            objects: self.contains(&bounds::CHECK),
            buffers: self.contains(&buffer_bounds::CHECK) || self.contains(&use_after_free::CHECK),
            shadows: self.shadows().any(),
        }
    }

    pub(crate) fn shadows(self) -> Shadows {
        let [cells, marks, samples] =
            [&race::CHECK, &uninit::CHECK, &concurrency::CHECK].map(|check| self.contains(check));
        Shadows { cells, marks, samples }
    }

    /// The first check that only a host of ours can run, and what it needs of it.
    pub(crate) fn needing_host(self) -> Option<(&'static str, &'static str)> {
        self.iter().find_map(|check| match check.group {
            Some(Group::Address) => Some((check.name, "sizes that only the host knows")),
            Some(Group::Thread | Group::Uninit) => Some((check.name, "memory that only the host can give it")),
            _ => Self::of(check).shadows().any().then_some((check.name, "memory that only the host can give it")),
        })
    }

    pub(crate) fn only_for_kernels(self) -> Option<&'static str> {
        self.iter().find(|check| matches!(check.group, Some(Group::Thread | Group::Uninit))).map(|check| check.name)
    }

    /// Without the checks of what a shader's pointers cannot do.
    pub(crate) fn for_logical_pointers(self) -> Self {
        [&null::CHECK, &alignment::CHECK, &pointer_overflow::CHECK, &use_after_free::CHECK]
            .into_iter()
            .map(Self::of)
            .fold(self, Self::without)
    }

    fn named(name: &str) -> Result<Self, Error> {
        let found = Self::those(|check| check.name == name || check.group.is_some_and(|group| group.name() == name));
        let problem = match name {
            _ if found != Self::NONE => return Ok(found),
            "none" => return Ok(Self::NONE),
            "all" => return Ok(Self::those(|check| check.group.is_some())),
            "memory" => {
                "`memory` is ambiguous: clang's is called `uninit` here, and bad accesses are `bounds` and `address`"
                    .into()
            }
            _ => {
                let names: Vec<_> = ALL.iter().map(|check| check.name).collect();
                format!(
                    "no check is called `{name}`; there are undefined, address, thread, all, none, {}",
                    names.join(", ")
                )
            }
        };
        Err(Error::Options(problem))
    }
}

impl Default for CheckSet {
    fn default() -> Self {
        Self::group(Group::Undefined)
    }
}

impl FromStr for CheckSet {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self, Error> {
        list.split(',').try_fold(Self::NONE, |set, name| Ok(set.with(Self::named(name.trim())?)))
    }
}

impl fmt::Debug for CheckSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
