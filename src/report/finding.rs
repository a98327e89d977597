//! One fault: what it is, which work-item or host call made it, and where in the source that is.

use serde::{Deserialize, Serialize};

use super::launcher::Launcher;
use super::source::{SourceFiles, SourcePlace};
use crate::abi::Site;

/// One fault at one place, however often it happened there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: String,
    /// The check's name, as `--sanitize` takes it.
    pub check: String,
    pub message: String,
    pub count: u64,
    pub at: FoundAt,
    /// The innermost place that is not in a library's header.
    pub location: SourcePlace,
    /// If the code was inlined, the instruction's place and then each call's.
    pub inlining: Vec<SourcePlace>,
    /// If the code is in a helper, the calls that lead to it from the kernel, innermost first.
    pub calls: Vec<SourcePlace>,
    /// If `calls` ends before the kernel because there are several ways on, the calls of which one came next.
    pub possible_calls: Vec<SourcePlace>,
    pub launcher: Option<Launcher>,
    pub other: Option<OtherSide>,
    /// Whether this is a race between two writes of the same value.
    pub equal_values: bool,
    pub help: Option<String>,
}

/// Who made a fault: a kernel on the device, or the program on the host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FoundAt {
    WorkItem(WorkItem),
    /// The name of the API's function, such as `clSVMFree`.
    HostCall(String),
}

/// The work-item that was recorded first, with its launch and its instruction.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkItem {
    pub kernel: String,
    /// The launch's number among the checked launches of its process, from 1.
    pub launch: u64,
    /// The byte offset of the instruction in the module without checks.
    pub site: u64,
    pub group: [u64; 3],
    pub local: [u64; 3],
    pub global: Option<[u64; 3]>,
}

/// The second access of a race, or an item that did not reach a barrier, as far as the device could name it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OtherSide {
    pub location: Option<SourcePlace>,
    pub operation: Option<String>,
    pub group: Option<[u64; 3]>,
    pub local: Option<[u64; 3]>,
    pub global: Option<[u64; 3]>,
}

/// Findings with one key are merged, even if unrolling made several sites of them. Reports are ordered by it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FindingKey {
    location: SourcePlace,
    other: Option<SourcePlace>,
    /// Without a source line, only the site tells two instructions of a function apart.
    site_without_line: Option<u64>,
    kind: String,
    kernel_or_call: String,
}

impl Finding {
    /// A finding with only its places in the source filled in.
    pub fn at(site: &Site, sources: &SourceFiles) -> Self {
        let mut places = vec![SourcePlace::new(&site.function, site.location.as_ref(), sources)];
        for call in site.inlined_at.iter() {
            places.push(SourcePlace::new(&call.function, call.location.as_ref(), sources));
        }
        Finding {
            location: places.iter().find(|place| place.is_in_users_code()).unwrap_or(&places[0]).clone(),
            inlining: if places.len() > 1 { places } else { Vec::new() },
            ..Finding::default()
        }
    }

    /// `None` for a finding at a host call.
    pub fn item(&self) -> Option<&WorkItem> {
        match &self.at {
            FoundAt::WorkItem(item) => Some(item),
            FoundAt::HostCall(_) => None,
        }
    }

    pub(super) fn host_call(&self) -> Option<&str> {
        match &self.at {
            FoundAt::WorkItem(_) => None,
            FoundAt::HostCall(call) => Some(call),
        }
    }

    pub(super) fn kernel_or_call(&self) -> &str {
        match &self.at {
            FoundAt::WorkItem(item) => &item.kernel,
            FoundAt::HostCall(call) => call,
        }
    }

    pub(super) fn other_location(&self) -> Option<&SourcePlace> {
        self.other.as_ref()?.location.as_ref()
    }

    pub fn key(&self) -> FindingKey {
        // Which side of a race came second is a matter of chance, so the key has the two in order.
        let (location, other) = match self.other_location() {
            Some(other) if *other < self.location => (other, Some(&self.location)),
            other => (&self.location, other),
        };
        let site_without_line = match self.item() {
            Some(item) if self.location.line.is_none() => Some(item.site),
            _ => None,
        };
        FindingKey {
            location: location.clone(),
            other: other.cloned(),
            site_without_line,
            kind: self.kind.clone(),
            kernel_or_call: self.kernel_or_call().to_owned(),
        }
    }
}

impl Default for FoundAt {
    fn default() -> Self {
        FoundAt::WorkItem(WorkItem::default())
    }
}
