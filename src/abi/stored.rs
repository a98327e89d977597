//! The site table as a module stores it: one JSON document, cut into `OpString`s. See docs/formats.md.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::pieces::{BadPieces, PIECE_BYTES, Pieces};
use super::{Call, CallTable, Coverage, Descriptor, Frame, Location, Lookups, OnError, Site, SiteTable};
use crate::error::{Error, Result};

const TABLE: Pieces = Pieces { prefix: "spirv-san.sites ", version: 1 };

/// In OpenCL C each piece is a line between these. The end keeps a backslash from joining the next line to it.
const COMMENT_START: &str = "// ";
const COMMENT_END: &str = " //";

/// Function, file (if known), line and column. Names are indices into `Document::strings`.
type StoredFrame = (usize, Option<usize>, u32, u32);

/// Caller, kind, check, operation, place, index into `inlinings`, index into `kernels`.
type StoredSite = (u64, usize, usize, usize, StoredFrame, usize, usize);

#[derive(Serialize, Deserialize)]
struct Document {
    on_error: OnError,
    coverage: Coverage,
    strings: Vec<String>,
    kernels: Vec<Vec<usize>>,
    inlinings: Vec<Vec<StoredFrame>>,
    sites: Vec<StoredSite>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    variables: Vec<String>,
    /// The record buffer's set and binding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    record_buffer: Option<(u32, u32)>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    lookups: BTreeMap<String, Lookups>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    calls: Option<StoredCalls>,
}

#[derive(Default, Serialize, Deserialize)]
struct StoredCalls {
    functions: Vec<u64>,
    kernels: BTreeMap<String, usize>,
    /// Function, callee, index into `Document::inlinings`.
    calls: Vec<(usize, usize, usize)>,
}

/// Numbers distinct values in the order of their first use.
struct Pool<T> {
    indices: FxHashMap<T, usize>,
    values: Vec<T>,
}

impl<T: Clone + Eq + Hash> Pool<T> {
    fn new() -> Self {
        Self { indices: FxHashMap::default(), values: Vec::new() }
    }

    fn index(&mut self, value: T) -> usize {
        *self.indices.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}

impl SiteTable {
    pub(crate) fn is_part(string: &str) -> bool {
        TABLE.has(string)
    }

    pub(crate) fn to_strings(&self) -> Vec<String> {
        let json = serde_json::to_string(&self.to_document()).expect("numbers and names always serialise");
        let mut parts = Vec::new();
        let mut rest = json.as_str();
        while !rest.is_empty() {
            let end = (0..=PIECE_BYTES.min(rest.len())).rev().find(|&end| rest.is_char_boundary(end)).unwrap_or(0);
            let (part, after) = rest.split_at(end);
            parts.push(part);
            rest = after;
        }
        parts.iter().zip(1..).map(|(part, number)| TABLE.piece(number, parts.len(), part)).collect()
    }

    /// The table as the last lines of a source file. JSON has no line break of its own.
    pub(crate) fn to_comments(&self) -> String {
        let mut comments = String::from("\n");
        for piece in self.to_strings() {
            comments.extend([COMMENT_START, &piece, COMMENT_END, "\n"]);
        }
        comments
    }

    /// Reads what `to_comments` wrote.
    pub(crate) fn from_comments(source: &str) -> Result<Option<Self>> {
        let comments = source.lines().filter_map(|line| line.strip_prefix(COMMENT_START));
        Self::from_strings(comments.map(|comment| comment.strip_suffix(COMMENT_END).unwrap_or(comment).to_owned()))
    }

    /// Reads the tables among a module's strings. A module linked from rewritten parts has one for each.
    pub(crate) fn each_in(strings: impl Iterator<Item = String>) -> Result<Vec<Self>> {
        let documents = TABLE.documents(strings).map_err(|problem| match problem {
            BadPieces::Version(version) => {
                let known = TABLE.version;
                Error::SiteTable(format!("has version {version}, but this spirv-san reads {known}; upgrade it"))
            }
            BadPieces::Damaged(cause) => damaged(cause),
        })?;
        let mut tables = Vec::new();
        for json in documents {
            let document = serde_json::from_str(&json).map_err(|error| damaged(&error.to_string()))?;
            tables.push(Self::from_document(document).ok_or_else(|| damaged("an index is out of range"))?);
        }
        Ok(tables)
    }

    /// As `each_in`, with the tables joined into one.
    pub(crate) fn from_strings(strings: impl Iterator<Item = String>) -> Result<Option<Self>> {
        let mut whole = Self::each_in(strings)?.into_iter().reduce(Self::joined);
        if let Some(whole) = &mut whole {
            whole.sites.sort_by_cached_key(|site| site.caller);
        }
        Ok(whole)
    }

    fn joined(mut self, other: Self) -> Self {
        self.sites.extend(other.sites);
        // Each part knows only its own code, and the offsets of two parts overlap.
        self.lookups.clear();
        self.calls = CallTable::default();
        // If any part only traps, a reader cannot count on a printed line.
        if other.on_error == OnError::Trap {
            self.on_error = OnError::Trap;
        }
        for (check, tally) in other.coverage.checks {
            let sum = self.coverage.checks.entry(check).or_default();
            sum.checked = sum.checked.saturating_add(tally.checked);
            sum.proved_safe = sum.proved_safe.saturating_add(tally.proved_safe);
            for (reason, count) in tally.unchecked {
                let sum = sum.unchecked.entry(reason).or_default();
                *sum = sum.saturating_add(count);
            }
        }
        for note in other.coverage.notes {
            if !self.coverage.notes.contains(&note) {
                self.coverage.notes.push(note);
            }
        }
        self
    }

    fn to_document<'t>(&'t self) -> Document {
        let mut strings = Pool::<&'t str>::new();
        let mut kernels = Pool::new();
        let mut inlinings = Pool::new();
        // Sites share their names, which may be very long, so each is read once.
        let mut seen = FxHashMap::default();
        let mut seen_kernels = FxHashMap::default();
        let mut string = |text: &'t Arc<str>| *seen.entry(Arc::as_ptr(text)).or_insert_with(|| strings.index(text));
        let frame =
            |string: &mut dyn FnMut(&'t Arc<str>) -> usize, function, location: &'t Option<Location>| match location {
                Some(at) => (string(function), Some(string(&at.file)), at.line, at.column),
                None => (string(function), None, 0, 0),
            };
        let sites = self.sites.iter().map(|site| {
            let place = frame(&mut string, &site.function, &site.location);
            let calls = site.inlined_at.iter().map(|call| frame(&mut string, &call.function, &call.location));
            let inlining = inlinings.index(calls.collect::<Vec<_>>());
            let reached_by = *seen_kernels
                .entry(Arc::as_ptr(&site.kernels))
                .or_insert_with(|| kernels.index(site.kernels.iter().map(&mut string).collect::<Vec<_>>()));
            let [kind, check, operation] = [&site.kind, &site.check, &site.operation].map(&mut string);
            (site.caller, kind, check, operation, place, inlining, reached_by)
        });
        let sites = sites.collect();
        let mut calls = Vec::new();
        for call in &self.calls.calls {
            let frames = call.frames.iter().map(|place| frame(&mut string, &place.function, &place.location));
            calls.push((call.function, call.callee, inlinings.index(frames.collect())));
        }
        let CallTable { functions, kernels: entries, .. } = &self.calls;
        Document {
            sites,
            lookups: self.lookups.clone(),
            calls: (!calls.is_empty()).then(|| StoredCalls {
                functions: functions.clone(),
                kernels: entries.clone(),
                calls,
            }),
            on_error: self.on_error,
            coverage: self.coverage.clone(),
            strings: strings.values.into_iter().map(String::from).collect(),
            kernels: kernels.values,
            inlinings: inlinings.values,
            variables: self.variables.iter().map(|name| name.to_string()).collect(),
            record_buffer: self.record_buffer.map(|at| (at.set, at.binding)),
        }
    }

    fn from_document(document: Document) -> Option<Self> {
        let strings: Vec<Arc<str>> = document.strings.into_iter().map(Arc::from).collect();
        let string = |&index: &usize| strings.get(index).cloned();
        let frame = |&(function, file, line, column): &StoredFrame| {
            let location = match file {
                Some(file) => Some(Location { file: string(&file)?, line, column }),
                None => None,
            };
            Some(Frame { function: string(&function)?, location })
        };
        let kernels = document.kernels.iter().map(|names| names.iter().map(string).collect());
        let kernels: Vec<Arc<[Arc<str>]>> = kernels.collect::<Option<_>>()?;
        let inlinings = document.inlinings.iter().map(|calls| calls.iter().map(frame).collect());
        let inlinings: Vec<Arc<[Frame]>> = inlinings.collect::<Option<_>>()?;
        let sites = document.sites.iter().map(|(caller, kind, check, operation, place, inlining, reached_by)| {
            let Frame { function, location } = frame(place)?;
            Some(Site {
                kind: string(kind)?,
                caller: *caller,
                function,
                location,
                inlined_at: inlinings.get(*inlining)?.clone(),
                kernels: kernels.get(*reached_by)?.clone(),
                check: string(check)?,
                operation: string(operation)?,
            })
        });
        let StoredCalls { functions, kernels: entries, calls } = document.calls.unwrap_or_default();
        let call = |(function, callee, frames): (_, _, usize)| {
            Some(Call { function, callee, frames: inlinings.get(frames)?.clone() })
        };
        Some(Self {
            sites: sites.collect::<Option<_>>()?,
            lookups: document.lookups,
            calls: CallTable {
                functions,
                kernels: entries,
                calls: calls.into_iter().map(call).collect::<Option<_>>()?,
            },
            on_error: document.on_error,
            coverage: document.coverage,
            variables: document.variables.into_iter().map(Arc::from).collect(),
            record_buffer: document.record_buffer.map(|(set, binding)| Descriptor { set, binding }),
        })
    }
}

fn damaged(cause: &str) -> Error {
    Error::SiteTable(format!("is damaged ({}); rewrite the original module again", crate::text::printable(cause)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    fn table(sites: u64) -> SiteTable {
        let at = |line| Some(Location { file: "ü/a.cl".into(), line, column: 3 });
        let site = |caller| Site {
            kind: "add-overflow".into(),
            caller,
            function: format!("é{caller}").into(),
            location: at(9),
            inlined_at: [Frame { function: "outer".into(), location: at(20) }].into(),
            kernels: ["k".into()].into(),
            check: "c".into(),
            operation: "i32 +".into(),
        };
        SiteTable { sites: (0..sites).map(site).collect(), on_error: OnError::Print, ..SiteTable::default() }
    }

    /// What users have stored. This string must stay readable.
    const VERSION_1: &str = r#"spirv-san.sites 1 1/1 {"on_error":"print","coverage":{"checks":{},"notes":[]},"strings":["é0","ü/a.cl","outer","k","add-overflow","c","i32 +"],"kernels":[[3]],"inlinings":[[[2,1,20,3]]],"sites":[[0,4,5,6,[0,1,9,3],0,0]]}"#;

    #[test]
    fn version_1_is_written_and_read() {
        assert_eq!(table(1).to_strings(), [VERSION_1]);
        assert_eq!(SiteTable::from_strings([VERSION_1.into()].into_iter()), Ok(Some(table(1))));
    }

    #[test]
    fn a_long_table_needs_all_its_parts() {
        let parts = table(20_000).to_strings();
        assert!(parts.len() > 2);
        assert!(SiteTable::from_strings(parts.iter().cloned()) == Ok(Some(table(20_000))));
        for lost in 0..parts.len() {
            let rest = [&parts[..lost], &parts[lost + 1..]].concat();
            assert!(matches!(SiteTable::from_strings(rest.into_iter()), Err(Error::SiteTable(_))));
        }
    }

    #[test]
    fn a_later_version_is_refused_by_name() {
        let error = SiteTable::from_strings(["spirv-san.sites 2 x".into()].into_iter()).unwrap_err();
        assert_eq!(error.to_string(), "the site table has version 2, but this spirv-san reads 1; upgrade it");
    }
}
