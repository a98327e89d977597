//! The kinds of place that a pointer may come from, as a set. `origins.rs` finds the set of each pointer.

use std::ops::BitOr;

/// A set of places that a pointer may come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin(u16);

impl Origin {
    pub const NONE: Self = Self(0);
    pub const PRIVATE: Self = Self(1);
    /// A local, constant or program-scope variable.
    pub const SHARED: Self = Self(1 << 1);
    /// A struct's array member, in whatever the other bits say.
    pub(super) const FIELD: Self = Self(1 << 2);
    pub const BUFFER: Self = Self(1 << 3);
    pub const LOCAL_ARGUMENT: Self = Self(1 << 4);
    pub const NULL: Self = Self(1 << 5);
    pub const MEMORY: Self = Self(1 << 6);
    pub const INTEGER: Self = Self(1 << 7);
    /// Code or a variable that this module only declares, a call through a pointer, or an unknown instruction.
    pub const OUTSIDE: Self = Self(1 << 8);
    /// An exported function's caller in another module, which a linked module does not have.
    pub const OTHER_CALLER: Self = Self(1 << 9);
    pub const NO_LAYOUT: Self = Self(1 << 10);
    /// A row of an array of arrays, in whatever the other bits say.
    pub const ROW: Self = Self(1 << 11);

    /// An array inside a larger object.
    pub const MEMBER: Self = Self::FIELD.or(Self::ROW);

    /// The origins of the pointers that a hosted module looks up by their address.
    pub const LOOSE: Self = Self::MEMORY.or(Self::INTEGER);

    /// The origins whose size the module states.
    pub const OBJECT: Self = Self::PRIVATE.or(Self::SHARED).or(Self::MEMBER);

    /// The origins whose size only the host can know.
    pub const HOSTED: Self = Self::BUFFER.or(Self::LOCAL_ARGUMENT).or(Self::LOOSE);
    pub const ANY: Self = Self(u16::MAX);

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_within(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }
}

impl BitOr for Origin {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.or(other)
    }
}
