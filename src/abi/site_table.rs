//! The list of checks inside a rewritten module.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Coverage, Descriptor};
use crate::text::{demangled, printable};

/// What a failed check does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnError {
    /// Print the line, then abort with the typed message.
    #[default]
    Abort,
    /// Print the line and go on.
    Print,
    /// Print nothing, and abort with clang's check code.
    Trap,
}

/// Where each check of a rewritten module came from, and what is left unchecked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SiteTable {
    /// In the order of their callers.
    pub sites: Vec<Site>,
    /// What the module does at a failure.
    pub on_error: OnError,
    /// What was checked, proved safe and left unchecked.
    pub coverage: Coverage,
    /// Where a shader records its faults, if it does.
    pub record_buffer: Option<Descriptor>,
    /// The names of the variables that the device's records refer to by number.
    pub(crate) variables: Vec<Arc<str>>,
    /// By the kernel's name. Only a module with a launch block has these.
    pub(crate) lookups: BTreeMap<String, Lookups>,
    /// Only a module that records its faults has these.
    pub(crate) calls: CallTable,
}

/// The addresses that a kernel may look up among the allocations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Lookups {
    Nothing,
    /// Those that stand in its arguments, such as in a struct that is passed by value.
    Arguments,
    #[default]
    Anything,
}

/// The calls that lead to sites. Functions are numbered in the module's order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallTable {
    /// The byte offset at which each function starts.
    pub functions: Vec<u64>,
    /// The function of each kernel, by its name.
    pub kernels: BTreeMap<String, usize>,
    /// In the order of the functions that make them.
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub function: usize,
    pub callee: usize,
    /// The call's place, and then the calls through which that was inlined. Empty if the source has no such call.
    pub frames: Arc<[Frame]>,
}

/// One test of one instruction. Sites with the same kind and caller print as one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// The kind that a report prints, such as `add-overflow`.
    pub kind: Arc<str>,
    /// The byte offset of the instruction in the module before it was rewritten.
    pub caller: u64,
    /// The function in the source; a C++ name is mangled.
    pub function: Arc<str>,
    /// `None` if the module does not say.
    pub location: Option<Location>,
    /// The calls through which `function` was inlined, innermost first.
    pub inlined_at: Arc<[Frame]>,
    /// The kernels that can reach the site. A long list ends in `...`.
    pub kernels: Arc<[Arc<str>]>,
    /// The check that tests it, as `--sanitize` names it, or `clang`.
    pub check: Arc<str>,
    /// The operation or the access, such as `i32 +` or `write`.
    pub operation: Arc<str>,
}

/// A place in a source file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Location {
    /// The path as the compiler recorded it.
    pub file: Arc<str>,
    /// From 1.
    pub line: u32,
    /// From 1; 0 if not known.
    pub column: u32,
}

/// A place in a function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Frame {
    /// A C++ name is mangled.
    pub function: Arc<str>,
    /// `None` if the module does not say.
    pub location: Option<Location>,
}

impl Site {
    pub(crate) fn may_be_reached_by(&self, kernel: &str) -> bool {
        self.kernels.iter().any(|name| **name == *kernel || &**name == "...")
    }
}

impl SiteTable {
    /// The sites at one instruction: one for each kind, and in a linked module for each part.
    pub fn at(&self, caller: u64) -> &[Site] {
        let start = self.sites.partition_point(|site| site.caller < caller);
        let length = self.sites[start..].partition_point(|site| site.caller == caller);
        &self.sites[start..start + length]
    }

    /// The site that a report names.
    pub fn find(&self, kind: &str, caller: u64) -> Option<&Site> {
        self.at(caller).iter().find(|site| *site.kind == *kind)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(&self.file), self.line)?;
        if self.column > 0 { write!(f, ":{}", self.column) } else { Ok(()) }
    }
}

fn write_place(f: &mut fmt::Formatter<'_>, function: &str, location: Option<&Location>) -> fmt::Result {
    write!(f, "{}", printable(&demangled(function)))?;
    location.map_or(Ok(()), |location| write!(f, " at {location}"))
}

/// Where the site is: `in square at energy.cl:11:14 (kernel energy)`.
impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in ")?;
        write_place(f, &self.function, self.location.as_ref())?;
        for frame in self.inlined_at.iter() {
            write!(f, ", inlined in ")?;
            write_place(f, &frame.function, frame.location.as_ref())?;
        }
        let kernels: Vec<_> = self.kernels.iter().map(|name| printable(&demangled(name)).into_owned()).collect();
        match kernels.as_slice() {
            [] => Ok(()),
            [kernel] => write!(f, " (kernel {kernel})"),
            _ => write!(f, " (kernels {})", kernels.join(", ")),
        }
    }
}
