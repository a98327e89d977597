//! The report as SARIF 2.1.0, which code-scanning services read.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::json::who_made;
use super::{Finding, Report, SourcePlace};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(report: &Report) -> Value {
    let kinds: BTreeSet<_> = report.findings().map(|found| &found.kind).collect();
    let rules: Vec<_> = kinds.into_iter().map(|kind| json!({ "id": kind })).collect();
    let notifications =
        report.caveats().into_iter().map(|text| json!({ "level": "warning", "message": { "text": text } }));
    json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "spirv-san", "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "invocations": [{
                "executionSuccessful": report.has_checked_kernels() && report.incomplete().is_empty(),
                "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
            }],
            "results": report.findings().map(result).collect::<Vec<_>>(),
        }],
    })
}

fn result(found: &Finding) -> Value {
    let mut result = json!({
        "ruleId": found.kind,
        "level": "error",
        "message": { "text": found.message },
        "occurrenceCount": found.count.max(1),
        "locations": [location(&found.location)],
        "properties": who_made(found),
    });
    if let Some(call) = found.host_call()
        && found.location.function.is_none()
    {
        result["locations"][0]["logicalLocations"] = function_named(call);
    }
    if let Some(other) = &found.other {
        result["properties"]["other"] = json!({ "group": other.group, "local": other.local, "global": other.global });
        result["relatedLocations"] = other.location.iter().map(location).collect();
    }
    if !found.inlining.is_empty() {
        let frames: Vec<_> = found.inlining.iter().map(|place| json!({ "location": location(place) })).collect();
        result["stacks"] = json!([{ "frames": frames }]);
    }
    result
}

/// What is unknown is left out, since SARIF allows no null, and no line or column 0.
fn location(place: &SourcePlace) -> Value {
    let mut location = json!({});
    if let Some(function) = &place.function {
        location["logicalLocations"] = function_named(function);
    }
    let Some(file) = &place.file else { return location };
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let physical = &mut location["physicalLocation"];
    physical["artifactLocation"]["uri"] = json!(format!("{scheme}{}", utf8_percent_encode(file, ESCAPED_IN_PATHS)));
    if let Some(line @ 1..) = place.line {
        physical["region"]["startLine"] = json!(line);
        if let Some(column @ 1..) = place.column {
            physical["region"]["startColumn"] = json!(column);
        }
        if let Some(source) = &place.source {
            physical["contextRegion"] = json!({ "startLine": line, "snippet": { "text": source } });
        }
    }
    location
}

fn function_named(name: &str) -> Value {
    json!([{ "name": name, "kind": "function" }])
}
