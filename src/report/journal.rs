//! Carries findings from the processes that make them to the one that reports them.
//!
//! A journal is a file of JSON lines. Each is written whole as soon as it is known, so it outlives
//! a crash of its writer. A repeated finding is written as a reference to the first, and a repeated note not at all.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Write};

use serde::{Deserialize, Serialize};

use super::{Cause, Finding, FindingKey, Note, Report};

/// Changes with the form of a `Line`, since the writer and the reader may be of different releases.
const VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
enum Line {
    Version(u32),
    Finding(Box<Finding>),
    /// The journal's finding with this index happened `count` more times.
    Again {
        index: usize,
        count: u64,
    },
    Note(Box<Note>),
}

pub struct JournalWriter<W> {
    file: W,
    /// The index of each finding that has been written, by its key and its `equal_values`.
    findings: HashMap<(FindingKey, bool), usize>,
    notes: HashSet<Note>,
}

impl<W: Write> JournalWriter<W> {
    pub fn new(file: W) -> io::Result<Self> {
        let mut journal = JournalWriter { file, findings: HashMap::new(), notes: HashSet::new() };
        journal.write(&Line::Version(VERSION))?;
        Ok(journal)
    }

    /// Says whether any is new. One write takes them all, so that a reader sees the findings of a launch together.
    pub fn add(&mut self, findings: Vec<Finding>) -> io::Result<bool> {
        let written_before = self.findings.len();
        let mut text = String::new();
        for finding in findings {
            let next_index = self.findings.len();
            let index = *self.findings.entry((finding.key(), finding.equal_values)).or_insert(next_index);
            let count = finding.count;
            let line = if index == next_index { Line::Finding(finding.into()) } else { Line::Again { index, count } };
            text += &(serde_json::to_string(&line)? + "\n");
        }
        self.file.write_all(text.as_bytes())?;
        Ok(self.findings.len() > written_before)
    }

    pub fn note(&mut self, note: Note) -> io::Result<()> {
        if self.notes.insert(note.clone()) { self.write(&Line::Note(note.into())) } else { Ok(()) }
    }

    fn write(&mut self, line: &Line) -> io::Result<()> {
        self.file.write_all((serde_json::to_string(line)? + "\n").as_bytes())
    }
}

impl Report {
    /// Adds one line of a journal that is still being written, and says whether it has a new finding.
    ///
    /// Repeats are left to `read_journal`: there may be millions, and only the counts depend on them.
    pub fn read_journal_line(&mut self, line: &[u8]) -> bool {
        if line.starts_with(br#"{"Again""#) {
            return false;
        }
        match serde_json::from_slice(line) {
            Ok(Line::Finding(finding)) => return self.add(*finding),
            Ok(Line::Note(note)) => self.note(*note),
            _ => {}
        }
        false
    }

    /// Adds what can be read of a journal, and notes the loss of the rest.
    pub fn read_journal(&mut self, journal: impl BufRead) {
        let mut findings: Vec<Finding> = Vec::new();
        for line in journal.lines() {
            match line.ok().and_then(|line| serde_json::from_str(&line).ok()) {
                Some(Line::Version(VERSION)) => {}
                Some(Line::Finding(finding)) => findings.push(*finding),
                Some(Line::Again { index, count }) if index < findings.len() => {
                    findings[index].count = findings[index].count.saturating_add(count);
                }
                Some(Line::Note(note)) => self.note(*note),
                _ => {
                    self.note(Note::lapse(
                        Cause::DroppedRecords,
                        "a process left a damaged journal; findings may be missing",
                    ));
                    break;
                }
            }
        }
        self.add_all(findings);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use pretty_assertions::assert_eq;

    fn journal(kinds: &[&str]) -> Vec<u8> {
        let mut writer = JournalWriter::new(Vec::new()).unwrap();
        for kind in kinds {
            writer.add(vec![Finding { kind: kind.to_string(), count: 2, ..Finding::default() }]).unwrap();
        }
        writer.file
    }

    fn read(journal: &[u8]) -> (Vec<(String, u64)>, usize) {
        let mut report = Report::default();
        report.read_journal(journal);
        (report.findings().map(|found| (found.kind.clone(), found.count)).collect(), report.incomplete().len())
    }

    #[test]
    fn repeats_add_up() {
        assert_eq!(read(&journal(&["b", "a", "b", "b"])), (vec![("a".into(), 2), ("b".into(), 6)], 0));
    }

    #[test]
    fn a_journal_cut_short_keeps_its_whole_lines() {
        let journal = journal(&["a", "b"]);
        assert_eq!(read(&journal[..journal.len() - 9]), (vec![("a".into(), 2)], 1));
    }
}
