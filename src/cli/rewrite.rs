//! `spirv-san IN.spv -o OUT.spv`: adds checks to modules.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::check_args::CheckArgs;
use super::coverage::{self, Detail, NamedTable, TableFormat};
use super::error::{CommandError, tell};
use super::files;
use crate::abi::Descriptor;
use crate::error::Error;
use crate::ir::{ABORT_EXTENSION, Module};
use crate::options::Options;
use crate::pipeline::{HostedForm, Rewritten, rewrite, rewrite_as_host};
use crate::target::{Driver, Emit, advice_on_aborts};

#[derive(clap::Args)]
pub struct Args {
    /// The modules to rewrite; `-` is standard input
    #[arg(value_name = "IN.spv", required = true)]
    inputs: Vec<PathBuf>,
    /// Where to write it; `-` is standard output, the input's own name is safe, and `FOLDER/` takes several
    #[arg(short, long, value_name = "OUT.spv", required = true)]
    output: Option<PathBuf>,
    /// Who will build the output; it chooses how to abort, and the workarounds [default: any]
    #[arg(long, value_enum, value_name = "NAME", overrides_with = "driver")]
    driver: Option<Driver>,
    /// The form of the output [default: opencl-c for --driver nvidia, otherwise spirv]
    #[arg(long, value_enum, value_name = "FORM", overrides_with = "emit")]
    emit: Option<Emit>,
    /// Count what was checked, proved safe and left unchecked; on standard error if the module goes to standard output
    #[arg(long)]
    stats: bool,
    /// The format of --stats
    #[arg(long, value_enum, default_value_t, requires = "stats")]
    format: TableFormat,
    #[command(flatten)]
    checks: CheckArgs,
    /// Print each site once, also for a driver that is known to lack program-scope variables
    #[arg(long, conflicts_with = "no_program_scope_variables")]
    program_scope_variables: bool,
    /// Check only the kernels that match, and what they call; may be repeated
    #[arg(long, value_name = "GLOB")]
    kernel: Vec<String>,
    /// Make a shader record its faults in a storage buffer here, in place of printing them
    #[arg(long, value_name = "SET:BINDING")]
    record_buffer: Option<Descriptor>,
    /// Drop the debug instructions, which spirv-val refuses from some compilers; the site table keeps the lines
    #[arg(long)]
    strip_debug: bool,
    /// Write what `run` would give a driver, for the project's own tests
    #[arg(long, value_enum, hide = true)]
    as_hosted: Option<HostedForm>,
}

pub fn run(args: Args) -> Result<ExitCode, CommandError> {
    let output = args.output.ok_or_else(|| CommandError::Usage("give IN.spv and -o OUT.spv".into()))?;
    let mut options = args.checks.options(Options::for_driver(args.driver.unwrap_or_default()))?;
    options.program_scope_variables |= args.program_scope_variables;
    options.kernels = args.kernel;
    options.record_buffer = args.record_buffer;
    options.strip_debug = args.strip_debug;
    options.emit = args.emit.unwrap_or(options.emit);
    if options.emit == Emit::Spirv && files::is_standard_stream(&output) && std::io::stdout().is_terminal() {
        return Err(CommandError::Usage(
            "a binary module does not go to a terminal; give -o a file, or use a pipe".into(),
        ));
    }
    let is_several = args.inputs.len() > 1;
    let is_folder = output.to_string_lossy().ends_with(std::path::is_separator) || (is_several && output.is_dir());
    if is_several && !is_folder {
        return Err(CommandError::Usage("several inputs need a folder: give `-o FOLDER/`".into()));
    }
    let outputs = if is_folder { paths_in(&output, &args.inputs, options.emit)? } else { vec![output.clone()] };

    // No output is written unless every input can be rewritten.
    let modules =
        args.inputs.iter().map(|input| rewritten(input, &options, args.as_hosted)).collect::<Result<Vec<_>, _>>()?;
    if is_folder {
        std::fs::create_dir_all(&output).map_err(|error| files::about(&output, error))?;
    }
    let has_chosen = args.driver.is_some() || args.checks.says_how_to_abort();
    // A build's log would repeat the note for every module, so only a person gets it.
    let note = if !has_chosen && std::io::stderr().is_terminal() { note_on_aborts(&modules) } else { None };
    let mut tables = Vec::new();
    for ((input, output), module) in args.inputs.iter().zip(&outputs).zip(modules) {
        files::write(output, &module.bytes)?;
        for warning in &module.warnings {
            tell("warning", &files::about(input, warning).to_string());
        }
        tables.push(NamedTable { name: input.display().to_string(), table: module.sites.unwrap_or_default() });
    }
    if let Some(note) = note {
        tell("note", note);
    }
    let write_stats = |out: &mut dyn Write| match &tables[..] {
        [only] if !is_folder => coverage::write(out, &only.table, args.format, Detail::Counts),
        several => coverage::write_each(out, several, args.format, Detail::Counts),
    };
    if args.stats && files::is_standard_stream(&output) {
        // The module is written, so a closed stderr is no reason to fail.
        let _ = write_stats(&mut std::io::stderr());
    } else if args.stats {
        files::print(write_stats)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn rewritten(input: &Path, options: &Options, form: Option<HostedForm>) -> Result<Rewritten, CommandError> {
    let module = files::read_module(input)?;
    let output = match form {
        Some(form) => rewrite_as_host(&module, options, form),
        None => rewrite(&module, options),
    };
    output.map_err(|error| match error {
        Error::UnsuitableCheck(why) => CommandError::Usage(why),
        other => files::about(input, other),
    })
}

/// Says which drivers need another choice, if one of the outputs has `OpAbortKHR`.
fn note_on_aborts(outputs: &[Rewritten]) -> Option<&'static str> {
    for output in outputs {
        if let Ok(module) = Module::parse(&output.bytes)
            && module.has_extension(ABORT_EXTENSION)
        {
            return Some(advice_on_aborts(module.environment()));
        }
    }
    None
}

/// Where in the folder each input goes. It keeps its name, but OpenCL C ends in `.cl`.
fn paths_in(folder: &Path, inputs: &[PathBuf], emit: Emit) -> Result<Vec<PathBuf>, CommandError> {
    let mut taken = HashSet::new();
    let mut paths = Vec::new();
    for input in inputs {
        let name = if files::is_standard_stream(input) { None } else { input.file_name() };
        let Some(name) = name else {
            return Err(CommandError::Usage(format!(
                "`{}` has no name to keep in {}",
                input.display(),
                folder.display()
            )));
        };
        let mut path = folder.join(name);
        if emit == Emit::OpenClC {
            path.set_extension("cl");
        }
        if !taken.insert(path.clone()) {
            return Err(CommandError::Usage(format!("two inputs would be written to {}", path.display())));
        }
        paths.push(path);
    }
    Ok(paths)
}
