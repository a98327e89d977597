//! What all checked kernels of a process share, and where their findings go.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::allocations::Allocations;
use super::launches::Launches;
use crate::abi::SiteTable;
use crate::host::layer_folder::Journal;
use crate::host::{OWN_FAILURE, Settings, digest, leave, locked};
use crate::report::{Finding, Gap, Note, Report, Unchecked, count};
use crate::text::demangled;

pub struct Monitor {
    pub settings: Settings,
    pub launches: Launches,
    /// How many user events the program has made and not yet set.
    pub unset_events: AtomicUsize,
    allocations: Mutex<Allocations>,
    follows_writes: AtomicBool,
    holds_frees: bool,
    sink: Mutex<Sink>,
}

pub enum Sink {
    /// For `launch`, which reports by itself afterwards.
    Memory(Report),
    /// For `run`, which reads it when the program has ended.
    Journal(Journal),
    /// For the layer on its own: new findings are printed at once, and the summary at exit.
    Log(Report),
}

impl Monitor {
    pub fn new(settings: Settings, sink: Sink) -> Self {
        let (follows_writes, holds_frees) = (settings.has_check("uninit").into(), settings.has_check("use-after-free"));
        Monitor {
            settings,
            follows_writes,
            unset_events: 0.into(),
            holds_frees,
            launches: Launches::default(),
            allocations: Mutex::default(),
            sink: Mutex::new(sink),
        }
    }

    pub fn allocations(&self) -> MutexGuard<'_, Allocations> {
        locked(&self.allocations)
    }

    /// Whether a command that is enqueued now can be made to wait for one that is enqueued later.
    /// It needs no wait list of its own for that, only a place behind a command that has one.
    pub fn may_hold_back(&self) -> bool {
        self.unset_events.load(Ordering::Relaxed) > 0
    }

    /// Whether freed SVM and USM must stay out of use for a while.
    pub fn holds_frees(&self) -> bool {
        self.holds_frees
    }

    /// Whether it matters which bytes of buffers and allocations have been written.
    pub fn follows_writes(&self) -> bool {
        self.follows_writes.load(Ordering::Relaxed)
    }

    /// From now on all allocations, and all new buffers, count as written. Says whether that is a change.
    pub fn stop_following_writes(&self, why: &str) -> bool {
        let followed = self.follows_writes.swap(false, Ordering::Relaxed);
        if followed {
            self.allocations().write_all();
            self.warn(format!("{why}, so `uninit` took all global memory for written from then on"));
        }
        followed
    }

    pub fn note(&self, note: Note) {
        match &mut *locked(&self.sink) {
            Sink::Memory(report) | Sink::Log(report) => report.note(note),
            Sink::Journal(journal) => must(journal.writer().and_then(|writer| writer.note(note))),
        }
    }

    pub fn warn(&self, text: String) {
        self.note(Note::Warning(text));
    }

    /// What the checks of a module leave out.
    pub fn note_gaps(&self, table: &SiteTable, module: &[u8]) {
        let digest = &digest(module)[..16];
        for (check, tally) in &table.coverage.checks {
            for (reason, &count) in &tally.unchecked {
                self.note(Note::Gap(Gap {
                    check: check.clone(),
                    reason: reason.clone(),
                    count,
                    module: digest.into(),
                }));
            }
        }
    }

    pub fn unchecked(&self, kernel: &str, reason: &str) {
        self.note(Note::Unchecked(Unchecked { kernel: demangled(kernel).into(), reason: reason.into() }));
    }

    /// Takes all the findings of one launch, and stops the process after them if so asked.
    pub fn found(&self, findings: Vec<Finding>) {
        let (suppressed, findings): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| self.settings.suppressions.cover(finding));
        for finding in suppressed {
            self.note(Note::Suppressed(finding.key()));
        }
        if findings.is_empty() {
            return;
        }
        let mut sink = locked(&self.sink);
        for finding in findings {
            match &mut *sink {
                Sink::Memory(report) => drop(report.add(finding)),
                Sink::Journal(journal) => must(journal.writer().and_then(|writer| writer.add(finding))),
                Sink::Log(report) => {
                    if report.add(finding.clone()) {
                        self.log(&finding.render());
                    }
                }
            }
        }
        if self.settings.stops_at_first_fault() && !matches!(*sink, Sink::Memory(_)) {
            leave(self.settings.exit_code);
        }
    }

    /// What has gathered in memory.
    pub fn take_report(&self) -> Report {
        match &mut *locked(&self.sink) {
            Sink::Memory(report) | Sink::Log(report) => std::mem::take(report),
            Sink::Journal(_) => Report::default(),
        }
    }

    /// The process is exiting. Gives the status that it should have instead of its own.
    pub fn finish(&self) -> Option<u8> {
        self.launches.settle();
        if let unfinished @ 1.. = self.launches.unfinished() {
            self.warn(format!(
                "the program exited with {} still queued, which could not report",
                count(unfinished, "kernel")
            ));
        }
        let Sink::Log(report) = &*locked(&self.sink) else { return None };
        self.log(&report.summary());
        report.has_findings().then_some(self.settings.exit_code)
    }

    fn log(&self, text: &str) {
        must(match &self.settings.log_path {
            Some(path) => File::options()
                .create(true)
                .append(true)
                .open(path)
                .and_then(|file| anstream::AutoStream::never(file).write_all(text.as_bytes())),
            None => anstream::stderr().write_all(text.as_bytes()),
        });
    }
}

/// Going on without the findings would look like a clean run.
fn must(written: io::Result<()>) {
    if let Err(error) = written {
        let _ = writeln!(io::stderr(), "spirv-san: cannot write the findings: {error}");
        leave(OWN_FAILURE);
    }
}
