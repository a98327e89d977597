//! `spirv-san run` and `spirv-san layer`: checks for a whole program.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use super::error::{CommandError, tell};
use super::files;
use super::report::{ReportArgs, Verdict};
use super::settings_args::SettingsArgs;
use crate::monitor::{LayerFolder, OWN_FAILURE, Settings};
use crate::report::{Cause, Note, Report};
use crate::supervise::{self, Finished};

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
    /// Accept a run that was not checked in full
    #[arg(long)]
    allow_unchecked: bool,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    report: ReportArgs,
}

#[derive(clap::Args)]
pub struct LayerArgs {
    /// Where to put the library and its settings
    folder: PathBuf,
    #[command(flatten)]
    program: ProgramArgs,
}

#[derive(clap::Args)]
pub struct WatchArgs {
    folder: PathBuf,
}

#[derive(clap::Args)]
struct ProgramArgs {
    /// Check only the kernels that match, and what they call; may be repeated
    #[arg(long, value_name = "GLOB")]
    kernel: Vec<String>,
    /// Refuse device binaries of unknown origin, so that a program with a cache compiles again
    #[arg(long)]
    reject_binaries: bool,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl ProgramArgs {
    fn over(&self, mut settings: Settings) -> Result<Settings, CommandError> {
        settings.reject_binaries = self.reject_binaries;
        settings.options.kernels.clone_from(&self.kernel);
        if let Err(error) = settings.options.kernel_filter() {
            return Err(CommandError::Usage(error.to_string()));
        }
        self.settings.over(settings)
    }
}

pub fn run(args: &Args) -> Result<ExitCode, CommandError> {
    match supervise(args) {
        Err(CommandError::Failed(why)) => {
            // The usual status for an error, 1, could be mistaken for the program's own.
            tell("error", &why);
            Ok(OWN_FAILURE.into())
        }
        other => other.map(ExitCode::from),
    }
}

fn supervise(args: &Args) -> Result<u8, CommandError> {
    let settings = args.program.over(Settings::default().with_ubsan_options()?)?;
    let destination = args.report.open(&settings)?;
    let Finished { status, report, .. } =
        supervise::run(Command::new(&args.command[0]).args(&args.command[1..]), &settings)?;

    let why_unchecked = why_nothing_was_checked(report.as_ref());
    let mut report = report.unwrap_or_default();
    if let Some(reason) = why_unchecked {
        report.note(Note::lapse(Cause::NothingChecked, format!("no checked kernel ran: {reason}")));
    }
    let verdict = Verdict::of(&report, status, &settings);
    if args.allow_unchecked && verdict.objection.is_some() {
        destination.write(&report, None)?;
        return Ok(status);
    }
    destination.write(&report, verdict.objection.map(|why| format!("{why}; --allow-unchecked accepts that")))?;
    Ok(verdict.status)
}

fn why_nothing_was_checked(report: Option<&Report>) -> Option<&'static str> {
    match report {
        None => Some("the program never loaded the layer; if it does use OpenCL, see `spirv-san doctor`"),
        Some(report) if report.has_checked_kernels() => None,
        Some(report) if report.has_unchecked_kernels() => Some("all ran unchecked"),
        Some(_) => Some("the program launched none"),
    }
}

pub fn write_layer(args: &LayerArgs) -> Result<ExitCode, CommandError> {
    let library = LayerFolder(args.folder.clone()).fill(&args.program.over(Settings::default())?)?;
    files::print(|out| writeln!(out, "{}", library.display()))?;
    Ok(ExitCode::SUCCESS)
}

pub fn watch(args: &WatchArgs) -> Result<ExitCode, CommandError> {
    supervise::watch(&LayerFolder(args.folder.clone()))?;
    Ok(ExitCode::SUCCESS)
}
