//! The options that `run`, `launch` and `layer` share, and the writing of their report.

use std::fs::File;
use std::io::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::Args;

use super::{CheckArgs, Failure};
use crate::monitor::{Error, OWN_FAILURE, Settings};
use crate::report::{Format, Report};
use crate::system::open_output;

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
    #[command(flatten)]
    threads: ThreadArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Races")]
struct ThreadArgs {
    /// Do not report a race between two writes of the same value
    #[arg(long)]
    allow_equal_writes: bool,
    /// Take atomics and fences of work-group scope for OpenCL C 1.x's, which reach the whole device
    #[arg(long)]
    legacy_atomics: bool,
    /// The most shadow memory for one launch [default: half the device's memory]
    #[arg(long, value_name = "MB")]
    max_shadow: Option<u64>,
    /// `concurrency` sets a watchpoint at one access in this many [default: 16384]
    #[arg(long, value_name = "N")]
    sample_rate: Option<NonZeroU32>,
    /// `concurrency` waits at a watchpoint for this many reads of it [default: 50000; for a shader 200, or 16 on a GPU]
    #[arg(long, value_name = "READS")]
    sample_delay: Option<u32>,
}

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

impl SettingsArgs {
    /// The flags win over `settings`.
    pub fn over(&self, mut settings: Settings) -> Result<Settings, Failure> {
        settings.options = self.checks.options(settings.options)?;
        settings.exit_code = self.error_exitcode.unwrap_or(settings.exit_code);
        let (threads, given) = (&mut settings.threads, &self.threads);
        threads.allow_equal_writes |= given.allow_equal_writes;
        threads.legacy_atomics |= given.legacy_atomics;
        threads.max_shadow_mb = given.max_shadow.or(threads.max_shadow_mb);
        threads.sample_rate = given.sample_rate.unwrap_or(threads.sample_rate);
        threads.sample_delay = given.sample_delay.or(threads.sample_delay);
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
        let open = |path: &PathBuf| {
            let file = open_output(path, File::options().write(true).create(true).truncate(true));
            file.map_err(Error::file(path)).map(|file| (path.clone(), file))
        };
        let file = self.report.as_ref().or(settings.log_path.as_ref()).map(open).transpose()?;
        Ok(Destination { format: self.format, file })
    }
}

impl Destination {
    /// `verdict` is a last line for the summary.
    pub fn write(self, report: &Report, verdict: Option<String>) -> Result<(), Error> {
        let mut shown = report.render(self.format);
        let shows_summary = self.file.is_some() || self.format == Format::Text;
        if let Some((path, file)) = self.file {
            anstream::AutoStream::never(file).write_all(shown.as_bytes()).map_err(Error::file(&path))?;
            shown = report.summary();
        }
        if shows_summary && let Some(verdict) = verdict {
            shown += &format!("spirv-san: {verdict}\n");
        }
        // With stderr closed, the exit status still tells.
        let _ = anstream::stderr().write_all(shown.as_bytes());
        Ok(())
    }
}

/// Why a run that ended with `status` and has no finding must not pass, if it must not.
pub fn why_not_green(report: &Report, status: u8) -> Option<String> {
    let causes: Vec<_> = report.incomplete().iter().map(ToString::to_string).collect();
    let would_pass = status == 0 && !report.has_findings();
    (would_pass && !causes.is_empty()).then(|| format!("exit status {OWN_FAILURE}, because {}", causes.join(" and ")))
}
