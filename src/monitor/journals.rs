//! The folder in which checked processes leave their findings for the one that reports them.
//!
//! Each process has a file there, its journal, which it keeps locked for as long as it lives. One that has launched
//! a kernel also has a folder, its ledger.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use super::checked::{Ledger, Monitor, Sink, salvage};
use super::{Error, Settings};
use crate::report::{JournalWriter, Report};

#[derive(Clone)]
pub struct Journals(pub PathBuf);

impl Journals {
    /// A monitor for this process that writes here.
    pub fn monitor(&self, settings: Settings) -> Result<Monitor, Error> {
        let journal = Journal::create(self.0.clone()).map_err(Error::file(&self.0))?;
        let folder = self.0.clone();
        Ok(Monitor::new(settings, Sink::Journal(journal)).with_ledger(Ledger::new(move || Ok(folder.clone()))))
    }

    /// The ids of the processes that may still write here.
    pub fn writers(&self) -> Result<Vec<i32>, Error> {
        let mut writers = Vec::new();
        for path in self.paths()?.into_iter().filter(|path| path.is_file()) {
            let found = File::open(&path).and_then(|file| lock(&file, libc::F_GETLK, libc::F_RDLCK));
            let found = found.map_err(Error::file(&path))?;
            if i32::from(found.l_type) != libc::F_UNLCK {
                writers.push(found.l_pid);
            }
        }
        Ok(writers)
    }

    /// Returns when the processes that have a journal by now have ended.
    pub fn outlive_writers(&self) -> Result<(), Error> {
        for path in self.paths()?.into_iter().filter(|path| path.is_file()) {
            File::open(&path)
                .and_then(|file| lock(&file, libc::F_SETLKW, libc::F_RDLCK))
                .map_err(Error::file(&path))?;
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
        let monitor = Monitor::new(settings.clone(), Sink::Memory(Report::default()));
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
        paths.sort();
        Ok(paths)
    }
}

/// Where one process writes its findings.
pub struct Journal {
    folder: PathBuf,
    process: u32,
    writer: JournalWriter<File>,
}

impl Journal {
    fn create(folder: PathBuf) -> io::Result<Self> {
        let writer = JournalWriter::new(locked_file(&folder)?)?;
        Ok(Journal { folder, process: std::process::id(), writer })
    }

    /// A line refers to earlier ones, so a forked child starts a journal of its own.
    pub fn writer(&mut self) -> io::Result<&mut JournalWriter<File>> {
        if self.process != std::process::id() {
            *self = Journal::create(self.folder.clone())?;
        }
        Ok(&mut self.writer)
    }
}

/// An empty journal. This process counts as a writer for as long as the file is open.
pub fn locked_file(folder: &Path) -> io::Result<File> {
    // Process ids come round again, and stay the same across `exec`.
    let prefix = format!("{:010}-", std::process::id());
    let (file, _) = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)?.keep()?;
    lock(&file, libc::F_SETLK, libc::F_WRLCK)?;
    Ok(file)
}

/// Applies to the whole file. Unlike the lock of `flock`, this one does not pass to a forked child.
fn lock(file: &File, command: i32, kind: i32) -> io::Result<libc::flock> {
    // SAFETY: every field is an integer, and zeros stand for the whole file.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = kind as libc::c_short;
    // SAFETY: the file is open, and the commands for locks take this argument.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}
