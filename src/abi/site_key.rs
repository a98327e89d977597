//! One word that names a site on the device. The runtime remembers printed sites by it, and a fault tag holds it.

use super::layout::kernel::KIND_BITS;
use crate::error::Limit;

pub const CHECKED_SIZE: Limit =
    Limit { what: "the size in bytes of a module to check", most: (4 << (32 - KIND_BITS)) - 4 };
pub const KINDS: Limit = Limit { what: "the number of kinds of fault", most: (1 << KIND_BITS) - 1 };

/// The faulty instruction's position in words, above the number that this module gives the kind. Never 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SiteKey(pub u32);

impl SiteKey {
    pub const KIND_MASK: u32 = (1 << KIND_BITS) - 1;

    /// Kinds are numbered from 1.
    pub fn new(caller: u32, kind_number: u32) -> Self {
        Self((caller / 4) << KIND_BITS | kind_number & Self::KIND_MASK)
    }
}
