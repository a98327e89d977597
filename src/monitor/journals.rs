//! The folder in which checked processes leave their findings for the one that reports them.
//!
//! Each process has a file there, its journal, which it keeps locked for as long as it lives. One that has launched
//! a kernel also has a folder, its ledger.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::error::Error;
use super::ledger::Ledger;
use super::salvage::salvage;
use super::settings::Settings;
use super::sink::{Journal, Sink, bell_path};
use super::state::Monitor;
use crate::report::Report;
use crate::system::doorbell::Doorbell;
use crate::system::file_lock;

#[derive(Clone)]
pub struct Journals(pub PathBuf);

impl Journals {
    /// A monitor for this process that writes here.
    pub fn monitor(&self, settings: Settings) -> Result<Monitor, Error> {
        let journal = Journal::create(self.0.clone()).map_err(Error::file(&self.0))?;
        let folder = self.0.clone();
        Ok(Monitor::new(settings, Sink::Journal(journal)).with_ledger(Ledger::new(move || Ok(folder.clone()))))
    }

    /// The bell that a process rings when it has written a new finding.
    pub fn install_bell(&self) -> io::Result<Doorbell> {
        Doorbell::create(&bell_path(&self.0))
    }

    /// The ids of the processes that may still write here.
    pub fn writers(&self) -> Result<Vec<i32>, Error> {
        let mut writers = Vec::new();
        for path in self.paths()?.into_iter().filter(|path| path.is_file()) {
            if let Some(writer) =
                File::open(&path).and_then(|file| file_lock::holder(&file)).map_err(Error::file(&path))?
            {
                writers.push(writer);
            }
        }
        Ok(writers)
    }

    /// Returns when the processes that have a journal by now have ended.
    pub fn outlive_writers(&self) -> Result<(), Error> {
        for path in self.paths()?.into_iter().filter(|path| path.is_file()) {
            File::open(&path).and_then(|file| file_lock::share(&file)).map_err(Error::file(&path))?;
        }
        Ok(())
    }

    /// All that was reported, and all that can be saved of the launches that were not. `None` if nobody wrote here.
    pub fn read(&self, settings: &Settings) -> Result<Option<Report>, Error> {
        let paths = self.paths()?;
        if paths.is_empty() {
            return Ok(None);
        }
        // The ledgers come first, because a process that still runs moves findings from there to its journal.
        let monitor = Monitor::in_memory(settings.clone());
        for ledger in paths.iter().filter(|path| path.is_dir()) {
            salvage(ledger, &monitor);
        }
        let mut report = monitor.take_report();
        for journal in paths.iter().filter(|path| path.is_file()) {
            report.read_journal(BufReader::new(File::open(journal).map_err(Error::file(journal))?));
        }
        Ok(Some(report))
    }

    fn paths(&self) -> Result<Vec<PathBuf>, Error> {
        let list = || fs::read_dir(&self.0)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
        let mut paths = list().map_err(Error::file(&self.0))?;
        paths.sort_unstable();
        Ok(paths)
    }
}

/// Reads journals while they grow.
#[derive(Default)]
pub struct Follower {
    bytes_read: HashMap<PathBuf, u64>,
    /// Its counts lack the repeats.
    so_far: Report,
}

impl Follower {
    /// The report so far, if it has gained a finding. Whatever fails here is left to `Journals::read`.
    pub fn news(&mut self, journals: &Journals) -> Option<&Report> {
        let mut has_news = false;
        for path in journals.paths().ok()? {
            has_news |= self.read_on(&path).unwrap_or(false);
        }
        has_news.then_some(&self.so_far)
    }

    fn read_on(&mut self, path: &Path) -> io::Result<bool> {
        let bytes_read = self.bytes_read.entry(path.to_owned()).or_default();
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() || metadata.len() == *bytes_read {
            return Ok(false);
        }
        let mut journal = BufReader::new(File::open(path)?);
        journal.seek(SeekFrom::Start(*bytes_read))?;
        let mut has_news = false;
        let mut line = Vec::new();
        // A line without its end is still being written.
        while journal.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            has_news |= self.so_far.read_journal_line(&line);
            *bytes_read += line.len() as u64;
            line.clear();
        }
        Ok(has_news)
    }
}
