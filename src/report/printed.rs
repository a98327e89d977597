//! Tells a rewritten module's reports from what its kernel prints by itself.

use crate::abi::ReportLine;

/// What the checks of a module print.
pub enum Printed {
    Report(ReportLine),
    /// The module has reached its limit of lines.
    TooMany,
}

impl Printed {
    pub const TOO_MANY: &str = "the device printed `ubsan: too many errors`, and no further findings";

    /// Cuts a report off the end of a line. The kernel may have left its own text unfinished there.
    pub fn take_from(line: &mut Vec<u8>) -> Option<Printed> {
        const PREFIX: &[u8] = ReportLine::PREFIX.as_bytes();
        let start = line.windows(PREFIX.len()).rposition(|window| window == PREFIX)?;
        let text = str::from_utf8(&line[start..]).ok()?.trim_end();
        let printed = match ReportLine::find(text) {
            Some((report, place)) if place.end == text.len() => Printed::Report(report),
            _ if text == "ubsan: too many errors" => Printed::TooMany,
            _ => return None,
        };
        line.truncate(start);
        Some(printed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    fn left_of(line: &[u8]) -> Vec<u8> {
        let mut line = line.to_vec();
        Printed::take_from(&mut line);
        line
    }

    #[test]
    fn the_kernels_own_bytes_stay() {
        assert_eq!(left_of(b"x=\xff ubsan: add-overflow by 0x4 at gid=[0,0,0] lid=[0,0,0]\n"), b"x=\xff ");
        assert_eq!(left_of(b"ubsan: too many errors\n"), b"");
        assert_eq!(left_of(b"ubsan: is a word\n"), b"ubsan: is a word\n");
    }
}
