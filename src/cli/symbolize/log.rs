//! Reads a log line by line, as it arrives. UTF-16 becomes UTF-8, and all other bytes stay as they are.

use std::io::{self, BufRead, BufReader, Read};
use std::mem;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::abi::ReportLine;

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 1 << 20;
const LONGEST_REPORT: usize = 256;

/// How gzip, zip, zstd and xz files start. Read as text, such a log would pass for a clean one.
const COMPRESSED: [&[u8]; 4] = [b"\x1f\x8b", b"PK\x03", b"\x28\xb5\x2f", b"\xfd7z"];

pub struct Log<Input> {
    input: BufReader<DecodeReaderBytes<Input, Vec<u8>>>,
    /// The end of an overlong line's last piece, with which the next piece starts.
    held: Vec<u8>,
}

impl<Input: Read> Log<Input> {
    pub fn open(input: Input) -> io::Result<Self> {
        let mut input = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(input));
        let start = input.fill_buf()?;
        if COMPRESSED.iter().any(|magic| start.starts_with(magic)) {
            return Err(io::Error::other("the log is compressed; unpack it first"));
        }
        Ok(Log { input, held: Vec::new() })
    }

    /// The next line with its end, or a piece of an overlong one. No report is split between two pieces.
    pub fn next_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = mem::take(&mut self.held);
        let read = self.input.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut line)?;
        if read == LONGEST_LINE && !line.ends_with(b"\n") {
            self.held = line.split_off(safe_cut(&line));
        }
        Ok(if line.is_empty() { None } else { Some(line) })
    }
}

/// A place near the end of `piece` that lies inside no report.
fn safe_cut(piece: &[u8]) -> usize {
    let prefix = ReportLine::PREFIX.as_bytes();
    let tail = piece.len() - LONGEST_REPORT;
    match piece[tail..].windows(prefix.len()).rposition(|window| window == prefix) {
        Some(start) => tail + start,
        None => piece.len() - prefix.len(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    #[test]
    fn a_report_in_an_overlong_line_stays_whole() {
        let report = "ubsan: add-overflow by 0x5a4 at gid=[1,0,0] lid=[7,0,2]";
        for before_the_cut in 0..=report.len() {
            let text = ".".repeat(LONGEST_LINE - before_the_cut) + report + "...";
            let mut log = Log::open(text.as_bytes()).unwrap();
            let mut pieces = Vec::new();
            while let Some(piece) = log.next_line().unwrap() {
                pieces.push(String::from_utf8(piece).unwrap());
            }
            assert_eq!(pieces.len(), 2);
            assert!(pieces[1].contains(report) && pieces.concat() == text, "{before_the_cut}");
        }
    }
}
