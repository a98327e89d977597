//! `spirv-san IN.spv -o OUT.spv`

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use super::coverage::{self, Format};
use super::{CheckArgs, Failure, files, tell};
use crate::abi::Descriptor;
use crate::error::Error;
use crate::pipeline::{Options, rewrite};

#[derive(clap::Args)]
pub struct Args {
    /// The module to rewrite; `-` is standard input
    #[arg(value_name = "IN.spv", required = true)]
    input: Option<PathBuf>,
    /// Where to write it; `-` is standard output, and the input's own name is safe
    #[arg(short, long, value_name = "OUT.spv", required = true)]
    output: Option<PathBuf>,
    /// Count what was checked, proved safe and left unchecked; on standard error if the module goes to standard output
    #[arg(long)]
    stats: bool,
    /// The format of --stats
    #[arg(long, value_enum, default_value_t, requires = "stats")]
    format: Format,
    #[command(flatten)]
    checks: CheckArgs,
    /// Check only the kernels that match, and what they call; may be repeated
    #[arg(long, value_name = "GLOB")]
    kernel: Vec<String>,
    /// Make a shader record its faults in a storage buffer here, in place of printing them
    #[arg(long, value_name = "SET:BINDING")]
    record_buffer: Option<Descriptor>,
}

pub fn run(args: Args) -> Result<ExitCode, Failure> {
    let (input, output) =
        args.input.zip(args.output).ok_or_else(|| Failure::Usage("give IN.spv and -o OUT.spv".into()))?;
    let options = args.checks.options(Options {
        kernels: args.kernel,
        record_buffer: args.record_buffer,
        ..Options::default()
    })?;
    if files::is_standard(&output) && std::io::stdout().is_terminal() {
        return Err(Failure::Usage("a binary module does not go to a terminal; give -o a file, or use a pipe".into()));
    }
    let rewritten = rewrite(&files::read_module(&input)?, &options).map_err(|error| match error {
        Error::UnsuitableCheck(why) => Failure::Usage(why),
        other => files::about(&input, other),
    })?;
    files::write(&output, &rewritten.bytes)?;
    for warning in &rewritten.warnings {
        tell("warning", &files::about(&input, warning).to_string());
    }
    if args.stats {
        let table = rewritten.sites.unwrap_or_default();
        if files::is_standard(&output) {
            let _ = coverage::write(&mut std::io::stderr(), &table, args.format, false);
        } else {
            files::print(|out| coverage::write(out, &table, args.format, false))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
