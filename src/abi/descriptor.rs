//! The place of one of a shader's resources.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// Where a shader finds a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Descriptor {
    /// Its `DescriptorSet`.
    pub set: u32,
    /// Its `Binding`.
    pub binding: u32,
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "set {}, binding {}", self.set, self.binding)
    }
}

/// Parses `SET:BINDING`.
impl FromStr for Descriptor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse =
            |(set, binding): (&str, &str)| Some(Self { set: set.parse().ok()?, binding: binding.parse().ok()? });
        text.split_once(':').and_then(parse).ok_or_else(|| Error::Options("expected SET:BINDING, such as 0:7".into()))
    }
}
