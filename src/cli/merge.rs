//! `spirv-san merge`: one report and one exit status for the parts of a job.

use std::path::PathBuf;
use std::process::ExitCode;

use super::error::{CommandError, tell};
use super::report::{ReportArgs, UncheckedRun, read_report, with_own_failure};
use crate::report::{Cause, Report};

#[derive(clap::Args)]
pub struct Args {
    /// Reports that `--format json` has written
    #[arg(required = true, value_name = "REPORT.json")]
    reports: Vec<PathBuf>,
    /// Accept a job that was not checked in full
    #[arg(long)]
    allow_unchecked: bool,
    /// The exit status when there is a finding [default: 66]
    #[arg(long, value_name = "STATUS", help_heading = "Findings")]
    error_exitcode: Option<u8>,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, CommandError> {
    with_own_failure(merge(args))
}

fn merge(args: &Args) -> Result<u8, CommandError> {
    let mut settings = args.report.settings()?;
    settings.exit_code = args.error_exitcode.unwrap_or(settings.exit_code);
    let mut parts = Vec::new();
    for path in &args.reports {
        parts.push(read_report(path)?);
    }
    let destination = args.report.open(&settings, &args.reports)?;
    if destination.leaves_room_on_stderr() {
        name_failures(&args.reports, &parts);
    }
    Ok(destination.finish(Report::merged(parts), UncheckedRun::allowed(args.allow_unchecked))?)
}

/// The merged report no longer knows which part failed.
fn name_failures(paths: &[PathBuf], parts: &[Report]) {
    for (path, part) in paths.iter().zip(parts) {
        match part.program_status {
            Some(status @ 1..) => tell("note", &format!("{}: the program exited with {status}", path.display())),
            _ if part.incomplete().contains(&Cause::UnfinishedRun) => {
                tell("note", &format!("{}: {}", path.display(), Cause::UnfinishedRun));
            }
            _ => {}
        }
    }
}
