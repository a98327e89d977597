//! Where the findings of a process go.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::settings::Settings;
use crate::report::{Finding, JournalWriter, Note, Report, Shown};
use crate::system::process::leave;
use crate::system::{doorbell, file_lock, open_output};

/// The exit status when the failure is not the program's, or the program was not checked in full.
pub const OWN_FAILURE: u8 = 125;

pub enum Sink {
    /// A report of what is salvaged from other processes.
    Memory(Report),
    /// A file that `run` or `launch` reads when the process has ended.
    Journal(Journal),
    /// The layer on its own prints new findings at once, and this report's summary at exit.
    Log(Report, Shown),
}

impl Sink {
    pub fn note(&mut self, note: Note) {
        match self {
            Sink::Memory(report) | Sink::Log(report, _) => report.note(note),
            Sink::Journal(journal) => must(journal.writer().and_then(|writer| writer.note(note))),
        }
    }

    /// Takes all the findings of one launch.
    pub fn add(&mut self, findings: Vec<Finding>, settings: &Settings) {
        match self {
            Sink::Memory(report) => {
                report.add_all(findings);
            }
            Sink::Journal(journal) => must(journal.add(findings)),
            Sink::Log(report, shown) => {
                let new: Vec<_> = findings.into_iter().filter(|finding| report.add_all([finding.clone()])).collect();
                if !new.is_empty() {
                    let news = shown.news(report);
                    must(log(settings, &(news + &shown.held_back(new.iter()))));
                }
            }
        }
    }
}

/// Where one process writes its findings.
pub struct Journal {
    folder: PathBuf,
    process: u32,
    writer: JournalWriter<File>,
}

impl Journal {
    pub fn create(folder: PathBuf) -> io::Result<Self> {
        let writer = JournalWriter::new(locked_file(&folder)?)?;
        Ok(Journal { folder, process: std::process::id(), writer })
    }

    fn add(&mut self, findings: Vec<Finding>) -> io::Result<()> {
        if self.writer()?.add(findings)? {
            doorbell::ring(&bell_path(&self.folder));
        }
        Ok(())
    }

    /// A line refers to earlier ones, so a forked child starts a journal of its own.
    fn writer(&mut self) -> io::Result<&mut JournalWriter<File>> {
        if self.process != std::process::id() {
            *self = Journal::create(self.folder.clone())?;
        }
        Ok(&mut self.writer)
    }
}

/// The doorbell that tells the supervisor of a new finding in one of the folder's journals.
pub fn bell_path(folder: &Path) -> PathBuf {
    folder.with_extension("bell")
}

/// An empty journal. This process counts as a writer for as long as the file is open.
pub fn locked_file(folder: &Path) -> io::Result<File> {
    // Process ids come round again, and stay the same across `exec`.
    let prefix = format!("{:010}-", std::process::id());
    let (file, _) = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)?.keep()?;
    file_lock::hold(&file)?;
    Ok(file)
}

/// Prints where the layer on its own reports.
pub fn log(settings: &Settings, text: &str) -> io::Result<()> {
    match &settings.log_path {
        Some(path) => {
            let file = open_output(path, File::options().create(true).append(true))?;
            anstream::AutoStream::never(file).write_all(text.as_bytes())
        }
        None => anstream::stderr().write_all(text.as_bytes()),
    }
}

/// Ends the process if a write has failed, since going on without the findings would look like a clean run.
pub fn must(written: io::Result<()>) {
    if let Err(error) = written {
        let _ = writeln!(io::stderr(), "spirv-san: cannot write the findings: {error}");
        leave(OWN_FAILURE);
    }
}
