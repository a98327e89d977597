//! `spirv-san IN.spv -o OUT.spv`

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::coverage::{self, Format};
use super::{CheckArgs, Failure, files, tell};
use crate::abi::Descriptor;
use crate::error::Error;
use crate::options::Options;
use crate::pipeline::{HostedForm, Rewritten, rewrite, rewrite_as_host};

#[derive(clap::Args)]
pub struct Args {
    /// The modules to rewrite; `-` is standard input
    #[arg(value_name = "IN.spv", required = true)]
    inputs: Vec<PathBuf>,
    /// Where to write it; `-` is standard output, the input's own name is safe, and `FOLDER/` takes several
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
    /// Write what `run` would give a driver, for the project's own tests
    #[arg(long, value_enum, hide = true)]
    as_hosted: Option<HostedForm>,
}

pub fn run(args: Args) -> Result<ExitCode, Failure> {
    let output = args.output.ok_or_else(|| Failure::Usage("give IN.spv and -o OUT.spv".into()))?;
    let options = args.checks.options(Options {
        kernels: args.kernel,
        record_buffer: args.record_buffer,
        ..Options::default()
    })?;
    if files::is_standard(&output) && std::io::stdout().is_terminal() {
        return Err(Failure::Usage("a binary module does not go to a terminal; give -o a file, or use a pipe".into()));
    }
    let is_several = args.inputs.len() > 1;
    let is_folder = output.to_string_lossy().ends_with(std::path::is_separator) || (is_several && output.is_dir());
    let outputs = match (is_folder, is_several) {
        (true, _) => places_in(&output, &args.inputs)?,
        (false, false) => vec![output.clone()],
        (false, true) => return Err(Failure::Usage("several inputs need a folder: give `-o FOLDER/`".into())),
    };

    // Nothing is written unless all can be.
    let modules =
        args.inputs.iter().map(|input| rewritten(input, &options, args.as_hosted)).collect::<Result<Vec<_>, _>>()?;
    if is_folder {
        std::fs::create_dir_all(&output).map_err(|error| files::about(&output, error))?;
    }
    let mut tables = Vec::new();
    for ((input, output), module) in args.inputs.iter().zip(&outputs).zip(modules) {
        files::write(output, &module.bytes)?;
        module.warnings.iter().for_each(|warning| tell("warning", &files::about(input, warning).to_string()));
        tables.push((input.display().to_string(), module.sites.unwrap_or_default()));
    }
    let write_stats = |out: &mut dyn Write| match &tables[..] {
        [(_, only)] if !is_folder => coverage::write(out, only, args.format, false),
        several => coverage::write_each(out, several, args.format, false),
    };
    match (args.stats, files::is_standard(&output)) {
        (false, _) => {}
        (true, false) => files::print(write_stats)?,
        (true, true) => _ = write_stats(&mut std::io::stderr()),
    }
    Ok(ExitCode::SUCCESS)
}

fn rewritten(input: &Path, options: &Options, form: Option<HostedForm>) -> Result<Rewritten, Failure> {
    let module = files::read_module(input)?;
    let output = match form {
        Some(form) => rewrite_as_host(&module, options, form),
        None => rewrite(&module, options),
    };
    output.map_err(|error| match error {
        Error::UnsuitableCheck(why) => Failure::Usage(why),
        other => files::about(input, other),
    })
}

/// Each input keeps its name.
fn places_in(folder: &Path, inputs: &[PathBuf]) -> Result<Vec<PathBuf>, Failure> {
    let mut taken = HashSet::new();
    let place = |input: &PathBuf| match input.file_name().filter(|_| !files::is_standard(input)) {
        Some(name) if taken.insert(name.to_owned()) => Ok(folder.join(name)),
        Some(name) => Err(Failure::Usage(format!("two inputs would be written to {}", folder.join(name).display()))),
        None => Err(Failure::Usage(format!("`{}` has no name to keep in {}", input.display(), folder.display()))),
    };
    inputs.iter().map(place).collect()
}
