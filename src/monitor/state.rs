//! What all checked kernels of a process share, and where their findings go.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::allocations::Allocations;
use super::launches::Launches;
use super::user_events::UserEvents;
use super::wording::{KernelFacts, LaunchFacts};
use super::{Ledger, salvage};
use crate::abi::SiteTable;
use crate::host::journals::Journal;
use crate::host::{OWN_FAILURE, Settings, digest, leave, locked, open_output};
use crate::report::{Cause, Finding, Gap, Note, Report, Unchecked};
use crate::text::demangled;

pub struct Monitor {
    pub settings: Settings,
    pub launches: Launches,
    pub ledger: Ledger,
    pub user_events: UserEvents,
    /// Whether a finding ends the process.
    stops: bool,
    allocations: Mutex<Allocations>,
    follows_writes: AtomicBool,
    holds_frees: bool,
    sink: Mutex<Sink>,
}

pub enum Sink {
    /// For what is salvaged from other processes.
    Memory(Report),
    /// For `run` and `launch`, which read it when the process has ended.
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
            user_events: UserEvents::default(),
            stops: false,
            holds_frees,
            ledger: Ledger::default(),
            launches: Launches::default(),
            allocations: Mutex::default(),
            sink: Mutex::new(sink),
        }
    }

    pub fn with_ledger(self, ledger: Ledger) -> Self {
        Monitor { ledger, ..self }
    }

    /// For the user's own process, which the settings may want ended at its first finding.
    pub fn in_program(self) -> Self {
        Monitor { stops: self.settings.stops_at_first_fault(), ..self }
    }

    pub fn allocations(&self) -> MutexGuard<'_, Allocations> {
        locked(&self.allocations)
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

    /// A kernel of a build with our checks has run.
    pub fn launched(&self, kernel: &KernelFacts) {
        match self.settings.leaves_out(&kernel.signature.name) {
            Some(reason) => self.unchecked(&kernel.signature.name, reason),
            None => self.note(Note::Checked(kernel.name.clone())),
        }
    }

    /// If the user has left the kernel out, that is the reason.
    pub fn unchecked(&self, kernel: &str, reason: &str) {
        let left_out = self.settings.leaves_out(kernel);
        self.note(Note::Unchecked(Unchecked {
            kernel: demangled(kernel).into(),
            reason: left_out.unwrap_or(reason).into(),
            requested: left_out.is_some(),
        }));
    }

    /// Names the first of these launches for each kernel.
    pub fn never_reported<'a>(&self, launches: impl Iterator<Item = &'a LaunchFacts>) {
        let mut firsts = BTreeMap::new();
        for launch in launches {
            let first = firsts.entry(&launch.kernel.name).or_insert(launch.number);
            *first = launch.number.min(*first);
        }
        for (kernel, number) in firsts {
            let launch = if number > 0 { format!("launch {number} of ") } else { String::new() };
            let message =
                format!("{launch}kernel `{kernel}` was still running or queued at the end, and never reported");
            self.note(Note::lapse(Cause::UnreportedLaunch, message));
        }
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
                        must(log(&self.settings, &finding.render()));
                    }
                }
            }
        }
        if self.stops {
            self.ledger.close();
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
        self.launches.quiet.forget_all();
        // A later exit handler may still wait for a launch, so those in the ledger are left to whoever salvages it.
        self.never_reported(self.launches.unlisted().iter().map(|launch| &**launch));
        let has_last_word = matches!(*locked(&self.sink), Sink::Log(_));
        if has_last_word && let Some(ledger) = self.ledger.folder() {
            salvage(&ledger, self);
            self.ledger.close();
        }
        let Sink::Log(report) = &*locked(&self.sink) else { return None };
        must(log(&self.settings, &report.summary()));
        report.has_findings().then_some(self.settings.exit_code)
    }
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

/// Going on without the findings would look like a clean run.
fn must(written: io::Result<()>) {
    if let Err(error) = written {
        let _ = writeln!(io::stderr(), "spirv-san: cannot write the findings: {error}");
        leave(OWN_FAILURE);
    }
}
