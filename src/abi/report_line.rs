//! The line that a device prints for a failure.

use std::fmt;
use std::ops::Range;

/// `ubsan: KIND by 0xCALLER at gid=[X,Y,Z] lid=[X,Y,Z]`
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReportLine {
    /// The kind of fault, such as `add-overflow`.
    pub kind: String,
    /// The byte offset of the faulty instruction in the module before it was rewritten.
    pub caller: u64,
    /// The work-group's id.
    pub group: [u32; 3],
    /// The work-item's id within its group.
    pub local: [u32; 3],
}

impl ReportLine {
    /// How every line that the checks print starts.
    pub(crate) const PREFIX: &str = "ubsan: ";

    /// The first report in `text`, and where it stands. A kernel's own output may surround it.
    pub fn find(text: &str) -> Option<(Self, Range<usize>)> {
        text.match_indices(Self::PREFIX).find_map(|(start, _)| {
            let (line, rest) = Self::parse(&text[start + Self::PREFIX.len()..])?;
            Some((line, start..text.len() - rest.len()))
        })
    }

    fn parse(text: &str) -> Option<(Self, &str)> {
        let (kind, rest) = split_while(text, |c| c.is_ascii_alphanumeric() || c == '-');
        let (caller, rest) = split_while(rest.strip_prefix(" by 0x")?, |c| c.is_ascii_hexdigit());
        let (group, rest) = ids(rest.strip_prefix(" at gid=[")?)?;
        let (local, rest) = ids(rest.strip_prefix(" lid=[")?)?;
        Some((Self { kind: kind.into(), caller: u64::from_str_radix(caller, 16).ok()?, group, local }, rest))
    }
}

fn split_while(text: &str, keep: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !keep(c)).unwrap_or(text.len()))
}

fn ids(text: &str) -> Option<([u32; 3], &str)> {
    let (list, rest) = split_while(text, |c| c.is_ascii_digit() || c == ',');
    let ids: Vec<u32> = list.split(',').map(|id| id.parse().ok()).collect::<Option<_>>()?;
    Some((ids.try_into().ok()?, rest.strip_prefix(']')?))
}

impl fmt::Display for ReportLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, caller, group: [gx, gy, gz], local: [lx, ly, lz] } = self;
        write!(f, "{}{kind} by {caller:#x} at gid=[{gx},{gy},{gz}] lid=[{lx},{ly},{lz}]", Self::PREFIX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn a_report_is_found_among_other_text() {
        let text = "ubsan: too many errors é ubsan: add-overflow by 0x5a4 at gid=[1,0,0] lid=[7,0,2] more";
        let (line, place) = ReportLine::find(text).unwrap();
        assert_eq!(line, ReportLine { kind: "add-overflow".into(), caller: 0x5a4, group: [1, 0, 0], local: [7, 0, 2] });
        assert_eq!(line.to_string(), text[place]);
    }

    #[test]
    fn a_line_cut_short_is_no_report() {
        assert_eq!(ReportLine::find("ubsan: add-overflow by 0x5a4 at gid=[1,0,0] lid=[7,0"), None);
    }
}
