//! Where the report of `run` or `launch` goes, and which exit status follows from it.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use crate::monitor::{Error, OWN_FAILURE, Settings};
use crate::report::{Format, Report};
use crate::system::open_output;

#[derive(Args)]
#[command(next_help_heading = "Findings")]
pub struct ReportArgs {
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write the report here (`-` is stdout), and only its summary to stderr
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub struct Destination {
    format: Format,
    /// Without a file, the report goes to standard error.
    file: Option<ReportFile>,
}

struct ReportFile {
    path: PathBuf,
    file: File,
}

impl ReportArgs {
    /// Opens the file before the run, as a shell would: a bad path then costs no run, and no old report stays.
    pub fn open(&self, settings: &Settings) -> Result<Destination, Error> {
        let Some(path) = self.report.as_ref().or(settings.log_path.as_ref()) else {
            return Ok(Destination { format: self.format, file: None });
        };
        let file =
            open_output(path, File::options().write(true).create(true).truncate(true)).map_err(Error::file(path))?;
        Ok(Destination { format: self.format, file: Some(ReportFile { path: path.clone(), file }) })
    }
}

impl Destination {
    /// Writes the report, with `last_line` after its summary.
    pub fn write(self, report: &Report, last_line: Option<String>) -> Result<(), Error> {
        let mut shown = report.render(self.format);
        let shows_summary = self.file.is_some() || self.format == Format::Text;
        if let Some(ReportFile { path, file }) = self.file {
            anstream::AutoStream::never(file).write_all(shown.as_bytes()).map_err(Error::file(&path))?;
            shown = report.summary();
        }
        if shows_summary && let Some(last_line) = last_line {
            shown += &format!("spirv-san: {last_line}\n");
        }
        // With stderr closed, the exit status still says what happened.
        let _ = anstream::stderr().write_all(shown.as_bytes());
        Ok(())
    }
}

/// How a checked run ends.
pub struct Verdict {
    pub status: u8,
    /// Why the run fails, if it has no finding and the program succeeded.
    pub objection: Option<String>,
}

impl Verdict {
    /// A finding decides first, then the program's own failure, then whether the run was checked in full.
    pub fn of(report: &Report, program_status: u8, settings: &Settings) -> Self {
        if report.has_findings() {
            return Verdict { status: settings.exit_code, objection: None };
        }
        let causes: Vec<_> = report.incomplete().iter().map(ToString::to_string).collect();
        if program_status != 0 || causes.is_empty() {
            return Verdict { status: program_status, objection: None };
        }
        let objection = format!("exit status {OWN_FAILURE}, because {}", causes.join(" and "));
        Verdict { status: OWN_FAILURE, objection: Some(objection) }
    }
}
