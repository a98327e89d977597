//! `spirv-san launch`: one kernel on a device, without a host program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::hosted::{ReportArgs, SettingsArgs, why_not_green};
use super::{Failure, files, tell};
use crate::case::{Argument, Case, Constant, Launched, Sizes};
use crate::monitor::{Error, OWN_FAILURE, Settings};
use crate::opencl::compiler::SourceFile;
use crate::supervise::{Code, Finished, Launch};
use crate::system::digest;
use crate::vulkan::compile_shader;

#[derive(clap::Args)]
pub struct Args {
    /// A SPIR-V module, OpenCL C in a `.cl` file, or GLSL in a `.comp` file
    file: PathBuf,
    /// Take the kernel, sizes and arguments from this file's header [default: FILE, if it is source]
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
    /// A shader's specialisation constant: `ID TYPE VALUE`
    #[arg(long = "constant", value_name = "CONSTANT")]
    constants: Vec<Constant>,
    /// Run a shader again on its results, and print the best of so many times on the device
    #[arg(long, value_name = "RUNS", default_value_t = 0, hide_default_value = true)]
    time: u32,
    /// A device's number, or a part of its name [default: the first that takes SPIR-V]
    #[arg(long)]
    device: Option<String>,
    /// As for clBuildProgram or glslang, such as '-DN=4'
    #[arg(long, value_name = "OPTIONS", default_value = "", hide_default_value = true, allow_hyphen_values = true)]
    build_options: OsString,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    report: ReportArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let settings = args.settings.over(Settings::default().with_ubsan_options()?)?;
    let (code, own_header) = if args.file.extension().is_some_and(|extension| extension == "cl") {
        let text = files::read_source(&args.file)?;
        (Code::Source(SourceFile { name: args.file.clone().into(), text }), Some(&args.file))
    } else if args.file.extension().is_some_and(|extension| extension == "comp") {
        // glslang does not say which file it lacks, or why.
        files::open(&args.file)?;
        (Code::Module(compile_shader(&args.file, &args.build_options)?), Some(&args.file))
    } else {
        (Code::Module(files::read_module(&args.file)?), None)
    };
    let header = args.case.as_ref().or(own_header).map(|path| read_header(path)).transpose()?;
    let flags = Case {
        kernel: args.kernel.clone(),
        global: args.global.clone(),
        local: args.local.clone(),
        arguments: args.arguments.clone(),
        constants: args.constants.clone(),
        standard: None,
    };
    let case = &flags.or(header.unwrap_or_default());
    let launch = Launch {
        code,
        case,
        device: args.device.as_deref(),
        build_options: &args.build_options,
        timed_runs: args.time,
    };

    let destination = args.report.open(&settings)?;
    let show = |launched| show_results(args, launched).map_or_else(Failure::tell, |()| 0);
    let Finished { status, was_signalled, report } = launch.run(&settings, show)?;
    let report = report.unwrap_or_default();
    if status != 0 && !was_signalled && !report.has_checked_kernels() {
        // The kernel never ran, and the child has said why.
        return Ok(status.into());
    }
    let objection = why_not_green(&report, status);
    let status = match objection {
        Some(_) => OWN_FAILURE,
        None if report.has_findings() => settings.exit_code,
        None => status,
    };
    destination.write(&report, objection)?;
    Ok(status.into())
}

fn show_results(args: &Args, launched: Result<Launched, Error>) -> Result<(), Failure> {
    let Launched { buffers, best_time } = launched.map_err(|error| match error {
        Error::Module(cause) => files::about(&args.file, cause),
        other => other.into(),
    })?;
    if let Some(time) = best_time {
        tell("note", &format!("best of {}: {:.4} ms", args.time, time.as_secs_f64() * 1e3));
    }
    files::print(|out| buffers.iter().try_for_each(|(index, bytes)| writeln!(out, "{}  arg{index}", digest(bytes))))
}

fn read_header(path: &Path) -> Result<Case, Failure> {
    let bad_line = |(line, why)| Failure::Failed(format!("{}:{line}: {why}", path.display()));
    Case::from_header(&files::read_text(path)?).map_err(bad_line)
}
