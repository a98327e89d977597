//! Where the report of `run`, `launch` or `merge` goes, and which exit status follows from it.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use clap::Args;

use super::error::{CommandError, tell};
use super::report_file::ReportFile;
use super::{files, report_path};
use crate::monitor::{ERASE_PROGRESS, Error, OWN_FAILURE, Settings};
use crate::report::{Baseline, Cause, Format, Note, Report, Shown};
use crate::supervise::Audience;
use crate::system::terminal;

const UNFINISHED: &str = "the run failed to start, was killed, or has not ended yet; this is what it had found so far";

#[derive(Args)]
#[command(next_help_heading = "Findings")]
pub struct ReportArgs {
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write the report here (`-` is stdout), not to stderr; %p is the process id, and %q{NAME} a variable's value
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Leave out the findings of this earlier JSON report, wherever their lines have moved
    #[arg(long, value_name = "REPORT.json")]
    baseline: Option<PathBuf>,
}

pub struct Destination<'a> {
    format: Format,
    /// Without a file, the report goes to standard error.
    file: Option<ReportFile>,
    settings: &'a Settings,
    /// Whether findings are shown as they come.
    is_live: bool,
    shown: Shown,
}

impl ReportArgs {
    /// The settings before the command's other flags: those of the environment, with the baseline.
    pub fn settings(&self) -> Result<Settings, CommandError> {
        let baseline = self.baseline.as_deref().map(read_report).transpose()?.as_ref().map(Baseline::of);
        Ok(Settings { baseline, terminal: terminal(), ..Settings::default().with_ubsan_options()? })
    }

    /// Opens the file before the run, as a shell would: a bad path then costs no run, and no old report stays.
    ///
    /// `inputs` are the reports that the command reads, besides the baseline.
    pub fn open<'a>(&self, settings: &'a Settings, inputs: &[PathBuf]) -> Result<Destination<'a>, CommandError> {
        let path = match &self.report {
            Some(path) => Some(report_path::expand(path, |name| env::var_os(name))?),
            None => settings.log_path.clone(),
        };
        if let Some(path) = &path
            && inputs.iter().chain(&self.baseline).any(|input| is_same_file(input, path))
        {
            return Err(files::about(path, "the new report would replace one that is read; give it another name"));
        }
        let file = path.as_deref().map(ReportFile::create).transpose()?;
        let destination = Destination { format: self.format, file, settings, is_live: false, shown: Shown::default() };
        destination.save_unfinished(&Report::default())?;
        Ok(destination)
    }
}

pub fn read_report(path: &Path) -> Result<Report, CommandError> {
    Report::from_json(&files::read_report_text(path)?).map_err(|problem| files::about(path, problem))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()));
    identity(one).is_some() && identity(one) == identity(other)
}

impl Audience for Destination<'_> {
    fn update(&mut self, so_far: &Report) {
        let so_far = self.without_known(so_far.clone());
        // If the file cannot be written now, the end will say so.
        let _ = self.save_unfinished(&so_far);
        if !self.is_live {
            return;
        }
        match (&self.file, self.format) {
            (None, Format::Text) => {
                let news = self.shown.news(&so_far);
                self.tell(&news);
            }
            (Some(stream), Format::Text) if stream.is_stream() => drop(stream.write(&self.shown.news(&so_far))),
            // Standard error is to hold one document.
            (None, _) => {}
            (Some(_), _) => {
                let headlines = self.shown.headlines(&so_far);
                self.tell(&headlines);
            }
        }
    }

    fn keeps_a_file(&self) -> bool {
        self.file.as_ref().is_some_and(|file| !file.is_stream())
    }

    fn update_after_death(&mut self, last: &Report) {
        let _ = self.save_unfinished(&self.without_known(last.clone()));
    }
}

impl Destination<'_> {
    pub fn live(self) -> Self {
        Destination { is_live: true, ..self }
    }

    /// Whether standard error takes more than the report, which it does not as JSON or SARIF.
    pub fn leaves_room_on_stderr(&self) -> bool {
        self.file.is_some() || self.format == Format::Text
    }

    /// Writes the report of a run that has ended, and gives the exit status.
    pub fn finish(mut self, report: Report, unchecked: UncheckedRun) -> Result<u8, Error> {
        // A process that was killed in a build has left its line of progress.
        if self.settings.terminal.is_some() && report.incomplete().contains(&Cause::UnfinishedRun) {
            let _ = std::io::stderr().write_all(ERASE_PROGRESS.as_bytes());
        }
        let report = self.without_known(report);
        let Verdict { status, objection } = Verdict::of(&report, self.settings, unchecked);
        let is_whole = self.format != Format::Text || self.keeps_a_file();
        let text = if is_whole { report.render(self.format) } else { self.shown.rest(&report) + &report.summary() };
        let last_line = objection.map(|line| format!("spirv-san: {line}\n")).unwrap_or_default();
        match self.file.take() {
            Some(file) => {
                file.finish(&text)?;
                let headlines = if self.is_live && is_whole { self.shown.headlines(&report) } else { String::new() };
                self.tell(&(headlines + &report.summary() + &last_line));
            }
            None if self.format == Format::Text => self.tell(&(text + &last_line)),
            None => self.tell(&text),
        }
        Ok(status)
    }

    fn without_known(&self, mut report: Report) -> Report {
        if let Some(baseline) = &self.settings.baseline {
            report.compare_with(baseline);
        }
        report
    }

    /// Leaves a whole report in the file, which says that it is not the last.
    fn save_unfinished(&self, so_far: &Report) -> Result<(), Error> {
        let Some(file) = self.file.as_ref().filter(|file| !file.is_stream()) else { return Ok(()) };
        let mut report = so_far.clone();
        report.note(Note::lapse(Cause::UnfinishedRun, UNFINISHED));
        file.write(&report.render(self.format))
    }

    /// With stderr closed, the exit status still says what happened.
    fn tell(&self, text: &str) {
        // One write keeps the text in one piece among the program's output.
        let mut whole = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stderr()));
        let _ = whole.write_all(text.as_bytes());
        let _ = std::io::stderr().write_all(&whole.into_inner());
    }
}

/// What a command does about a run that was not checked in full.
#[derive(Clone, Copy, PartialEq)]
pub enum UncheckedRun {
    Fails,
    /// It fails, and the user is told of `--allow-unchecked`.
    FailsUnlessAllowed,
    Passes,
}

impl UncheckedRun {
    pub fn allowed(is_allowed: bool) -> Self {
        if is_allowed { Self::Passes } else { Self::FailsUnlessAllowed }
    }
}

/// How a checked run ends.
struct Verdict {
    status: u8,
    /// Why the run fails, if the report does not show that.
    objection: Option<String>,
}

impl Verdict {
    /// A finding decides first, then the program's own failure, then whether the run was checked in full.
    fn of(report: &Report, settings: &Settings, unchecked: UncheckedRun) -> Self {
        if report.has_findings() {
            return Verdict { status: settings.exit_code, objection: None };
        }
        let program_status = report.program_status.unwrap_or(0);
        let causes = report.incomplete();
        // No option makes a killed run pass.
        let is_finished = !causes.contains(&Cause::UnfinishedRun);
        if program_status != 0 || causes.is_empty() || is_finished && unchecked == UncheckedRun::Passes {
            return Verdict { status: program_status, objection: None };
        }
        let causes: Vec<_> = causes.iter().map(ToString::to_string).collect();
        let mut objection = format!("exit status {OWN_FAILURE}, because {}", causes.join(" and "));
        if is_finished && unchecked == UncheckedRun::FailsUnlessAllowed {
            objection += "; --allow-unchecked accepts that";
        }
        Verdict { status: OWN_FAILURE, objection: Some(objection) }
    }
}

/// The usual status for an error, 1, could be mistaken for the program's own.
pub fn with_own_failure(outcome: Result<u8, CommandError>) -> Result<ExitCode, CommandError> {
    match outcome {
        Err(CommandError::Failed(why)) => {
            tell("error", &why);
            Ok(OWN_FAILURE.into())
        }
        other => other.map(ExitCode::from),
    }
}
