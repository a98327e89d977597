//! One fault, and where in the source it is.

use serde::{Deserialize, Serialize};

use super::SourceFiles;
use crate::abi::{Location, Site};
use crate::text::demangled;

/// Code from these folders is not the user's to mend.
const LIBRARY_FOLDERS: [&str; 4] = ["/include/sycl/", "/include/CL/", "/include/c++/", "/lib/clang/"];

/// One fault at one place in one kernel, with the work-item that was recorded first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    /// As `--sanitize` names it.
    pub check: String,
    pub message: String,
    pub kernel: String,
    pub count: u64,
    /// Counts the checked launches of a process, from 1.
    pub launch: u64,
    /// The byte offset of the instruction in the module without checks.
    pub site: u64,
    /// The innermost place that is not in a library's header.
    pub location: Place,
    /// If the code was inlined, the instruction's place and then each call's.
    pub inlining: Vec<Place>,
    pub group: [u64; 3],
    pub local: [u64; 3],
    pub global: Option<[u64; 3]>,
    pub other: Option<OtherSide>,
    /// For a race between two writes: they wrote the same value.
    pub equal_values: bool,
    pub help: Option<String>,
}

/// The second access of a race, or an item that did not reach a barrier, as far as the device could name it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherSide {
    pub location: Option<Place>,
    pub operation: Option<String>,
    pub group: Option<[u64; 3]>,
    pub local: Option<[u64; 3]>,
    pub global: Option<[u64; 3]>,
}

/// As much as the module tells of where an instruction came from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub function: Option<String>,
    /// The text of the line.
    pub source: Option<String>,
}

/// Findings with one key are one to the reader, even if unrolling made several sites of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FindingKey {
    location: Place,
    other: Option<Place>,
    site_without_line: Option<u64>,
    kind: String,
    kernel: String,
}

impl Finding {
    /// A finding with only its places filled in.
    pub fn at(site: &Site, sources: &SourceFiles) -> Self {
        let callers = site.inlined_at.iter().map(|frame| (&frame.function, &frame.location));
        let frames = [(&site.function, &site.location)].into_iter().chain(callers);
        let places: Vec<_> =
            frames.map(|(function, location)| Place::new(function, location.as_ref(), sources)).collect();
        Finding {
            site: site.caller,
            location: places.iter().find(|place| place.is_users()).unwrap_or(&places[0]).clone(),
            inlining: if places.len() > 1 { places } else { Vec::new() },
            ..Finding::default()
        }
    }

    pub fn key(&self) -> FindingKey {
        // Which side of a race came second is a matter of chance.
        let (mut location, mut other) =
            (self.location.clone(), self.other.as_ref().and_then(|other| other.location.clone()));
        if let Some(other) = other.as_mut().filter(|other| **other < location) {
            std::mem::swap(other, &mut location);
        }
        FindingKey {
            location,
            other,
            site_without_line: self.location.line.is_none().then_some(self.site),
            kind: self.kind.clone(),
            kernel: self.kernel.clone(),
        }
    }
}

impl Place {
    fn new(function: &str, location: Option<&Location>, sources: &SourceFiles) -> Self {
        let function = Some(demangled(function).into_owned());
        let Some(Location { file, line, column, .. }) = location else { return Place { function, ..Place::default() } };
        // llvm-spirv puts the compilation's folder before every relative path.
        let file = file.trim_start_matches("./");
        Place {
            source: sources.line(file, *line),
            file: Some(file.to_owned()),
            line: Some(*line),
            column: Some(*column).filter(|column| *column > 0),
            function,
        }
    }

    fn is_users(&self) -> bool {
        self.file.as_ref().is_some_and(|file| !LIBRARY_FOLDERS.iter().any(|folder| file.contains(folder)))
    }
}
