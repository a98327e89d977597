//! The options that `run`, `launch` and `layer` share, and the writing of their report.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::{CheckArgs, Failure};
use crate::host::{Error, Settings};
use crate::report::{Format, Report};

#[derive(Args)]
#[command(next_help_heading = "Findings")]
pub struct SettingsArgs {
    /// The exit status when there is a finding [default: 66]
    #[arg(long, value_name = "STATUS")]
    error_exitcode: Option<u8>,
    /// Leave out the findings that match a `kind:pattern` line of this file
    #[arg(long, value_name = "FILE")]
    suppressions: Option<PathBuf>,
    #[command(flatten)]
    checks: CheckArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Findings")]
pub struct ReportArgs {
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write the report here, and only its summary to stderr
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl SettingsArgs {
    /// The flags win over `settings`.
    pub fn over(&self, mut settings: Settings) -> Result<Settings, Failure> {
        settings.options = self.checks.options(settings.options)?;
        settings.exit_code = self.error_exitcode.unwrap_or(settings.exit_code);
        if let Some(file) = &self.suppressions {
            settings.read_suppressions(file)?;
        }
        Ok(settings)
    }
}

pub struct Destination {
    format: Format,
    file: Option<(PathBuf, File)>,
}

impl ReportArgs {
    /// Opened before the run, as a shell would: a bad path costs no run, and no old report stays.
    pub fn open(&self, settings: &Settings) -> Result<Destination, Error> {
        let open = |path: &PathBuf| File::create(path).map_err(Error::file(path)).map(|file| (path.clone(), file));
        let file = self.report.as_ref().or(settings.log_path.as_ref()).map(open).transpose()?;
        Ok(Destination { format: self.format, file })
    }
}

impl Destination {
    pub fn write(self, report: &Report) -> Result<(), Error> {
        let mut shown = report.render(self.format);
        if let Some((path, file)) = self.file {
            anstream::AutoStream::never(file).write_all(shown.as_bytes()).map_err(Error::file(&path))?;
            shown = report.summary();
        }
        // With stderr closed, the exit status still tells.
        let _ = anstream::stderr().write_all(shown.as_bytes());
        Ok(())
    }
}
