//! Finds the reports in the lines of a log, and writes each one's place after it.

use anstream::adapter::strip_bytes;

use super::modules::Modules;
use crate::abi::ReportLine;

pub struct Symbolizer<'a> {
    modules: &'a Modules,
    /// Whether any line told of a fault, even one whose site is unknown.
    pub saw_report: bool,
    /// Whether a report came from a module without source lines.
    pub lacked_lines: bool,
}

impl<'a> Symbolizer<'a> {
    pub fn new(modules: &'a Modules) -> Self {
        Symbolizer { modules, saw_report: false, lacked_lines: false }
    }

    /// Gives the line with the place added after each report in it.
    pub fn symbolize(&mut self, line: &[u8]) -> Vec<u8> {
        if has_whole_report(line) {
            self.saw_report = true;
            return self.with_places(line);
        }
        // A pager or `grep --color` may have put escape sequences inside the report.
        let plain = strip_bytes(line).into_vec();
        self.saw_report |= tells_of_fault(&String::from_utf8_lossy(&plain));
        if has_whole_report(&plain) { self.with_places(&plain) } else { line.to_vec() }
    }

    fn with_places(&mut self, line: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        for chunk in line.utf8_chunks() {
            let mut rest = chunk.valid();
            while let Some((report, found)) = ReportLine::find(rest) {
                let (up_to_report, after) = rest.split_at(found.end);
                out.extend(up_to_report.as_bytes());
                let place = format!(" {}", self.place_of(&report));
                // A log that has been here before has the place already.
                if !after.starts_with(&place) {
                    out.extend(place.as_bytes());
                }
                rest = after;
            }
            out.extend(rest.as_bytes());
            out.extend(chunk.invalid());
        }
        out
    }

    fn place_of(&mut self, report: &ReportLine) -> String {
        let mut places: Vec<String> = Vec::new();
        for (site, table) in self.modules.sites_of(report) {
            self.lacked_lines |= table.sites.iter().all(|site| site.location.is_none());
            let place = site.to_string();
            if !places.contains(&place) {
                places.push(place);
            }
        }
        if !places.is_empty() {
            places.join(" or ")
        } else if self.modules.are_several() {
            "(no such site in these modules)".into()
        } else {
            "(no such site in this module)".into()
        }
    }
}

fn has_whole_report(line: &[u8]) -> bool {
    line.utf8_chunks().any(|chunk| ReportLine::find(chunk.valid()).is_some())
}

/// Whether the text has a report, even one that was wrapped or cut short, or says that reports were left out.
fn tells_of_fault(text: &str) -> bool {
    for message in text.split(ReportLine::PREFIX).skip(1) {
        let after_kind = message.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '-');
        if after_kind.starts_with(" by 0x") || message.starts_with("too many errors") {
            return true;
        }
    }
    false
}
