//! `spirv-san launch`: one kernel on a device, without a host program.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use sha2::{Digest, Sha256};

use super::{CheckArgs, Failure, files};
use crate::abi::OnError;
use crate::host::case::{Argument, Case, Sizes};
use crate::host::{Error, Launch};
use crate::pipeline::Options;
use crate::report::{Format, Report};

#[derive(clap::Args)]
pub struct Args {
    /// A SPIR-V module, with or without checks
    file: PathBuf,
    /// Take the kernel, sizes and arguments from this file's header
    #[arg(long, value_name = "FILE.cl")]
    case: Option<PathBuf>,
    /// The kernel to run [default: the only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The number of work-items in 1 to 3 dimensions, such as 64,64
    #[arg(long, value_name = "SIZES")]
    global: Option<Sizes>,
    /// The size of a work-group [default: the driver's choice]
    #[arg(long, value_name = "SIZES")]
    local: Option<Sizes>,
    /// The next argument: `TYPE VALUE`, `local BYTES` or `buffer TYPE COUNT FILL`
    #[arg(long = "arg", value_name = "ARGUMENT")]
    arguments: Vec<Argument>,
    /// A device's number, or a part of its name [default: the first that takes SPIR-V]
    #[arg(long)]
    device: Option<String>,
    /// The form of the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write the report here, and only its summary to stderr
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The exit status when there is a finding
    #[arg(long, value_name = "STATUS", default_value_t = 66)]
    error_exitcode: u8,
    #[command(flatten)]
    checks: CheckArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let options = args.checks.options(Options { on_error: OnError::Print, ..Options::default() })?;
    let flags = Case {
        kernel: args.kernel.clone(),
        global: args.global.clone(),
        local: args.local.clone(),
        arguments: args.arguments.clone(),
        standard: None,
    };
    let case = flags.or(args.case.as_deref().map(read_header).transpose()?.unwrap_or_default());
    let launch =
        Launch { module: &files::read_module(&args.file)?, case: &case, options, device: args.device.as_deref() };
    let mut report = Report::default();
    let buffers = launch.run(&mut report).map_err(|error| match error {
        Error::Module(cause) => files::about(&args.file, cause),
        other => Failure::Failed(other.to_string()),
    })?;

    let mut shown = report.render(args.format);
    if let Some(path) = &args.report {
        files::write(path, anstream::adapter::strip_str(&shown).to_string().as_bytes())?;
        shown = report.summary();
    }
    let printed = files::print(|out| {
        buffers.iter().try_for_each(|(index, bytes)| writeln!(out, "{}  arg{index}", digest(bytes)))
    });
    // With stderr closed, the exit status still tells.
    let _ = anstream::stderr().write_all(shown.as_bytes());
    if report.has_findings() { Ok(args.error_exitcode.into()) } else { printed.map(|()| ExitCode::SUCCESS) }
}

fn read_header(path: &Path) -> Result<Case, Failure> {
    let bad_line = |(line, why)| Failure::Failed(format!("{}:{line}: {why}", path.display()));
    Case::from_header(&files::read_text(path)?).map_err(bad_line)
}

fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
